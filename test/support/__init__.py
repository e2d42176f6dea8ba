"""Servers and databases for the tests."""

from support.cluster import Cluster
from support.database import fresh_database
from support.editions import EDITIONS, Edition, install, portable_script
from support.installation import Installation
from support.process import ROOT, run

__all__ = [
    "EDITIONS",
    "ROOT",
    "Cluster",
    "Edition",
    "Installation",
    "fresh_database",
    "install",
    "portable_script",
    "run",
]

"""Servers and databases for the tests."""

from support.cluster import Cluster
from support.database import fresh_database
from support.installation import Installation
from support.process import ROOT, run

__all__ = ["ROOT", "Cluster", "Installation", "fresh_database", "run"]

"""Scratch databases on the server that tools/with-server started."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo

from support.editions import Edition, install


def _conninfo(dbname: str) -> str:
    env = os.environ
    return make_conninfo(host=env["PGHOST"], port=env["PGPORT"], user=env["PGUSER"], dbname=dbname)


@contextmanager
def fresh_database(edition: Edition | None = "extension") -> Iterator[str]:
    """Create a database with scd2 (None: without), yield its connection string, and drop it."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(_conninfo("postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    try:
        if edition:
            with psycopg.connect(_conninfo(name), autocommit=True) as connection:
                install(connection, edition)
        yield _conninfo(name)
    finally:
        with psycopg.connect(_conninfo("postgres"), autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

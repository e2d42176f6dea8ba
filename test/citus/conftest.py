from collections.abc import Iterator

import psycopg
import pytest

from citus.servers import Citus, citus_cluster, has_citus
from citus.twins import Twins

FILL_LOG = """
    INSERT INTO log SELECT id, make_date(2025, 1, day), day
    FROM generate_series(1, 20) id, generate_series(1, 5) day
"""


def begin_shop(connection: psycopg.Connection) -> None:
    connection.execute("DROP SCHEMA IF EXISTS shop CASCADE")
    connection.execute("CREATE SCHEMA shop; SET search_path = shop")
    connection.execute("CREATE TABLE log (id int, at timestamptz, v int)")


@pytest.fixture(scope="session")
def citus() -> Iterator[Citus]:
    if not has_citus():
        pytest.skip("this PostgreSQL has no Citus; set PG_CONFIG to one that has")
    with citus_cluster(workers=2) as cluster:
        yield cluster


@pytest.fixture
def db(citus: Citus) -> Iterator[psycopg.Connection]:
    """A connection to the coordinator. Its table log has 20 keys on the first 5 days of 2025."""
    with citus.coordinator.connect() as connection:
        begin_shop(connection)
        connection.execute("SELECT create_distributed_table('log', 'id')")
        connection.execute(FILL_LOG)
        yield connection


@pytest.fixture
def twins(db: psycopg.Connection, module_dsn: str) -> Iterator[Twins]:
    """The same, beside a server without Citus that has the same table."""
    with psycopg.connect(module_dsn, autocommit=True) as one:
        begin_shop(one)
        one.execute(FILL_LOG)
        yield Twins(db, one)

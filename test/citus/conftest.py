from collections.abc import Iterator

import psycopg
import pytest

from citus.servers import Citus, citus_cluster, has_citus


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
        connection.execute("DROP SCHEMA IF EXISTS shop CASCADE")
        connection.execute("CREATE SCHEMA shop; SET search_path = shop")
        connection.execute("CREATE TABLE log (id int, at timestamptz, v int)")
        connection.execute("SELECT create_distributed_table('log', 'id')")
        connection.execute(
            "INSERT INTO log SELECT id, make_date(2025, 1, day), day"
            " FROM generate_series(1, 20) id, generate_series(1, 5) day"
        )
        yield connection

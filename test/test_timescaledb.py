"""Hypertables as targets and as sources. These are skipped on a server without TimescaleDB."""

import psycopg
import pytest

from support import EDITIONS, Cluster, install

TABLES = """
CREATE TABLE log (id int, v text, at timestamptz NOT NULL);
CREATE TABLE history (id int, v text, at timestamptz, valid_from timestamptz, valid_to timestamptz,
                      note text DEFAULT 'new');
INSERT INTO log SELECT id, 'v' || month, make_timestamptz(2025, month, 10, 0, 0, 0)
FROM generate_series(1, 200) id, generate_series(2, 4) month
"""

STORED = "SELECT id, v, valid_from, valid_to FROM history ORDER BY id, valid_from"

EXPECTED = """
SELECT id, v, at, lead(at) OVER (PARTITION BY id ORDER BY at)
FROM (SELECT *, lag(v) OVER (PARTITION BY id ORDER BY at) AS previous FROM log) events
WHERE v IS DISTINCT FROM previous ORDER BY id, at
"""

EVERYTHING = "CALL scd2.merge('history', '2025-01-01', '2026-01-01', prune => true)"


@pytest.fixture(scope="module", params=EDITIONS)
def server(request):
    with psycopg.connect() as shared:
        available = "SELECT 1 FROM pg_available_extensions WHERE name = 'timescaledb'"
        if not shared.execute(available).fetchone():
            pytest.skip("needs TimescaleDB")
    settings = {"shared_preload_libraries": "timescaledb", "timescaledb.telemetry_level": "off"}
    with Cluster(settings=settings) as cluster:
        cluster.initdb()
        cluster.start()
        with cluster.connect() as connection:
            connection.execute("CREATE EXTENSION timescaledb")
            install(connection, request.param)
        yield cluster


@pytest.fixture
def tables(server):
    with server.connect() as connection:
        connection.execute(TABLES)
        yield connection
        connection.execute("DROP TABLE IF EXISTS sales; DROP TABLE history; DROP TABLE log")


def define(db, partition_by):
    db.execute("SELECT create_hypertable('history', %s::name)", [partition_by])
    db.execute(
        "SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at',"
        " check_cols => 'v')"
    )


def merge_after(db, change, merge=EVERYTHING):
    db.execute(change)
    db.execute(merge)
    assert db.execute(STORED).fetchall() == db.execute(EXPECTED).fetchall()
    assert db.execute("SELECT * FROM scd2.verify('history')").fetchall() == []


@pytest.mark.parametrize("partition_by", ["valid_from", "at"])
def test_target(tables, partition_by):
    define(tables, partition_by)
    merge_after(tables, "SELECT", "CALL scd2.merge('history')")
    merge_after(
        tables, "INSERT INTO log VALUES (1, 'x', '2025-06-01')", "CALL scd2.merge('history')"
    )
    merge_after(tables, "INSERT INTO log VALUES (2, 'late', '2025-02-20')")
    merge_after(tables, "UPDATE log SET v = 'corrected' WHERE id = 3 AND v = 'v3'")
    merge_after(tables, "DELETE FROM log WHERE id = 4 AND v = 'v3'")
    merge_after(
        tables,
        "DELETE FROM log WHERE id = 5 AND v = 'v3'; INSERT INTO log VALUES (6, 'x', '2025-07-01');"
        " UPDATE log SET v = 'y' WHERE id = 7 AND v = 'v2'",
    )
    tables.execute("CALL scd2.erase('history', 'id = 9', force => true)")
    tables.execute("CALL scd2.expire('history', '2025-03-15')")
    left = "SELECT count(*) FROM history WHERE id = 9 OR valid_to <= '2025-03-15'"
    assert tables.execute(left).fetchone() == (0,)


@pytest.mark.parametrize("partition_by", ["valid_from", "at"])
def test_a_version_moves_to_another_chunk(tables, partition_by):
    define(tables, partition_by)
    merge_after(tables, "SELECT")
    tables.execute("UPDATE history SET note = 'mine'")
    merge_after(tables, "INSERT INTO log VALUES (1, 'v3', '2025-02-20'), (2, 'v2', '2025-01-05')")
    assert tables.execute("SELECT DISTINCT note FROM history").fetchall() == [("mine",)]
    counts = "SELECT inserted, updated, deleted FROM scd2.runs ORDER BY run_id DESC LIMIT 1"
    assert tables.execute(counts).fetchone() == (0, 3, 0)


def test_undo_of_a_move(tables):
    if "portable" in tables.execute("SELECT scd2.version()").fetchone()[0]:
        pytest.skip("needs the extension")
    define(tables, "valid_from")
    tables.execute("SELECT scd2.set_option('history', 'keep_undo', '1')")
    merge_after(tables, "SELECT")
    tables.execute("UPDATE history SET note = 'mine'")
    rows = "SELECT * FROM history ORDER BY id, valid_from"
    before = tables.execute(rows).fetchall()
    merge_after(tables, "INSERT INTO log VALUES (1, 'v3', '2025-02-20'), (2, 'x', '2025-01-05')")
    tables.execute("CALL scd2.undo('history')")
    assert tables.execute(rows).fetchall() == before


def test_source(tables):
    tables.execute("SELECT create_hypertable('log', 'at', migrate_data => true)")
    tables.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
    define(tables, "valid_from")
    merge_after(tables, "ANALYZE log", "CALL scd2.merge('history')")
    merge_after(
        tables, "INSERT INTO log VALUES (1, 'x', '2025-06-01')", "CALL scd2.merge('history')"
    )
    merge_after(tables, "DELETE FROM log WHERE id = 4 AND v = 'v3'")


def test_cascade(tables):
    define(tables, "valid_from")
    merge_after(tables, "SELECT")
    tables.execute(
        "CREATE TABLE sales (id int, since timestamptz,"
        " FOREIGN KEY (id, since) REFERENCES history (id, valid_from) ON DELETE CASCADE);"
        " INSERT INTO sales VALUES (1, '2025-03-10')"
    )
    merge_after(tables, "DELETE FROM log WHERE id = 2 AND v = 'v3'")
    with pytest.raises(psycopg.errors.ForeignKeyViolation, match=r"rows of table public\.sales"):
        merge_after(tables, "DELETE FROM log WHERE id = 1 AND v = 'v3'")

"""A first load whose leader writes while the workers go on."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from support.ledger import value, wait_until

# Each worker's rows are more than its queue holds, and one chain alone is too.
LOG = """
CREATE TABLE log WITH (parallel_workers = 3) AS
SELECT nullif(id, 5)::text AS id, date '2025-01-01' + day AS at,
       CASE WHEN id = 9 THEN (SELECT string_agg(md5(n::text), '') FROM generate_series(0, 200) n)
            ELSE repeat(md5(id || '/' || day), 30) END AS v
FROM generate_series(1, 1000) id, generate_series(1, CASE id WHEN 8 THEN 700 ELSE 3 END) day;
CREATE FUNCTION unsafe(v text) RETURNS text IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN md5(v); EXCEPTION WHEN division_by_zero THEN RETURN NULL; END';
CREATE FUNCTION asks() RETURNS boolean VOLATILE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN PERFORM 1; RETURN true; END';
CREATE DOMAIN checked AS text CHECK (unsafe(VALUE) <> '');
SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0"""

# While the workers run, the leader has this setting at 0.
COLUMNS = """LIKE log, valid_from date, valid_to date,
             setting text DEFAULT current_setting('max_parallel_workers_per_gather')"""
DEFINE = "SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at')"
MERGE = "SELECT inserted FROM scd2.apply('h')"
RIGHT = "SELECT id, v, at, lead(at) OVER (PARTITION BY id ORDER BY at) FROM log ORDER BY 1, 3"
STORED = "SELECT id, v, valid_from, valid_to FROM h ORDER BY "


def load(db, order="ctid"):
    """Returns whether the rows were written while the workers ran."""
    db.execute(f"{DEFINE}; {MERGE}")
    assert db.execute(STORED + order).fetchall() == db.execute(RIGHT).fetchall()
    return value(db, "SELECT bool_and(setting = '0') FROM h")


@pytest.mark.parametrize(
    "team",
    [
        "SET max_parallel_workers_per_gather = 1",
        "SET max_parallel_workers_per_gather = 3; SET work_mem = '64kB'",
        "SET parallel_leader_participation = off",
        "SET max_parallel_workers_per_gather = 3; SET max_parallel_workers = 1",
        "SET max_parallel_workers = 0",
    ],
)
def test_rows_come_in_key_order(db, team):
    db.execute(f"{LOG}; CREATE TABLE h ({COLUMNS}); {team}")
    # On fuller pages, a short row could slip in before a long one.
    db.execute("ALTER TABLE h SET (fillfactor = 10)")
    assert load(db) == ("workers = 0" not in team)


@pytest.mark.parametrize(
    ("addition", "is_safe"),
    [
        ("ALTER TABLE h ADD n int GENERATED ALWAYS AS (length(v)) STORED CHECK (n > 0)", True),
        ("CREATE INDEX ON h (lower(id)); CREATE INDEX ON h USING hash (id)", True),
        ("ALTER TABLE h ADD sk serial", False),
        ("ALTER TABLE h ADD note text DEFAULT unsafe('')", False),
        ("ALTER TABLE h ADD note text GENERATED ALWAYS AS (unsafe(v)) STORED", False),
        ("ALTER TABLE h ADD note checked", False),
        ("ALTER TABLE h_open ADD CHECK (unsafe(v) <> '')", False),
        ("ALTER TABLE h_open ADD CHECK (asks())", False),
        ("CREATE INDEX ON h_open (unsafe(v))", False),
        ("CREATE INDEX ON h_open (id) WHERE unsafe(v) <> ''", False),
    ],
)
def test_what_is_not_safe_waits_for_the_workers(db, addition, is_safe):
    db.execute(f"""{LOG}; CREATE TABLE h ({COLUMNS}) PARTITION BY RANGE (valid_to);
                   CREATE TABLE h_closed PARTITION OF h FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
                   CREATE TABLE h_open PARTITION OF h DEFAULT; {addition}""")
    assert load(db, "1, 3") == is_safe


def test_a_volatile_function_of_the_source_can_run_queries(db):
    db.execute(f"""{LOG}; ALTER TABLE log RENAME TO feed;
                   CREATE VIEW log AS SELECT * FROM feed WHERE asks();
                   CREATE TABLE h ({COLUMNS})""")
    assert load(db, "1, 3")


@pytest.mark.parametrize(
    ("strike", "error"),
    [
        ("pg_cancel_backend(leader_pid)", errors.QueryCanceled),
        ("pg_terminate_backend(pid)", errors.AdminShutdown),
        ("true", errors.CheckViolation),
    ],
)
def test_a_failure_takes_the_written_rows_back(db, dsn, strike, error):
    db.execute(f"""{LOG};
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN false; END';
        CREATE TABLE h ({COLUMNS}, CONSTRAINT gated CHECK (CASE id WHEN '200' THEN gate() END));
        {DEFINE}""")
    pid = db.info.backend_pid
    workers = f"FROM pg_stat_activity WHERE leader_pid = {pid}"
    with psycopg.connect(dsn, autocommit=True) as other, ThreadPoolExecutor() as pool:
        other.execute("SELECT pg_advisory_lock(1)")
        run = pool.submit(db.execute, MERGE)
        try:
            wait_until(lambda: run.done() or value(other, f"SELECT pg_blocking_pids({pid})"))
            assert value(other, "SELECT pg_relation_size('h')") > 0
            assert value(other, f"SELECT {strike} FROM (SELECT * {workers} LIMIT 1) worker")
            if strike != "true":
                run.exception(timeout=60)
        finally:
            other.execute("SELECT pg_advisory_unlock(1)")
        assert isinstance(run.exception(timeout=60), error)
        wait_until(lambda: value(other, f"SELECT count(*) {workers}") == 0)

    assert value(db, "SELECT count(*) FROM h") == 0
    db.execute("ALTER TABLE h DROP CONSTRAINT gated")
    load(db, "1, 3")

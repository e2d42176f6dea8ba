"""Runs with parallel workers, against the same runs in one process; and workers that fail."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from support import Cluster
from support.ledger import value, wait_until

EAGER = """SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
           SET min_parallel_index_scan_size = 0; SET max_parallel_maintenance_workers = 0"""

TEAMS = [
    "SET max_parallel_workers_per_gather = 1",
    "SET max_parallel_workers_per_gather = 3; SET work_mem = '64kB'",
    "SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off",
    "SET max_parallel_workers_per_gather = 3; SET max_parallel_workers = 1",
]

# Values repeat, so that events fold, and keys skip days.
ROWS = """SELECT n, (n * day / 7) % 3 AS v, timestamptz '2025-03-01 00:00Z' + day * interval '24 h'
          FROM generate_series(1, 12) day, generate_series(1, 900) n
          WHERE (n * 31 + day * day) % (2 + n % 5) > 0"""


def merge(first, last, more=""):
    return f"SELECT scd2.apply('h', '2025-03-{first:02}', '2025-03-{last:02}' {more})"


LATE_ROWS = [
    "CREATE TEMP TABLE late AS SELECT * FROM log WHERE at = '2025-03-05 00:00Z'",
    "DELETE FROM log WHERE at = '2025-03-05 00:00Z'",
    merge(1, 9),
    merge(9, 14),
    "INSERT INTO log TABLE late",
    merge(5, 6),
    "UPDATE log SET v = 9 WHERE v = 1 AND at = '2025-03-03 00:00Z'",
    merge(1, 14, ", prune => true, force => true"),
]
LOG = "updated_at => 'at', grain => 'day', check_cols => 'v'"

# The key's type and value, the options, and the steps.
SCENARIOS = {
    "log": ("int", "n", LOG, LATE_ROWS),
    "keys equal despite their bytes": ("numeric", "round(n / 2.0, 1 + v)", LOG, LATE_ROWS),
    "toasted and null keys": (
        "text",
        "nullif(repeat(n::text, 1 + (n % 90 = 0)::int * 1500), '7')",
        LOG,
        LATE_ROWS,
    ),
    "dumps": (
        "int",
        "n",
        "updated_at => 'at', strategy => 'dumps', max_delete_fraction => 0.55",
        [*LATE_ROWS, "DELETE FROM log WHERE id > 9 AND at = '2025-03-08 00:00Z'", merge(8, 9)],
    ),
    "dimension": (
        "int",
        "n",
        "updated_at => 'at', update_cols => 'v', partial_cols => 'v', deleted_when => 'id % 7 = 0"
        " AND extract(day FROM at) = 4', first_valid_from => $$date '2000-01-01'$$",
        ["UPDATE log SET v = NULL WHERE v = 2", *LATE_ROWS],
    ),
    "truncations": (
        "int",
        "n",
        LOG + ", truncated_when => 'v = -1'",
        ["INSERT INTO log (v, at) VALUES (-1, '2025-03-04 23:59Z')", *LATE_ROWS],
    ),
    "index scans": (
        "int",
        "n",
        LOG,
        [
            "CREATE INDEX ON log (at); SET enable_seqscan = off; SET enable_bitmapscan = off",
            *LATE_ROWS[:4],
            "SET enable_bitmapscan = on; SET enable_indexscan = off",
            *LATE_ROWS[4:],
        ],
    ),
    "key_filter": (
        "int",
        "n",
        LOG,
        [merge(1, 6), merge(4, 14, ", key_filter => 'id % 3 = 0', prune => true, force => true")],
    ),
    "current state": (
        "int",
        "n",
        "strategy => 'check', ignore_cols => 'at', hard_deletes => 'invalidate'",
        [
            "DELETE FROM log WHERE at <> '2025-03-05 00:00Z'",
            "SELECT scd2.apply('h', as_of => '2025-04-01')",
            # These deletions have to wait, which is a warning for each.
            "DELETE FROM log WHERE id % 100 = 1",
            "SELECT scd2.apply('h', as_of => '2025-04-01')",
            "UPDATE log SET v = 7 WHERE id % 9 = 0; INSERT INTO log VALUES (-1, 1)",
            "SELECT scd2.apply('h', as_of => '2025-04-02')",
        ],
    ),
}


def play(dsn, settings, key_type, key, options, steps):
    """Returns all that a user could see of a scenario, and the workers launched by each run."""
    said, launched = [], []

    def hear(notice):
        if found := re.match(r"scd2 launched (\d+)", notice.message_primary):
            launched.append(int(found[1]))
        elif notice.severity == "WARNING":
            said.append(notice.message_primary)

    with psycopg.connect(dsn, autocommit=True) as db:
        db.add_notice_handler(hear)
        db.execute(f"""
            DROP TABLE IF EXISTS log, h;
            CREATE TABLE log (id {key_type}, v int, at timestamptz) WITH (parallel_workers = 3);
            INSERT INTO log SELECT {key}, v, at FROM ({ROWS}) rows (n, v, at);
            ANALYZE log;
            CREATE TABLE h (sk int GENERATED ALWAYS AS IDENTITY, LIKE log,
                            valid_from timestamptz, valid_to timestamptz);
            SELECT scd2.define('h', source => 'log', key => 'id', {options});
            {EAGER}; {settings}; SET client_min_messages = debug1""")
        for step in steps:
            try:
                db.execute(step)
            except errors.ObjectNotInPrerequisiteState as refusal:
                said.append(refusal.diag.message_primary)
        seen = [
            db.execute(query).fetchall()
            for query in (
                "SELECT h::text FROM h ORDER BY sk",
                "SELECT rows_read, inserted, updated, deleted FROM scd2.runs ORDER BY run_id",
                "SELECT state FROM scd2.targets",
            )
        ]
    return [*seen, sorted(said)], launched


@pytest.fixture(scope="module")
def own_server():
    """max_parallel_workers counts the workers of all sessions, and so those of other tests."""
    with Cluster() as server:
        server.initdb()
        server.start()
        with server.connect() as db:
            db.execute("CREATE EXTENSION scd2")
        yield server


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_workers_change_nothing(own_server, scenario):
    dsn = own_server.dsn()
    alone, launched = play(dsn, "SET max_parallel_workers_per_gather = 0", *SCENARIOS[scenario])
    assert len(alone[0]) > 400
    assert bool(alone[-1]) == (scenario in ("dumps", "current state"))
    assert launched == []
    for team in TEAMS:
        seen, launched = play(dsn, team, *SCENARIOS[scenario])
        assert seen == alone, team
        assert sum(launched) >= 2, team


GATED = f"""
    CREATE TABLE log (id, v, at) WITH (parallel_workers = 2) AS {ROWS};
    CREATE FUNCTION gate(id int) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
    BEGIN
        IF pg_backend_pid()::text <> current_setting('gate.leader', true) AND id = 900 THEN
            PERFORM pg_sleep(600);
        END IF;
        RETURN true;
    END $$;
    SELECT scd2.define('h', source_query => 'SELECT * FROM log WHERE gate(id)', key => 'id',
                       updated_at => 'at')"""
WORKERS = "FROM pg_stat_activity WHERE leader_pid = %s"


@pytest.mark.parametrize(
    ("strike", "error"),
    [
        ("pg_cancel_backend(leader_pid)", errors.QueryCanceled),
        ("pg_cancel_backend(pid)", errors.QueryCanceled),
        ("pg_terminate_backend(pid)", errors.AdminShutdown),
    ],
)
def test_a_struck_worker_loses_nothing(db, dsn, strike, error):
    db.execute(GATED)
    db.execute(merge(1, 5))
    state = "SELECT (SELECT array_agg(h::text ORDER BY h::text) FROM h), state FROM scd2.targets"
    before = db.execute(state).fetchall()
    with psycopg.connect(dsn, autocommit=True) as runner, ThreadPoolExecutor() as pool:
        pid = runner.info.backend_pid
        runner.execute(f"{EAGER}; SET parallel_leader_participation = off; SET gate.leader = {pid}")
        outcome = pool.submit(runner.execute, merge(1, 14))
        asleep = f"{WORKERS} AND wait_event = 'PgSleep'"
        try:
            wait_until(lambda: outcome.done() or value(db, f"SELECT count(*) {asleep}", pid) > 0)
            db.execute(f"SELECT {strike} FROM (SELECT * {asleep} LIMIT 1) worker", [pid])
            assert isinstance(outcome.exception(timeout=60), error)
        finally:
            runner.cancel()
        wait_until(lambda: value(db, f"SELECT count(*) {WORKERS}", pid) == 0)
        assert db.execute(state).fetchall() == before

    db.execute(merge(1, 14))
    assert value(db, "SELECT count(*) FROM h") == value(db, "SELECT count(*) FROM log")


def test_workers_have_the_rights_of_the_owner(db):
    db.execute(f"""
        CREATE ROLE parallel_owner;
        GRANT CREATE ON SCHEMA public TO parallel_owner;
        CREATE TABLE log (id, v, at) AS {ROWS};
        GRANT SELECT ON log TO parallel_owner;
        ALTER TABLE log ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON log TO parallel_owner USING (id <= 10);
        SET ROLE parallel_owner;
        SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');
        RESET ROLE; {EAGER}; SET parallel_leader_participation = off""")
    try:
        db.execute(merge(1, 14))
        assert value(db, "SELECT max(id) FROM h") == 10
        db.execute("REVOKE SELECT ON log FROM parallel_owner")
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(merge(1, 14))
    finally:
        db.execute("DROP OWNED BY parallel_owner; DROP ROLE parallel_owner")

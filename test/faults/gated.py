"""Runs that stop at a chosen point, so that a test can strike exactly there."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from support.ledger import CORRECTIONS, LOG, damage, define, rebuilt, stored, value, wait_until

GATES = """
CREATE EXTENSION amcheck;
CREATE SEQUENCE passes;
CREATE FUNCTION gate(place text) RETURNS boolean LANGUAGE sql RETURN CASE
    WHEN place IS DISTINCT FROM current_setting('gate.place', true) THEN true
    WHEN nextval('passes') <> current_setting('gate.pass')::int THEN true
    ELSE pg_sleep(600) IS NOT NULL END;
CREATE VIEW gated_log AS SELECT * FROM log WHERE gate('read');

CREATE FUNCTION gate_index() RETURNS event_trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM public.gate(''index''); END';
CREATE EVENT TRIGGER gate ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
    EXECUTE FUNCTION gate_index();

CREATE FUNCTION gate_commit() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM public.gate(''commit''); RETURN NULL; END';
CREATE TRIGGER gate AFTER INSERT ON scd2.runs EXECUTE FUNCTION gate_commit();
CREATE TABLE original AS TABLE log
"""

CALLS = {
    "first": "CALL scd2.merge('history')",
    "catch-up": "CALL scd2.merge('history')",
    "prune": "CALL scd2.merge('history', '2025-01-01', prune => true, force => true)",
    "backfill": "CALL scd2.backfill('history', only_missing => true)",
}

# A gate, and the pass through it at which the run stops.
POINTS = {
    "first": [("read", 5000), ("write", 1), ("write", 3500), ("index", 1), ("commit", 1)],
    "prune": [("read", 1), ("write", 1), ("write", 900), ("write", 1800), ("commit", 1)],
    "backfill": [("write", 400), ("index", 1), ("commit", 2), ("write", 2000), ("write", 4500)],
}


def install(db):
    db.execute(LOG)
    db.execute(GATES)


class Trial:
    """One call on a fresh target."""

    def __init__(self, db, call, path):
        self.call = call
        db.execute("DROP TABLE IF EXISTS history; TRUNCATE log; INSERT INTO log TABLE original")
        db.execute("ALTER SEQUENCE passes RESTART")
        define(db, path, source="gated_log")
        db.execute("ALTER TABLE history ADD CHECK (gate('write'))")
        if call in ("prune", "catch-up"):
            db.execute(CALLS["first"])
            db.execute(CORRECTIONS)
        self.before = self.state(db)

    @staticmethod
    def state(db):
        catalog = "SELECT options, state, (SELECT count(*) FROM scd2.runs) FROM scd2.targets"
        return stored(db), db.execute(catalog).fetchall()

    def run(self, db):
        db.execute("SET work_mem = '64kB'")
        db.execute(CALLS[self.call])

    @contextmanager
    def stopped_at(self, dsn, place, number):
        """Yields the pid of a run that has stopped, and the future of its outcome."""
        with (
            psycopg.connect(dsn, autocommit=True) as watcher,
            psycopg.connect(dsn, autocommit=True) as runner,
            ThreadPoolExecutor() as pool,
        ):
            pid = runner.info.backend_pid
            runner.execute(f"SET gate.place = '{place}'; SET gate.pass = {number}")
            outcome = pool.submit(self.run, runner)
            event = "SELECT max(wait_event) FROM pg_stat_activity WHERE pid = %s"
            try:
                wait_until(lambda: outcome.done() or value(watcher, event, pid) == "PgSleep")
                assert not outcome.done(), f"{place} {number} not reached: {outcome.exception()}"
                yield pid, outcome
            finally:
                if not outcome.done():
                    runner.cancel()

    def check_last_commit(self, db):
        """After a failed call. Returns the number of batches that it had committed."""
        assert damage(db) == []
        batches = value(db, "SELECT count(*) FROM scd2.runs") if self.call == "backfill" else 0
        if batches == 0:
            assert self.state(db) == self.before
        else:
            assert stored(db) == rebuilt(db, f"2025-{1 + batches}-01 00:00Z")
        return batches

    def check_finishes(self, db):
        self.run(db)
        assert stored(db) == rebuilt(db)
        assert damage(db) == []

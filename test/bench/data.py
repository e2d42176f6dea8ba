"""Loads the workload, and makes fixtures on demand."""

import sys
from collections.abc import Sequence
from pathlib import Path

import psycopg

from bench.model import Fixture, Step
from support import run

SQL = Path(__file__).parent / "sql"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def connect() -> psycopg.Connection:
    # Prepared statements would keep the plans of tables that have since been filled.
    return psycopg.connect(autocommit=True, prepare_threshold=None)


def execute(db: psycopg.Connection, steps: Sequence[Step]) -> None:
    for step in steps:
        if isinstance(step, str):
            db.execute(step)
        else:
            step(db)


def script(name: str, scale: float) -> None:
    run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"scale={scale:g}", "-f", SQL / name)


class Data:
    def __init__(self, db: psycopg.Connection, scale: float) -> None:
        self.db = db
        db.execute("SET work_mem = '256MB'; SET maintenance_work_mem = '1GB'")

        if db.execute("SELECT to_regclass('bench.kept')").fetchone() == (None,):
            say(f"Loading the workload at scale {scale:g}")
            script("workload.sql", scale)
            script("dumps.sql", scale)
            db.execute(
                f"CREATE TABLE bench.scale AS SELECT {scale}::float8;"
                "CREATE TABLE bench.kept (name text)"
            )
        [(loaded,)] = db.execute("TABLE bench.scale")
        if loaded != scale:
            raise SystemExit(f"BENCH_DATA holds scale {loaded:g}; name another directory")

        script("baselines.sql", scale)
        db.execute("DROP SCHEMA IF EXISTS run CASCADE; CREATE SCHEMA run")

        # Otherwise the first side would pay for a cold disk and for untouched shared memory.
        db.execute("CREATE EXTENSION pg_prewarm SCHEMA run")
        for name in ("customer_dumps", "customers", "meter_log", "ledger_log"):
            db.execute(f"SELECT run.pg_prewarm('bench.{name}')")
        self.made = {name for (name,) in db.execute("TABLE bench.kept")}

    def make(self, fixtures: Sequence[Fixture]) -> None:
        for fixture in fixtures:
            if fixture.name in self.made:
                continue
            self.make(fixture.needs)
            say(f"Making {fixture.name}")
            execute(self.db, fixture.steps)
            self.made.add(fixture.name)
            if fixture.keep:
                self.db.execute("INSERT INTO bench.kept VALUES (%s)", [fixture.name])


def table(name: str, query: str, *then: Step, needs: Sequence[Fixture] = ()) -> Fixture:
    """A table of a query's rows, vacuumed after any further steps."""
    steps = [
        f"DROP TABLE IF EXISTS {name}",
        f"CREATE TABLE {name} AS {query}",
        *then,
        f"VACUUM (FREEZE, ANALYZE) {name}",
    ]
    return Fixture(name, steps, needs, keep=name.startswith("bench."))

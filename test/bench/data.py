"""Loads the workload, and makes fixtures on demand."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import psycopg

from bench.editions import install, remove, switch
from bench.model import TODAY, Fixture, Step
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
    run("psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-v", f"scale={scale:g}", "-f", SQL / name)


class Data:
    """The database, in which one edition at a time is in use."""

    def __init__(self, scale: float, editions: Collection[str]) -> None:
        # A backend loads only one edition's library.
        self.connections = {edition: connect() for edition in {TODAY, *editions}}
        for db in self.connections.values():
            db.execute("SET work_mem = '256MB'; SET maintenance_work_mem = '1GB'")
        self.edition = TODAY
        self.set_up(scale)
        install(self.db, editions)

        self.kept = {name for (name,) in self.db.execute("TABLE bench.kept")}
        self.made: set[tuple[str, str]] = set()

    @property
    def db(self) -> psycopg.Connection:
        """The connection for what is not timed."""
        return self.connections[self.edition]

    def set_up(self, scale: float) -> None:
        if self.db.execute("SELECT to_regclass('bench.kept')").fetchone() == (None,):
            script("setup.sql", scale)
        [(loaded,)] = self.db.execute("TABLE bench.scale")
        if loaded != scale:
            raise SystemExit(f"BENCH_DATA holds scale {loaded:g}; name another directory")
        script("baselines.sql", scale)

    def use(self, edition: str) -> None:
        if edition != self.edition:
            switch(self.connections[TODAY], self.edition, edition)
            self.edition = edition

    def make(self, fixtures: Sequence[Fixture], *, only_kept: bool = False) -> None:
        """Makes those that the edition in use lacks, after what they need."""
        for fixture in fixtures:
            self.make(fixture.needs, only_kept=only_kept)
            done = fixture.name in self.kept or (self.edition, fixture.name) in self.made
            if done or (only_kept and not fixture.keep):
                continue
            say(f"Making {fixture.name}" + ("" if self.edition == TODAY else f", {self.edition}"))
            execute(self.db, fixture.steps)
            if fixture.keep:
                self.db.execute("INSERT INTO bench.kept VALUES (%s)", [fixture.name])
                self.kept.add(fixture.name)
            else:
                self.made.add((self.edition, fixture.name))

    def close(self) -> None:
        """Leaves only what is kept."""
        self.use(TODAY)
        remove(self.db)
        for db in self.connections.values():
            db.close()


def table(name: str, query: str, *then: Step, needs: Sequence[Fixture] = ()) -> Fixture:
    """A table of a query's rows, vacuumed after any further steps."""
    steps = [
        f"DROP TABLE IF EXISTS {name}",
        f"CREATE TABLE {name} AS {query}",
        *then,
        f"VACUUM (FREEZE, ANALYZE) {name}",
    ]
    return Fixture(name, steps, needs, keep=name.startswith("bench."))


def cached(source: Fixture) -> Fixture:
    """A table, read once: the first side would pay for a cold disk and untouched shared memory."""
    return Fixture(
        f"the cache of {source.name}", [f"SELECT bench.pg_prewarm('{source.name}')"], [source]
    )


def workload(name: str) -> Fixture:
    """The table that sql/data/<name>.sql makes."""
    steps = [
        f"DROP TABLE IF EXISTS bench.{name}",
        (SQL / f"data/{name}.sql").read_text(),
        f"VACUUM (FREEZE, ANALYZE) bench.{name}",
    ]
    return cached(Fixture(f"bench.{name}", steps, keep=True))

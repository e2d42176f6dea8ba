"""The same work in DuckDB, SQLMesh and dlt. Their programs are in test/bench/peers."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import psycopg

from bench.cases import current_state
from bench.cases.merges import backfill_by_scd2
from bench.histories import FIRST_DAY, LEDGER, METER, TARGET, Log, building, index
from bench.model import Case, Fixture, Side, Step, fingerprint
from support import ROOT, run

PROGRAMS = Path(__file__).parents[1] / "peers"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}
# dlt's NOT IN takes quadratic time once its hash table exceeds work_mem.
WORK_MEM = "256MB"


@dataclass
class Peer:
    """A tool, and what it reported of its latest call.

    Each has a virtual environment of its own, since SQLMesh would hold DuckDB to an older version.
    """

    name: str
    seconds: float = 0
    note: str = ""

    @property
    def home(self) -> Path:
        return ROOT / "build/bench/peers" / self.name

    def install(self, _: psycopg.Connection) -> None:
        pip = self.home / "venv/bin/pip"
        if not pip.exists():
            run(sys.executable, "-m", "venv", self.home / "venv")
        run(pip, "install", "-r", PROGRAMS / f"{self.name}.txt")

    def start_afresh(self, _: psycopg.Connection) -> None:
        shutil.rmtree(self.home / "work", ignore_errors=True)
        (self.home / "work").mkdir()

    def call(self, *arguments: object) -> Step:
        def step(db: psycopg.Connection) -> None:
            env = {
                **os.environ,
                **NO_TELEMETRY,
                # Where SQLMesh and dlt would look for a user's settings.
                "SQLMESH_HOME": str(self.home / "work"),
                "DLT_DATA_DIR": str(self.home / "work"),
            }
            command = self.home / "venv/bin/python", PROGRAMS / f"with_{self.name}.py"
            # PGOPTIONS would not reach dlt, which connects with options of its own.
            db.execute(f"ALTER ROLE CURRENT_USER SET work_mem = '{WORK_MEM}'")
            try:
                output = run(*command, *map(str, arguments), cwd=self.home / "work", env=env)
            finally:
                db.execute("ALTER ROLE CURRENT_USER RESET work_mem")
            report = json.loads(output.splitlines()[-1])
            self.seconds, self.note = report["seconds"], report["note"]

        return step

    def timing(self, side: Side) -> Side:
        """The side, with this tool installed and by its clock, which leaves out starting Python."""
        return replace(
            side,
            needs=[*side.needs, Fixture(f"the environment of {self.name}", [self.install])],
            prepare=[self.start_afresh, *side.prepare],
            own_time=lambda: self.seconds,
            note=lambda: self.note,
        )


DUCKDB = Peer("duckdb")


def duckdb(log: Log, end: date, timed: str, goal: float | None = None) -> Side:
    answer = log.answer(end)
    arguments = log.source, TARGET, log.key, log.updated_at, end, index(TARGET, log.key)
    side = building(
        "peer",
        answer,
        DUCKDB.call(timed, *arguments),
        prepare=[f"CREATE TABLE {TARGET} (LIKE {answer.name})"],
        label="DuckDB in its memory" if timed == "memory" else "DuckDB from and to PostgreSQL",
        goal=goal,
    )
    return DUCKDB.timing(side)


def backfill(log: Log, goal: float | None = None) -> Case:
    peers = [duckdb(log, log.last_day, "memory", goal), duckdb(log, log.last_day, "trip")]
    return Case(f"Whole backfill, {log.name}", [backfill_by_scd2(log), *peers], work_mem=WORK_MEM)


def counted_chain(log: Log) -> Case:
    answer = log.answer(log.end)
    ours = Side(
        role="scd2",
        needs=[answer],
        run=[f"CREATE TABLE run.counted AS SELECT count(*) FROM {log.chain}"],
        rollback=True,
        result="TABLE run.counted",
        expected=f"SELECT count(*) FROM {answer.name}",
    )
    sides = [ours, duckdb(log, log.end, "memory", goal=1)]
    return Case(f"Count over scd2.chain, {log.name}", sides, work_mem=WORK_MEM)


def checking(label: str, valid_to: str) -> Side:
    """Each tool dates versions in its own way, so what is compared is which of them are open."""
    peer, source = Peer(label.lower()), "run.peer_customers"
    columns = "id, name, email, city, status"
    side = Side(
        role="peer",
        label=label,
        needs=[current_state.answer],
        prepare=[
            "DROP SCHEMA IF EXISTS peer, peer_staging CASCADE",
            f"CREATE OR REPLACE VIEW {source} AS TABLE {current_state.yesterday.name}",
            peer.call(source, FIRST_DAY),
            analyze_peer_tables,
            f"CREATE OR REPLACE VIEW {source} AS TABLE bench.customers",
        ],
        run=[peer.call(source, current_state.TODAY)],
        result=fingerprint(f"SELECT {columns}, {valid_to} IS NULL FROM peer.customers"),
        expected=fingerprint(
            f"SELECT {columns}, valid_to IS NULL FROM {current_state.answer.name}"
        ),
    )
    return peer.timing(side)


def analyze_peer_tables(db: psycopg.Connection) -> None:
    tables = "SELECT format('peer.%I', tablename) FROM pg_tables WHERE schemaname = 'peer'"
    for (name,) in db.execute(tables).fetchall():
        db.execute(f"VACUUM (FREEZE, ANALYZE) {name}")


CASES = [
    counted_chain(LEDGER),
    backfill(LEDGER),
    backfill(METER, goal=1.5),
    Case(
        "Snapshot, 1% changed, customers",
        [current_state.by_scd2, checking("SQLMesh", "valid_to"), checking("dlt", "_dlt_valid_to")],
        work_mem=WORK_MEM,
    ),
]

"""The workload's tables, their right histories, and the sides that many cases share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from bench.data import table, workload
from bench.model import PORTABLE, RELEASE, Fixture, Side, Step, fingerprint

FIRST_DAY = date(2025, 1, 1)
TARGET = "run.target"

# Goals for ten times the input: ten times the work and some more for sorting it, or the same work.
LINEAR = 13
CONSTANT = 1.5


@dataclass(frozen=True)
class Log:
    name: str
    key: str
    updated_at: str
    days: int
    # Makes the table.
    data: Fixture

    @property
    def source(self) -> str:
        return f"bench.{self.name}"

    @property
    def last_day(self) -> date:
        return FIRST_DAY + timedelta(self.days - 1)

    @property
    def end(self) -> date:
        return FIRST_DAY + timedelta(self.days)

    def define(self, target: str, grain: str = "day") -> str:
        return f"""SELECT scd2.define('{target}', source => '{self.source}', key => '{self.key}',
                                      updated_at => '{self.updated_at}', grain => '{grain}')"""

    def rows(self, start: date, end: date) -> str:
        return f"{self.source} WHERE {self.updated_at} >= '{start}' AND {self.updated_at} < '{end}'"

    def scan(self, start: date, end: date) -> str:
        """Reads the range's rows. Naming a key column rules out an index-only scan."""
        return f"SELECT count({self.key.split(',')[0]}) FROM {self.rows(start, end)}"

    @property
    def chain(self) -> str:
        return f"""scd2.chain(NULL::{self.source}, key => '{self.key}',
                              updated_at => '{self.updated_at}', grain => 'day')"""

    def window_query(self, end: date) -> str:
        """The history up to `end`, in key order."""
        day = f"date_trunc('day', {self.updated_at}, 'UTC')"
        return f"""
            SELECT *, {self.updated_at} AS valid_from,
                   lead({self.updated_at}) OVER (PARTITION BY {self.key} ORDER BY {day}) AS valid_to
            FROM (SELECT DISTINCT ON ({self.key}, {day}) * FROM {self.rows(FIRST_DAY, end)}
                  ORDER BY {self.key}, {day}, {self.updated_at} DESC) winners"""

    def answer(self, end: date) -> Fixture:
        return table(f"{self.source}_until_{end:%m%d}", self.window_query(end), needs=[self.data])

    def stored_by_sql(self, end: date) -> Fixture:
        name, answer = f"bench.{self.name}_{end:%m%d}_sql", self.answer(end)
        return table(name, f"TABLE {answer.name}", index(name, self.key), needs=[answer])

    def stored_by_scd2(self, end: date) -> Fixture:
        name = f"run.{self.name}_{end:%m%d}_scd2"
        steps = [self.define(name), merge(name, FIRST_DAY, end), f"VACUUM (FREEZE, ANALYZE) {name}"]
        return Fixture(name, steps, [self.data])


LEDGER = Log(
    "ledger_log",
    "account_id, asset_type, asset_issuer, asset_code, pool_id",
    "closed_at",
    360,
    workload("ledger_log"),
)
METER = Log("meter_log", "meter_id", "read_at", 30, workload("meter_log"))


def index(target: str, key: str) -> str:
    """The index that scd2 gives its targets."""
    return f"CREATE UNIQUE INDEX ON {target} ({key}, valid_from) NULLS NOT DISTINCT"


def merge(target: str, start: date, end: date) -> str:
    return f"CALL scd2.merge('{target}', '{start}', '{end}')"


def portable(side: Side) -> Side:
    """An scd2 side's calls, made to the portable edition."""
    return replace(side, role=PORTABLE, edition=PORTABLE, goal=0.7)


def serial(side: Side) -> Side:
    """An scd2 side without parallel workers, for reading or for building the index."""
    settings = {"max_parallel_workers_per_gather": "0", "max_parallel_maintenance_workers": "0"}
    return replace(side, role="serial", settings=settings, goal=None)


def released(side: Side) -> Side:
    """An scd2 side's calls, made to the latest release."""
    return replace(side, role=RELEASE, edition=RELEASE, goal=None)


def in_each_form(side: Side) -> list[Side]:
    """An scd2 side, and the three others that make the same calls."""
    return [side, released(side), serial(side), portable(side)]


def building(
    role: str,
    answer: Fixture,
    *run: Step,
    prepare: Sequence[Step] = (),
    label: str = "",
    goal: float | None = None,
) -> Side:
    """A side that makes TARGET from nothing."""
    return Side(
        role=role,
        needs=[answer],
        prepare=[f"DROP TABLE IF EXISTS {TARGET} CASCADE", *prepare],
        run=run,
        result=fingerprint(f"TABLE {TARGET}"),
        expected=fingerprint(f"TABLE {answer.name}"),
        label=label,
        goal=goal,
    )


def changing(
    role: str,
    stored: Fixture,
    answer: Fixture,
    *run: Step,
    columns: str = "*",
    needs: Sequence[Fixture] = (),
    goal: float | None = None,
) -> Side:
    """A side that changes a stored history, and leaves it as it was."""
    return Side(
        role=role,
        needs=[answer, stored, *needs],
        prepare=[f"VACUUM (FREEZE, INDEX_CLEANUP ON) {stored.name}"],
        run=run,
        rollback=True,
        result=fingerprint(f"SELECT {columns} FROM {stored.name}"),
        expected=fingerprint(f"SELECT {columns} FROM {answer.name}"),
        goal=goal,
    )


def building_floor(answer: Fixture, scan: str, *then: Step) -> Side:
    return building("floor", answer, scan, f"CREATE TABLE {TARGET} AS TABLE {answer.name}", *then)


def changing_floor(stored: Fixture, answer: Fixture, scan: str, key: str, since: date) -> Side:
    """Closes and inserts versions that were worked out beforehand."""
    new = table(
        f"{stored.name}_new",
        f"SELECT * FROM {answer.name} WHERE valid_from >= '{since}'",
        needs=[answer],
    )
    closed = table(
        f"{stored.name}_closed",
        f"""SELECT s.place, a.valid_to
            FROM (SELECT ctid AS place, ROW({key}, valid_from)::text AS version
                  FROM {stored.name} WHERE valid_to IS NULL) s
            JOIN (SELECT valid_to, ROW({key}, valid_from)::text AS version
                  FROM {answer.name} WHERE valid_to >= '{since}') a USING (version)
            ORDER BY s.place""",
        needs=[stored, answer],
    )
    run = [
        scan,
        "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off",
        f"UPDATE {stored.name} t SET valid_to = c.valid_to FROM {closed.name} c"
        " WHERE t.ctid = c.place",
        f"INSERT INTO {stored.name} TABLE {new.name}",
    ]
    return changing("floor", stored, answer, *run, needs=[new, closed])

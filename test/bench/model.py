"""What a benchmark case is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import psycopg

# The editions of scd2 that a side can use; see editions.py.
TODAY, RELEASE, PORTABLE = "today", "release", "portable"

# "scd2" is today's extension, and its rivals follow. A growth case has the last two instead.
ROLES = ("scd2", "sql", "floor", "day_loop", "serial", RELEASE, PORTABLE, "peer", "small", "large")

# One SQL statement, or a function for what SQL cannot do, such as starting a program.
Step = str | Callable[[psycopg.Connection], object]


@dataclass(frozen=True)
class Fixture:
    """Data that is made once, when the first side needs it.

    It belongs in the schema "run", which each edition has to itself and each run of the benchmark
    starts afresh. With `keep` it belongs in the schema "bench", lasts as long as BENCH_DATA, and
    must not depend on scd2.
    """

    name: str
    steps: Sequence[Step]
    needs: Sequence["Fixture"] = ()
    keep: bool = False


@dataclass(frozen=True, kw_only=True)
class Side:
    """One way to do a case's work. Only `run` is timed."""

    # One of ROLES.
    role: str
    run: Sequence[Step]
    # Two queries, which must return the same rows after the run.
    result: str
    expected: str
    needs: Sequence[Fixture] = ()
    edition: str = TODAY
    settings: Mapping[str, str] = field(default_factory=dict)
    # Before each round.
    prepare: Sequence[Step] = ()
    # Take the run back, which is quicker than building a large history for each round.
    rollback: bool = False
    # For a program that times itself: the seconds that it reported, in place of the clock's.
    own_time: Callable[[], float] | None = None
    # Tells apart several sides of one role.
    label: str = ""
    # A query or function for a remark to print with the figures. It follows the first run at once.
    note: str | Callable[[], str] = ""
    # At scale 1: how many times as fast as "sql" (for a peer, how many times as fast scd2 is), or
    # at most how many times as slow as "small".
    goal: float | None = None
    # At scale 1 and a work_mem of 4MB: the most private memory that the backend may take.
    max_megabytes: int | None = None


@dataclass(frozen=True)
class Case:
    name: str
    sides: Sequence[Side]
    settings: Mapping[str, str] = field(default_factory=dict)
    # The only value at which the case makes sense, whatever WORK_MEM says.
    work_mem: str = ""

    @property
    def suite(self) -> str:
        """Which of tools/bench's three suites has this case."""
        roles = {side.role for side in self.sides}
        return "growth" if roles & {"small", "large"} else "peers" if "peer" in roles else "compare"


@dataclass
class Measurement:
    side: Side
    seconds: list[float] = field(default_factory=list)
    private_bytes: int = 0
    note: str = ""


@dataclass(frozen=True)
class Outcome:
    """A case's measurements at one work_mem."""

    case: Case
    work_mem: str
    measurements: Sequence[Measurement]

    def of(self, role: str) -> Measurement | None:
        return next((m for m in self.measurements if m.side.role == role), None)


def fingerprint(rows: str) -> str:
    """A query that sums up a query's rows, in whatever order they come."""
    # A record's hash is linear in its fields, so a plain sum would miss values in the wrong row.
    digest = "hashint8extended(hash_record_extended(r, 0), 0)"
    return f"SELECT count(*), sum({digest}) FROM ({rows}) r"

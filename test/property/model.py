"""What a test case is made of. Every source has the columns of Row and the key (id, part)."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from property.buckets import TICK, UTC, Calendar

BEGINNING = datetime.min.replace(tzinfo=UTC)
END = datetime.max.replace(tzinfo=UTC)

# For each type of the column "part", groups of values that are equal but differ in their bytes.
KEY_TYPES = {
    "int": [["1"], ["2"]],
    "text": [[""], ["a|b"]],
    "numeric": [["1", "1.0", "1.00"], ["2"]],
    "float8": [["0", "-0"], ["NaN"]],
    "bpchar": [["a", "a "], ["b"]],
    "interval": [["1 day", "24:00:00"], ["2 days"]],
    "jsonb": [["[1]", "[1.0]"], ["null"]],
    "public.citext": [["a", "A"], ["B", "b"]],
    "text COLLATE public.caseless": [["a", "A"], ["B", "b"]],
}

Key = tuple[int | None, str | None]


@dataclass(frozen=True)
class Row:
    id: int | None
    at: datetime
    v: str | None = None  # a numeric, as text so that 1 and 1.0 can be told apart
    part: str | None = None
    note: str | None = None
    seq: int | None = None
    gone: bool | None = None
    loaded: datetime | None = None
    source: int = field(default=0, compare=False)  # which table holds it; not a column


COLUMNS = [column.name for column in fields(Row) if column.compare]


@dataclass(frozen=True)
class Version:
    row: Row
    valid_from: datetime
    valid_to: datetime | None
    is_deleted: bool = False


@dataclass(frozen=True)
class Definition:
    """The options of scd2.define, and after them the shape of the tables."""

    strategy: str = "log"
    calendar: Calendar = field(default_factory=Calendar)
    updated_at: str | None = "at"
    order_by: str | None = None
    on_tie: str = "error"
    check_cols: str | None = None
    ignore_cols: str | None = None
    deleted_when: str | None = None
    hard_deletes: str = "invalidate"
    loaded_at: str | None = None
    lookback: timedelta | None = None
    valid_to_current: str | None = None
    layout: str = "plain"
    keep_undo: int = 0

    time_type: str = "timestamptz"
    key_type: str = "int"
    source: str = "table"  # or indexed, query, pair
    target: str = "created"  # or a name in history.TARGETS
    around: datetime = datetime(2025, 1, 1, tzinfo=UTC)  # the time of the rows

    @cached_property
    def tracked(self) -> list[str]:
        if self.check_cols not in (None, "*"):
            return [self.check_cols]
        if not (self.check_cols or self.ignore_cols or self.strategy in ("dumps", "check")):
            return []
        order = self.order_by and self.order_by.split()[0]
        named = (self.updated_at, order, self.loaded_at, self.deleted_when, self.ignore_cols)
        return [column for column in COLUMNS if column not in ("id", "part", *named)]

    @property
    def can_fold(self) -> bool:
        return bool(self.tracked or self.deleted_when)

    @property
    def validity_type(self) -> str:
        if self.updated_at:
            return self.time_type
        return "timestamp" if self.layout == "dbt" else "timestamptz"

    def key(self, row: Row) -> Key:
        groups = KEY_TYPES[self.key_type]
        return row.id, next((group[0] for group in groups if row.part in group), None)

    def rank(self, row: Row) -> tuple[object, ...]:
        """Of a key's rows in one bucket, the one with the highest rank wins."""
        sign = -1 if self.order_by == "seq DESC" else 1
        return (
            row.at if self.updated_at else BEGINNING,
            () if self.order_by is None or row.seq is None else (sign * row.seq,),
            row.loaded if self.loaded_at else BEGINNING,
        )

    def values(self, row: Row) -> tuple[object, ...]:
        """What decides whether two rows of a key differ."""
        compared = {**vars(row), "v": row.v and Decimal(row.v), "part": None}
        return tuple(compared[column] for column in self.tracked or COLUMNS)

    def storable(self, instant: datetime) -> datetime:
        """The instant, after a trip through a column of updated_at's type."""
        return self.calendar.instant(self.calendar.value(instant, self.time_type))


@dataclass(frozen=True)
class Load:
    """Replaces all that the source holds, in this physical order."""

    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Session:
    """Settings that must not change a result."""

    time_zone: str = "UTC"
    date_style: str = "ISO"
    search_path: str = "public"
    work_mem: str = "4MB"
    parallel: bool = False


@dataclass(frozen=True)
class Run:
    """The arguments of a merge. With neither bound it is a catch-up."""

    start: datetime | None = None
    end: datetime | None = None
    prune: bool = False
    key_filter: str | None = None  # a name in KEY_FILTERS
    as_of: datetime | None = None
    spelling: str = "timestamptz"  # or local, text: how the instants are passed
    session: Session = Session()

    def range(self, calendar: Calendar) -> tuple[datetime, datetime]:
        return (
            calendar.start(self.start) if self.start else BEGINNING,
            calendar.end(self.end - TICK) if self.end else END,
        )

    def admits(self, definition: Definition, key: Key) -> bool:
        first = KEY_TYPES[definition.key_type][0][0]
        return self.key_filter is None or KEY_FILTERS[self.key_filter](*key, first)


# {first} stands for a value of the first group in KEY_TYPES.
KEY_FILTERS = {
    "id = 1": lambda id, part, first: id == 1,
    "id <> 1": lambda id, part, first: id not in (1, None),
    "id IS NULL OR part IS NULL": lambda id, part, first: None in (id, part),
    "part = '{first}'": lambda id, part, first: part == first,
}


@dataclass(frozen=True)
class Scenario:
    definition: Definition
    steps: tuple[Load | Run, ...]

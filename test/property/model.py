"""What a test case is made of. Every source has the columns of Row and the key (id, part)."""

from dataclasses import dataclass, field, fields
from datetime import date, datetime, timedelta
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

# Two collations that sort two words in opposite ways.
DICTIONARY, BYTEWISE = 'text COLLATE "en-US-x-icu"', 'text COLLATE "C"'
KEY_GROUPS = KEY_TYPES | {DICTIONARY: [["apple"], ["Berry"]], BYTEWISE: [["Berry"], ["apple"]]}

PLACEHOLDER = "__same"
LONG_AGO = date(1990, 1, 1)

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
    email: str | None = None
    login: str | None = None
    born: datetime | None = None
    until: datetime | None = None
    source: int = field(default=0, compare=False)  # which table holds it; not a column


COLUMNS = [column.name for column in fields(Row) if column.compare]


@dataclass(frozen=True)
class Form:
    """What a stored row says beyond its version. A role that the target lacks is None."""

    begins: datetime | None = None  # the stored valid_from, which first_valid_from can move
    is_current: bool | None = None
    version_number: int | None = None
    updated_at: datetime | None = None
    scd_id: str | None = None


@dataclass(frozen=True)
class Version:
    """It begins at its event's own instant, and leaves out its end."""

    row: Row
    valid_from: datetime
    valid_to: datetime | None
    is_deleted: bool = False
    form: Form = field(default=Form(), compare=False)

    @property
    def exact(self) -> tuple["Version", Form]:
        return self, self.form


def day(number: int) -> datetime:
    """A midnight in January 2025, for fixed scenarios."""
    return datetime(2025, 1, number, tzinfo=UTC)


def names(listed: str | None) -> list[str]:
    return listed.split(", ") if listed else []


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
    overwrite_cols: str | None = None
    update_cols: str | None = None
    partial_cols: str | None = None
    unchanged_value: str | None = None
    first_valid_from: str | None = None  # born, or LONG_AGO as SQL
    delete_scope: str | None = None
    valid_to_offset: timedelta | None = None
    flag_values: str | None = None
    valid_until: str | None = None
    sequence_by: str | None = None  # seq
    truncated_when: str | None = None
    roles: tuple[str, ...] = ()  # added by column_names, each under its own name

    time_type: str = "timestamptz"
    key_type: str = "int"
    source_key_type: str | None = None  # where it is not the adopted target's
    integer_flags: bool = False  # in an adopted target
    source: str = "table"  # or indexed, query, pair
    target: str = "created"  # or a name in tables.TARGETS
    around: datetime = datetime(2025, 1, 1, tzinfo=UTC)  # the time of the rows

    @cached_property
    def untracked(self) -> list[str]:
        """The columns of overwrite_cols and update_cols."""
        return names(self.overwrite_cols) + names(self.update_cols)

    @cached_property
    def star(self) -> list[str]:
        """What check_cols => '*' stands for."""
        order = self.order_by and self.order_by.split()[0]
        named = [self.updated_at, order, self.loaded_at, self.deleted_when, self.ignore_cols]
        named += [self.first_valid_from, self.valid_until, self.sequence_by, *self.untracked]
        return [column for column in COLUMNS if column not in ("id", "part", *named)]

    @cached_property
    def tracked(self) -> list[str]:
        if self.check_cols not in (None, "*"):
            return names(self.check_cols)
        implied = self.ignore_cols or self.untracked
        if self.check_cols or implied or self.strategy in ("dumps", "check", "periods"):
            return self.star
        return []

    @cached_property
    def partial(self) -> list[str]:
        return self.star + self.untracked if self.partial_cols == "*" else names(self.partial_cols)

    @property
    def can_fold(self) -> bool:
        return bool(self.tracked or self.deleted_when)

    @property
    def looks_around(self) -> bool:
        """Whether the versions in a range depend on source rows outside it."""
        return bool(self.untracked or self.partial or self.sequence_by)

    @property
    def has_markers(self) -> bool:
        return self.hard_deletes == "new_record"

    def deletes(self, row: Row) -> bool:
        return bool(self.deleted_when and row.gone)

    def is_blank(self, row: Row) -> bool:
        """Whether the row is a blank line of a dump, which counts for nothing."""
        return self.strategy == "dumps" and row == Row(None, row.at, loaded=row.loaded)

    def unchanged(self, row: Row) -> list[str]:
        """The columns in which the row says "as before"."""
        return [column for column in self.partial if getattr(row, column) == self.unchanged_value]

    def scope(self, key: Key) -> object:
        return {None: (), "id": key[0], "part": key[1], "id, part": key}[self.delete_scope]

    @property
    def validity_type(self) -> str:
        if self.updated_at:
            return self.time_type
        return "timestamp" if self.layout == "dbt" else "timestamptz"

    def key(self, row: Row) -> Key:
        groups = KEY_GROUPS[self.key_type]
        return row.id, next((group[0] for group in groups if row.part in group), None)

    def rank(self, row: Row) -> tuple[object, ...]:
        """Of a key's rows in one bucket, the one with the highest rank wins."""
        sign = -1 if self.order_by == "seq DESC" and not self.sequence_by else 1
        is_ordered = (self.order_by or self.sequence_by) and row.seq is not None
        order = (sign * row.seq,) if is_ordered else ()
        if self.strategy == "periods":
            return order, row.at
        return (
            row.at if self.updated_at else BEGINNING,
            order,
            row.loaded if self.loaded_at else BEGINNING,
        )

    def values(self, row: Row, columns: list[str] | None = None) -> tuple[object, ...]:
        """What decides whether two rows of a key differ, in these columns or the tracked ones."""
        compared = {**vars(row), "v": row.v and Decimal(row.v), "part": None}
        return tuple(compared[column] for column in columns or self.tracked or COLUMNS)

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
    parallel: bool = False  # workers cost nothing, and even a plan that gains nothing uses one
    workers: int = 0  # as many workers cost nothing, and the planner decides


@dataclass(frozen=True)
class Run:
    """The arguments of a merge. With neither bound it is a catch-up."""

    start: datetime | None = None
    end: datetime | None = None
    prune: bool = False
    key_filter: str | None = None  # a name in ALL_FILTERS
    as_of: datetime | None = None
    spelling: str = "timestamptz"  # or local, text: how the instants are passed
    session: Session = Session()
    full_refresh: bool = False

    def range(self, calendar: Calendar) -> tuple[datetime, datetime]:
        return (
            calendar.start(self.start) if self.start else BEGINNING,
            calendar.end(self.end - TICK) if self.end else END,
        )

    def admits(self, definition: Definition, key: Key) -> bool:
        first = KEY_GROUPS[definition.key_type][0][0]
        return self.key_filter is None or ALL_FILTERS[self.key_filter](*key, first)


# {first} stands for a value of the first group in KEY_TYPES.
KEY_FILTERS = {
    "id = 1": lambda id, part, first: id == 1,
    "id <> 1": lambda id, part, first: id not in (1, None),
    "id IS NULL OR part IS NULL": lambda id, part, first: None in (id, part),
    "part = '{first}'": lambda id, part, first: part == first,
}
# For keys of text, whose first group sorts before the second under the target's collation.
ORDERED_FILTERS = {
    "part < '{second}'": lambda id, part, first: part == first,
    "part >= '{second}'": lambda id, part, first: part not in (first, None),
}
ALL_FILTERS = KEY_FILTERS | ORDERED_FILTERS


@dataclass(frozen=True)
class Expire:
    older_than: datetime


Step = Load | Run | Expire


@dataclass(frozen=True)
class Scenario:
    definition: Definition
    steps: tuple[Step, ...]

"""A definition's source and target on a server, in the terms of the model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import psycopg
from psycopg import sql

from property import reference
from property.model import COLUMNS, KEY_TYPES, Definition, Row, Run, Session, Version

SOURCES = ("sample.source_0", "sample.source_1")
TARGET = "sample.target"

# Tables to adopt. Only a created or a plain one is written in bulk.
TARGETS = {
    "plain": "CREATE TABLE sample.target ({columns})",
    "trigger": """CREATE TABLE sample.target ({columns});
        CREATE TRIGGER pass BEFORE INSERT OR UPDATE ON sample.target
            FOR EACH ROW EXECUTE FUNCTION public.pass()""",
    "identity": "CREATE TABLE sample.target (sk int GENERATED ALWAYS AS IDENTITY, {columns})",
    # hash_array follows the equality of any element type, but hashes NULL and 0 alike.
    "no overlaps": """CREATE TABLE sample.target ({columns},
        EXCLUDE USING gist (coalesce(id, -1) WITH =, hash_array(ARRAY[part]) WITH =,
                            num_nulls(part) WITH =, {range_type}(valid_from, valid_to) WITH &&))""",
    "by key": """CREATE TABLE sample.target ({columns}) PARTITION BY HASH (id);
        CREATE TABLE sample.p0 PARTITION OF sample.target FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE sample.p1 PARTITION OF sample.target FOR VALUES WITH (MODULUS 2, REMAINDER 1)
        """,
    **{
        f"by {column}": f"""CREATE TABLE sample.target ({{columns}}) PARTITION BY RANGE ({column});
        CREATE TABLE sample.p0 PARTITION OF sample.target FOR VALUES FROM (MINVALUE) TO ({{split}});
        CREATE TABLE sample.p1 PARTITION OF sample.target DEFAULT"""
        for column in ("valid_from", "valid_to")
    },
}
RANGE_TYPES = {"timestamptz": "tstzrange", "timestamp": "tsrange", "date": "daterange"}

PREPARE = """
CREATE EXTENSION citext;
CREATE EXTENSION btree_gist;
DO $$ BEGIN
    CREATE COLLATION public.caseless
        (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
CREATE FUNCTION public.pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'"""


def prepare(connection: psycopg.Connection) -> None:
    """Create, once per database, what the tables of a History need."""
    connection.execute(PREPARE)


def literal(value: object) -> str:
    return sql.Literal(value).as_string().strip()


def named(arguments: dict[str, object]) -> str:
    """The arguments that are not None, to follow a first one."""
    return "".join(f", {k} => {literal(v)}" for k, v in arguments.items() if v is not None)


def row_columns(record: str) -> str:
    """The select list for a Row. Unlike a cast, concat keeps a bpchar's trailing blanks."""
    special = {"v": "{0}::text", "part": "CASE WHEN {0} IS NOT NULL THEN concat({0}) END"}
    return ", ".join(special.get(name, "{0}").format(f"({record}).{name}") for name in COLUMNS)


@dataclass(frozen=True)
class Stored:
    version: Version
    place: str  # changes whenever the row is written
    surrogate: int | None


@dataclass(frozen=True)
class Change:
    action: str
    version: Version | None
    stored: Version | None


class History:
    """Works in the schema "sample", on an autocommit connection, and notes its SQL in script."""

    def __init__(self, connection: psycopg.Connection, definition: Definition) -> None:
        self.connection = connection
        self.definition = definition
        self.sources = SOURCES[: 2 if definition.source == "pair" else 1]
        self.script: list[str] = []

    def execute(self, statement: str) -> None:
        self.script.append(f"{statement};")
        self.connection.execute(statement, prepare=False)

    def query(self, statement: str, quiet: bool = False) -> list[Any]:
        if not quiet:
            self.script.append(f"{statement};")
        # Binary results do not depend on DateStyle.
        return self.connection.execute(statement, prepare=False, binary=True).fetchall()

    def create_tables(self) -> None:
        d = self.definition
        key_type = d.key_type
        # A server without ICU has no such collation, and citext makes the same keys equal.
        if (
            "caseless" in key_type
            and self.query("SELECT to_regcollation('public.caseless') IS NULL", quiet=True)[0][0]
        ):
            key_type = "public.citext"
        self.execute("DROP SCHEMA IF EXISTS sample CASCADE; CREATE SCHEMA sample")
        for source in self.sources:
            self.execute(
                f"CREATE TABLE {source} (id int, at {d.time_type}, v numeric, part {key_type},"
                " note text, seq int, gone boolean, loaded timestamptz)"
            )
            if d.source == "indexed":
                self.execute(f"CREATE INDEX ON {source} (at)")
        if d.target != "created":
            time_type = d.validity_type
            columns = f"LIKE {SOURCES[0]}, valid_from {time_type}, valid_to {time_type}"
            self.execute(
                TARGETS[d.target].format(
                    columns=columns + ", is_deleted boolean" * (d.hard_deletes == "new_record"),
                    range_type=RANGE_TYPES[time_type],
                    split=literal(d.calendar.value(d.around, time_type)),
                )
            )

    def chain_options(self) -> dict[str, object]:
        """The options that scd2.define and scd2.chain share."""
        d = self.definition
        names = ("updated_at", "order_by", "on_tie", "check_cols", "ignore_cols", "deleted_when")
        return {
            "key": "id, part",
            "grain": d.calendar.grain if d.strategy in ("log", "dumps") else None,
            "time_zone": d.calendar.zone,
            **{name: getattr(d, name) for name in names},
        }

    def define(self) -> None:
        d = self.definition
        names = ("strategy", "hard_deletes", "loaded_at", "valid_to_current", "layout")
        options = self.chain_options() | {name: getattr(d, name) for name in (*names, "keep_undo")}
        if d.source == "query":
            options["source_query"] = f"SELECT * FROM {SOURCES[0]}"
        else:
            options["source"] = ", ".join(self.sources)
        if d.lookback is not None:
            # In seconds, since a day of an interval need not last 24 hours.
            options["lookback"] = f"{d.lookback.total_seconds():f} seconds"
        if d.strategy == "dumps":
            options["max_delete_fraction"] = 1
        self.execute(f"SELECT scd2.define('{TARGET}'{named(options)})")

    def load(self, rows: Sequence[Row]) -> None:
        d = self.definition
        for number, source in enumerate(self.sources):
            lines = ""
            for row in rows:
                if row.source == number:
                    values = {**vars(row), "at": d.calendar.value(row.at, d.time_type)}
                    cells = (r"\N" if values[c] is None else str(values[c]) for c in COLUMNS)
                    lines += "\t".join(cells) + "\n"
            self.execute(f"DELETE FROM {source}")
            self.script.append(f"COPY {source} FROM stdin;\n{lines}\\.")
            with self.connection.cursor().copy(f"COPY {source} FROM stdin") as copy:
                copy.write(lines)

    @contextmanager
    def session(self, session: Session) -> Iterator[None]:
        settings = {
            "TimeZone": session.time_zone,
            "DateStyle": session.date_style,
            "search_path": session.search_path,
            "work_mem": session.work_mem,
        }
        if session.parallel:
            old = self.connection.info.server_version < 160000
            settings |= {
                "force_parallel_mode" if old else "debug_parallel_query": "on",
                "parallel_setup_cost": "0",
                "parallel_tuple_cost": "0",
                "min_parallel_table_scan_size": "0",
            }
        self.execute("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))
        try:
            yield
        finally:
            self.execute("RESET ALL")

    def _spell(self, instant: datetime | None, spelling: str) -> date | str | None:
        if instant is None or spelling == "timestamptz":
            return instant
        calendar = self.definition.calendar
        day, wall_clock = calendar.day(instant), calendar.wall_clock(instant)
        value: date = instant
        if calendar.instant(day) == instant:
            value = day
        elif calendar.instant(wall_clock) == instant and wall_clock.time() != time():
            value = wall_clock
        return str(value) if spelling == "text" else value

    def arguments(self, run: Run) -> str:
        first = KEY_TYPES[self.definition.key_type][0][-1]
        return named(
            {
                "range_start": self._spell(run.start, run.spelling),
                "range_end": self._spell(run.end, run.spelling),
                "prune": run.prune or None,
                "key_filter": run.key_filter and run.key_filter.format(first=first),
                "as_of": self._spell(run.as_of, run.spelling),
            }
        )

    def _version_columns(self, record: str) -> str:
        d = self.definition
        prefix = f"({record}).{'dbt_' * (d.layout == 'dbt')}"
        marker = f"{prefix}is_deleted::boolean" if d.hard_deletes == "new_record" else "false"
        is_open = f"{prefix}valid_to IS NULL"
        if d.valid_to_current:
            current = f"timestamp '{d.valid_to_current}'"
            if d.validity_type == "timestamptz":
                current += f" AT TIME ZONE '{d.calendar.zone}'"
            is_open = f"{prefix}valid_to = {current}"
        until = f"CASE WHEN NOT {is_open} THEN {prefix}valid_to END"
        return f"{row_columns(record)}, {prefix}valid_from, {until}, {marker}, {is_open}"

    def version(self, cells: Sequence[Any]) -> Version:
        """Takes row_columns, valid_from, valid_to, is_deleted, and whether it is marked as open."""
        instant = self.definition.calendar.instant
        values = [instant(cell) if isinstance(cell, date) else cell for cell in cells]
        *row, valid_from, valid_to, is_deleted, is_open = values
        assert is_open == (valid_to is None), "an open valid_to must be valid_to_current"
        return Version(Row(*row), valid_from, valid_to, is_deleted)

    def stored(self) -> list[Stored]:
        surrogate = "sk" if self.definition.target == "identity" else "NULL::int"
        found = self.query(
            f"SELECT concat(tableoid, ctid, xmin), {surrogate}, {self._version_columns('t')}"
            f" FROM {TARGET} t",
            quiet=True,
        )
        return [Stored(self.version(cells), place, sk) for place, sk, *cells in found]

    def chains(self) -> reference.Chains:
        return reference.by_key(self.definition, (row.version for row in self.stored()))

    def apply(self, run: Run, force: bool = False) -> tuple[int, int, int]:
        """Merge, and return how many rows were inserted, updated and deleted."""
        call = f"scd2.apply('{TARGET}'{self.arguments(run)}{named({'force': force or None})})"
        with self.session(run.session):
            return self.query(f"SELECT inserted, updated, deleted FROM {call}")[0]

    def snapshot_range(self, run: Run) -> reference.Chains:
        call = f"scd2.snapshot_range(NULL::{TARGET}{self.arguments(run)})"
        with self.session(run.session):
            found = self.query(f"SELECT {self._version_columns('t')} FROM {call} t", quiet=True)
        return reference.by_key(self.definition, map(self.version, found))

    def diff(self, run: Run) -> list[Change]:
        call = f"scd2.diff(NULL::{TARGET}{self.arguments(run)})"
        columns = f"{self._version_columns('version')}, {self._version_columns('stored')}"
        with self.session(run.session):
            found = self.query(f"SELECT action, {columns} FROM {call}", quiet=True)
        return [
            Change(
                action,
                None if action == "delete" else self.version(cells[: len(cells) // 2]),
                None if action == "insert" else self.version(cells[len(cells) // 2 :]),
            )
            for action, *cells in found
        ]

    def progress(self) -> tuple[str | None, str | None]:
        """The marks and the coverage."""
        where = f"target = '{TARGET}'::regclass"
        return self.query(f"SELECT high_water::text, covered::text FROM scd2.status WHERE {where}")[
            0
        ]


@contextmanager
def defined(
    connection: psycopg.Connection,
    definition: Definition,
    before_define: Callable[[History], None] = lambda history: None,
) -> Iterator[History]:
    """Yield a fresh History. If the block fails, its error carries the SQL that led there."""
    history = History(connection, definition)
    try:
        history.create_tables()
        before_define(history)
        history.define()
        yield history
    except Exception as error:
        script = "\n".join(history.script)
        if len(script) < 20_000:
            error.__notes__ = [*getattr(error, "__notes__", []), script]
        raise

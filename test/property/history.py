"""A definition's source and target on a server, in the terms of the model."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any

import psycopg

from property import reference, tables
from property.model import (
    BEGINNING,
    COLUMNS,
    END,
    KEY_GROUPS,
    Definition,
    Form,
    Row,
    Run,
    Session,
    Version,
)
from property.tables import SOURCES, TARGET, literal

READS_ONLY = re.compile(r"SELECT .* FROM scd2\.(diff|snapshot_range|verify|status)\b")
Counts = tuple[int, int, int]
OPTIONS = (
    *("strategy", "hard_deletes", "loaded_at", "valid_to_current", "layout", "keep_undo"),
    *("overwrite_cols", "update_cols", "partial_cols", "unchanged_value", "first_valid_from"),
    *("delete_scope", "valid_to_offset", "flag_values", "valid_until", "sequence_by"),
    "truncated_when",
)


def prepare(connection: psycopg.Connection) -> None:
    """Create, once per database, what the tables of a History need."""
    connection.execute(tables.PREPARE)


def named(arguments: dict[str, object]) -> str:
    """The arguments that are not None, to follow a first one."""
    return "".join(f", {k} => {literal(v)}" for k, v in arguments.items() if v is not None)


def row_columns(record: str, stored_as: Mapping[str, str | None] | None = None) -> str:
    """The select list for a Row. Unlike a cast, concat keeps a bpchar's trailing blanks."""
    special = {"v": "{0}::text", "part": "CASE WHEN {0} IS NOT NULL THEN concat({0}) END"}
    columns = {name: name for name in COLUMNS} | dict(stored_as or {})
    return ", ".join(
        special.get(name, "{0}").format(f"({record}).{column}") if column else "NULL"
        for name, column in columns.items()
    )


@dataclass(frozen=True)
class Stored:
    version: Version
    place: str  # changes whenever the row is written
    surrogate: int | None
    written_at: datetime | None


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
        self.places: Counter[object] = Counter()  # of the rows of the last load
        self.has_lost_rows = False
        self.sources = SOURCES[: 2 if definition.source == "pair" else 1]
        self.script: list[str] = []
        # The columns of Row that the target has under another name, or not at all.
        self.stored_as: dict[str, str | None] = dict.fromkeys(tables.not_stored(definition))
        self.dropped: list[str] = []  # those that the source lacks
        self.limit = BEGINNING  # before which the history has expired

    def execute(self, statement: str) -> None:
        self.script.append(f"{statement};")
        self.connection.execute(statement, prepare=False)

    def query(self, statement: str, quiet: bool = False) -> list[Any]:
        if not quiet:
            self.script.append(f"{statement};")
        # Binary results do not depend on DateStyle.
        return self.connection.execute(statement, prepare=False, binary=True).fetchall()

    def has_collation(self, name: str) -> bool:
        return self.query(f"SELECT to_regcollation('{name}') IS NOT NULL", quiet=True)[0][0]

    def create_tables(self) -> None:
        d = self.definition
        # A server without ICU has no such collation, and citext makes the same keys equal.
        if "caseless" in d.key_type and not self.has_collation("public.caseless"):
            d = replace(d, key_type="public.citext")
        self.execute("DROP SCHEMA IF EXISTS sample CASCADE; CREATE SCHEMA sample")
        for source in self.sources:
            self.execute(tables.source(d, source))
        if d.target != "created":
            self.execute(tables.target(d))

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
        options = self.chain_options() | {name: getattr(d, name) for name in OPTIONS}
        if d.roles:
            options["column_names"] = json.dumps({role: role for role in d.roles})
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
        places = Counter((row.source, row.id, row.part, row.at, row.seq) for row in rows)
        self.has_lost_rows |= bool(self.places - places)
        self.places = places
        types = tables.time_columns(d)
        used = [c for c in COLUMNS if c == "id" or any(getattr(r, c) is not None for r in rows)]
        columns = [column for column in used if column not in self.dropped]

        def cell(row: Row, column: str) -> str:
            if (value := getattr(row, column)) is None:
                return r"\N"
            if value == END:
                return "infinity"
            return str(d.calendar.value(value, types[column]) if column in types else value)

        for number, source in enumerate(self.sources):
            own = (row for row in rows if row.source == number)
            lines = "".join("\t".join(cell(row, c) for c in columns) + "\n" for row in own)
            statement = f"COPY {source} ({', '.join(columns)}) FROM stdin"
            self.execute(f"DELETE FROM {source}")
            self.script.append(f"{statement};\n{lines}\\.")
            with self.connection.cursor().copy(statement) as copy:
                copy.write(lines)

    @contextmanager
    def session(self, session: Session) -> Iterator[None]:
        if session == Session():
            yield
            return
        settings: dict[str, object] = {
            "TimeZone": session.time_zone,
            "DateStyle": session.date_style,
            "search_path": session.search_path,
            "work_mem": session.work_mem,
        }
        if session.parallel or session.workers:
            settings |= {
                "parallel_setup_cost": 0,
                "parallel_tuple_cost": 0,
                "min_parallel_table_scan_size": 0,
                "min_parallel_index_scan_size": 0,
                "max_parallel_workers_per_gather": session.workers or 2,
            }
        if session.parallel:
            old = self.connection.info.server_version < 160000
            settings["force_parallel_mode" if old else "debug_parallel_query"] = "on"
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
        first, second = (group[-1] for group in KEY_GROUPS[self.definition.key_type])
        return named(
            {
                "range_start": self._spell(run.start, run.spelling),
                "range_end": self._spell(run.end, run.spelling),
                "prune": run.prune or None,
                "key_filter": run.key_filter and run.key_filter.format(first=first, second=second),
                "as_of": self._spell(run.as_of, run.spelling),
            }
        )

    def _flag(self, column: str) -> str:
        """NULL if the column holds neither of the two values."""
        d = self.definition
        if not (d.flag_values or d.integer_flags):
            return f"{column}::boolean"
        yes, no = (d.flag_values or "1,0").split(",")
        return f"CASE {column}::text WHEN '{yes}' THEN true WHEN '{no}' THEN false END"

    def _version_columns(self, record: str) -> str:
        d = self.definition
        prefix = f"({record}).{'dbt_' * (d.layout == 'dbt')}"
        marker = self._flag(f"{prefix}is_deleted") if d.has_markers else "false"
        is_open = f"{prefix}valid_to IS NULL"
        if d.valid_to_current:
            current = f"timestamp '{d.valid_to_current}'"
            if d.validity_type == "timestamptz":
                current += f" AT TIME ZONE '{d.calendar.zone}'"
            is_open = f"{prefix}valid_to = {current}"
        until = f"{prefix}valid_to"
        if d.valid_to_offset:
            until = f"({until} + {literal(d.valid_to_offset)})::{d.validity_type}"
        roles = {role: f"({record}).{role}" for role in d.roles}
        if d.layout == "dbt":
            roles |= {role: prefix + role for role in ("updated_at", "scd_id")}
        if "is_current" in roles:
            roles["is_current"] = self._flag(roles["is_current"])
        form = ("is_current", "version_number", "updated_at", "scd_id")
        return (
            f"{row_columns(record, self.stored_as)}, {prefix}valid_from,"
            f" CASE WHEN NOT {is_open} THEN {until} END, {marker}, {is_open},"
            f" {', '.join(roles.get(role, 'NULL') for role in form)}"
        )

    def version(self, cells: Sequence[Any]) -> Version:
        """Takes row_columns, valid_from, valid_to, is_deleted, is_open, and any roles."""
        d = self.definition
        values = [d.calendar.instant(cell) if isinstance(cell, date) else cell for cell in cells]
        row = Row(*values[: len(COLUMNS)])
        begins, valid_to, is_deleted, is_open, *roles = values[len(COLUMNS) :]
        assert is_open == (valid_to is None), "an open valid_to must be valid_to_current"
        assert is_deleted is not None, "is_deleted holds neither of its values"
        # Only first_valid_from makes a version begin before its row's time.
        moved = d.first_valid_from and d.updated_at and not is_deleted
        valid_from = max(begins, row.at) if moved else begins
        return Version(row, valid_from, valid_to, is_deleted, Form(begins, *roles))

    def stored(self) -> list[Stored]:
        d = self.definition
        place = "concat(tableoid, ctid, xmin)"
        if d.target == "referenced":
            # The foreign key's action writes rows too.
            place = "(to_jsonb(t) - 'successor')::text"
        surrogate = "sk" if d.target in tables.WITH_SURROGATE else "NULL::int"
        written_at = "written_at" if "written_at" in d.roles else "NULL"
        found = self.query(
            f"SELECT {place}, {surrogate}, {written_at}, {self._version_columns('t')}"
            f" FROM {TARGET} t",
            quiet=True,
        )
        return [Stored(self.version(cells[3:]), *cells[:3]) for cells in found]

    def clock(self) -> datetime:
        return self.query("SELECT clock_timestamp()", quiet=True)[0][0]

    def chains(self) -> reference.Chains:
        return reference.by_key(self.definition, (row.version for row in self.stored()))

    def apply(self, run: Run, force: bool = False) -> Counts:
        """Merge, and return how many rows were inserted, updated and deleted."""
        flags = named({"full_refresh": run.full_refresh or None, "force": force or None})
        call = f"scd2.apply('{TARGET}'{self.arguments(run)}{flags})"
        with self.session(run.session):
            return self.query(f"SELECT inserted, updated, deleted FROM {call}")[0]

    def snapshot_range(self, run: Run) -> reference.Chains:
        call = f"scd2.snapshot_range(NULL::{TARGET}{self.arguments(run)})"
        with self.session(run.session):
            self.script.append(f"SELECT * FROM {call};")
            found = self.query(f"SELECT {self._version_columns('t')} FROM {call} t", quiet=True)
        return reference.by_key(self.definition, map(self.version, found))

    def diff(self, run: Run) -> list[Change]:
        call = f"scd2.diff(NULL::{TARGET}{self.arguments(run)})"
        columns = f"{self._version_columns('version')}, {self._version_columns('stored')}"
        with self.session(run.session):
            self.script.append(f"SELECT * FROM {call};")
            found = self.query(f"SELECT action, {columns} FROM {call}", quiet=True)
        return [
            Change(
                action,
                None if action == "delete" else self.version(cells[: len(cells) // 2]),
                None if action == "insert" else self.version(cells[len(cells) // 2 :]),
            )
            for action, *cells in found
        ]

    def problems(self, against_source: bool = False) -> list[Any]:
        call = f"scd2.verify('{TARGET}'{named({'against_source': against_source or None})})"
        return self.query(f"SELECT problem, key::text, detail FROM {call}")

    def progress(self) -> tuple[str | None, str | None]:
        """The marks and the coverage."""
        where = f"target = '{TARGET}'::regclass"
        return self.query(f"SELECT high_water::text, covered::text FROM scd2.status WHERE {where}")[
            0
        ]

    def reproduction(self, error: Exception) -> str:
        """A psql script for a database that has scd2, with the failure as a comment at its end."""
        # Of the calls that write nothing, only the last few can have to do with the failure.
        reads = [i for i, line in enumerate(self.script) if READS_ONLY.match(line)]
        lines = [line for i, line in enumerate(self.script) if i not in reads[:-3]]
        script = "\n".join(lines)
        script = re.sub(r"^SET .*\nRESET ALL;\n", "", script, flags=re.MULTILINE)
        needed = [sql for word, sql in tables.NEEDS.items() if word in script]
        verdict = textwrap.indent(f"{type(error).__name__}: {error}", "-- ")
        return "\n".join([*needed, script, f"TABLE {TARGET};", verdict])


@contextmanager
def defined(
    connection: psycopg.Connection,
    definition: Definition,
    before_define: Callable[[History], None] = lambda history: None,
    quiet: bool = False,
) -> Iterator[History]:
    """Yield a fresh History. If the block fails, print a psql script that leads there."""
    history = History(connection, definition)
    try:
        history.create_tables()
        before_define(history)
        history.define()
        yield history
    except Exception as error:
        if not quiet and (script := history.reproduction(error)).count("\n") < 500:
            print(script)
        raise

"""A source as its owner handles it: written from two sessions, rewritten, restored or made anew."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import psycopg

from property import tables
from property.history import History
from property.model import COLUMNS, END, Definition, Row
from property.tables import TARGET, literal

SHAPES = ("table", "indexed", "partitioned", "view", "query", "padded")
UPHEAVALS = ("vacuum", "vacuum full", "cluster", "restore", "anew")
TABLE, VIEW = tables.SOURCES[0], "sample.feed"


class Feed(History):
    """A History whose source is changed row by row. The shape is one of SHAPES."""

    def __init__(
        self,
        connections: Sequence[psycopg.Connection],
        definition: Definition,
        shape: str,
        prune: bool | None,
    ) -> None:
        super().__init__(connections[0], replace(definition, source=shape))
        self.slow = connections[1]
        self.shape = shape
        self.prune = prune
        self.rows: list[Row] = []  # those that are committed
        self.held: tuple[list[Row], list[Row], str] | None = None
        self.sources = [VIEW if shape == "view" else TABLE]

    def chain_options(self) -> dict[str, object]:
        return super().chain_options() | {"prune": self.prune}

    def create_tables(self) -> None:
        self.execute("DROP SCHEMA IF EXISTS sample CASCADE; CREATE SCHEMA sample")
        self._create_source()

    def _create_source(self) -> None:
        d = self.definition
        statement = tables.source(d, TABLE)
        if self.shape == "partitioned":
            statement += " PARTITION BY RANGE (at);" + tables.RANGE_PARTITIONS.replace(
                TARGET, TABLE
            ).format(split=literal(d.calendar.value(d.around, d.time_type)))
        elif self.shape == "padded":
            statement += " WITH (fillfactor = 10, autovacuum_enabled = off)"
        elif self.shape == "view":
            statement += f"; CREATE VIEW {VIEW} AS TABLE {TABLE}"
        self.execute(statement)

    def _cells(self, row: Row, columns: Iterable[str]) -> str:
        d = self.definition
        types = tables.time_columns(d)

        def cell(column: str) -> str:
            if (value := getattr(row, column)) is None or value == END:
                return "NULL" if value is None else "'infinity'"
            return literal(
                str(d.calendar.value(value, types[column]) if column in types else value)
            )

        return ", ".join(map(cell, columns))

    def _insert(self, rows: Sequence[Row]) -> str:
        used = [c for c in COLUMNS if any(getattr(row, c) is not None for row in rows)]
        values = ",\n    ".join(f"({self._cells(row, used)})" for row in rows)
        return f"INSERT INTO {TABLE} ({', '.join(used)}) VALUES\n    {values}"

    def _edit(self, old: Sequence[Row], new: Sequence[Row]) -> str:
        """Statements that remove some rows, with all their copies, and add others."""
        identity = ("id", "part", "at", "seq")
        where = [
            f"WHERE ({', '.join(identity)}) IS NOT DISTINCT FROM ({self._cells(row, identity)})"
            for row in dict.fromkeys(old)
        ]
        if len(old) == len(new) == 1:
            changed = [c for c in COLUMNS if getattr(old[0], c) != getattr(new[0], c)] or ["id"]
            values = self._cells(new[0], changed)
            return f"UPDATE {TABLE} SET ({', '.join(changed)}) = ROW({values}) {where[0]}"
        statements = [f"DELETE FROM {TABLE} {condition}" for condition in where]
        return ";\n".join(statements + ([self._insert(new)] if new else []))

    def _note(self, old: Sequence[Row], new: Sequence[Row]) -> None:
        self.rows = [row for row in self.rows if row not in old] + list(new)

    def _pad(self) -> None:
        """Pages of dead rows, since only a large table's pages are skipped."""
        if self.shape == "padded":
            filler = (
                f"INSERT INTO {TABLE} (note) SELECT repeat('x', 900) FROM generate_series(1, 130)"
            )
            self.execute(f"BEGIN; {filler}; ROLLBACK")

    def write(self, old: Sequence[Row], new: Sequence[Row], slowly: bool = False) -> None:
        """Replace rows. A slow writer's transaction stays open until commit() is called."""
        if not old and not new:
            return
        if old or slowly:
            assert self.held is None, "the two sessions could wait for each other"
        statement = self._edit(old, new)
        if slowly:
            self.slow.execute(f"BEGIN; {statement}", prepare=False)
            self.script.append("-- Another session begins to write.")
            self.held = list(old), list(new), statement
        else:
            self.execute(statement)
            self._note(old, new)
        self._pad()

    def commit(self) -> None:
        if self.held:
            old, new, statement = self.held
            self.slow.execute("COMMIT")
            self.script.append(f"-- The other session commits this:\n{statement};")
            self._note(old, new)
            self.held = None

    def empty(self) -> None:
        self.execute(f"TRUNCATE {TABLE}")
        self.rows = []

    def upheave(self, kind: str) -> None:
        """Change how the rows are stored, and none of them."""
        self.commit()
        if kind.startswith("vacuum"):
            self.execute(f"{kind.upper()} {TABLE}")
        elif kind == "cluster":
            self.execute(f"CREATE INDEX IF NOT EXISTS by_value ON {TABLE} (v DESC, id)")
            self.execute(f"CLUSTER {TABLE} USING by_value")
        else:
            with self.connection.cursor().copy(f"COPY (TABLE {TABLE}) TO stdout") as copy:
                lines = b"".join(reversed([bytes(line) for line in copy]))
            if kind == "anew":
                self.execute(f"DROP TABLE {TABLE} CASCADE")
                self._create_source()
            else:
                self.execute(f"TRUNCATE {TABLE}")
            self.script.append(f"COPY {TABLE} FROM stdin;\n{lines.decode()}\\.")
            with self.connection.cursor().copy(f"COPY {TABLE} FROM stdin") as copy:
                copy.write(lines)
            self._pad()

    def copies(self, row: Row) -> list[Row]:
        return [row] * self.rows.count(row)

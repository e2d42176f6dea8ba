"""Whatever writes a target, known_at gives back each earlier copy, and a reader keeps up."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
import pytest
from hypothesis import strategies as st

from property.retraction import FOREVER, Span, retracted
from property.seeded import EFFORTS, SEED, holds_for

pytestmark = pytest.mark.both_editions

KEYS = ("1", "2", "3", "NULL")
STRATEGIES = ("log", "check", "timestamp", "capture")
# A row without its NULLs, so that a column which is added changes no copy.
IMAGE = "jsonb_strip_nulls(to_jsonb({}))"
Rows = Counter[str]


def text(row: dict[str, Any]) -> str:
    return json.dumps(row, sort_keys=True)


def rows_of(db: psycopg.Connection, item: str) -> Rows:
    return Counter(text(row) for (row,) in db.execute(f"SELECT {IMAGE.format('r')} FROM {item} r"))


def day(number: int) -> datetime:
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)


class Reader:
    """Keeps a copy of the target by its journal alone."""

    def __init__(self) -> None:
        self.rows: Rows = Counter()
        self.last_run: int | None = None

    def catch_up(self, db: psycopg.Connection) -> None:
        query = f"""SELECT run_id, action, {IMAGE.format("version")}, {IMAGE.format("stored")}
                    FROM scd2.journal(NULL::past.h, %s::bigint)"""
        for run, action, version, stored in db.execute(query, [self.last_run], prepare=False):
            if action != "insert":
                assert self.rows[text(stored)] > 0, f"run {run} changes a row that is not there"
                self.rows -= Counter([text(stored)])
            if action != "delete":
                self.rows[text(version)] += 1
            self.last_run = run


class Game:
    """A target, the steps that change it, and a copy from after each."""

    def __init__(self, db: psycopg.Connection, chance: random.Random, strategy: str) -> None:
        self.db, self.chance, self.strategy = db, chance, strategy
        self.today = 1
        self.extra = "w"
        self.reader = Reader()
        self.copies: list[tuple[datetime, Rows]] = []
        self.markers = chance.random() < 0.5
        self.offset = chance.choice(["0", "1 microsecond"])
        self.define()

    def do(self, statement: str) -> psycopg.Cursor[Any]:
        print(f"{statement};")
        return self.db.execute(statement, prepare=False)

    def define(self) -> None:
        roles = {"is_current": "live", "version_number": "n", "written_at": "stamp"}
        options = {
            "strategy": self.strategy,
            "key": "id",
            "check_cols": "v",
            "keep_past": "forever",
            "keep_undo": "3",
            "column_names": json.dumps(roles),
            "hard_deletes": "new_record" if self.markers else "invalidate",
            "valid_to_offset": self.offset if self.offset != "0" else None,
            "valid_to_current": self.chance.choice([None, "9999-12-31"]),
            "updated_at": "at" if self.strategy in ("log", "timestamp") else None,
            "deleted_when": "v IS NULL" if self.strategy == "log" else None,
        }
        unique = "" if self.strategy == "log" else ", UNIQUE NULLS NOT DISTINCT (id)"
        self.do("SET TimeZone = 'UTC'; DROP SCHEMA IF EXISTS past CASCADE; CREATE SCHEMA past")
        self.do(f"CREATE TABLE past.s (id int, v text, w int, at timestamptz{unique})")
        self.do(
            "CREATE TABLE past.h (sk serial, id int, v text, w int, at timestamptz,"
            " valid_from timestamptz, valid_to timestamptz, live bool, n int, stamp timestamptz"
            + (", is_deleted bool)" if self.markers else ")")
            + self.chance.choice(
                [
                    "",
                    "",
                    " PARTITION BY LIST (live);"
                    " CREATE TABLE past.h_live PARTITION OF past.h FOR VALUES IN (true);"
                    " CREATE TABLE past.h_rest PARTITION OF past.h DEFAULT",
                ]
            )
        )
        given = "".join(f", {name} => '{value}'" for name, value in options.items() if value)
        self.do(f"SELECT scd2.define('past.h', source => 'past.s'{given})")

    def merge(self) -> None:
        self.today += self.chance.randint(1, 2)
        for key in self.chance.sample(KEYS, 3):
            is_log = self.strategy == "log"
            at = day(self.chance.randint(0, self.today) if is_log else self.today)
            v = self.chance.choice(["'a'", "'a'", "'b'", "'c'", "NULL"])
            self.do(
                f"DELETE FROM past.s WHERE id IS NOT DISTINCT FROM {key}"
                + (f" AND at = '{at}'" if is_log else "")
            )
            if is_log or v != "NULL":
                self.do(f"INSERT INTO past.s VALUES ({key}, {v}, {self.today}, '{at}')")
        dated = self.strategy in ("check", "timestamp")
        as_of = f", as_of => '{day(self.today)}'" if dated else ""
        self.do(f"CALL scd2.merge('past.h', force => true{as_of})")

    def prune(self) -> None:
        self.do(f"DELETE FROM past.s WHERE at >= '{day(self.chance.randint(0, self.today))}'")
        self.do(f"CALL scd2.merge('past.h', '{day(0)}', prune => true, force => true)")

    def undo(self) -> None:
        try:
            self.do("CALL scd2.undo('past.h')")
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            if not any(m in str(error) for m in ("no run to", "changed since", "would overlap")):
                raise

    def chains(self) -> dict[int | None, list[Span]]:
        query = f"""
            SELECT id, sk, v, {"is_deleted" if self.markers else "false"}, valid_from,
                   CASE WHEN valid_to < '9999-01-01' THEN valid_to + interval '{self.offset}' END
            FROM past.h ORDER BY valid_from"""
        chains: dict[int | None, list[Span]] = {}
        for key, sk, v, is_marker, starts, ends in self.db.execute(query, prepare=False):
            chains.setdefault(key, []).append(Span(sk, v, is_marker, starts, ends or FOREVER))
        return chains

    def problems(self) -> set[tuple[str, str]]:
        return set(self.db.execute("SELECT problem, key::text FROM scd2.verify('past.h')"))

    def retract(self) -> None:
        if self.strategy == "capture":
            self.do("CALL scd2.merge('past.h')")
            self.take_copy()
        before, problems = self.chains(), self.problems()
        events = {row.starts for rows in before.values() for row in rows} | {day(0), day(1)}
        instants = sorted(events | {at - timedelta(milliseconds=2) for at in events})
        since, until = sorted(self.chance.sample(instants, 2))
        until = FOREVER if self.chance.random() < 0.2 else until
        spared = self.chance.choice([0, 0, 1])
        end = "NULL" if until == FOREVER else f"'{until}'"
        self.do(f"CALL scd2.retract('past.h', '{since}', {end}, 'id IS DISTINCT FROM {spared}')")
        expected = {
            key: rows if key == spared else retracted(rows, since, until)
            for key, rows in before.items()
        }
        after = self.chains()
        assert after == {key: rows for key, rows in expected.items() if rows}
        assert self.problems() <= problems
        if after != before and self.chance.random() < 0.3:
            self.take_copy()
            self.do("CALL scd2.undo('past.h')")
            assert self.chains() == before

    def edit(self) -> None:
        some = f"sk % 3 = {self.chance.randrange(3)}"
        new_key = f"INSERT INTO past.h (id, v, valid_from, live, n{{}}) VALUES (1{len(self.copies)}"
        edits = [
            f"UPDATE past.h SET v = 'edited' WHERE {some}",
            f"UPDATE past.h SET v = v WHERE {some}",
            f"DELETE FROM past.h WHERE {some}",
            f"UPDATE past.h SET v = 'x' WHERE {some}; UPDATE past.h SET v = 'y' WHERE v = 'x'",
            new_key.format(", is_deleted" if self.markers else "")
            + f", 'new', '{day(0)}', true, 1{', false' if self.markers else ''})",
            "UPDATE past.h SET n = n + sk; CALL scd2.repair('past.h')",
        ]
        self.do("TRUNCATE past.h" if self.chance.random() < 0.1 else self.chance.choice(edits))

    def rename_in_copies(self, old: str, new: str | None) -> None:
        """A change of columns applies to the past too."""

        def renamed(rows: Rows) -> Rows:
            loaded = (json.loads(row).items() for row in rows.elements())
            return Counter(
                text({new if name == old else name: v for name, v in row if new or name != old})
                for row in loaded
            )

        self.copies = [(instant, renamed(rows)) for instant, rows in self.copies]
        self.reader.rows = renamed(self.reader.rows)

    def change_columns(self) -> None:
        name = f"c{len(self.copies)}"
        match self.chance.randrange(4):
            case 0:
                self.do(f"ALTER TABLE past.s ADD {name} text DEFAULT 'added'")
                self.merge()
            case 1:
                self.do(f"ALTER TABLE past.s ALTER {self.extra} TYPE bigint")
                self.merge()
            case 2:
                self.do(f"ALTER TABLE past.s RENAME {self.extra} TO {name}")
                self.do(f"CALL scd2.rename_column('past.h', '{self.extra}', '{name}')")
                self.rename_in_copies(self.extra, name)
                self.extra = name
            case _:
                self.do("ALTER TABLE past.h DROP IF EXISTS own; ALTER TABLE past.h ADD own int")
                self.rename_in_copies("own", None)
                self.do("UPDATE past.h SET own = sk WHERE sk % 2 = 0")

    def take_copy(self) -> None:
        ((now,),) = self.db.execute("SELECT clock_timestamp()")
        self.copies.append((now, rows_of(self.db, "past.h")))

    def check_copy(self, instant: datetime, rows: Rows) -> None:
        assert rows_of(self.db, f"scd2.known_at(NULL::past.h, '{instant}')") == rows

    def play(self, steps: int) -> None:
        taking_out = self.prune if self.strategy == "log" else self.retract
        moves = [self.merge, self.merge, taking_out, taking_out]
        moves += [self.undo, self.edit, self.change_columns]
        self.take_copy()
        for move in [self.merge] * 3 + self.chance.choices(moves, k=steps):
            move()
            self.take_copy()
            # A reader may come after each run, or after several.
            if self.chance.random() < 0.5:
                self.reader.catch_up(self.db)
                assert self.reader.rows == self.copies[-1][1]
        for copy in self.copies:
            self.check_copy(*copy)
        for reader in (self.reader, Reader()):
            reader.catch_up(self.db)
            assert reader.rows == self.copies[-1][1]


@holds_for(
    st.tuples(st.integers(0, 2**32), st.sampled_from(STRATEGIES)),
    10,
    always=[(0, "check")],
    short=8,
)
def test_the_past_comes_back(connection, case):
    seed, strategy = case
    Game(connection, random.Random(seed), strategy).play(steps=9)


@pytest.mark.parametrize("effort", EFFORTS)
def test_a_reader_keeps_up_with_concurrent_writers(dsn, db, effort):
    db.execute("CREATE SCHEMA past; CREATE TABLE past.s (id int, v int, at timestamptz)")
    db.execute(
        "SELECT scd2.define('past.h', source => 'past.s', key => 'id', updated_at => 'at',"
        " keep_past => 'forever')"
    )
    # A first load builds the index, and so may deadlock with an edit that waits for its turn.
    db.execute("INSERT INTO past.s VALUES (0, 1, '2024-12-01'); CALL scd2.merge('past.h')")

    def write(writer: int) -> None:
        chance = random.Random(f"{SEED} {writer}")
        with psycopg.connect(dsn) as session:
            for step in range(5 * effort):
                key = chance.randrange(3)
                if writer == 0:
                    session.execute("UPDATE past.h SET v = -v WHERE id = %s", [key])
                else:
                    at = day(chance.randrange(30)) + timedelta(seconds=step * 3 + writer)
                    session.execute("INSERT INTO past.s VALUES (%s, %s, %s)", [key, step + 1, at])
                    session.execute("CALL scd2.merge('past.h')")
                # Others get to wait for this transaction, and some of its runs never were.
                session.execute("SELECT pg_sleep(%s)", [chance.random() / 50])
                (session.rollback if chance.random() < 0.2 else session.commit)()

    reader = Reader()
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]
        while not all(writer.done() for writer in writers):
            reader.catch_up(db)
            db.execute("SELECT pg_sleep(0.05)")
        for writer in writers:
            writer.result()
    reader.catch_up(db)
    assert reader.rows == rows_of(db, "past.h") != Counter()

"""A small log and its history, for tests that put a run through trouble."""

import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.rows import TupleRow

# A plain table is written directly, and one with a trigger through statements.
WRITE_PATHS = ("bulk", "general")

# A quarter of a year with more keys each day, and two rows for each key and day.
LOG = """
CREATE TABLE log AS
SELECT nullif(k, 0) AS id, timestamptz '2025-01-01 00:00Z' + d * interval '24h' + h AS at,
       md5(k || '/' || d || '/' || h) AS v
FROM generate_series(0, 89) d, generate_series(0, 10 + d) k, unnest('{3h,9h}'::interval[]) h
"""

# Makes a prune delete, shrink, replace, grow and insert.
CORRECTIONS = """
DELETE FROM log WHERE v < '4';
UPDATE log SET v = upper(v) WHERE v > 'c';
INSERT INTO log SELECT id, at + interval '2160h', v FROM log WHERE v > 'b' AND v < 'c'
"""

REBUILD = """
SELECT id, at, v, at, lead(at) OVER (PARTITION BY id ORDER BY at)
FROM (SELECT DISTINCT ON (id, (at AT TIME ZONE 'UTC')::date) * FROM log WHERE at < %s
      ORDER BY id, (at AT TIME ZONE 'UTC')::date, at DESC) winners
ORDER BY 1, 2
"""


def value(db: psycopg.Connection, query: str, *arguments: object) -> Any:
    """The first column of a query's one row."""
    (row,) = db.execute(query, arguments or None).fetchall()
    return row[0]


def define(db: psycopg.Connection, path: str, source: str = "log", target: str = "history") -> None:
    db.execute(
        "SELECT scd2.define(%s, source => %s, key => 'id', updated_at => 'at', grain => 'day')",
        [target, source],
    )
    if path == "general":
        db.execute(f"ALTER TABLE {target} ADD n bigint GENERATED ALWAYS AS IDENTITY")
        db.execute(
            f"CREATE TRIGGER general BEFORE UPDATE ON {target}"
            " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
        )


def stored(db: psycopg.Connection, target: str = "history") -> list[TupleRow]:
    query = f"SELECT id, at, v, valid_from, valid_to FROM {target} ORDER BY 1, 2"
    return db.execute(query).fetchall()


def rebuilt(db: psycopg.Connection, before: object = "infinity") -> list[TupleRow]:
    """What the history should hold, by plain SQL."""
    return db.execute(REBUILD, [before]).fetchall()


def damage(db: psycopg.Connection, target: str = "history") -> list[TupleRow]:
    """What scd2.verify finds. amcheck, which must be installed, adds to it or raises an error."""
    db.execute(
        "SELECT bt_index_parent_check(indexrelid, true) FROM pg_index"
        " WHERE indrelid IN (%s::regclass, 'scd2.targets'::regclass, 'scd2.runs'::regclass)",
        [target],
    )
    return [
        *db.execute("SELECT * FROM verify_heapam(%s, check_toast => true)", [target]),
        *db.execute("SELECT * FROM scd2.verify(%s)", [target]),
    ]


def wait_until(condition: Callable[[], object]) -> None:
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.01)

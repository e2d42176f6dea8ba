"""The parsers of lists and fragments read seeded noise rightly, or refuse it cleanly."""

import random

import psycopg
import pytest
from psycopg import sql

from support.ledger import value

sizes = pytest.mark.parametrize("count", [600, pytest.param(30_000, marks=pytest.mark.long)])

LIST_PIECES = [
    *"\",,{}. \t\n*'\\;",
    '""',
    "id",
    "ID",
    '"id"',
    "v",
    "log",
    " desc",
    "é",
    "İ",
    "x" * 70,
    "€" * 30,
]
SQL_PIECES = [
    *"()(),;'\"*\n\\.é", "--", "/*", "*/", "$$", "$1", "E'", "U&'", "::", "[1]", "id", "id = 1",
    "true", "source", "log", "NULL", "count(*)", "OVER ()", "generate_series(1, 2)", "(SELECT id)",
    "(SELECT true)", "OR", "AND", "NOT", "SELECT", "FROM", "WHERE", "UNION", "AS", "INTO", "ALL",
    "DISTINCT", "TABLE", "VALUES", "WITH", "DEFAULT", "LIMIT 1", "ORDER BY 1", "GROUP BY ()",
    "FOR UPDATE", "IS NULL",
]  # fmt: skip


@pytest.fixture
def log(db):
    db.execute(
        "CREATE TABLE log AS SELECT id, date '2025-01-01' AS at, 'x' AS v"
        " FROM generate_series(1, 2) id"
    )
    db.execute("SELECT scd2.define('history', 'log', key => 'id', updated_at => 'at')")
    return db


def mutated(draw, tokens, pieces):
    tokens = list(tokens)
    for _ in range(draw.randint(1, 4)):
        place = draw.randint(0, len(tokens))
        tokens[place : place + draw.randrange(2)] = draw.choices(pieces, k=draw.randrange(3))
    return tokens


def attempt(db, query, text):
    """The result, or None for a refusal that blames the input."""
    try:
        with db.transaction(force_rollback=True):
            return db.execute(query, [text]).fetchall()
    except psycopg.Error as error:
        assert (error.sqlstate or "")[:2] in {"0A", "21", "22", "3F", "42"}, (text, error)
        return None


@sizes
def test_lists(log, count):
    draw = random.Random(1)
    calls = [
        ("SELECT count(*) FROM scd2.chain(NULL::log, %s, 'at')", ["id", ",", '"v"']),
        ("SELECT count(*) FROM scd2.chain(NULL::log, 'id', 'at', order_by => %s)", ["v", " desc"]),
        (
            "SELECT count(*) FROM scd2.chain(NULL::log, 'id', 'at', check_cols => %s)",
            ["{", "v", "}"],
        ),
        ("SELECT inserted FROM scd2.apply(scd2.define('h', %s, NULL, 'id', 'at'))", ["log"]),
    ]
    accepted = 0
    for _ in range(count):
        query, tokens = draw.choice(calls)
        result = attempt(log, query, "".join(mutated(draw, tokens, LIST_PIECES)))
        assert result in (None, [(2,)])
        accepted += result is not None
    assert 0 < accepted < count


@sizes
def test_any_quoted_names_are_found(db, count):
    draw = random.Random(2)
    for _ in range(count // 10):
        names = ["".join(draw.choices(LIST_PIECES[:-2], k=4)) + str(i) for i in range(3)]
        quoted = [sql.Identifier(name).as_string(db) for name in names]
        with db.transaction(force_rollback=True):
            db.execute(f"CREATE TABLE log ({' int, '.join(quoted)} int, at date)")
            key = draw.choice(["%s", "{%s}", " %s "]) % draw.choice([",", " , "]).join(quoted)
            db.execute("SELECT scd2.define('h', 'log', key => %s, updated_at => 'at')", [key])
            usual = value(db, "SELECT format('%%I, %%I, %%I', VARIADIC %s::text[])", names)
            assert value(db, "SELECT key FROM scd2.definitions") == usual


@sizes
def test_conditions_mean_what_they_mean_alone(log, count):
    draw = random.Random(3)
    query = "SELECT id FROM scd2.snapshot_range(NULL::history, key_filter => %s) ORDER BY 1"
    outside = query.replace("%s", "%s, range_start => '2026-01-01'")
    accepted = 0
    for _ in range(count):
        tokens = draw.choice([["(", "id = 1", ")"], ["id = 1", ")", "OR", "(", "true"]])
        text = " ".join(mutated(draw, tokens, SQL_PIECES))
        if (result := attempt(log, query, text)) is None:
            continue
        accepted += 1
        # Without parentheses around it, a text that is unbalanced would be an error.
        alone = log.execute(f"SELECT id FROM (SELECT id FROM log) source WHERE {text}\nORDER BY 1")
        assert result == alone.fetchall(), text
        assert attempt(log, outside, text) == [], text
    assert 0 < accepted < count


@sizes
def test_queries_mean_what_they_mean_alone(log, count):
    draw = random.Random(4)
    query = "SELECT rows_read FROM scd2.apply(scd2.define('h', NULL, %s, 'id', 'at'))"
    accepted = 0
    for _ in range(count):
        tokens = draw.choice([["SELECT", "*", "FROM", "log", ";"], ["(", "TABLE", "log", ")"]])
        text = " ".join(mutated(draw, tokens, SQL_PIECES))
        if (result := attempt(log, query, text)) is None:
            continue
        accepted += 1
        with log.transaction():
            log.execute("SET TRANSACTION READ ONLY")
            assert result == [(log.execute(text).rowcount,)], text
    assert 0 < accepted < count

"""Joins read about as many rows as they give, however many versions a key has."""

import psycopg
import pytest

from support.ledger import value

pytestmark = pytest.mark.both_editions

DEPTH = 400
KEYS = 4
# Two of the keys hold NULLs. The facts have a number and a string of other types than the key's.
HISTORIES = f"""
CREATE TABLE log AS
SELECT nullif(k / 2, 0) AS one, nullif(k % 2, 0)::varchar AS two, k, v,
       timestamptz '2020-01-01Z' + v * interval '2 hours' AS at
FROM generate_series(0, {KEYS - 1}) k, generate_series(1, {DEPTH}) v;
CREATE TABLE facts AS SELECT one, two COLLATE "C", k::numeric, v, at FROM log;
CREATE VIEW later AS SELECT one, two, k, v AS w, (at + '1 hour') AT TIME ZONE 'UTC' AS at FROM log;
SELECT scd2.define('h', source => 'log', key => 'one, two', updated_at => 'at', check_cols => 'v',
                   grain => 'hour', time_zone => 'UTC'),
       scd2.define('pairs', source => 'later', key => 'two, one', updated_at => 'at',
                   check_cols => 'w', grain => 'hour', time_zone => 'UTC'),
       scd2.define('singles', source => 'later', key => 'k', updated_at => 'at',
                   check_cols => 'w', grain => 'hour', time_zone => 'UTC');
SELECT scd2.create_views('h'),
       scd2.create_timeline('left_joined', 'h, pairs'),
       scd2.create_timeline('full_joined', 'h, pairs', full_join => true),
       scd2.create_timeline('by_numeric', 'h, singles', join_on => '{{"singles": "h.k::numeric"}}');
SELECT scd2.apply('h'), scd2.apply('pairs'), scd2.apply('singles')
"""
# With the number of rows that each gives, and the most that it may read for each of those.
READS = {
    "facts f, h_at(f.one, f.two, f.at) x WHERE x.v = f.v": (KEYS * DEPTH, 1),
    "left_joined": (2 * KEYS * DEPTH, 3),
    "full_joined": (2 * KEYS * DEPTH, 4),
    "by_numeric": (2 * KEYS * DEPTH, 3),
    "full_joined WHERE one = 1 AND two = '1'": (2 * DEPTH, 4),
}


@pytest.fixture(scope="module", params=["as loaded", "analyzed"])
def loaded(request, module_dsn):
    """The views are older than the first rows, and so than the indexes."""
    with psycopg.connect(module_dsn, autocommit=True) as db:
        if value(db, "SELECT to_regclass('h')") is None:
            db.execute(HISTORIES)
        if request.param == "analyzed":
            db.execute("ANALYZE h, pairs, singles, facts")
    return module_dsn


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.mark.parametrize("read", READS)
def test_rows_looked_at(loaded, read):
    rows, each = READS[read]
    with psycopg.connect(loaded, options="-c jit=off") as db:
        plan = value(db, f"EXPLAIN (ANALYZE, TIMING off, FORMAT json) SELECT * FROM {read}")
        fetched = value(
            db,
            "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
            " WHERE relname IN ('h', 'pairs', 'singles')",
        )
    steps = list(nodes(plan[0]["Plan"]))
    assert steps[0]["Actual Rows"] == rows
    assert fetched <= each * rows + 50
    compared = sum(s.get("Rows Removed by Join Filter", 0) * s["Actual Loops"] for s in steps)
    assert compared < 5 * rows
    assert "Function Scan" not in [step["Node Type"] for step in steps]

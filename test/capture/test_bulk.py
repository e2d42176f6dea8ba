"""Bulk writes skip the sort that spaces out a key's events, but only where no time has to move."""

import pytest

pytestmark = pytest.mark.both_editions

KEYS = 500
MERGE = "CALL scd2.merge('h')"


@pytest.fixture
def loaded(db):
    db.execute(f"""CREATE TABLE t (id int PRIMARY KEY, v text);
                   INSERT INTO t SELECT generate_series(1, {KEYS}), 'a'""")
    db.execute("SELECT scd2.define('h', source => 't', strategy => 'capture')")
    db.execute(MERGE)
    return db


def chains(db):
    return db.execute("""
        SELECT chain, count(*)
        FROM (SELECT string_agg(v, '' ORDER BY valid_from) AS chain FROM h GROUP BY id) keys
        GROUP BY chain ORDER BY chain""").fetchall()


def test_writes_in_turn_keep_their_times_and_context(loaded):
    for value in "bc":
        loaded.execute(f"UPDATE t SET v = '{value}'")
    queued = loaded.execute("SELECT at, context[1] FROM h__queue ORDER BY at").fetchall()
    loaded.execute(MERGE)
    assert chains(loaded) == [("abc", KEYS)]
    stored = loaded.execute("SELECT valid_from, changed_by FROM h WHERE v > 'a' ORDER BY 1")
    assert stored.fetchall() == queued


@pytest.mark.parametrize(
    "clock",
    [
        pytest.param("now()", id="stands"),
        pytest.param("now() - place * interval '1 us'", id="steps back"),
        pytest.param("at - interval '1 day'", id="is behind what is stored"),
    ],
)
def test_the_order_survives_a_clock_that(loaded, clock):
    for value in "bc":
        loaded.execute(f"UPDATE t SET v = '{value}'")
    loaded.execute(f"UPDATE h__queue SET at = {clock}")
    loaded.execute(MERGE)
    assert chains(loaded) == [("abc", KEYS)]

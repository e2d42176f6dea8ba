"""Reading and upkeep on distributed targets."""

import psycopg
import pytest

from citus.calls import define, refused, value


def test_reading(db):
    define(db)
    db.execute("CALL scd2.merge('history')")
    db.execute("""SELECT scd2.create_timeline('twice', 'history a, history b', 'a.v + b.v AS v',
                                              '{"b": "a.id"}')""")
    for rows, count in {
        "scd2.changes(NULL::history)": 100,
        "scd2.changes(NULL::history, '2025-01-02', '2025-01-04', 'id < 3', net => true)": 2,
        "scd2.states(NULL::history, '2025-01-04', '2025-01-07')": 60,
        "twice WHERE id = 3": 5,
        "twice": 100,
    }.items():
        assert value(db, f"SELECT count(*) FROM {rows}") == count


def test_upkeep(db):
    define(db, check_cols="v")
    db.execute("CALL scd2.merge_all('shop.%')")
    db.execute("SELECT scd2.set_option('history', 'lookback', '9 days')")
    db.execute("ALTER TABLE log RENAME v TO w")
    db.execute("CALL scd2.rename_column('history', 'v', 'w')")

    with refused("55000", "still holds"):
        db.execute("CALL scd2.erase('history', 'id > 2')")
    db.execute("DELETE FROM log WHERE id > 2")
    db.execute("CALL scd2.erase('history', 'id > 2')")
    db.execute("CALL scd2.expire('history', '2025-01-04')")
    db.execute("CALL scd2.merge_all('shop.%')")
    db.execute("CALL scd2.erase('history', 'id = 2', 'w', force => true)")
    rows = db.execute("SELECT id, w FROM history ORDER BY id, valid_from").fetchall()
    assert rows == [(1, 4), (1, 5), (2, None), (2, None)]


def test_a_failure_stops_merge_all(db):
    db.execute("CREATE TABLE plain AS SELECT 1 AS id, now() AS at")
    db.execute("INSERT INTO log VALUES (1, '2025-01-01', 9)")
    define(db, "a_first", source="plain")
    define(db)
    define(db, "last", source="plain")
    with pytest.raises(psycopg.Error, match="tie"):
        db.execute("CALL scd2.merge_all('shop.%')")
    assert (
        value(db, "SELECT ((SELECT count(*) FROM a_first), (SELECT count(*) FROM last))::text")
        == "(1,0)"
    )

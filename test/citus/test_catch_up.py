"""A bare merge finds every late or corrected row on Citus, as on one server."""

import pytest

from citus.calls import value

SOURCES = {
    "table": {},
    "query": {"source": None, "source_query": "SELECT id, at, v FROM log WHERE id > 0"},
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
NOTHING = (0, 0, 0, 0)


@each_source
@pytest.mark.parametrize("zone", ["UTC", "America/Lima"])
def test_late_and_corrected_rows(twins, source, zone):
    twins.define(time_zone=zone, **source)
    assert twins.merge() == (100, 100, 0, 0)
    assert twins.merge() == NOTHING
    twins.run("INSERT INTO log VALUES (3, '2025-01-01 03:00', 7), (21, '2024-06-01', 1)")
    assert twins.merge() == (22, 2, 1, 0)

    # Two keys of different shards swap their values, so no column's sum changes.
    twins.run("UPDATE log SET v = id WHERE id < 3 AND v = 3")
    twins.merge()
    twins.run("UPDATE log SET v = 3 - id WHERE id < 3 AND at = '2025-01-03'")
    assert twins.merge() == (20, 0, 2, 0)
    assert twins.merge() == NOTHING
    assert twins.run("SELECT * FROM scd2.verify('history', true)") == []


def test_a_row_that_commits_after_a_later_one(citus, twins):
    twins.define()
    with citus.coordinator.connect() as slow, slow.transaction():
        slow.execute("INSERT INTO shop.log VALUES (1, '2025-01-01 12:00', 9)")
        twins.merge()
    twins.one.execute("INSERT INTO log VALUES (1, '2025-01-01 12:00', 9)")
    assert twins.merge() == (21, 1, 1, 0)


def test_ranges_count_as_merged_but_not_those_of_some_keys(twins):
    twins.define()
    twins.merge("range_end => '2025-01-03'")
    twins.merge("'2025-01-03', '2025-01-04', key_filter => 'id = 1'")
    assert twins.merge() == (60, 59, 20, 0)


def test_values_that_are_hashed_by_their_text(twins):
    twins.run("CREATE TYPE mood AS ENUM ('low', 'high')")
    twins.run(
        "ALTER TABLE log ADD m mood DEFAULT 'low', ADD days date[] DEFAULT '{2025-02-01}',"
        " ADD span tstzrange DEFAULT '[2025-02-01 00:00+00,)', ADD n numeric DEFAULT 1.0"
    )
    twins.define()
    twins.merge()
    assert twins.merge() == NOTHING
    twins.run("UPDATE log SET m = 'high' WHERE id = 4 AND v = 2")
    assert twins.merge() == (20, 0, 1, 0)


@each_source
def test_a_log_that_is_emptied(twins, source):
    twins.run("UPDATE log SET v = 1")
    twins.define(check_cols="v", **source)
    assert twins.merge() == (100, 20, 0, 0)
    twins.run("TRUNCATE log")
    assert twins.merge() == NOTHING
    twins.run("INSERT INTO log VALUES (1, '2025-01-06', 2)")
    assert twins.merge() == (1, 1, 1, 0)

    # One shard meets the late row. The others must not write theirs.
    twins.run("TRUNCATE log")
    twins.run("INSERT INTO log SELECT id, '2025-01-07', 3 FROM generate_series(1, 20) id")
    twins.run("INSERT INTO log VALUES (2, '2025-01-02 12:00', 9)")
    twins.merge(refused="no longer|lost|left")
    assert twins.merge("force => true")[1] == 21


@each_source
def test_dumps_that_come_alone_and_out_of_order(twins, source):
    twins.define(strategy="dumps", check_cols="v", **source)
    for day in (1, 5, 3, 2, 4):
        twins.run("TRUNCATE log")
        twins.run(
            f"INSERT INTO log SELECT id, '2025-01-0{day}', (id + {day}) / 3"
            f" FROM generate_series(1, 20) id WHERE id % 7 <> {day}"
        )
        twins.merge()
    held = twins.run(
        "SELECT day, id, v FROM history, generate_series(1, 5) day WHERE"
        " tstzrange(valid_from, valid_to) @> make_timestamptz(2025, 1, day, 0, 0, 0, 'UTC')"
        " ORDER BY 1, 2"
    )
    days, ids = range(1, 6), range(1, 21)
    assert held == [(day, i, (i + day) // 3) for day in days for i in ids if i % 7 != day]


def test_a_dump_that_lost_rows_was_corrected(twins):
    twins.define(strategy="dumps")
    twins.merge()
    twins.run("DELETE FROM log WHERE v = 1 AND id < 5 OR v = 3 AND id = 9")
    twins.merge()
    assert twins.run("SELECT v, count(*) FROM history WHERE v IN (1, 3) GROUP BY 1 ORDER BY 1") == [
        (1, 20),
        (3, 19),
    ]


def test_two_dumps_of_one_day(twins):
    twins.run("INSERT INTO log SELECT id, '2025-01-05 12:00', 6 FROM log WHERE v = 5 AND id = 1")
    twins.define(strategy="dumps")
    twins.run("CALL scd2.merge('history')", refused="which are on one day")
    twins.define(strategy="dumps", grain="day", force=True)
    twins.merge()


@each_source
def test_prune(twins, source):
    twins.define(prune=True, **source)
    twins.merge()
    twins.run("DELETE FROM log WHERE v = 1 OR v = 3 OR v = 4 AND id = 2")
    twins.merge()
    kept = twins.run("SELECT v, count(*) FROM history GROUP BY 1 ORDER BY 1")
    assert kept == [(1, 20), (2, 20), (4, 19), (5, 20)]
    assert twins.merge() == NOTHING


def test_sequence_by(twins):
    twins.run("ALTER TABLE log ADD lsn int")
    twins.run("UPDATE log SET lsn = v * 10")
    twins.define(sequence_by="lsn", check_cols="*")
    twins.merge()
    twins.run("INSERT INTO log SELECT id, '2025-01-03 12:00', 9, 99 FROM generate_series(1, 6) id")
    twins.merge()
    assert twins.run("SELECT array_agg(v ORDER BY valid_from) FROM history WHERE id = 6") == [
        ([1, 2, 3, 9],)
    ]
    assert twins.run("SELECT * FROM scd2.verify('history', true)") == []


def test_rows_without_a_time(twins):
    twins.define()
    twins.merge()
    twins.run("INSERT INTO log VALUES (7, NULL, 0), (8, '2025-01-06', 6)")
    twins.merge(refused="null")
    assert twins.merge("force => true") == (1, 1, 1, 0)
    assert twins.merge() == NOTHING


def test_an_adopted_target_is_not_rewritten_unasked(twins):
    twins.define()
    twins.merge()
    twins.run("SELECT scd2.forget('history')")
    twins.define()
    twins.merge()
    twins.run("UPDATE log SET v = 0 WHERE v = 1")
    twins.merge(refused='"v"')
    assert twins.merge("force => true") == (20, 0, 20, 0)
    assert twins.run("SELECT count(*) FROM scd2.explain('history') WHERE kind = 'settled'") == [
        (1,)
    ]


def test_periods_ask_whether_to_prune(twins):
    options = {"valid_until": "ends", "strategy": "periods"}
    twins.run("ALTER TABLE log ADD ends timestamptz")
    twins.run("UPDATE log SET ends = make_date(2025, 1, v + 1)::timestamp AT TIME ZONE 'UTC'")
    twins.define(**options)
    twins.merge()
    twins.run("DELETE FROM log WHERE id = 4")
    twins.run("UPDATE log SET v = 0 WHERE v = 2")
    twins.merge(refused="has no period for the stored version")
    twins.merge("prune => true")
    assert value(twins.many, "SELECT count(DISTINCT id) FROM history") == 19

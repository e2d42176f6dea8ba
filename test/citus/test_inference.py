"""scd2.define infers or refuses on Citus what it does on one server."""

import pytest

EXPLAINED = "SELECT * FROM scd2.explain('history')"


@pytest.fixture
def people(twins):
    twins.table("people", "id int PRIMARY KEY, at timestamptz, city text, _dlt_id text")
    twins.run("INSERT INTO people SELECT id, '2025-01-01', 'Oslo' FROM generate_series(1, 30) id")
    return twins


def test_key_and_strategy_from_a_primary_key(people):
    people.define(source="people", key=None, updated_at=None)
    explained = {name: value for _, name, value, _ in people.run(EXPLAINED)}
    assert (explained["key"], explained["strategy"]) == ("id", "check")
    assert people.merge("as_of => '2025-02-01'") == (30, 30, 0, 0)
    people.run("UPDATE people SET _dlt_id = 'x', city = CASE id WHEN 1 THEN 'Bonn' ELSE city END")
    people.run("DELETE FROM people WHERE id = 2")
    assert people.merge("as_of => '2025-02-02'") == (29, 1, 2, 0)


def test_the_default_share_of_deleted_keys_is_that_of_all_shards(people):
    people.define(source="people", key=None, updated_at=None)
    people.merge("as_of => '2025-02-01'")

    # No shard loses more than the ten keys that may always go.
    people.run("DELETE FROM people WHERE id > 14")
    people.merge("as_of => '2025-02-02'", refused="16 of 30 keys")
    people.run("INSERT INTO people VALUES (30, '2025-01-01', 'Oslo')")
    assert people.merge("as_of => '2025-02-02'") == (15, 0, 15, 0)


def test_the_key_of_a_log(twins):
    twins.run("ALTER TABLE log ADD PRIMARY KEY (id, at)")
    twins.define(key=None)
    assert ("option", "key", "id") in [row[:3] for row in twins.run(EXPLAINED)]
    assert twins.merge() == (100, 100, 0, 0)


@pytest.mark.parametrize(
    "source",
    [
        {"source": "people"},
        {"source": "staged"},
        {"source": None, "source_query": "SELECT id, at, city FROM people WHERE id > 1"},
    ],
    ids=["table", "view", "query"],
)
def test_an_overwritten_table_is_no_log(people, source):
    people.run("CREATE VIEW staged AS SELECT id, at, city FROM people")
    people.define(refused="one row for each key", **source)
    people.define(strategy="timestamp", **source)


def test_the_zone_is_that_of_the_session(twins):
    twins.run("SET timezone = 'America/Lima'")
    twins.define(grain="day")
    twins.run("RESET timezone")
    twins.run("INSERT INTO log VALUES (1, '2025-01-01 04:00', 7), (2, '2025-01-01 06:00', 7)")
    twins.merge()
    assert twins.run("SELECT id FROM history WHERE v = 1 AND id < 3") == [(2,)]


def test_defining_again_leaves_out_no_option(twins):
    twins.define(check_cols="v")
    twins.merge()
    twins.define(refused="check_cols")


def test_a_change_of_check_cols_reaches_the_past(twins):
    twins.run("ALTER TABLE log ADD w int DEFAULT 0")
    twins.define(check_cols="w")
    assert twins.merge() == (100, 20, 0, 0)
    twins.run("SELECT scd2.set_option('history', 'check_cols', 'v, w')")
    assert twins.merge() == (100, 80, 20, 0)


def test_a_time_after_the_year_9999(twins):
    twins.define()
    twins.merge()
    twins.run("INSERT INTO log VALUES (1, '57000-01-01', 0)")
    twins.merge(refused="57000")


@pytest.mark.parametrize(
    ("ends", "refusal"),
    [("to_timestamp(1735689599 + v * 86400)", "inclusive"), ("'9999-12-31'", "9999")],
    ids=["inclusive", "placeholder"],
)
def test_doubtful_ends(twins, ends, refusal):
    twins.run("ALTER TABLE log ADD ends timestamptz")
    twins.run(f"UPDATE log SET ends = {ends}")
    twins.define(valid_until="ends", refused=refusal)


def test_views_follow_their_target(twins):
    twins.define()
    twins.run("SELECT scd2.create_views('history')")
    twins.merge()
    twins.run("ALTER TABLE log ADD note text DEFAULT 'a'")
    twins.merge()
    assert twins.run("SELECT count(note) FROM history_current") == [(20,)]


def test_adoption_is_judged_in_the_zone_of_the_definition(twins):
    """On the workers' clock, these two versions begin on different days."""
    twins.table("history", "LIKE log, valid_from timestamptz, valid_to timestamptz")
    twins.run(
        "INSERT INTO history VALUES (1, NULL, 1, '2025-01-01 01:00', '2025-01-01 23:00'),"
        " (1, NULL, 2, '2025-01-01 23:00', NULL)"
    )
    twins.define(grain="day", refused='finer versions than grain "day"')


def test_a_backfill_is_planned_in_the_zone_of_the_definition(twins):
    twins.define(updated_at="at::date", time_zone="America/Lima")
    twins.run("CALL scd2.backfill('history', batch => '2 days')")
    assert twins.rows().total() == 100

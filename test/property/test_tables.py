"""The promises hold on tables as people make them, and with sources that come and go."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st

from property import generators, reference, writes
from property.backlog import Backlog
from property.buckets import Calendar, jan
from property.generators import (
    ANY_LOG,
    DUMPS,
    STORED_FORM,
    definitions,
    dimensions,
    range_scenarios,
)
from property.history import History, defined
from property.model import BYTEWISE, DICTIONARY, Definition, Load, Row, Run, Scenario
from property.promises import (
    assert_same,
    assert_verified,
    assert_writes_nothing,
    keys_of,
    merge,
    play_ranges,
    play_staging,
    played,
)
from property.seeded import holds_for
from property.tables import TARGET, TARGETS, WITH_SURROGATE

LOG = ANY_LOG | {"check_cols": ("v",)}


def adopted(**choices):
    choices |= {"target": ("plain", "identity", "by key")}
    return definitions(**ANY_LOG, **choices) | definitions(**DUMPS, **choices)


# The target decides which keys are equal and how they sort, whatever the source thinks.
OTHER_KEYS = st.one_of(
    adopted(key_type=[DICTIONARY], source_key_type=[BYTEWISE]),
    adopted(key_type=[BYTEWISE], source_key_type=[DICTIONARY]),
    adopted(key_type=["text COLLATE public.caseless"], source_key_type=[BYTEWISE]),
)


@pytest.fixture
def icu(connection):
    if not History(connection, Definition()).has_collation("public.caseless"):
        pytest.skip("this server has no ICU")


@pytest.mark.usefixtures("icu")
@pytest.mark.both_editions
@holds_for(range_scenarios(OTHER_KEYS, ids=(1, 2)), 20, short=5)
def test_key_filter_on_keys_that_the_source_compares_otherwise(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(
    range_scenarios(definitions(**LOG, target=[*WITH_SURROGATE, "trigger"]), [1]), 20, short=5
)
def test_a_version_keeps_its_row(connection, scenario):
    played(connection, scenario, play_ranges)


def numbered(scenario):
    """The source's rows with a value in seq, which is the target's identity column."""

    def step_with_seq(step):
        if isinstance(step, Run):
            return step
        return Load(tuple(replace(row, seq=row.seq or 0) for row in step.rows))

    return replace(scenario, steps=tuple(map(step_with_seq, scenario.steps)))


COPIES_IDENTITY = definitions(**ANY_LOG, order_by=["seq"], target=["plain"], grain=["day"])


@pytest.mark.both_editions
@holds_for(range_scenarios(COPIES_IDENTITY, [1]).map(numbered), 10, short=2)
def test_an_identity_column_that_the_source_fills(connection, scenario):
    def make_identity(history):
        history.execute(
            f"ALTER TABLE {TARGET} ALTER seq SET NOT NULL,"
            " ALTER seq ADD GENERATED ALWAYS AS IDENTITY"
        )

    d = scenario.definition
    backlog = Backlog(d, keys_of(d, scenario.steps))
    with defined(connection, d, make_identity) as history:
        for step in scenario.steps:
            if isinstance(step, Load):
                history.load(step.rows)
                backlog.load(step.rows)
                continue
            history.apply(step, force=True)
            backlog.merged(step)
            wanted = reference.rebuild(d, backlog.rows)
            assert_same(backlog.settled(history.chains()), backlog.settled(wanted))
            assert_writes_nothing(history, step, force=True)


TWO_DUMPS = DUMPS | {"source": ["pair"], "hard_deletes": ("invalidate", "new_record")}


@pytest.mark.both_editions
@holds_for(generators.staging_scenarios(definitions(**TWO_DUMPS)), 16, short=4)
def test_two_staging_tables_of_which_one_misses_a_dump(connection, scenario):
    played(connection, scenario, play_staging)


@st.composite
def late_sources(draw):
    """The second source's dumps arrive newest first, and only their own buckets are merged."""
    d = draw(definitions(**TWO_DUMPS))
    pool = generators.pools(d) | {"source": (0, 0, 0, 1)}
    rows = generators.without_ties(
        d, draw(st.lists(generators.rows(pool), min_size=12, max_size=24))
    )
    present = tuple(row for row in rows if row.source == 0)
    steps = [Load(present), Run()]
    for row in sorted((row for row in rows if row.source == 1), key=d.rank, reverse=True)[:4]:
        present += (row,)
        steps += [Load(present), *draw(generators.covers(d, [row], prune=False))]
    return Scenario(d, tuple(steps))


# The run mends the dump of the 5th, which snapshot_range must not show.
MENDS_BEYOND_ITS_RANGE = Scenario(
    Definition(strategy="dumps", calendar=Calendar("day"), source="pair"),
    (
        Load((Row(1, jan(5), "1"),)),
        Run(),
        Load((Row(1, jan(5), "1"), Row(1, jan(1), "2", source=1))),
        Run(jan(1), jan(2)),
    ),
)


@pytest.mark.both_editions
@holds_for(late_sources(), 16, short=4, always=[MENDS_BEYOND_ITS_RANGE])
def test_a_late_first_dump_mends_the_dumps_that_lacked_its_source(connection, scenario):
    played(connection, scenario, play_ranges)


@holds_for(generators.staging_scenarios(definitions(**TWO_DUMPS, keep_undo=[1])), 10, short=2)
def test_an_undone_dump_is_forgotten(connection, scenario):
    d = scenario.definition
    with defined(connection, d) as history:
        first = generators.instants(d)[0]
        history.load([Row(7, first, source=0), Row(8, first, source=1)])
        history.apply(Run())
        history.execute(f"CALL scd2.undo('{TARGET}')")
        play_staging(history, scenario.steps)


@st.composite
def damaged(draw):
    roles = [("is_current", "version_number")]
    kinds = definitions(**ANY_LOG, target=["created", *TARGETS])
    d = draw(dimensions(kinds, **STORED_FORM | {"roles": roles}))
    rows = draw(st.lists(generators.rows(generators.pools(d, [1])), min_size=8, max_size=16))
    # The number of a key's oldest row is never wrong, since the others follow from it.
    damage = draw(
        st.sampled_from(
            [
                "version_number = version_number + 1 WHERE version_number = 2",
                "version_number = NULL WHERE version_number > 1",
                "is_current = NULL",
                f"is_current = (SELECT is_current FROM {TARGET} ORDER BY valid_from LIMIT 1)",
            ]
        )
    )
    return d, generators.without_ties(d, rows), damage


def assert_damage_is_found_and_mended(connection, case, mend):
    d, rows, damage = case
    with defined(connection, d) as history:
        history.load(rows)
        sound = merge(history, Run())[1]
        before = {row.version.exact for row in history.stored()}
        history.execute(f"UPDATE {TARGET} SET {damage}")
        is_damaged = before != {row.version.exact for row in history.stored()}
        found = {problem for problem, *_ in history.problems()}
        assert found == ({"wrong_value"} if is_damaged else set()), f"verify reports {found}"
        mend(history, Run(start=min(row.at for row in rows)))
        assert_same(history.chains(), sound)
        writes.assert_sound(d, {}, history.chains())
        assert_verified(history)


@pytest.mark.both_editions
@holds_for(damaged(), 8, short=2)
def test_a_run_mends_wrong_flags_and_numbers(connection, case):
    assert_damage_is_found_and_mended(connection, case, History.apply)


@holds_for(damaged(), 8, short=2)
def test_repair_mends_wrong_flags_and_numbers(connection, case):
    def repair(history, _):
        history.execute(f"CALL scd2.repair('{TARGET}')")

    assert_damage_is_found_and_mended(connection, case, repair)

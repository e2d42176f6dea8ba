"""The promises hold with the options that keep a dimension, alone and together."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.generators import (
    ANY_LOG,
    DUMPS,
    LISTS,
    STORED_FORM,
    catch_up_scenarios,
    definitions,
    dimensions,
    range_scenarios,
    staging_scenarios,
    state_definitions,
    state_scenarios,
)
from property.history import defined
from property.model import PLACEHOLDER, Definition, Load, Row, Run, Scenario, day
from property.promises import (
    assert_refused,
    assert_same,
    assert_writes_nothing,
    merge,
    play_and_undo,
    play_catch_ups,
    play_ranges,
    play_staging,
    play_states,
    played,
)
from property.seeded import holds_for

LOG = ANY_LOG | {"check_cols": (None, "v", "*")}
LOGS = definitions(**LOG)
LOGS_AND_DUMPS = st.one_of(LOGS, LOGS, definitions(**DUMPS))
EVERYTHING = STORED_FORM | LISTS
FEW = (1, 1, 1, None)


def only(kinds, **choices):
    return range_scenarios(dimensions(kinds, **choices), FEW)


@pytest.mark.both_editions
@holds_for(only(LOGS_AND_DUMPS, **STORED_FORM | {"first_valid_from": [None]}), 16, short=4)
def test_offsets_flags_and_roles(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(only(LOGS_AND_DUMPS, first_valid_from=STORED_FORM["first_valid_from"][2:]), 16, short=4)
def test_first_valid_from(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(
    range_scenarios(dimensions(definitions(**DUMPS), delete_scope=("id", "part"))), 16, short=4
)
def test_delete_scope(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(only(LOGS_AND_DUMPS, overwrite_cols=("email", "email, login")), 20, short=5)
def test_overwrite_cols(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(only(LOGS_AND_DUMPS, update_cols=("login", "email, login")), 20, short=5)
def test_update_cols(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(
    only(LOGS, partial_cols=("*", "v, note"), unchanged_value=(None, None, PLACEHOLDER)),
    20,
    short=5,
)
def test_partial_cols(connection, scenario):
    played(connection, scenario, play_ranges)


CARRIED = {"overwrite_cols": ("email",), "update_cols": ("login",)}


def revoked_deletion(**options):
    """A deletion turns into a row that folds and says nothing, which only a late row leads to."""
    kept = Row(1, day(5), email="b")
    first = (kept, Row(1, day(6), "1", gone=True, email="c"))
    second = (Row(1, day(4), "2", email="c"), kept, Row(1, day(6), "2"))
    steps = Load(first), Run(day(4)), Load(second), Run(day(4), day(5), prune=True), Run(day(4))
    return Scenario(Definition(deleted_when="gone", partial_cols="v, email", **options), steps)


@pytest.mark.both_editions
@holds_for(
    range_scenarios(dimensions(LOGS, **CARRIED, partial_cols=("email, login", "*")), (1,)),
    12,
    always=[revoked_deletion(overwrite_cols="email"), revoked_deletion(update_cols="email")],
    short=3,
)
def test_partial_cols_that_are_overwritten_or_updated(connection, scenario):
    played(connection, scenario, play_ranges)


@pytest.mark.both_editions
@holds_for(only(LOGS_AND_DUMPS, **EVERYTHING), 40, short=10)
def test_everything_in_ranges(connection, scenario):
    played(connection, scenario, play_ranges)


CAUGHT_UP = definitions(**LOG, loaded_at=(None, "loaded")) | definitions(**DUMPS, source=["table"])


@pytest.mark.both_editions
@holds_for(catch_up_scenarios(dimensions(CAUGHT_UP, **EVERYTHING), FEW), 20, short=5)
def test_everything_in_catch_ups(connection, scenario):
    played(connection, scenario, play_catch_ups)


@pytest.mark.both_editions
@holds_for(staging_scenarios(dimensions(LOGS_AND_DUMPS, **EVERYTHING), FEW), 24, short=6)
def test_a_staging_table_that_is_emptied(connection, scenario):
    played(connection, scenario, play_staging)


@pytest.mark.both_editions
@holds_for(
    state_scenarios(dimensions(state_definitions(), **EVERYTHING), (1, 1, None)), 40, short=10
)
def test_everything_in_current_state(connection, scenario):
    played(connection, scenario, play_states)


KEEP = {"keep_undo": (1, 3)}


@holds_for(
    only(LOGS_AND_DUMPS, **EVERYTHING, **KEEP)
    | state_scenarios(dimensions(state_definitions(), **EVERYTHING, **KEEP)),
    16,
    short=4,
)
def test_undo(connection, scenario):
    played(connection, scenario, play_and_undo)


@st.composite
def trimmed_sources(draw):
    """All rows are merged, the oldest buckets leave the source, and any ranges are merged again."""
    d = draw(dimensions(LOGS_AND_DUMPS, **EVERYTHING))
    pool = generators.pools(d, FEW)
    rows = generators.without_ties(
        d, draw(st.lists(generators.rows(pool), min_size=10, max_size=24))
    )
    oldest = d.calendar.start(draw(st.sampled_from(pool["at"])))
    again = draw(st.lists(generators.ranges(d), min_size=3, max_size=5))
    later = Load(tuple(row for row in rows if row.at >= oldest))
    return Scenario(d, (Load(rows), Run(), later, *(replace(run, prune=False) for run in again)))


@pytest.mark.both_editions
@holds_for(trimmed_sources(), 20, short=5)
def test_an_old_range_brings_back_no_old_value(connection, scenario):
    with defined(connection, scenario.definition) as history:
        for step in scenario.steps:
            if isinstance(step, Load):
                history.load(step.rows)
            elif step == Run():
                history.apply(step)
            elif history.stored():
                assert_writes_nothing(history, step)


@st.composite
def close_events(draw):
    d = draw(definitions(time_type=("timestamptz", "timestamp"), deleted_when=(None, "gone")))
    pool = generators.pools(d, FEW)
    pool["at"] = pool["at"][6:11]
    rows = generators.without_ties(d, draw(st.lists(generators.rows(pool), min_size=2, max_size=6)))
    # Rows that fold are no events of the history.
    chains = reference.rebuild(d, rows).values()
    times = [[event.at for event in reference.stored_events(chain)] for chain in chains]
    kept = tuple(row for row in rows if any(row.at in own for own in times))
    return Scenario(replace(d, valid_to_offset=timedelta(milliseconds=1)), (Load(kept),))


@pytest.mark.both_editions
@holds_for(close_events(), 20, short=5)
def test_events_closer_than_the_offset_are_refused(connection, scenario):
    d, (load,) = scenario.definition, scenario.steps
    wanted = reference.rebuild(d, load.rows)
    steps = [
        d.calendar.value(later.at, d.time_type) - d.calendar.value(earlier.at, d.time_type)
        for chain in wanted.values()
        for earlier, later in pairwise(reference.stored_events(chain))
    ]
    with defined(connection, d) as history:
        history.load(load.rows)
        if any(step < d.valid_to_offset for step in steps):
            assert_refused(history, Run(), "valid_to_offset")
        else:
            assert_same(merge(history, Run())[1], wanted)


@st.composite
def crowded_logs(draw):
    d = draw(dimensions(definitions(check_cols=(None, "v", "*")), **LISTS))
    pool = generators.pools(d, [1])
    # Rows that tie differ in one column at most.
    varied = draw(st.sampled_from(d.untracked or ["v"]))
    one = {name: [draw(st.sampled_from(values))] for name, values in pool.items()}
    one |= {"at": pool["at"][3:6], varied: [value for value in pool[varied] if value != "1.0"]}
    return Scenario(d, (Load(tuple(draw(st.lists(generators.rows(one), min_size=3, max_size=5)))),))


@pytest.mark.both_editions
@holds_for(crowded_logs(), 20, short=5)
def test_ties(connection, scenario):
    d, (load,) = scenario.definition, scenario.steps
    with defined(connection, d) as history:
        history.load(load.rows)
        if reference.has_tie(d, load.rows):
            assert_refused(history, Run(), "tie")
        else:
            assert_same(merge(history, Run())[1], reference.rebuild(d, load.rows))

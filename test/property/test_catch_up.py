"""Catch-ups alone, or a backfill, give the history of a rebuild."""

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.generators import ANY_LOG, DUMPS, catch_up_scenarios, definitions
from property.history import TARGET, defined
from property.promises import assert_same, play_catch_ups
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

LOADED_AT = (None, "loaded")


def play(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_catch_ups(history, scenario.steps)


@holds_for(catch_up_scenarios(definitions(**ANY_LOG, source=["pair"], loaded_at=LOADED_AT)), 80)
def test_two_logs(connection, scenario):
    play(connection, scenario)


@holds_for(catch_up_scenarios(definitions(**DUMPS, source=["table"], loaded_at=LOADED_AT)), 30)
def test_dumps(connection, scenario):
    play(connection, scenario)


@st.composite
def backfills(draw):
    d = draw(definitions(**draw(st.sampled_from([ANY_LOG, DUMPS])), grain=("day", "week")))
    rows = draw(st.lists(generators.rows(generators.pools(d)), min_size=8, max_size=24))
    batch = f"{draw(st.integers(1, 3))} {d.calendar.grain}"
    earlier = draw(st.lists(generators.ranges(d), max_size=2))
    return d, generators.without_ties(d, rows), earlier, batch, draw(generators.sessions)


@holds_for(backfills(), 30)
def test_backfill_of_what_is_missing(connection, case):
    d, rows, earlier, batch, session = case
    with defined(connection, d) as history:
        history.load(rows)
        for run in earlier:
            history.apply(run, force=True)
        with history.session(session):
            history.execute(
                f"CALL scd2.backfill('{TARGET}', batch => '{batch}', only_missing => true)"
            )
        assert_same(history.chains(), reference.rebuild(d, rows))

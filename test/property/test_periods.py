"""Rows that carry their own end give, at each instant, the state of the row that wins there."""

import pytest
from hypothesis import strategies as st

from property import generators, periods
from property.generators import STORED_FORM, dimensions, period_definitions, period_scenarios
from property.history import defined
from property.model import Load, Run, Scenario
from property.promises import assert_refused, merge_periods, play_and_undo, play_periods, played
from property.seeded import holds_for

FEW = (1, 1, None)


@pytest.mark.both_editions
@holds_for(period_scenarios(period_definitions(), FEW), 32, short=8)
def test_sequences_of_runs(connection, scenario):
    played(connection, scenario, play_periods)


@pytest.mark.both_editions
@holds_for(period_scenarios(dimensions(period_definitions(), **STORED_FORM), FEW), 16, short=4)
def test_stored_form(connection, scenario):
    played(connection, scenario, play_periods)


@holds_for(
    period_scenarios(dimensions(period_definitions(keep_undo=(1, 3)), **STORED_FORM)), 8, short=2
)
def test_undo(connection, scenario):
    played(connection, scenario, play_and_undo)


@st.composite
def crowded_periods(draw):
    d = draw(period_definitions(deleted_when=[None], ignore_cols=[None]))
    pool = generators.pools(d, [1])
    pool |= {"at": pool["at"][:4], "part": pool["part"][:1], "v": ("1", "2"), "note": [None]}
    rows = draw(st.lists(generators.periods(pool), min_size=2, max_size=5))
    return Scenario(d, (Load(tuple(rows)),))


@pytest.mark.both_editions
@holds_for(crowded_periods(), 16, short=4)
def test_ties(connection, scenario):
    d, (load,) = scenario.definition, scenario.steps
    deciding, any_tie = periods.ties(d, load.rows, generators.instants(d))
    with defined(connection, d) as history:
        history.load(load.rows)
        if deciding:
            assert_refused(
                history, Run(), "tie", *["inclusive"] * periods.may_look_inclusive(d, load.rows)
            )
        elif not any_tie:
            merge_periods(history, load.rows, Run())

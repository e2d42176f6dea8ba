"""A marker takes the deleting row's ignore_cols, in whatever order the rows are merged."""

import pytest

from property import generators
from property.generators import SIGNED_MARKERS
from property.history import defined
from property.promises import play_ranges, play_states
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

RANGED = generators.definitions(**SIGNED_MARKERS, strategy=("log", "log", "dumps"))


@holds_for(generators.range_scenarios(RANGED, ids=(1, None)), 40)
def test_ranges(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_ranges(history, scenario.steps)


@holds_for(
    generators.state_scenarios(generators.state_definitions(**SIGNED_MARKERS), ids=(1, None)), 20
)
def test_current_state(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_states(history, scenario.steps)

"""Any sequence of timestamp or check runs leaves sound chains, and the expected ones."""

import pytest

from property.generators import state_definitions, state_scenarios
from property.history import defined
from property.promises import play_states
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions


@holds_for(state_scenarios(state_definitions(), ids=(1, None)), 100)
def test_sequences_of_runs(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_states(history, scenario.steps)

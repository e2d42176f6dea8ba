"""Undo restores the rows, the marks and the coverage from before each run that wrote."""

from hypothesis import strategies as st

from property import generators, reference
from property.generators import ANY_LOG, DUMPS, definitions
from property.history import defined
from property.model import Run
from property.promises import assert_same, play_and_undo
from property.seeded import holds_for

KEEP = {"keep_undo": (1, 3)}
LOGS = definitions(**ANY_LOG, **KEEP, loaded_at=(None, "loaded"))


@holds_for(
    generators.range_scenarios(definitions(**ANY_LOG, **KEEP) | definitions(**DUMPS, **KEEP))
    | generators.state_scenarios(generators.state_definitions(**KEEP)),
    60,
)
def test_ranges_and_current_state(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_and_undo(history, scenario.steps)


@holds_for(st.tuples(generators.catch_up_scenarios(LOGS), generators.sessions), 40)
def test_a_catch_up_redoes_what_was_undone(connection, case):
    scenario, session = case
    with defined(connection, scenario.definition) as history:
        rows = play_and_undo(history, scenario.steps)
        history.apply(Run(session=session))
        assert_same(history.chains(), reference.rebuild(scenario.definition, rows))

"""The promises hold with any number of workers, on the targets that people have, with undo on."""

from dataclasses import replace

from hypothesis import strategies as st

from property import generators
from property.generators import ANY_LOG, DUMPS, LISTS, STORED_FORM, definitions, dimensions
from property.model import Run
from property.promises import play_and_undo, play_periods, play_ranges, play_states, played
from property.seeded import holds_for

REAL = {
    "target": ("identity", "by key", "by valid_from", "by valid_to", "by valid_to, with identity"),
    "keep_undo": (3,),
}
LOGS = definitions(**ANY_LOG, **REAL) | definitions(**DUMPS, **REAL)
STATES = generators.state_definitions(**REAL, layout=["plain"])
PERIODS = generators.period_definitions(**REAL)


def plain_or_dimension(kinds):
    return kinds | dimensions(kinds, **STORED_FORM, **LISTS)


RANGES = generators.range_scenarios(plain_or_dimension(LOGS))
STATE_RUNS = generators.state_scenarios(plain_or_dimension(STATES))
PERIOD_RUNS = generators.period_scenarios(plain_or_dimension(PERIODS))


@st.composite
def with_workers(draw, scenarios):
    def step_with_workers(step):
        if not isinstance(step, Run):
            return step
        session = replace(step.session, workers=draw(st.integers(1, 3)), parallel=False)
        return replace(step, session=session)

    scenario = draw(scenarios)
    return replace(scenario, steps=tuple(map(step_with_workers, scenario.steps)))


@holds_for(with_workers(RANGES), 6, short=2)
def test_ranges(connection, scenario):
    played(connection, scenario, play_ranges)


@holds_for(with_workers(STATE_RUNS), 4, short=2)
def test_current_state(connection, scenario):
    played(connection, scenario, play_states)


@holds_for(with_workers(PERIOD_RUNS), 4, short=2)
def test_periods(connection, scenario):
    played(connection, scenario, play_periods)


ANY_RUNS = st.one_of(RANGES, STATE_RUNS, PERIOD_RUNS)


@holds_for(ANY_RUNS | with_workers(ANY_RUNS), 12, short=3)
def test_undo(connection, scenario):
    played(connection, scenario, play_and_undo)

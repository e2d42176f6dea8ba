"""Any sequence of timestamp or check runs leaves sound chains, and the expected ones."""

from property import reference
from property.generators import state_definitions, state_scenarios
from property.history import TARGET, defined
from property.model import Load
from property.promises import assert_same, merge
from property.seeded import holds_for


@holds_for(state_scenarios(state_definitions(), ids=(1, None)), 100)
def test_sequences_of_runs(connection, scenario):
    d = scenario.definition
    with defined(connection, d) as history:
        for step in scenario.steps:
            if isinstance(step, Load):
                history.load(rows := step.rows)
                continue
            old, new = merge(history, step, force=not rows)
            assert_same(new, reference.observe(d, old, rows, step.as_of))
            if d.layout == "dbt":
                ids = history.query(f"SELECT count(DISTINCT dbt_scd_id), count(*) FROM {TARGET}")
                assert ids[0][0] == ids[0][1], "a dbt_scd_id is repeated or NULL"

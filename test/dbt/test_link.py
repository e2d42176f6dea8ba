"""The post-hook that links a model of facts to a history."""

import pytest

from dbt_project import add_events, column

pytestmark = pytest.mark.both_editions

HOOK = """{{ scd2.link(ref('h'), key='buyer', at='day', columns=['label = v'], unknown='?') }}"""
SALES = """select 1 as buyer, date '2025-01-01' + n as day, null::text as label
           from generate_series(0, 6, 2) n"""
LABELS = "SELECT label FROM mart.sales ORDER BY day"


def test_facts_follow_and_are_rebuilt(project, psql):
    add_events(psql, (1, "a", 1), (1, "c", 6))
    project.history("h", time_zone="UTC")
    project.model("sales", SALES, materialized="table", post_hook=HOOK)
    project.run("run", "--empty")
    project.run("run", "--warn-error")
    assert column(psql, LABELS) == ["?", "a", "a", "c"]

    add_events(psql, (1, "b", 4))
    project.run("run", "--select", "h")
    assert column(psql, LABELS) == ["?", "a", "b", "c"]

    # Only the hook says that the facts depend on the history.
    add_events(psql, (1, "d", 2))
    project.run("run", "--select", "+sales", "--full-refresh")
    assert column(psql, LABELS) == ["?", "d", "b", "c"]
    assert column(psql, "SELECT facts::text FROM scd2.links") == ["mart.sales"]

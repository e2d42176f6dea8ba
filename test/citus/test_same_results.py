"""Every call gives on Citus what it gives on one server."""

import re
from collections import Counter
from dataclasses import replace

import psycopg
import pytest

from property.generators import (
    ANY_LOG,
    DUMPS,
    catch_up_scenarios,
    definitions,
    range_scenarios,
    state_definitions,
    state_scenarios,
)
from property.history import TARGET, defined, prepare
from property.model import Load
from property.seeded import holds_for

# The distribution column cannot be NULL. Of the four shards, these keys leave one empty.
IDS = (1, 2, 3, 8)
TABLES = {
    "source": ("table", "indexed", "pair"),
    "target": ("created", "created", "plain", "by valid_from", "by valid_to"),
}


@pytest.fixture(scope="module")
def connection(citus, module_dsn):
    """One to the coordinator, and one to a server without Citus."""
    with citus.coordinator.connect() as many, psycopg.connect(module_dsn, autocommit=True) as one:
        for server in (many, one):
            prepare(server)
        yield many, one


def distribute(history):
    first, *others = history.sources
    history.execute(f"SELECT create_distributed_table('{first}', 'id')")
    for table in others + [TARGET] * (history.definition.target != "created"):
        history.execute(
            f"SELECT create_distributed_table('{table}', 'id', colocate_with => '{first}')"
        )


def observe(history, run):
    """Merge, by force if need be, and return all that a user could see of it."""
    seen = {"diff": Counter(history.diff(run))}
    if history.definition.strategy in ("log", "dumps"):
        seen["snapshot_range"] = history.snapshot_range(run)
    try:
        seen["counts"] = history.apply(run)
    except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
        # Of several keys that lose an event at one instant, any may be named.
        seen["refusal"] = re.sub(r"of key .* at", "", refusal.diag.message_primary)
        seen["after refusal"] = history.chains(), history.progress()
        seen["counts"] = history.apply(run, force=True)
    return seen | {"chains": history.chains(), "progress": history.progress()}


def play(connections, scenario):
    d = scenario.definition
    with defined(connections[0], d, distribute) as many, defined(connections[1], d) as one:
        for history in (many, one):
            # The generated dumps turn this guard off, and here it is to be compared.
            history.execute(history.script[-1].replace("fraction => 1", "fraction => 0.5"))
        for step in scenario.steps:
            if isinstance(step, Load):
                many.load(step.rows)
                one.load(step.rows)
            else:
                run = replace(step, session=replace(step.session, parallel=False))
                assert observe(many, run) == observe(one, run)


@holds_for(range_scenarios(definitions(**ANY_LOG, **TABLES), IDS), 15)
def test_ranges_of_a_log(connection, scenario):
    play(connection, scenario)


@holds_for(range_scenarios(definitions(**DUMPS, **TABLES), IDS), 15)
def test_ranges_of_dumps(connection, scenario):
    play(connection, scenario)


@holds_for(
    catch_up_scenarios(definitions(**ANY_LOG, **TABLES, loaded_at=(None, "loaded")), IDS), 15
)
def test_catch_ups(connection, scenario):
    play(connection, scenario)


@holds_for(state_scenarios(state_definitions(source=TABLES["source"], target=["created"]), IDS), 15)
def test_current_state(connection, scenario):
    play(connection, scenario)

"""Every call gives on Citus what it gives on one server."""

import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import psycopg
import pytest

from property.generators import (
    ANY_LOG,
    DUMPS,
    catch_up_scenarios,
    definitions,
    range_scenarios,
    staging_scenarios,
    state_definitions,
    state_scenarios,
)
from property.history import TARGET, defined, prepare
from property.model import Definition, Load, Row, Run, Scenario
from property.seeded import holds_for

# The distribution column cannot be NULL. Of the four shards, these keys leave one empty.
IDS = (1, 2, 3, 8)
TABLES = {
    "source": ("table", "indexed", "pair", "query"),
    "target": ("created", "created", "plain", "by valid_from", "by valid_to"),
}
ERASURE = "would erase its version"
DAY_1, DAY_2 = (datetime(2025, 1, day, tzinfo=UTC) for day in (1, 2))
DELETED_IN_PLACE = Scenario(
    Definition(deleted_when="gone"),
    (
        Load(tuple(Row(key, DAY_1, "1") for key in IDS)),
        Run(),
        Load((Row(8, DAY_1, "1", gone=True), *(Row(key, DAY_2, "2") for key in IDS))),
        Run(start=DAY_1),
    ),
)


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
        seen["progress after refusal"] = history.progress()
        if ERASURE in refusal.diag.message_primary:
            # One shard refuses, and the others may commit, which leaves less to write.
            seen["refusal"] = ERASURE
            history.apply(run, force=True)
        else:
            # Of several keys that lose an event at one instant, any may be named.
            seen["refusal"] = re.sub(r"of key .* at", "", refusal.diag.message_primary)
            seen["chains after refusal"] = history.chains()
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


def compared(scenarios, always=()):
    """Few cases, since each opens hundreds of connections. PROPERTY_EFFORT draws more."""
    return holds_for(scenarios, examples=1, short=4, always=always)


@compared(range_scenarios(definitions(**ANY_LOG, **TABLES), IDS), always=[DELETED_IN_PLACE])
def test_ranges_of_a_log(connection, scenario):
    play(connection, scenario)


@compared(range_scenarios(definitions(**DUMPS, **TABLES), IDS))
def test_ranges_of_dumps(connection, scenario):
    play(connection, scenario)


@compared(catch_up_scenarios(definitions(**ANY_LOG, **TABLES, loaded_at=(None, "loaded")), IDS))
def test_catch_ups(connection, scenario):
    play(connection, scenario)


@compared(staging_scenarios(definitions(**ANY_LOG, **TABLES), IDS))
def test_a_source_that_is_emptied(connection, scenario):
    play(connection, scenario)


@compared(state_scenarios(state_definitions(source=TABLES["source"], target=["created"]), IDS))
def test_current_state(connection, scenario):
    play(connection, scenario)

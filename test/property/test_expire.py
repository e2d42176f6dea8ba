"""After scd2.expire the promises hold from the limit on, and earlier time stays as it was left."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.backlog import Backlog
from property.buckets import Calendar, jan
from property.generators import ANY_LOG, DUMPS, LISTS, STORED_FORM, definitions, dimensions
from property.model import BEGINNING, END, Definition, Expire, Load, Row, Run, Scenario
from property.promises import (
    assert_same,
    assert_verified,
    expire,
    keys_of,
    merge,
    play_periods,
    play_states,
    played,
    without_leading_markers,
)
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

FEW = (1, 1, None)


@st.composite
def with_expiry(draw, scenarios):
    """Expire before one of the later loads."""
    scenario = draw(scenarios)
    d, steps = scenario.definition, scenario.steps
    place = draw(st.sampled_from([i for i, s in enumerate(steps) if i and isinstance(s, Load)]))
    limits = generators.instants(d)[1:-2]
    if as_of := getattr(steps[place - 1], "as_of", None):
        limits = [at for at in limits if at <= as_of] or [as_of]
    return Scenario(d, (*steps[:place], Expire(draw(st.sampled_from(limits))), *steps[place:]))


def before_limit(d, chains, limit):
    """The versions that began in settled time, less what later events may still change."""
    return reference.by_key(
        d,
        (
            replace(
                v,
                row=reference.with_columns(v.row, None, d.untracked),
                valid_to=min(v.valid_to or END, limit),
            )
            for chain in chains.values()
            for v in chain
            if v.valid_from < limit
        ),
    )


def play_ranges_and_expiry(history, steps):
    d = history.definition
    backlog = Backlog(d, keys_of(d, steps))
    settled, inherited = {}, {}

    def note_inheritance():
        """What expired versions handed on is left only in a version that begins at the limit."""
        limit = history.limit
        for key, chain in history.chains().items():
            if chain[0].valid_from == limit and not chain[0].is_deleted:
                inherited[key] = chain[0].row
        present = {d.key(row) for row in backlog.rows if d.calendar.start(row.at) == limit}
        return {key: row for key, row in inherited.items() if key in present}

    def check(chains, part, inheritance):
        assert_same(before_limit(d, chains, history.limit), settled, "settled time")
        wanted = reference.rebuild(d, backlog.rows, history.limit, chains, inheritance)
        assert_same(part(without_leading_markers(chains)), part(wanted), "from a rebuild, a key")

    for step in steps:
        if isinstance(step, Load):
            history.load(step.rows)
            backlog.load(step.rows)
        elif isinstance(step, Run):
            inheritance = note_inheritance()
            chains = merge(history, step, force=True)[1]
            backlog.merged(step)
            check(chains, backlog.settled, inheritance)
        elif not backlog.waiting():
            expire(history, step)
            backlog.limit = limit = history.limit
            settled = before_limit(d, history.chains(), limit)

    if history.limit > BEGINNING:
        inheritance = note_inheritance()
        history.apply(Run(full_refresh=True), force=True)
        check(history.chains(), dict, inheritance)
        assert_verified(history, against_source=True)


ONE_SOURCE = {"source": ("table", "indexed", "query")}
LOGS_AND_DUMPS = definitions(**ANY_LOG) | definitions(**DUMPS, **ONE_SOURCE)


@holds_for(with_expiry(generators.range_scenarios(LOGS_AND_DUMPS, FEW)), 16, short=4)
def test_logs_and_dumps(connection, scenario):
    played(connection, scenario, play_ranges_and_expiry)


DIMENSIONS = dimensions(LOGS_AND_DUMPS, **STORED_FORM, **LISTS)


# The version that begins at the limit has its note from one that expires.
INHERITS_AT_THE_LIMIT = Scenario(
    Definition(calendar=Calendar("day"), partial_cols="*"),
    (Load((Row(1, jan(1), "1", note="x"), Row(1, jan(3), "2"))), Run(), Expire(jan(3))),
)
# Once its row stops supplying the note, nothing shows that the note was not inherited.
FALLS_SILENT_AT_THE_LIMIT = Scenario(
    INHERITS_AT_THE_LIMIT.definition,
    (Load((Row(1, jan(3), "1", note="x"),)), Run(), Expire(jan(3)), Load((Row(1, jan(3), "1"),))),
)


@holds_for(
    with_expiry(generators.range_scenarios(DIMENSIONS, FEW)),
    16,
    short=4,
    always=[INHERITS_AT_THE_LIMIT, FALLS_SILENT_AT_THE_LIMIT],
)
def test_dimensions(connection, scenario):
    played(connection, scenario, play_ranges_and_expiry)


def holds_its_instants(d):
    return d if d.updated_at else replace(d, first_valid_from=None)


STATES = dimensions(generators.state_definitions(), **STORED_FORM, **LISTS).map(holds_its_instants)

# The key's only version ends at the limit, so the last run finds nothing but its marker.
LEAVES_ONLY_A_MARKER = Scenario(
    Definition("check", updated_at=None, hard_deletes="new_record"),
    (
        Load((Row(1, jan(1), "1"),)),
        Run(as_of=jan(1)),
        Load(()),
        Run(as_of=jan(2)),
        Expire(jan(2)),
        Run(as_of=jan(3)),
    ),
)


@holds_for(
    with_expiry(generators.state_scenarios(generators.state_definitions() | STATES, FEW)),
    16,
    short=4,
    always=[LEAVES_ONLY_A_MARKER],
)
def test_current_state(connection, scenario):
    played(connection, scenario, play_states)


PERIODS = dimensions(generators.period_definitions(), **STORED_FORM)


@holds_for(with_expiry(generators.period_scenarios(PERIODS, FEW)), 12, short=3)
def test_periods(connection, scenario):
    played(connection, scenario, play_periods)

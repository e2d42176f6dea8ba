"""Catch-ups alone, or a backfill, give the history of a rebuild."""

from decimal import Decimal
from itertools import accumulate, pairwise

import pytest
from hypothesis import strategies as st
from psycopg import errors

from property import generators, reference
from property.generators import ANY_LOG, DUMPS, catch_up_scenarios, definitions
from property.history import TARGET, defined
from property.model import Run
from property.promises import assert_same, play_catch_ups
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

LOADED_AT = (None, "loaded")


def play(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_catch_ups(history, scenario.steps)


@holds_for(catch_up_scenarios(definitions(**ANY_LOG, source=["pair"], loaded_at=LOADED_AT)), 80)
def test_two_logs(connection, scenario):
    play(connection, scenario)


@holds_for(catch_up_scenarios(definitions(**DUMPS, source=["table"], loaded_at=LOADED_AT)), 30)
def test_dumps(connection, scenario):
    play(connection, scenario)


@st.composite
def arrivals(draw, **options):
    """A definition without marks, and rows that come in loads, in no order of time."""
    d = draw(definitions(**options, source=["table"]))
    rows = draw(st.lists(generators.rows(generators.pools(d)), min_size=6, max_size=20))
    rows = list(generators.without_ties(d, rows))
    cuts = sorted(draw(st.lists(st.integers(0, len(rows)), min_size=2, max_size=5)))
    return d, [rows[start:end] for start, end in pairwise([0, *cuts, len(rows)])]


@holds_for(arrivals(**ANY_LOG), 60)
def test_a_log_that_keeps_its_rows_is_exact_however_late_they_come(connection, case):
    d, loads = case
    with defined(connection, d) as history:
        for rows in accumulate(loads):
            history.load(rows)
            history.apply(Run())
            assert_same(history.chains(), reference.rebuild(d, rows))


def states(chains):
    """Each key's values over time. Equal versions stay apart once their source rows are gone."""
    found = []
    for key, chain in chains.items():
        for version in (version for version in chain if not version.is_deleted):
            start, value = version.valid_from, version.row.v and Decimal(version.row.v)
            if found and found[-1][:3] == (key, value, start):
                start = found.pop()[3]
            found.append((key, value, version.valid_to, start))
    return set(found)


@holds_for(arrivals(**ANY_LOG, order_by=[None]), 60)
def test_a_log_that_is_emptied_for_each_load_is_right_or_refused(connection, case):
    d, loads = case
    with defined(connection, d) as history:
        for load, rows in zip(loads, accumulate(loads), strict=True):
            history.load(load)
            try:
                history.apply(Run())
            except errors.ObjectNotInPrerequisiteState:
                history.load(rows)
                history.apply(Run())
            assert states(history.chains()) == states(reference.rebuild(d, rows))


@st.composite
def backfills(draw):
    d = draw(definitions(**draw(st.sampled_from([ANY_LOG, DUMPS])), grain=("day", "week")))
    rows = draw(st.lists(generators.rows(generators.pools(d)), min_size=8, max_size=24))
    batch = f"{draw(st.integers(1, 3))} {d.calendar.grain}"
    earlier = draw(st.lists(generators.ranges(d), max_size=2))
    return d, generators.without_ties(d, rows), earlier, batch, draw(generators.sessions)


@holds_for(backfills(), 30)
def test_backfill_of_what_is_missing(connection, case):
    d, rows, earlier, batch, session = case
    with defined(connection, d) as history:
        history.load(rows)
        for run in earlier:
            history.apply(run, force=True)
        with history.session(session):
            history.execute(
                f"CALL scd2.backfill('{TARGET}', batch => '{batch}', only_missing => true)"
            )
        assert_same(history.chains(), reference.rebuild(d, rows))

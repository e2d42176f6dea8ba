"""With sequence_by, a row can void others in any range. Runs in any order still give a rebuild."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.backlog import Backlog
from property.generators import ANY_LOG, LISTS, STORED_FORM, definitions, dimensions
from property.model import Load, Scenario
from property.promises import (
    assert_same,
    assert_verified,
    keys_of,
    merge,
    play_staging,
    played,
)
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

SEQUENCED = {"sequence_by": ["seq"], "order_by": [None]}
LOGS = definitions(**ANY_LOG, **SEQUENCED)


def play_ranges(history, steps):
    """A key equals a rebuild whenever all its changes are merged."""
    d = history.definition
    backlog = Backlog(d, keys_of(d, steps))
    for step in steps:
        if isinstance(step, Load):
            history.load(step.rows)
            backlog.load(step.rows)
            continue
        # A guard may ask only about a row that has left the source.
        _, chains = merge(history, step, force=step.prune or bool(d.deleted_when))
        backlog.merged(step)
        rebuilt = reference.rebuild(d, backlog.rows)
        assert_same(backlog.settled(chains), backlog.settled(rebuilt), "from a rebuild, a key")
    if not backlog.waiting():
        assert_verified(history, against_source=True)


@holds_for(generators.range_scenarios(LOGS, ids=(1, None)), 40)
def test_ranges(connection, scenario):
    played(connection, scenario, play_ranges)


@holds_for(generators.range_scenarios(dimensions(LOGS, **LISTS, **STORED_FORM), ids=(1,)), 40)
def test_dimensions(connection, scenario):
    played(connection, scenario, play_ranges)


@st.composite
def arrivals(draw, kinds, keeps_rows):
    """Rows that come in any order, with a run after each load."""
    d = draw(kinds)
    pool = generators.pools(d, ids=(1, None)) | {"source": [0]}
    if not keeps_rows:
        pool["seq"] = range(1, 9)
    rows = generators.without_ties(
        d, draw(st.lists(generators.rows(pool), min_size=8, max_size=16))
    )
    cuts = sorted({*draw(st.sets(st.integers(1, len(rows)), max_size=4)), len(rows)})
    steps = []
    for first, after in zip([0, *cuts], cuts, strict=False):
        run = replace(draw(generators.runs()), start=min(row.at for row in rows[first:after]))
        steps += [Load(rows[0 if keeps_rows else first : after]), run]
    return Scenario(d, tuple(steps))


def play_unforced(history, steps):
    for load, run in zip(steps[::2], steps[1::2], strict=True):
        history.load(load.rows)
        assert_same(merge(history, run)[1], reference.rebuild(history.definition, load.rows))


@holds_for(arrivals(LOGS, keeps_rows=True), 30)
def test_a_source_that_keeps_its_rows_is_never_refused(connection, scenario):
    played(connection, scenario, play_unforced)


@holds_for(arrivals(definitions(**SEQUENCED), keeps_rows=False), 30)
def test_stored_versions_stand_in_for_rows_that_left(connection, scenario):
    played(connection, scenario, play_staging)

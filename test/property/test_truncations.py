"""With truncated_when, one row ends every key. Runs in any order still give a rebuild."""

from dataclasses import replace

import psycopg
import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.backlog import Backlog
from property.generators import ANY_LOG, LISTS, STORED_FORM, definitions, dimensions
from property.model import Load, Run, Scenario
from property.promises import assert_same, assert_verified, keys_of, merge, played
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

# No other option of a log uses the column "until".
TRUNCATED = ANY_LOG | {"truncated_when": ["until IS NOT NULL"], "ignore_cols": (None, None, "note")}
LOGS = definitions(**TRUNCATED) | definitions(**TRUNCATED, sequence_by=["seq"], order_by=[None])
KINDS = LOGS | dimensions(LOGS, **LISTS, **STORED_FORM)


def keyed(rows):
    return [row for row in rows if row.until is None]


def as_deletions(rows, keys):
    return [
        replace(row, id=number, part=part, gone=True)
        for row in rows
        if row.until is not None
        for number, part in keys
    ]


def rebuild(definition, rows):
    """Each truncation is a deletion of every key that has no row which counts at its instant."""
    d, own = replace(definition, deleted_when="gone"), keyed(rows)
    counting = reference.counting(d, own + as_deletions(rows, set(map(d.key, own))))
    present = {(d.key(row), row.at) for row in keyed(counting)}
    ends = [r for r in counting if r.until is not None and (d.key(r), r.at) not in present]
    return reference.rebuild(d, keyed(counting) + ends)


@st.composite
def feeds(draw, d):
    """Rows in the order of their arrival, up to three of them truncations."""
    pool = generators.pools(d, ids=(1, None)) | {"source": [0]}
    rows = draw(st.lists(generators.rows(pool), min_size=5, max_size=12))
    pool |= {"id": [None], "part": [None], "until": pool["at"][:1]}
    pool["at"] = [*pool["at"], *(row.at for row in rows * 2)]
    ends = draw(st.lists(generators.rows(pool), min_size=1, max_size=3, unique_by=lambda r: r.at))
    return draw(st.permutations([*generators.without_ties(d, rows), *ends]))


@st.composite
def arrivals(draw, kinds):
    """A bare catch-up after each load."""
    d = draw(kinds)
    rows = tuple(draw(feeds(d)))
    cuts = sorted({*draw(st.sets(st.integers(1, len(rows)), min_size=1, max_size=4)), len(rows)})
    steps = []
    for cut in cuts:
        steps += [Load(rows[:cut]), draw(generators.runs())]
    return Scenario(d, tuple(steps))


def play_catch_ups(history, steps):
    for load, run in zip(steps[::2], steps[1::2], strict=True):
        history.load(load.rows)
        assert_same(merge(history, run)[1], rebuild(history.definition, load.rows))
    assert_verified(history, against_source=True)


@holds_for(arrivals(KINDS), 20)
def test_the_order_of_arrival_does_not_matter(connection, scenario):
    played(connection, scenario, play_catch_ups)


@st.composite
def ranges(draw):
    """Rows come and go, and runs on ranges follow, with prunes and key filters."""
    d = draw(KINDS)
    rows, steps = draw(feeds(d)), []
    for _ in range(3):
        absent = draw(st.sets(st.sampled_from(rows), max_size=4))
        steps.append(Load(tuple(row for row in rows if row not in absent)))
        steps += draw(st.lists(generators.ranges(d), min_size=1, max_size=3))
    changed = {row for row in rows if any(row not in s.rows for s in steps if isinstance(s, Load))}
    steps += draw(generators.covers(d, changed, prune=True))
    return Scenario(d, tuple(steps))


def play_ranges(history, steps):
    d, rows = history.definition, ()
    keys = keys_of(d, steps)
    own, ends = Backlog(d, keys), Backlog(replace(d, deleted_when="gone"), keys)
    for step in steps:
        if isinstance(step, Load):
            rows = step.rows
            history.load(rows)
            own.load(keyed(rows))
            ends.load(as_deletions(rows, keys))
            continue
        _, chains = merge(history, step, force=True)
        own.merged(step)
        ends.merged(step)
        got, wanted = (own.settled(ends.settled(c)) for c in (chains, rebuild(d, rows)))
        assert_same(got, wanted, "from a rebuild, a key")


@holds_for(ranges(), 12)
def test_ranges(connection, scenario):
    played(connection, scenario, play_ranges)


@st.composite
def staged_days(draw):
    """Each day comes in one load, in any order, to a table that is emptied in between."""
    options = TRUNCATED | {"check_cols": [None], "ignore_cols": [None], "order_by": [None]}
    d = draw(definitions(**options, sequence_by=(None, "seq", "seq"), grain=["day"], zone=["UTC"]))
    rows = draw(feeds(d))
    if d.sequence_by and draw(st.booleans()):
        rows = keyed(rows)
    days = dict.fromkeys(row.at.date() for row in rows)
    return Scenario(d, tuple(Load(tuple(r for r in rows if r.at.date() == day)) for day in days))


def play_staging(history, steps):
    rows = []
    for load in steps:
        history.load(load.rows)
        rows += load.rows
        try:
            history.apply(Run())
        except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
            if "Keep the source's rows" not in str(refusal):
                raise
            return
        assert_same(history.chains(), rebuild(history.definition, rows))


@holds_for(staged_days(), 20)
def test_an_emptied_source_is_right_or_refused(connection, scenario):
    played(connection, scenario, play_staging)

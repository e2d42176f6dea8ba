"""scd2.chain, scd2.chain_agg with scd2.versions, and a merge into an empty target agree."""

from dataclasses import replace
from datetime import datetime, time

from hypothesis import strategies as st

from property import generators, reference
from property.history import SOURCES, defined, literal, named, row_columns
from property.model import Run, Session
from property.promises import assert_same
from property.seeded import holds_for

VERSION = f"{row_columns('version')}, valid_from, valid_to, false, valid_to IS NULL"
ONE_TABLE = {"source": ("table", "indexed"), "target": ("created",)}


def day_of(d, instant):
    """A date comes back as a cast gives it, which is the later midnight if there are two."""
    day = d.calendar.day(instant)
    assert instant == max(map(d.calendar.instant, (day, datetime.combine(day, time()))))
    return day


def chains_of(history, run, source):
    with history.session(run.session):
        found = history.query(f"SELECT {VERSION} FROM {source}")
    d = history.definition
    if d.time_type == "date":
        found = [
            (*row, day_of(d, a), b and day_of(d, b), no, is_open)
            for *row, a, b, no, is_open in found
        ]
    return reference.by_key(d, map(history.version, found))


def chain(history, run):
    options = named(history.chain_options()) + history.arguments(run)
    return chains_of(history, run, f"scd2.chain(NULL::{SOURCES[0]}{options})")


def chain_agg(history, run):
    calendar = history.definition.calendar
    grain, zone = literal(calendar.grain), literal(calendar.zone)
    groups = f"SELECT scd2.chain_agg(s, at, {grain}, {zone}) FROM {SOURCES[0]} s GROUP BY id, part"
    return chains_of(history, run, f"({groups}) g (chain), scd2.versions(chain, 'at', {zone})")


def assert_all_agree(connection, d, rows, run, ways):
    start, end = run.range(d.calendar)
    wanted = reference.rebuild(d, [row for row in rows if start <= row.at < end])
    with defined(connection, d) as history:
        history.load(rows)
        for way in ways:
            assert_same(way(history, run), wanted)
        history.apply(run)
        assert_same(history.chains(), wanted)


@st.composite
def logs(draw, **choices):
    d = draw(generators.definitions(**ONE_TABLE, **choices))
    rows = draw(st.lists(generators.rows(generators.pools(d)), min_size=8, max_size=30))
    return d, generators.without_ties(d, rows)


@holds_for(st.tuples(logs(order_by=[None]), generators.runs()), 60)
def test_all_three_agree(connection, case):
    (d, rows), run = case
    assert_all_agree(connection, d, rows, run, [chain, chain_agg])


@st.composite
def logs_with_options(draw):
    options = {"check_cols": (None, "v", "*"), "ignore_cols": (None, None, "note")}
    d, rows = draw(logs(**options, deleted_when=(None, "gone")))
    run = draw(generators.runs() | generators.ranges(d))
    return d, rows, replace(run, prune=False, key_filter=None)


@holds_for(logs_with_options(), 60)
def test_chain_with_options_and_a_range(connection, case):
    assert_all_agree(connection, *case, [chain])


@holds_for(
    st.tuples(generators.large_definitions(**ONE_TABLE, order_by=[None]), st.integers(0, 999)), 3
)
def test_large_input_in_parallel_with_little_memory(connection, case):
    d, seed = case
    rows = generators.many_rows(generators.pools(d, [None, *range(400)]), 6000, seed)
    run = Run(session=Session(work_mem="64kB", parallel=True))
    assert_all_agree(connection, d, generators.without_ties(d, rows), run, [chain, chain_agg])

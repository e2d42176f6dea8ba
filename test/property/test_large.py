"""The promises hold on inputs large enough to spill, to probe an index and to run in parallel."""

from dataclasses import replace

from hypothesis import strategies as st

from property import generators, reference
from property.buckets import TICK
from property.generators import ANY_LOG, DUMPS, large_definitions, many_rows, pools, without_ties
from property.history import SOURCES, TARGET, defined
from property.model import Load, Run, Session
from property.promises import assert_same, merge_range, play_ranges
from property.seeded import holds_for

IDS = [None, *range(600)]
SEEDS = st.integers(0, 999)
SPILLING = Session(work_mem="64kB")


def temporary_files(history, run):
    """How many files the diff of this run spills to."""
    messages = []

    def listen(notice):
        messages.append(notice.message_primary)

    history.connection.add_notice_handler(listen)
    history.execute("SET log_temp_files = 0; SET client_min_messages = log")
    history.diff(run)
    history.connection.remove_notice_handler(listen)
    return sum(message.startswith("temporary file") for message in messages)


def scans(history, run, table):
    """What share of a table this backend scans for the run's diff, and how often it probes."""
    counters = f"""SELECT seq_tup_read, coalesce(idx_scan, 0) FROM pg_stat_xact_user_tables
        WHERE relid = '{table}'::regclass"""
    with history.connection.transaction():
        (before,) = history.query(counters)
        history.diff(run)
        (after,) = history.query(counters)
    ((size,),) = history.query(f"SELECT count(*) FROM {table}")
    return (after[0] - before[0]) / size, after[1] - before[1]


def play_newest_first_then_correct(connection, d, seed, session):
    pool = pools(d, IDS)
    rows = without_ties(d, many_rows(pool, 4000, seed))
    corrected = without_ties(d, [*rows[300:], *many_rows(pool, 300, seed + 1)])
    first, middle = pool["at"][0], pool["at"][len(pool["at"]) // 2]
    everything = Run(start=first, prune=True, session=session)
    halves = [Run(start=middle, session=session), Run(end=middle, session=session)]
    with defined(connection, d) as history:
        play_ranges(history, [Load(rows), *halves, Load(corrected), everything])
        # Nothing is left to write, so it is not the result that spills.
        assert temporary_files(history, everything) > 0
        if session.parallel and d.source != "indexed":
            history.execute("SET parallel_leader_participation = off")
            assert scans(history, everything, SOURCES[0])[0] < 1, "no worker read the source"


@holds_for(st.tuples(large_definitions(), SEEDS), 3)
def test_spilling_log(connection, case):
    play_newest_first_then_correct(connection, *case, SPILLING)


@holds_for(st.tuples(large_definitions(**ANY_LOG) | large_definitions(**DUMPS), SEEDS), 3)
def test_spilling_in_parallel_with_folding(connection, case):
    play_newest_first_then_correct(connection, *case, replace(SPILLING, parallel=True))


LARGE_DIMENSIONS = generators.dimensions(
    large_definitions(**ANY_LOG) | large_definitions(**DUMPS),
    **generators.STORED_FORM,
    **generators.LISTS,
)


@holds_for(st.tuples(LARGE_DIMENSIONS, SEEDS, st.booleans()), 1)
def test_spilling_dimensions(connection, case):
    d, seed, parallel = case
    play_newest_first_then_correct(connection, d, seed, replace(SPILLING, parallel=parallel))


@holds_for(st.tuples(large_definitions(**ANY_LOG), SEEDS), 2)
def test_one_key_larger_than_work_mem(connection, case):
    d, seed = case
    pool = {**pools(d, [1]), "at": generators.instants(d, buckets=100)}
    rows = without_ties(d, many_rows(pool | {"note": ["x" * 1500]}, 1500, seed))
    with defined(connection, d) as history:
        halves = [Run(start=d.around, session=SPILLING), Run(end=d.around, session=SPILLING)]
        play_ranges(history, [Load(rows), *halves])


def merge_late_rows(connection, d, seed, stored_keys, late_keys):
    """Merge rows into the middle of a history. Return its scans, unless it is partitioned."""
    pool = pools(d, IDS[:stored_keys])
    at = pool["at"][len(pool["at"]) // 2]
    others = [other for other in pool["at"] if d.calendar.start(other) != d.calendar.start(at)]
    stored = without_ties(d, many_rows(pool | {"at": others}, 8 * stored_keys, seed))
    late = many_rows(pool | {"id": IDS[:late_keys], "at": [at]}, 2 * late_keys, seed)
    rows = without_ties(d, [*stored, *late])
    run = Run(start=at, end=max(at + TICK, d.storable(at + TICK)))
    with defined(connection, d) as history:
        history.load(stored)
        history.apply(Run())
        history.execute(f"ANALYZE {TARGET}")
        history.load(rows)
        counts = None if d.target.startswith("by ") else scans(history, run, TARGET)
        assert_same(merge_range(history, rows, run), reference.rebuild(d, rows))
    return counts


@holds_for(st.tuples(large_definitions(**ANY_LOG), SEEDS), 6)
def test_few_keys_among_many_are_probed(connection, case):
    if counts := merge_late_rows(connection, *case, stored_keys=len(IDS), late_keys=2):
        assert counts[0] < 0.01 and counts[1] > 0


@holds_for(st.tuples(large_definitions(**ANY_LOG), SEEDS), 10)
def test_many_keys_over_few_are_scanned(connection, case):
    if counts := merge_late_rows(connection, *case, stored_keys=20, late_keys=len(IDS)):
        assert counts[0] >= 1

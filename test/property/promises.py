"""Plays a scenario on a history, and holds every run to the promises of the manual."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import psycopg
import pytest

from property import reference
from property.history import Change, History, Stored
from property.model import COLUMNS, END, Definition, Key, Load, Row, Run, Version
from property.reference import Chains


def _assert_same_chain(got: list[Version], wanted: list[Version]) -> None:
    def lines(chain: list[Version]) -> str:
        return "".join(
            f"\n  [{v.valid_from}, {v.valid_to}){' marker' * v.is_deleted}"
            f" {', '.join(str(getattr(v.row, column)) for column in COLUMNS)}"
            for v in chain
        )

    if got != wanted:
        raise AssertionError(f"got:{lines(got)}\nwanted:{lines(wanted)}")


def assert_same(got: Chains, wanted: Chains) -> None:
    """Key by key, since a difference between two large histories is unreadable."""
    for key in sorted({*got, *wanted}, key=repr):
        _assert_same_chain(got.get(key, []), wanted.get(key, []))


def assert_well_formed(chains: Chains) -> None:
    for chain in chains.values():
        for version in chain:
            assert version.valid_from < (version.valid_to or END), "empty interval"
        for earlier, later in pairwise(chain):
            assert earlier.valid_to is not None, "an open version is not the last"
            assert earlier.valid_to <= later.valid_from, "overlap"


def assert_refused(history: History, run: Run, pattern: str) -> None:
    before = history.stored()
    with pytest.raises(psycopg.Error, match=pattern) as refusal:
        history.apply(run)
    assert refusal.value.sqlstate != "XX000"
    assert set(history.stored()) == set(before)


def _assert_written(changes: list[Change], before: list[Stored], after: list[Stored]) -> None:
    """The rows that diff listed were written, and no others."""
    went = Counter(row.version for row in set(before) - set(after))
    came = Counter(row.version for row in set(after) - set(before))
    assert went == Counter(change.stored for change in changes if change.stored)
    assert came == Counter(change.version for change in changes if change.version)
    assert not went & came, "a row was written with the bytes that it had"


def _assert_surrogates_survive(d: Definition, before: list[Stored], after: list[Stored]) -> None:
    old, new = (
        {(d.key(r.version.row), d.calendar.start(r.version.valid_from)): r.surrogate for r in rows}
        for rows in (before, after)
    )
    for place in old.keys() & new.keys():
        assert old[place] == new[place], f"a version was not updated in place: {place}"


def merge(history: History, run: Run, force: bool = False) -> tuple[Chains, Chains]:
    """Merge with the checks that hold for every strategy. Return the chains before and after."""
    d = history.definition
    before = history.stored()
    changes = history.diff(run)
    counts = history.apply(run, force)
    after = history.stored()
    old, new = (reference.by_key(d, (row.version for row in rows)) for rows in (before, after))

    assert_well_formed(new)
    _assert_written(changes, before, after)
    _assert_surrogates_survive(d, before, after)
    actions = Counter(change.action for change in changes)
    assert counts == (actions["insert"], actions["update"], actions["delete"])

    assert history.apply(run, force) == (0, 0, 0), "a repeated run wrote"
    assert set(history.stored()) == set(after), "a repeated run wrote"
    return old, new


def _assert_merged(d: Definition, old: Chains, new: Chains, rows: Sequence[Row], run: Run) -> None:
    end = run.range(d.calendar)[1]
    for key, source in reference.source_events(d, rows, [*old, *new]).items():
        if not run.admits(d, key):
            assert new.get(key) == old.get(key), f"key {key} is outside key_filter"
            continue
        was, now = (reference.stored_events(chains.get(key, [])) for chains in (old, new))
        wanted = reference.merge_key(d, was, source, run)
        earlier = [event for event in was if event.at < end]
        later = was[len(earlier) :]
        if d.can_fold and reference.live_row(wanted) != reference.live_row(earlier):
            # The run may carry on past its range, but drops nothing that the source cannot replace.
            got = [event for event in now if event.at >= end]
            for event in later:
                assert event in got or not event.row or d.calendar.start(event.at) in source
            later = got
        _assert_same_chain(new.get(key, []), reference.link(d, wanted + later))


def merge_range(history: History, rows: Sequence[Row], run: Run) -> Chains:
    """Merge a range of a log or of dumps, check the result, and return it."""
    d = history.definition
    force = run.prune
    if run.prune and not d.can_fold and len(history.sources) == 1:
        force = reference.needs_force(d, history.chains(), rows, run)
        if force:
            assert_refused(history, run, "force")

    preview = history.snapshot_range(run)
    old, new = merge(history, run, force)
    _assert_merged(d, old, new, rows, run)
    assert_same(preview, reference.snapshot_range(d, new, rows, run))
    assert_same(history.snapshot_range(run), preview)
    return new


class Backlog:
    """The buckets of each key that must be merged before its chain has to equal a rebuild."""

    def __init__(self, definition: Definition, keys: set[Key]) -> None:
        self.definition = definition
        self.keys = keys
        self.rows: Sequence[Row] = ()
        self.needs_prune: dict[tuple[Key, object], bool] = {}

    def load(self, rows: Sequence[Row]) -> None:
        d = self.definition
        remaining = {(d.key(row), d.rank(row)) for row in rows}
        old, new = ({(row, row.source) for row in state} for state in (self.rows, rows))
        changed = [
            (d.key(row), d.calendar.start(row.at), (d.key(row), d.rank(row)) not in remaining)
            for row, _ in old ^ new
        ]
        if d.strategy == "dumps":
            # One row changes its dump for every key, and can turn later dumps into missed ones.
            was, now = (reference.complete_dumps(d, state) for state in (self.rows, rows))
            buckets = {(bucket, left) for _, bucket, left in changed}
            buckets |= {(bucket, bucket in was) for bucket in was.keys() ^ now.keys()}
            changed = [(key, *bucket) for key in self.keys for bucket in buckets]
        for key, bucket, left in changed:
            self.needs_prune[key, bucket] = left or self.needs_prune.get((key, bucket), False)
        self.rows = rows

    def merged(self, run: Run) -> None:
        start, end = run.range(self.definition.calendar)
        for (key, bucket), prune in list(self.needs_prune.items()):
            if start <= bucket < end and run.admits(self.definition, key) and run.prune >= prune:
                del self.needs_prune[key, bucket]

    def settled(self, chains: Chains) -> Chains:
        waiting = {key for key, _ in self.needs_prune}
        return {key: chain for key, chain in chains.items() if key not in waiting}


def play_ranges(history: History, steps: Sequence[Load | Run]) -> None:
    """Check each run, and that a key equals a rebuild whenever all its changes are merged."""
    d = history.definition
    backlog = Backlog(d, {d.key(row) for s in steps if isinstance(s, Load) for row in s.rows})
    for step in steps:
        if isinstance(step, Load):
            history.load(step.rows)
            backlog.load(step.rows)
            rebuilt = reference.rebuild(d, step.rows)
        else:
            chains = merge_range(history, backlog.rows, step)
            backlog.merged(step)
            assert_same(backlog.settled(chains), backlog.settled(rebuilt))

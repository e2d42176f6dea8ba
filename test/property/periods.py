"""What the strategy "periods" must give, found by looking at every instant of a small calendar."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import combinations

from property import reference
from property.model import BEGINNING, END, Definition, Key, Row, Run
from property.reference import Chains, Event


def _by_key(d: Definition, rows: Sequence[Row]) -> dict[Key, list[Row]]:
    """The periods that are not empty."""
    found: dict[Key, list[Row]] = {}
    for row in rows:
        if row.at != row.until:
            found.setdefault(d.key(row), []).append(row)
    return found


def _in_force(d: Definition, rows: Sequence[Row], instant: datetime) -> list[Row]:
    covering = [row for row in rows if row.at <= instant < (row.until or END)]
    return reference.best(d, covering) if covering else []


def ties(d: Definition, rows: Sequence[Row], calendar: Sequence[datetime]) -> tuple[bool, bool]:
    """Whether rows tie that decide some instant, and whether any do."""
    groups = _by_key(d, rows).values()
    deciding = (_in_force(d, own, instant) for own in groups for instant in calendar)
    pairs = (pair for own in groups for pair in combinations(own, 2))
    return (
        any(len(set(map(d.values, tied))) > 1 for tied in deciding),
        any(d.rank(a) == d.rank(b) and d.values(a) != d.values(b) for a, b in pairs),
    )


def merged(
    d: Definition,
    chains: Chains,
    rows: Sequence[Row],
    run: Run,
    calendar: Sequence[datetime],
    limit: datetime = BEGINNING,
) -> Chains:
    """The history after one run. Every bound of a row, and the limit, is in the calendar."""
    source, result = _by_key(d, rows), {}
    for key in {*chains, *source}:
        events, own = reference.stored_events(chains.get(key, [])), source.get(key, [])
        if run.admits(d, key) and (own or run.prune):
            truth_from = limit if run.prune else max(limit, min(row.at for row in own))
            events = [event for event in events if event.at < truth_from]
            for instant in (instant for instant in calendar if instant >= truth_from):
                row = next(iter(_in_force(d, own, instant)), None)
                values = replace(row, at=None, until=None) if row and not d.deletes(row) else None
                events = reference.followed_by(d, events, Event(instant, values, row))
        if chain := reference.link(d, events):
            result[key] = chain
    return result


def may_look_inclusive(d: Definition, rows: Sequence[Row]) -> bool:
    """Whether any period ends a day, or at most a second, before another of its key begins."""
    gaps = {b.at - a.until for a in rows for b in rows if a.until and d.key(a) == d.key(b)}
    return any(
        timedelta(0) < gap <= timedelta(seconds=1)
        or abs(gap - timedelta(days=1)) <= timedelta(hours=1)
        for gap in gaps
    )


def needs_force(
    d: Definition, old: Chains, new: Chains, rows: Sequence[Row], run: Run
) -> tuple[bool, bool]:
    """Whether a guard must stop the run from old to new, and whether one may."""
    source = _by_key(d, rows)
    if run.prune:
        return not rows and old != new, not source or may_look_inclusive(d, rows)
    cut_off = any(
        not version.is_deleted and version.valid_from >= max(row.until or END for row in own)
        for key, own in source.items()
        if run.admits(d, key)
        for version in old.get(key, [])
    )
    unsourced = any(
        not version.is_deleted
        and version.valid_from < min((row.at for row in source.get(key, [])), default=END)
        for key, chain in old.items()
        if run.admits(d, key)
        for version in chain
    )
    return cut_off or unsourced, cut_off or unsourced or may_look_inclusive(d, rows)

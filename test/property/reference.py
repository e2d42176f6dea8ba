"""What a target must hold, worked out in the slowest and plainest way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

from property.model import BEGINNING, END, LONG_AGO, Definition, Key, Row, Run, Version, names


@dataclass(frozen=True)
class Event:
    at: datetime
    row: Row | None  # None is a deletion
    winner: Row | None = field(default=None, compare=False)  # the source's row, even if it deletes


Chains = dict[Key, list[Version]]


def by_key(definition: Definition, versions: Iterable[Version]) -> Chains:
    chains = defaultdict(list)
    for version in sorted(versions, key=lambda version: version.valid_from):
        chains[definition.key(version.row)].append(version)
    return dict(chains)


def best(definition: Definition, rows: Sequence[Row]) -> list[Row]:
    top = max(map(definition.rank, rows))
    return [row for row in rows if definition.rank(row) == top]


def winners(definition: Definition, rows: Iterable[Row]) -> dict[tuple[Key, datetime], list[Row]]:
    """The rows that share the highest rank, for each key and bucket."""
    groups = defaultdict(list)
    for row in rows:
        groups[definition.key(row), definition.calendar.start(row.at)].append(row)
    return {place: best(definition, group) for place, group in groups.items()}


def counting(definition: Definition, rows: Sequence[Row]) -> list[Row]:
    """The rows, less each that has a later time than one which follows it in sequence_by."""
    d = definition
    numbered = [row for row in rows if d.sequence_by and row.seq is not None]
    void = {
        row
        for row in numbered
        for other in numbered
        if d.key(other) == d.key(row) and other.seq > row.seq and other.at < row.at
    }
    return [row for row in rows if row not in void]


def combined(definition: Definition, rows: Iterable[Row]) -> list[Row]:
    """Rows of one key and rank are one edit: each takes from the others what it leaves out."""
    d, rows, found = definition, list(rows), []
    for row in rows:
        whole = row
        for other in rows if d.partial and not d.deletes(row) else ():
            if (d.key(other), d.rank(other), d.deletes(other)) == (d.key(row), d.rank(row), False):
                whole = with_columns(whole, other, d.unchanged(whole))
        found.append(whole)
    return found


def has_tie(definition: Definition, rows: Sequence[Row]) -> bool:
    d = definition
    rows = combined(d, counting(d, rows))
    for group in winners(d, rows).values():
        if len({d.values(row, d.tracked + d.untracked) for row in group}) > 1:
            return True
    equals = defaultdict(set)
    for row in rows if d.partial else ():
        equals[d.key(row), d.rank(row)].add(d.values(row, d.partial))
    return any(len(values) > 1 for values in equals.values())


def with_columns(row: Row, other: Row | None, columns: Iterable[str]) -> Row:
    """The row, with the other's values in these columns."""
    values = {column: other and getattr(other, column) for column in columns}
    return replace(row, **values) if values else row


def filled(definition: Definition, rows: Iterable[Row], live: dict[Key, Row | None]) -> list[Row]:
    """Each unchanged value becomes the one before it. Before its rows, a key is as in live."""
    d, live, found = definition, dict(live), []
    for row in sorted(combined(d, rows), key=d.rank):
        found.append(with_columns(row, live.get(d.key(row)), d.unchanged(row)))
        live[d.key(row)] = None if d.deletes(row) else found[-1]
    return found


def first_deliveries(definition: Definition, rows: Iterable[Row]) -> dict[int, datetime]:
    """The bucket of each source's oldest row."""
    newest_first = sorted(rows, key=lambda row: row.at, reverse=True)
    return {row.source: definition.calendar.start(row.at) for row in newest_first}


def complete_dumps(definition: Definition, rows: Sequence[Row]) -> dict[datetime, datetime]:
    """The latest instant of each bucket in which a missing key is a deleted key."""
    if definition.strategy != "dumps" or definition.hard_deletes == "ignore":
        return {}
    dumps, seen = {}, set()
    for bucket in sorted({definition.calendar.start(row.at) for row in rows}):
        dump = [row for row in rows if definition.calendar.start(row.at) == bucket]
        present = {row.source for row in dump}
        seen |= present
        if present == seen:
            dumps[bucket] = max(row.at for row in dump)
    return dumps


def source_events(
    definition: Definition, rows: Sequence[Row], more_keys: Iterable[Key] = ()
) -> dict[Key, dict[datetime, Event]]:
    """For each key, the source's event in each bucket."""
    d = definition
    dumps = complete_dumps(d, rows)
    scopes = {(d.calendar.start(row.at), d.scope(d.key(row))) for row in rows}
    events = {
        key: {b: Event(at, None) for b, at in dumps.items() if (b, d.scope(key)) in scopes}
        for key in {*map(d.key, rows), *more_keys}
    }
    for (key, bucket), (row, *_) in winners(d, rows).items():
        events[key][bucket] = Event(row.at, None if d.deletes(row) else row, row)
    return events


def own_values(marker: Version, before: Version | None) -> Row:
    """What a stored marker shows of its deleting row: the values that its version lacks."""
    same = [c for c, v in vars(marker.row).items() if before and v == getattr(before.row, c)]
    return with_columns(marker.row, None, same)


def stored_events(chain: Sequence[Version]) -> list[Event]:
    starts = {version.valid_from for version in chain}
    events = [
        Event(v.valid_from, None, own_values(v, before))
        if v.is_deleted
        else Event(v.valid_from, v.row)
        for before, v in pairwise([None, *chain])
    ]
    events += [Event(v.valid_to, None) for v in chain if v.valid_to not in (None, *starts)]
    return sorted(events, key=lambda event: event.at)


def has_value(row: Row | None, column: str) -> bool:
    return row is not None and getattr(row, column) is not None


def link(definition: Definition, events: Sequence[Event]) -> list[Version]:
    chain = []
    for i, event in enumerate(events):
        until = events[i + 1].at if i + 1 < len(events) else None
        if event.row:
            chain.append(Version(event.row, event.at, until))
        elif definition.has_markers and chain:
            given = [c for c in names(definition.ignore_cols) if has_value(event.winner, c)]
            row = with_columns(chain[-1].row, event.winner, given)
            chain.append(Version(row, event.at, until, is_deleted=True))
    return chain


def live_row(events: Sequence[Event]) -> Row | None:
    return events[-1].row if events else None


def changes_nothing(definition: Definition, live: Row | None, row: Row | None) -> bool:
    if live is None or row is None:
        return live is row
    return bool(definition.tracked) and definition.values(live) == definition.values(row)


def followed_by(definition: Definition, events: Sequence[Event], event: Event) -> list[Event]:
    """The events and one more. If that one folds, it leaves its update_cols in the last."""
    if not changes_nothing(definition, live := live_row(events), event.row):
        return [*events, event]
    if live is None:
        return list(events)
    updated = with_columns(live, event.row, names(definition.update_cols))
    return [*events[:-1], Event(events[-1].at, updated)]


def overwritten(definition: Definition, events: Sequence[Event], latest: Row | None) -> list[Event]:
    columns = names(definition.overwrite_cols) if latest else []
    return [replace(e, row=e.row and with_columns(e.row, latest, columns)) for e in events]


def rebuild(
    definition: Definition,
    rows: Sequence[Row],
    limit: datetime = BEGINNING,
    settled: Chains | None = None,
) -> Chains:
    """The history of a log or of dumps: walk through the buckets, and note each change.

    Before the limit, the events in settled stand for the rows.
    """
    d = definition
    seeds = {
        key: [event for event in stored_events(chain) if event.at < limit]
        for key, chain in (settled or {}).items()
    }
    live = {key: live_row(events) for key, events in seeds.items() if events}
    rows = counting(d, rows)
    rows = [r for r in rows if r.at < limit] + filled(d, (r for r in rows if r.at >= limit), live)
    chains = {}
    for key, events in source_events(d, rows, seeds).items():
        kept, latest = seeds.get(key, []), None
        for bucket in sorted(bucket for bucket in events if bucket >= limit):
            kept = followed_by(d, kept, events[bucket])
            latest = events[bucket].row or latest
        if kept:
            chains[key] = link(d, overwritten(d, kept, latest))
    return chains


def first_start(definition: Definition, first: Version) -> datetime:
    """Where a key's first version is stored as beginning."""
    if definition.first_valid_from is None:
        return first.valid_from
    if definition.first_valid_from == "born":
        return min(first.valid_from, first.row.born or END)
    return min(first.valid_from, definition.calendar.instant(LONG_AGO))


def expired(definition: Definition, chains: Chains, limit: datetime) -> Chains:
    kept = [
        version
        for chain in chains.values()
        for version in chain
        if (version.valid_to or END) > limit
        and not (version.is_deleted and version.valid_from < limit)
    ]
    return by_key(definition, kept)


def _stored_wins(definition: Definition, stored: Event, new: Event) -> bool:
    if stored.at != new.at or stored.row is None or new.winner is None:
        return stored.at > new.at
    return definition.rank(stored.row) > definition.rank(new.winner)


def merge_key(
    definition: Definition, stored: Sequence[Event], source: dict[datetime, Event], run: Run
) -> list[Event]:
    """A key's events before the end of the range, once the range is merged."""
    start, end = run.range(definition.calendar)
    old = {definition.calendar.start(e.at): e for e in stored if start <= e.at < end}
    new = {bucket: event for bucket, event in source.items() if start <= bucket < end}
    if run.prune:
        old = {}
    kept = [event for event in stored if event.at < start]
    for bucket in sorted({*old, *new}):
        event = new.get(bucket)
        contested = event and bucket in old and definition.strategy == "log"
        if event is None or (contested and _stored_wins(definition, old[bucket], event)):
            # Only a deletion can fold without a source event behind it.
            if old[bucket].row or live_row(kept):
                kept.append(old[bucket])
        elif not changes_nothing(definition, live_row(kept), event.row):
            kept.append(event)
    return kept


def snapshot_range(definition: Definition, chains: Chains, rows: Sequence[Row], run: Run) -> Chains:
    """The part of the merged chains that scd2.snapshot_range shows."""
    start, end = run.range(definition.calendar)
    keys = {definition.key(row) for row in rows if start <= row.at < end}
    shown = [
        version
        for key in keys
        if run.admits(definition, key)
        for version in chains.get(key, [])
        if version.valid_from < end and (version.valid_to or END) >= start
    ]
    return by_key(definition, shown)


def needs_force(definition: Definition, chains: Chains, rows: Sequence[Row], run: Run) -> bool:
    """Whether a run on a log without deletions looks as if its one source had been trimmed."""
    start, end = run.range(definition.calendar)
    replaced = winners(definition, rows)
    dropped = [
        version.valid_from
        for key, chain in chains.items()
        if run.prune and run.admits(definition, key)
        for version in chain
        if start <= version.valid_from < end
        and (key, definition.calendar.start(version.valid_from)) not in replaced
    ]
    if not any(start <= row.at < end for row in rows):
        return bool(dropped)
    return min(dropped, default=END) < min(row.at for row in rows)


def erasures(
    definition: Definition, chains: Chains, rows: Sequence[Row], run: Run
) -> tuple[bool, bool]:
    """Whether a deletion must be refused for erasing a version of a log, and whether it may be.

    It may where the run could read on to it, or where it is unclear which row is the version's own.
    """
    d = definition
    start, end = run.range(d.calendar)
    must = may = False
    if d.strategy != "log" or not d.deleted_when or run.prune:
        return must, may
    stored = {(key, v.valid_from): v for key in chains for v in chains[key] if not v.is_deleted}
    for (key, _), (row, *_) in winners(d, rows).items():
        version = stored.get((key, row.at))
        if not (version and d.deletes(row) and run.admits(d, key)):
            continue
        own = [d.rank(r) for r in rows if (d.key(r), r.at) == (key, row.at) and not d.deletes(r)]
        if d.rank(version.row) not in own and d.rank(row)[1] <= d.rank(version.row)[1]:
            may = True
            # A deletion of lower rank loses to the version, and so erases nothing.
            is_level = d.rank(row)[1] == d.rank(version.row)[1]
            must |= is_level and not own and not d.loaded_at and start <= row.at < end
    return must, may


def _looks_at(definition: Definition, live: Row, row: Row, as_of: datetime) -> bool:
    d = definition
    if d.strategy == "check" or row.at > live.at or (live.at > as_of and row.at != live.at):
        return True
    # The time has not moved on, and only the values can show a change.
    may_hide = d.time_type == "date" if row.at == live.at else d.hard_deletes != "ignore"
    if d.layout == "dbt" or not may_hide:
        return False
    return bool(d.tracked) or d.values(row, d.star) != d.values(live, d.star)


def _observe_key(
    definition: Definition, events: list[Event], row: Row | None, as_of: datetime, limit: datetime
) -> list[Event]:
    d, live = definition, live_row(events)
    if row is None or d.deletes(row):
        return [*events, Event(as_of, None, row)] if live and as_of > events[-1].at else events
    if live and not _looks_at(d, live, row, as_of):
        return events
    times = (max(row.at, limit), as_of) if d.updated_at else (as_of,)
    if not changes_nothing(d, live, row):
        # A removed version can uncover one that the row merely repeats.
        events = [event for event in events if event.at < max(times)]
    at = next((at for at in times if not events or at > events[-1].at), as_of)
    return overwritten(d, followed_by(d, events, Event(at, row)), row)


def observe(
    definition: Definition,
    chains: Chains,
    rows: Sequence[Row],
    as_of: datetime,
    limit: datetime = BEGINNING,
) -> Chains:
    """The history after one more run of the timestamp or the check strategy."""
    d = definition
    if d.updated_at:
        as_of = d.storable(as_of)
    result = {}
    for key in {*chains, *map(d.key, rows)}:
        events = stored_events(chains.get(key, []))
        own = filled(d, [row for row in rows if d.key(row) == key], {key: live_row(events)})
        in_scope = not d.delete_scope or d.scope(key) in {d.scope(d.key(row)) for row in rows}
        if own or (in_scope and d.hard_deletes != "ignore"):
            events = _observe_key(d, events, best(d, own)[0] if own else None, as_of, limit)
        if events and not d.updated_at and key not in chains:
            # Nothing holds this event's own instant once first_valid_from has moved it.
            (first,) = link(d, events)
            events = [Event(max(first_start(d, first), limit), first.row)]
        if chain := link(d, events):
            result[key] = chain
    return result

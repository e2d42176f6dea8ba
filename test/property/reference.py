"""What a target must hold, worked out in the slowest and plainest way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from property.model import BEGINNING, END, Definition, Key, Row, Run, Version


@dataclass(frozen=True)
class Event:
    at: datetime
    row: Row | None  # None is a deletion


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


def has_tie(definition: Definition, rows: Iterable[Row]) -> bool:
    groups = winners(definition, rows).values()
    return any(len(set(map(definition.values, group))) > 1 for group in groups)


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
    dumps = complete_dumps(definition, rows)
    events = {
        key: {bucket: Event(at, None) for bucket, at in dumps.items()}
        for key in {*map(definition.key, rows), *more_keys}
    }
    for (key, bucket), (row, *_) in winners(definition, rows).items():
        events[key][bucket] = Event(row.at, None if definition.deleted_when and row.gone else row)
    return events


def stored_events(chain: Sequence[Version]) -> list[Event]:
    starts = {version.valid_from for version in chain}
    events = [Event(v.valid_from, None if v.is_deleted else v.row) for v in chain]
    events += [Event(v.valid_to, None) for v in chain if v.valid_to not in (None, *starts)]
    return sorted(events, key=lambda event: event.at)


def link(definition: Definition, events: Sequence[Event]) -> list[Version]:
    chain = []
    for i, event in enumerate(events):
        until = events[i + 1].at if i + 1 < len(events) else None
        if event.row:
            chain.append(Version(event.row, event.at, until))
        elif definition.hard_deletes == "new_record":
            chain.append(Version(chain[-1].row, event.at, until, is_deleted=True))
    return chain


def live_row(events: Sequence[Event]) -> Row | None:
    return events[-1].row if events else None


def changes_nothing(definition: Definition, live: Row | None, row: Row | None) -> bool:
    if live is None or row is None:
        return live is row
    return bool(definition.tracked) and definition.values(live) == definition.values(row)


def rebuild(definition: Definition, rows: Sequence[Row]) -> Chains:
    """The history of a log or of dumps: walk through the buckets, and note each change."""
    chains = {}
    for key, events in source_events(definition, rows).items():
        kept: list[Event] = []
        for bucket in sorted(events):
            if not changes_nothing(definition, live_row(kept), events[bucket].row):
                kept.append(events[bucket])
        if kept:
            chains[key] = link(definition, kept)
    return chains


def _stored_wins(definition: Definition, stored: Event, new: Event) -> bool:
    if stored.at != new.at or stored.row is None or new.row is None:
        return stored.at > new.at
    return definition.rank(stored.row) > definition.rank(new.row)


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


def _state_changed(definition: Definition, live: Row, row: Row, as_of: datetime) -> bool:
    if definition.strategy == "check":
        return definition.values(live) != definition.values(row)
    return row.at > live.at or (live.at > as_of and row.at != live.at)


def _observe_key(
    definition: Definition, events: list[Event], row: Row | None, as_of: datetime
) -> list[Event]:
    live = live_row(events)
    if row is None and definition.hard_deletes == "ignore":
        return events
    if row is None or (definition.deleted_when and row.gone):
        return [*events, Event(as_of, None)] if live and as_of > events[-1].at else events
    if live and not _state_changed(definition, live, row, as_of):
        return events
    while True:
        for at in (row.at, as_of) if definition.updated_at else (as_of,):
            if at > (events[-1].at if events else BEGINNING):
                # A removed version can uncover one that the row merely repeats.
                folds = changes_nothing(definition, live_row(events), row)
                return events if folds else [*events, Event(at, row)]
        events = events[:-1]


def observe(definition: Definition, chains: Chains, rows: Sequence[Row], as_of: datetime) -> Chains:
    """The history after one more run of the timestamp or the check strategy."""
    if definition.updated_at:
        as_of = definition.storable(as_of)
    result = {}
    for key in {*chains, *map(definition.key, rows)}:
        own = [row for row in rows if definition.key(row) == key]
        row = best(definition, own)[0] if own else None
        if events := _observe_key(definition, stored_events(chains.get(key, [])), row, as_of):
            result[key] = link(definition, events)
    return result

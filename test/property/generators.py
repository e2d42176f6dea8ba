"""Hypothesis strategies. Values come from small pools, so that keys, instants and values meet."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from hypothesis import strategies as st

from property.backlog import needing_prune
from property.buckets import DAY, TICK, UTC, Calendar
from property.model import (
    END,
    KEY_FILTERS,
    KEY_GROUPS,
    KEY_TYPES,
    LONG_AGO,
    ORDERED_FILTERS,
    PLACEHOLDER,
    Definition,
    Load,
    Row,
    Run,
    Scenario,
    Session,
    names,
)
from property.tables import TARGETS

Definitions = st.SearchStrategy[Definition]
Ids = Sequence[int | None]
Pool = dict[str, Sequence[Any]]

IDS = (1, 2, None)
BULK_TARGETS = ("created", "plain")
GENERAL_TARGETS = tuple(name for name in TARGETS if name not in BULK_TARGETS)
FUTURE = datetime(2205, 1, 1, tzinfo=UTC)

# A zone, and an instant at which its calendar does something awkward.
PLACES = {
    "UTC": "2021-01-01 00:00",  # in ISO week 53 of the year before
    "Etc/GMT+12": "2000-01-01 00:00",  # PostgreSQL's timestamps change sign
    "Asia/Kathmandu": "2024-02-29 18:15",  # hours begin at a quarter past
    "Europe/Berlin": "2024-03-31 01:00",  # an hour is skipped
    "America/New_York": "2024-11-03 06:00",  # an hour is repeated
    "America/Sao_Paulo": "2018-11-04 03:00",  # midnight is skipped
    "America/Havana": "2023-11-05 05:00",  # midnight is repeated
    "Pacific/Apia": "2011-12-30 10:00",  # a day is skipped
    "America/St_Johns": "2006-10-29 02:31",  # the date goes back for an hour
}
GRAINS = ("day", "none", "hour", "minute", "week", "month", "quarter", "year")

sessions = st.builds(
    Session,
    time_zone=st.sampled_from(["UTC", "Pacific/Kiritimati", "America/Los_Angeles"]),
    date_style=st.sampled_from(["ISO", "German", "SQL, DMY"]),
    search_path=st.sampled_from(["public", "pg_catalog", "sample"]),
    work_mem=st.sampled_from(["4MB", "64kB"]),
    # Seldom, because starting workers costs more than all the rest of a small run.
    parallel=st.sampled_from([False] * 11 + [True]),
)


def large_definitions(**choices: Sequence[Any]) -> st.SearchStrategy[Definition]:
    """For indexes of several pages, where bpchar keys fail an assertion in PostgreSQL's btree."""
    return definitions(**{"key_type": [name for name in KEY_TYPES if name != "bpchar"], **choices})


@st.composite
def definitions(draw: st.DrawFn, **choices: Sequence[Any]) -> Definition:
    """A plain log, unless the keywords give other choices for a field, the grain or the zone."""
    choices = {
        "zone": list(PLACES),
        "grain": ("day", "day", "none", *GRAINS),
        "time_type": ("timestamptz", "timestamptz", "timestamp", "date"),
        "key_type": list(KEY_TYPES),
        "order_by": (None, "seq", "seq DESC"),
        "valid_to_current": (None, None, "9999-12-31", "infinity"),
        "source": ("table", "indexed", "query", "pair"),
        "target": BULK_TARGETS * 3 + GENERAL_TARGETS,
        **choices,
    }
    drawn = {name: draw(st.sampled_from(values)) for name, values in choices.items()}
    zone, grain = drawn.pop("zone"), drawn.pop("grain")
    if drawn["time_type"] == "date" and grain in ("minute", "hour"):
        grain = "day"
    if drawn["time_type"] == "timestamp" and zone in ("America/Havana", "America/St_Johns"):
        # Where midnight comes twice, a wall clock time does not tell whether a day has begun.
        zone = "America/New_York"
    if drawn.get("ignore_cols"):
        drawn["check_cols"] = None
    around = datetime.fromisoformat(PLACES[zone]).replace(tzinfo=UTC)
    return Definition(calendar=Calendar(grain, zone), around=around, **drawn)


TRACKING = {"check_cols": ("v", "v", "*"), "ignore_cols": (None, None, "note")}
DELETIONS = {"deleted_when": ("gone",), "hard_deletes": ("invalidate", "new_record", "ignore")}
SIGNED_MARKERS = {"deleted_when": ["gone"], "hard_deletes": ["new_record"], "ignore_cols": ["note"]}
ANY_LOG = DELETIONS | {"deleted_when": (None, "gone"), "check_cols": (None, "v")}
DUMPS = ANY_LOG | {"strategy": ("dumps",), "deleted_when": (None, None, "gone")}


# Half of the time a dimension option is off, so that each also meets the others' absence.
STORED_FORM = {
    "first_valid_from": (None, None, "born", "born", f"date '{LONG_AGO}'"),
    "valid_to_offset": (None, None, TICK, timedelta(milliseconds=1), timedelta(seconds=5)),
    "flags": (None, None, "Y,N", "yes,no", "integer"),
    "roles": (
        ("is_current", "version_number", "written_at"),
        ("version_number", "scd_id"),
        ("is_current", "written_at", "updated_at"),
        (),
    ),
}
LISTS = {
    "overwrite_cols": (None, "email"),
    "update_cols": (None, "login"),
    "partial_cols": (None, None, "*", "*", "v", "note, email", "login", "v, email, login"),
    "unchanged_value": (None, None, PLACEHOLDER),
    "delete_scope": (None, "id", "part", "id, part"),
}


@st.composite
def dimensions(draw: st.DrawFn, kinds: Definitions, **choices: Sequence[Any]) -> Definition:
    """One of these kinds, with those of the chosen options that its strategy allows."""
    d = draw(kinds)
    drawn = {name: draw(st.sampled_from(values)) for name, values in choices.items()}
    flags, partial = drawn.pop("flags", None), drawn.pop("partial_cols", None)
    placeholder = drawn.pop("unchanged_value", None)
    d = replace(d, **drawn)

    if d.layout == "dbt":
        d = replace(d, roles=tuple(r for r in d.roles if r not in ("scd_id", "updated_at")))
    if d.has_markers or "is_current" in d.roles:
        if flags == "integer":
            d = replace(d, integer_flags=d.target != "created")
        else:
            d = replace(d, flag_values=flags)
    if d.valid_to_offset and d.validity_type == "date":
        d = replace(d, valid_to_offset=DAY)
    if d.strategy in ("log", "periods") or d.hard_deletes == "ignore":
        d = replace(d, delete_scope=None)
    if d.strategy == "periods":
        return replace(d, overwrite_cols=None, update_cols=None, first_valid_from=None)
    if d.strategy == "dumps":
        return d

    # Folding must lose no partial column, and no number can hold the placeholder.
    kept = (d.tracked or d.star) + d.untracked
    if partial != "*" or not set(d.star) <= set(kept):
        wanted = ["v", "email", "login"] if partial == "*" else names(partial)
        allowed = [c for c in wanted if c in kept and not (placeholder and c == "v")]
        partial = ", ".join(allowed) or None
    return replace(d, partial_cols=partial, unchanged_value=partial and placeholder)


def instants(definition: Definition, buckets: int = 6) -> list[datetime]:
    """The first, the middle and the last instant of some buckets in a row."""
    d = definition
    calendar = d.calendar
    if calendar.grain == "none":
        calendar = replace(calendar, grain="day" if d.time_type == "date" else "hour")
        buckets = buckets if d.time_type == "date" else buckets // 2
    start = calendar.start(d.around)
    for _ in range(buckets // 2):
        start = calendar.start(start - TICK)
    found = {d.around + timedelta(seconds=20)}
    # No two instants are closer than the offset.
    last = TICK if d.time_type == "date" else d.valid_to_offset or TICK
    for _ in range(buckets):
        end = calendar.end(start)
        found |= {start, start + (end - start) / 2, end - last}
        start = end
    return sorted(set(map(d.storable, found)))


def pools(definition: Definition, ids: Ids = IDS) -> Pool:
    """The values of each field of Row. A column that no option uses is NULL, so rows can fold."""
    d = definition
    first, second = KEY_GROUPS[d.key_type]
    pool = {
        "id": ids,
        "at": instants(d),
        "v": ("1", "2", "1.0", None),
        "part": [*(first * 6)[:6], second[-1], None],
        "note": (None, None, "x"),
        "seq": (1, 2, None) if d.order_by else (None,),
        "gone": (False, None, True) if d.deleted_when else (None,),
        "source": (0, 1) if d.source == "pair" else (0,),
    }
    if d.sequence_by:
        pool["seq"] = (*range(1, 9), None)
    for column in d.untracked:
        pool[column] = ("a", "b", "c", None)
    if d.looks_around:
        # Few keys with long chains, in which most rows fold.
        pool |= {"part": [*first * 12, second[-1]], "note": (None,) * 7 + ("x",)}
    if "v" in d.partial:
        # Of equal values in a row, a run may inherit the stored one, and a rebuild the last.
        pool["v"] = ("1", "2", None)
    for column in {"note", "email", "login"} & {*d.partial} & {*pool}:
        pool[column] = (*pool[column], *[d.unchanged_value] * 3)
    if d.first_valid_from == "born":
        pool["born"] = (d.storable(d.around - 4000 * DAY), None, *pool["at"][::4])
    return pool


def rows(pool: Pool) -> st.SearchStrategy[Row]:
    return st.builds(Row, **{name: st.sampled_from(values) for name, values in pool.items()})


def many_rows(pool: Pool, count: int, seed: int) -> list[Row]:
    """More rows than Hypothesis can draw, a few of them large enough to be toasted."""
    rng = random.Random(seed)
    found = [Row(**{name: rng.choice(pool[name]) for name in pool}) for _ in range(count)]
    return [
        replace(r, note=rng.randbytes(2000).hex()) if rng.random() < 0.002 else r for r in found
    ]


def without_ties(definition: Definition, candidates: Iterable[Row]) -> tuple[Row, ...]:
    """Of rows with one key and rank, keep the last and its exact copies. Blank lines go too."""
    candidates = [row for row in candidates if not definition.is_blank(row)]
    last = {(definition.key(row), definition.rank(row)): row for row in candidates}
    return tuple(r for r in candidates if r == last[definition.key(r), definition.rank(r)])


def runs(**fixed: Any) -> st.SearchStrategy[Run]:
    spellings = st.sampled_from(["timestamptz", "local", "text"])
    just = {name: st.just(value) for name, value in fixed.items()}
    return st.builds(Run, spelling=spellings, session=sessions, **just)


@st.composite
def ranges(draw: st.DrawFn, definition: Definition) -> Run:
    """A run over any range, which has at least one bound."""
    bounds = instants(definition)
    if definition.time_type == "date":
        bounds = sorted({*bounds, *(bound + DAY / 2 for bound in bounds)})
    start, end = sorted(draw(st.sets(st.sampled_from(bounds), min_size=2, max_size=2)))
    start, end = draw(st.sampled_from([(start, end)] * 4 + [(None, end), (start, None)]))
    key_filter = draw(st.sampled_from([None] * 6 + list(KEY_FILTERS)))
    if definition.source_key_type:
        key_filter = draw(st.sampled_from([*ORDERED_FILTERS, *KEY_FILTERS]))
    return draw(runs(start=start, end=end, prune=draw(st.booleans()), key_filter=key_filter))


@st.composite
def covers(
    draw: st.DrawFn, definition: Definition, changed: Iterable[Row], prune: bool
) -> list[Run]:
    """Runs in any order that merge the buckets of these rows, and little else."""
    times = sorted({row.at for row in changed})
    if not times:
        return []
    cuts = draw(st.sets(st.integers(0, len(times)), min_size=1, max_size=3))
    found = []
    for first, after in pairwise(sorted({0, *cuts, len(times)})):
        end = times[after - 1] + TICK
        if definition.time_type == "timestamp":
            end = definition.storable(end)
        found.append(draw(runs(start=times[first], end=end, prune=prune)))
    return draw(st.permutations(found))


@st.composite
def edits(
    draw: st.DrawFn, definition: Definition, pool: Pool, old: Sequence[Row]
) -> tuple[Row, ...]:
    """The source after a few rows have arrived, been corrected, moved or left."""
    new = list(old)
    for kind in draw(st.lists(st.sampled_from("+++vv=@-"), min_size=1, max_size=3)):
        other = draw(rows(pool))
        if kind == "+" or not new:
            new.insert(draw(st.integers(0, len(new))), other)
            continue
        row = new.pop(draw(st.integers(0, len(new) - 1)))
        new += {
            "v": [replace(other, id=row.id, at=row.at, seq=row.seq, source=row.source)],
            "=": [row, replace(row, source=other.source)],
            "@": [replace(row, at=other.at)],
            "-": [],
        }[kind]
    return without_ties(definition, new)


@st.composite
def range_scenarios(draw: st.DrawFn, kinds: Definitions, ids: Ids = IDS) -> Scenario:
    """A source that keeps changing, with stray runs and runs that merge what changed."""
    d = draw(kinds)
    pool = pools(d, ids)
    old: tuple[Row, ...] = ()
    new = without_ties(
        d, draw(st.lists(rows(pool), min_size=draw(st.integers(1, 16)), max_size=24))
    )
    steps: list[Load | Run] = []
    for turn in range(draw(st.integers(2, 4))):
        if turn:
            old, new = new, draw(edits(d, pool, new))
        prune = bool(needing_prune(d, old, new))
        steps += [Load(new), *draw(st.lists(ranges(d), max_size=1))]
        steps += draw(covers(d, set(old) ^ set(new), prune))
    return Scenario(d, tuple(steps))


@st.composite
def catch_up_scenarios(draw: st.DrawFn, kinds: Definitions, ids: Ids = IDS) -> Scenario:
    """Loads of late, repeated and future rows, none later than lookback allows, and catch-ups."""
    d = draw(kinds)
    times = instants(d)
    d = replace(d, lookback=draw(st.sampled_from([timedelta(0), (times[-1] - times[0]) / 3])))
    pool = {**pools(d, ids), "at": [*times, *map(d.storable, (FUTURE, FUTURE + 400 * DAY))]}
    if d.loaded_at:
        pool["at"] = [*pool["at"], d.storable(d.around - 2000 * DAY)]
    clock = d.loaded_at or "at"
    source: tuple[Row, ...] = ()
    steps: list[Load | Run] = []
    turns = draw(st.integers(2, 5))
    for turn in range(1, turns + 1):
        now = times[(len(times) - 1) * turn // turns]
        batch = []
        for number in pool["source"]:
            past = [getattr(row, clock) for row in source if row.source == number]
            mark = max((at for at in past if at <= now), default=None)
            visible = [at for at in times if at <= now and (not mark or at >= mark - d.lookback)]
            own = {**pool, "source": [number], clock: [*visible * 2, d.storable(FUTURE)]}
            batch += draw(st.lists(rows(own), max_size=6))
            if source and draw(st.booleans()):
                again = replace(draw(st.sampled_from(source)), source=number)
                if d.loaded_at:
                    again = replace(again, loaded=now)
                batch += [again] if getattr(again, clock) in visible else []
        # Rows only arrive: of two that tie, the one that is there stays.
        source = without_ties(d, [*batch, *source])
        steps += [Load(source), draw(runs())]
    return Scenario(d, tuple(steps))


@st.composite
def staging_scenarios(draw: st.DrawFn, kinds: Definitions, ids: Ids = IDS) -> Scenario:
    """Rows in order, in loads of which each takes the place of the last. A source may send none."""
    d = draw(kinds)
    found = draw(st.lists(rows(pools(d, ids)), min_size=10, max_size=24))
    # A dump comes whole. And once a row has folded, nothing can take its values back.
    whole_buckets = d.strategy == "dumps" or d.untracked

    def place(row: Row) -> Any:
        return d.calendar.start(row.at) if whole_buckets else d.rank(row)

    places = sorted({place(row) for row in found})
    cuts = draw(st.sets(st.integers(0, len(places)), min_size=2, max_size=8))
    steps: list[Load | Run] = []
    for first, after in pairwise(sorted({0, *cuts, len(places)})):
        batch = without_ties(d, (row for row in found if place(row) in places[first:after]))
        start = draw(st.sampled_from([None, min(row.at for row in batch), instants(d)[0]]))
        steps += [Load(batch), draw(runs(start=start))]
    return Scenario(d, tuple(steps))


def period_definitions(**choices: Sequence[Any]) -> Definitions:
    kind = {"strategy": ["periods"], "valid_until": ["until"], "grain": ["none"]}
    kind |= {"check_cols": (None, None, "v"), "ignore_cols": (None, None, "note")}
    kind |= {"deleted_when": (None, None, "gone"), "hard_deletes": ("invalidate", "new_record")}
    return definitions(**kind | {"source": ("table", "query", "pair")} | choices)


@st.composite
def periods(draw: st.DrawFn, pool: Pool) -> Row:
    """A row that ends at an instant of the pool, or never. A few are empty."""
    row = draw(rows(pool))
    later = [at for at in pool["at"] if at > row.at]
    return replace(row, until=draw(st.sampled_from([*later[:4], *later, None, END, row.at])))


@st.composite
def period_scenarios(draw: st.DrawFn, kinds: Definitions, ids: Ids = IDS) -> Scenario:
    """Periods that overlap and leave gaps, in a source that gains and loses some between runs."""
    d = draw(kinds)
    pool = pools(d, ids)
    pool["part"] = [*pool["part"][:6] * 3, *pool["part"][6:]]
    source: tuple[Row, ...] = ()
    steps: list[Load | Run] = []
    for _ in range(draw(st.integers(2, 5))):
        kept = [row for row in source if draw(st.integers(0, 2)) < 2]
        new = draw(st.lists(periods(pool), min_size=0 if source else 4, max_size=8))
        source = without_ties(d, [*kept, *new])
        if source and draw(st.booleans()):
            # Rows that differ only in their ends are no tie.
            source += (replace(draw(st.sampled_from(source)), until=pool["at"][-1]),)
        key_filter = draw(st.sampled_from([None] * 8 + list(KEY_FILTERS)))
        prune = draw(st.sampled_from([False, False, True]))
        steps += [Load(source), draw(runs(prune=prune, key_filter=key_filter))]
    return Scenario(d, tuple(steps))


@st.composite
def state_definitions(draw: st.DrawFn, **choices: Sequence[Any]) -> Definition:
    strategy, updated_at = draw(
        st.sampled_from([("timestamp", "at"), ("check", None), ("check", "at")])
    )
    kind = {"strategy": [strategy], "updated_at": [updated_at], "grain": ["none"]}
    kind |= DELETIONS | {"deleted_when": (None, "gone")}
    if strategy == "check":
        kind |= TRACKING
    else:
        kind["check_cols"] = (None, None, "v")
    if draw(st.booleans()):
        kind |= {"layout": ["dbt"], "target": ["created"]}
        if updated_at is None:
            # dbt's valid_from has no zone here, so as_of must be one that a timestamp can hold.
            kind["time_type"] = ["timestamp"]
    return draw(definitions(**kind | choices))


@st.composite
def state_scenarios(draw: st.DrawFn, kinds: Definitions, ids: Ids = IDS) -> Scenario:
    """A table that is overwritten between runs, by a writer whose clock is not to be trusted."""
    d = draw(kinds)
    times = instants(d)
    pool = {**pools(d, ids), "at": [*times, d.storable(FUTURE)]}
    source: list[Row] = []
    steps: list[Load | Run] = []
    # Whether a second run at one time replaces a moved first version is not defined.
    unique = bool(d.first_valid_from and not d.updated_at)
    if d.validity_type == "timestamp":
        # A run in the hour that repeats is dated anew, which sql/repeated_hour.sql tests.
        times = sorted({at + timedelta(hours=d.calendar.repeats(at)) for at in times})
    runs_at = st.lists(st.sampled_from(times), min_size=3, max_size=8, unique=unique)
    for as_of in sorted(draw(runs_at)):
        written = draw(st.lists(rows(pool), min_size=not source, max_size=4))
        replaced = {d.key(row) for row in written}
        source = [r for r in source if d.key(r) not in replaced and draw(st.integers(0, 3)) < 3]
        source += without_ties(d, written)
        steps += [Load(tuple(source)), draw(runs(as_of=as_of))]
    return Scenario(d, tuple(steps))

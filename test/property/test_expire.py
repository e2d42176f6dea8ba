"""After scd2.expire the promises hold from the limit on, and earlier time stays as it was left."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.backlog import Backlog
from property.buckets import Calendar, jan
from property.generators import ANY_LOG, DUMPS, LISTS, STORED_FORM, definitions, dimensions
from property.model import BEGINNING, END, Definition, Expire, Load, Row, Run, Scenario, names
from property.promises import (
    assert_same,
    assert_verified,
    expire,
    keys_of,
    merge,
    play_periods,
    play_states,
    played,
    without_leading_markers,
)
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions

FEW = (1, 1, None)


@st.composite
def with_expiry(draw, scenarios):
    """Expire before one of the later loads."""
    scenario = draw(scenarios)
    d, steps = scenario.definition, scenario.steps
    place = draw(st.sampled_from([i for i, s in enumerate(steps) if i and isinstance(s, Load)]))
    limits = generators.instants(d)[1:-2]
    if as_of := getattr(steps[place - 1], "as_of", None):
        limits = [at for at in limits if at <= as_of] or [as_of]
    return Scenario(d, (*steps[:place], Expire(draw(st.sampled_from(limits))), *steps[place:]))


def before_limit(d, chains, limit):
    """The versions that began in settled time, less what later events may still change."""
    return reference.by_key(
        d,
        (
            replace(
                v,
                row=reference.with_columns(v.row, None, d.untracked),
                valid_to=min(v.valid_to or END, limit),
            )
            for chain in chains.values()
            for v in chain
            if v.valid_from < limit
        ),
    )


def play_ranges_and_expiry(history, steps):
    """Whatever becomes of the source's earlier rows, they start and end no version."""
    d = history.definition
    backlog = Backlog(d, keys_of(d, steps))
    settled = {}

    def bare(chains):
        versions = (v for chain in without_leading_markers(chains).values() for v in chain)
        return reference.by_key(
            d, (replace(v, row=reference.with_columns(v.row, None, d.untracked)) for v in versions)
        )

    def check(chains, part):
        assert_same(before_limit(d, chains, history.limit), settled, "settled time")
        wanted = reference.rebuild(d, backlog.rows, history.limit, chains)
        # Earlier rows still give values, which play_as_without_expiry checks.
        judged = dict if not d.partial else lambda c: {k: c[k] for k in settled if k in c}
        assert_same(judged(part(bare(chains))), judged(part(bare(wanted))), "from a rebuild, a key")

    for step in steps:
        if isinstance(step, Load):
            history.load(step.rows)
            backlog.load(step.rows)
        elif isinstance(step, Run):
            chains = merge(history, step, force=True)[1]
            backlog.merged(step)
            check(chains, backlog.settled)
        elif not backlog.waiting():
            expire(history, step)
            backlog.limit = limit = history.limit
            settled = before_limit(d, history.chains(), limit)

    if history.limit > BEGINNING:
        history.apply(Run(full_refresh=True), force=True)
        check(history.chains(), dict)
        assert_verified(history, against_source=True)


class Twin:
    """The history that the same source would have without the expiry, from the limit on."""

    def __init__(self, d, limit, chains, rows, trims):
        self.d, self.limit, self.trims, self.rows = d, limit, trims, rows
        self.earlier = [row for row in rows if row.at < limit]
        self.straddlers = {k: c[0].valid_from for k, c in chains.items() if c[0].valid_from < limit}
        self.heirs = {k for k, c in chains.items() if d.calendar.start(c[0].valid_from) <= limit}
        self.unknowable, self.cut_off, self.withdrawn = set(), set(), set()
        self.chains = chains

    def load(self, rows):
        """Keep the earlier rows as they were, and return all."""
        d = self.d
        rows = [*self.earlier, *(row for row in rows if row.at >= self.limit)]
        withdrawn = {d.key(row) for row in set(self.rows) - set(rows)}
        changed = withdrawn | {d.key(row) for row in set(rows) - set(self.rows)}
        if d.strategy == "dumps" and changed:
            withdrawn = changed = {d.key(row) for row in [*self.rows, *rows]}
        self.heirs |= {d.key(row) for row in rows if d.calendar.start(row.at) == self.limit}
        if self.trims:
            # The value that a withdrawn or a later row had replaced is nowhere any more.
            self.unknowable |= withdrawn & {*self.heirs, *map(d.key, self.earlier)}
            self.unknowable |= changed & self.heirs if d.update_cols else set()
        else:
            # Nothing tells a withdrawn value from one whose row the source was trimmed of.
            self.unknowable |= set(filter(self.never_supplied, withdrawn & self.heirs))
        self.rows = rows
        self.withdrawn |= withdrawn
        return rows

    def never_supplied(self, key):
        d = self.d
        own = [row for row in self.earlier if d.key(row) == key]
        return any(all(c in d.unchanged(r) and not d.deletes(r) for r in own) for c in d.partial)

    def check(self, chains, part, refreshed=False):
        d, limit = self.d, self.limit
        # A value that is missing in a key's first row may have been erased, and stays away.
        columns = [*d.partial, *names(d.update_cols), *names(d.overwrite_cols)]
        for key in (self.withdrawn | self.cut_off) & set(map(d.key, self.earlier)):
            first = self.chains.get(key, [None])[0]
            if any(first is None or getattr(first.row, column) is None for column in columns):
                self.unknowable.add(key)
        self.chains = chains
        whole = reference.rebuild(d, self.rows)
        wanted = reference.expired(d, whole, limit)
        for key, start in self.straddlers.items():
            wanted[key] = [version for version in whole[key] if version.valid_from >= start]
        later = reference.rebuild(
            d, [r for r in reference.filled(d, self.rows, {}) if r.at >= limit]
        )
        for key in [
            k for k in wanted if wanted[k][0].valid_from < limit and k not in self.straddlers
        ]:
            # An expired version would now last longer, but it does not come back.
            wanted[key] = later.get(key, [])
        # If that leaves nothing in the bucket at the limit, only a prune looks back for values.
        self.cut_off |= {
            key
            for key in self.heirs
            if not any(
                d.calendar.start(v.valid_from) <= limit and not v.is_deleted
                for v in chains.get(key, [])
            )
        }
        skipped = self.unknowable | (set() if refreshed or not d.partial else self.cut_off)
        got, wanted = (
            without_leading_markers({k: c for k, c in part(side).items() if c and k not in skipped})
            for side in (chains, wanted)
        )
        assert_same(got, wanted, "from the history without the expiry, a key")


def play_as_without_expiry(history, steps, trims=False):
    """The source's earlier rows stay as they are, or all go when the history expires."""
    d = history.definition
    backlog = Backlog(d, keys_of(d, steps))
    twin = None

    def load(rows):
        backlog.load(rows := twin.load(rows) if twin else rows)
        history.load([row for row in rows if not trims or row.at >= history.limit])

    for step in steps:
        if isinstance(step, Load):
            load(step.rows)
        elif isinstance(step, Run):
            chains = merge(history, step, force=True)[1]
            backlog.merged(step)
            if twin:
                twin.check(chains, backlog.settled)
        elif not backlog.waiting():
            expire(history, step)
            backlog.limit = history.limit
            twin = Twin(d, history.limit, history.chains(), backlog.rows, trims)
            load(backlog.rows)

    if twin:
        history.apply(Run(full_refresh=True), force=True)
        twin.check(history.chains(), dict, refreshed=True)
        assert_verified(history, against_source=True)


ONE_SOURCE = {"source": ("table", "indexed", "query")}
LOGS_AND_DUMPS = definitions(**ANY_LOG) | definitions(**DUMPS, **ONE_SOURCE)


@holds_for(with_expiry(generators.range_scenarios(LOGS_AND_DUMPS, FEW)), 16, short=4)
def test_logs_and_dumps(connection, scenario):
    played(connection, scenario, play_ranges_and_expiry)


DIMENSIONS = with_expiry(
    generators.range_scenarios(dimensions(LOGS_AND_DUMPS, **STORED_FORM, **LISTS), FEW)
)

# The version that begins at the limit has its note from one that expires, and then moves on.
NOTED = (Row(1, jan(1), "1", note="x"), Row(1, jan(3), "2"))
INHERITS_AT_THE_LIMIT = Scenario(
    Definition(calendar=Calendar("day"), partial_cols="*"),
    (
        Load(NOTED),
        Run(),
        Expire(jan(3)),
        Load((*NOTED, Row(1, jan(3) + timedelta(hours=6), "3"))),
        Run(),
    ),
)


@holds_for(DIMENSIONS, 8, short=2)
def test_dimensions(connection, scenario):
    played(connection, scenario, play_ranges_and_expiry)


@holds_for(DIMENSIONS, 12, short=2, always=[INHERITS_AT_THE_LIMIT])
def test_dimensions_as_without_expiry(connection, scenario):
    played(connection, scenario, play_as_without_expiry)


@holds_for(DIMENSIONS, 8, short=2, always=[INHERITS_AT_THE_LIMIT])
def test_dimensions_of_a_trimmed_source(connection, scenario):
    played(connection, scenario, partial(play_as_without_expiry, trims=True))


def holds_its_instants(d):
    return d if d.updated_at else replace(d, first_valid_from=None)


STATES = dimensions(generators.state_definitions(), **STORED_FORM, **LISTS).map(holds_its_instants)

# The key's only version ends at the limit, so the last run finds nothing but its marker.
LEAVES_ONLY_A_MARKER = Scenario(
    Definition("check", updated_at=None, hard_deletes="new_record"),
    (
        Load((Row(1, jan(1), "1"),)),
        Run(as_of=jan(1)),
        Load(()),
        Run(as_of=jan(2)),
        Expire(jan(2)),
        Run(as_of=jan(3)),
    ),
)


@holds_for(
    with_expiry(generators.state_scenarios(generators.state_definitions() | STATES, FEW)),
    16,
    short=4,
    always=[LEAVES_ONLY_A_MARKER],
)
def test_current_state(connection, scenario):
    played(connection, scenario, play_states)


PERIODS = dimensions(generators.period_definitions(), **STORED_FORM)


@holds_for(with_expiry(generators.period_scenarios(PERIODS, FEW)), 12, short=3)
def test_periods(connection, scenario):
    played(connection, scenario, play_periods)

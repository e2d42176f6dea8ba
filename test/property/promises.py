"""Plays a scenario on a history, and holds every run to the promises of the manual."""

from collections import Counter
from collections.abc import Callable, Sequence

import psycopg

from property import periods, reference, tables, writes
from property.backlog import Backlog
from property.generators import instants
from property.history import History, defined
from property.model import BEGINNING, Definition, Expire, Key, Load, Row, Run, Scenario, Step
from property.reference import Chains
from property.writes import assert_same_chain, require


def assert_same(got: Chains, wanted: Chains, what: str = "the target") -> None:
    """Key by key, since a difference between two large histories is unreadable."""
    for key in sorted({*got, *wanted}, key=repr):
        assert_same_chain(got.get(key, []), wanted.get(key, []), what)


def assert_refused(history: History, run: Run, *words: str) -> None:
    """The run fails with an error that holds one of the words, and writes nothing."""
    before = history.stored()
    try:
        history.apply(run)
    except psycopg.Error as refusal:
        if refusal.sqlstate == "XX000" or not any(word in str(refusal) for word in words):
            raise
    else:
        raise AssertionError(f"the run was not refused: wanted an error about {words}")
    assert set(history.stored()) == set(before), "a refused run wrote"


def assert_writes_nothing(history: History, run: Run, force: bool = False) -> None:
    before = set(history.stored())
    counts = history.apply(run, force)
    after = set(history.stored())
    went, came = ([row.version for row in rows] for rows in (before - after, after - before))
    assert_same_chain(came, went, "after a run that should write nothing, the target")
    require(counts == (0, 0, 0) and not came, "a run that should write nothing wrote", came)


def assert_verified(history: History, against_source: bool = False) -> None:
    if problems := history.problems(against_source):
        raise AssertionError(f"verify reports problems: {problems}")


def merge(history: History, run: Run, force: bool = False) -> tuple[Chains, Chains]:
    """Merge with the checks that hold for every strategy. Return the chains before and after."""
    d = history.definition
    if d.target == "referenced":
        history.execute(tables.LINK_SUCCESSORS)
    before = history.stored()
    changes = history.diff(run)
    started = "written_at" in d.roles and history.clock()
    try:
        counts = history.apply(run, force)
    except psycopg.errors.ObjectNotInPrerequisiteState as error:
        # test_careless.py judges these refusals.
        if not (history.has_lost_rows and "Keep the source's rows" in str(error)):
            raise
        counts = history.apply(run, force := True)
    after = history.stored()
    old, new = (reference.by_key(d, (row.version for row in rows)) for rows in (before, after))

    writes.assert_sound(d, old, new, history.limit)
    writes.assert_written(changes, before, after)
    writes.assert_rows_are_kept(d, changes)
    writes.assert_surrogates_survive(changes, before, after)
    if started:
        writes.assert_stamped(set(after) - set(before), started, history.clock())
    actions = Counter(change.action for change in changes)
    listed = actions["insert"], actions["update"], actions["delete"]
    assert counts == listed, f"the counts differ from diff's: got {counts}, wanted {listed}"

    assert_writes_nothing(history, run, force)
    return old, new


def _assert_nothing_lost(
    d: Definition, old: Chains, new: Chains, rows: Sequence[Row], run: Run
) -> None:
    """The third and the fourth promise."""
    start, end = run.range(d.calendar)
    for key, source in reference.source_events(d, rows, [*old, *new]).items():
        was, now = old.get(key, []), new.get(key, [])
        takes_part = run.prune or any(start <= bucket < end for bucket in source)
        if not run.admits(d, key) or not (takes_part or d.source == "pair"):
            assert_same_chain(now, was, "a key that has no part in the run")
        starts = {version.valid_from for version in now}
        for version in was:
            at = version.valid_from
            replaceable = d.calendar.start(at) in source or (run.prune and start <= at < end)
            require(
                at in starts or replaceable or version.is_deleted, "a version was lost", [version]
            )


def _assert_merged(d: Definition, old: Chains, new: Chains, rows: Sequence[Row], run: Run) -> None:
    """The steps of one run, from whatever was stored."""
    end = run.range(d.calendar)[1]
    for key, source in reference.source_events(d, rows, [*old, *new]).items():
        if not run.admits(d, key):
            continue
        was, now = (reference.stored_events(chains.get(key, [])) for chains in (old, new))
        wanted = reference.merge_key(d, was, source, run)
        earlier = [event for event in was if event.at < end]
        later = was[len(earlier) :]
        if d.can_fold and reference.live_row(wanted) != reference.live_row(earlier):
            # The run may carry on past its range, but drops nothing that the source cannot replace.
            got = [event for event in now if event.at >= end]
            for event in later:
                kept = event in got or not event.row or d.calendar.start(event.at) in source
                require(kept, "a later version was changed", new.get(key, []))
            later = got
        assert_same_chain(new.get(key, []), reference.link(d, wanted + later), "this one run")


def _needs_force(history: History, rows: Sequence[Row], run: Run) -> bool:
    """Whether a guard may stop the run. One that must stop it is seen to do so."""
    d = history.definition
    if run.prune and not d.can_fold and len(history.sources) == 1:
        if force := reference.needs_force(d, history.chains(), rows, run):
            assert_refused(history, run, "force")
        return force
    must, may = reference.erasures(d, history.chains(), rows, run)
    if must:
        assert_refused(history, run, "timestamp")
    return run.prune or may


def merge_range(history: History, rows: Sequence[Row], run: Run, stepwise: bool = True) -> Chains:
    """Merge a range of a log or of dumps, check the result, and return it.

    Where a run looks beyond its range, only a rebuild says what it must give, not its steps.
    """
    d = history.definition
    force = _needs_force(history, rows, run)
    preview = history.snapshot_range(run)
    old, new = merge(history, run, force)
    _assert_nothing_lost(d, old, new, rows, run)
    if stepwise and not d.looks_around:
        _assert_merged(d, old, new, rows, run)
    shown = reference.snapshot_range(d, new, rows, run)
    for when, got in (("before", preview), ("after", history.snapshot_range(run))):
        assert_same(got, shown, f"snapshot_range {when} the merge")
        for key, chain in got.items():
            same = [v.form for v in chain] == [v.form for v in shown[key]]
            require(same, "snapshot_range has other bookkeeping values", [*chain, *shown[key]])
    return new


def expire(history: History, step: Expire) -> None:
    """Drop what ended by the limit, and write no other row."""
    d, before = history.definition, history.stored()
    history.limit = d.calendar.start(step.older_than)
    wanted = reference.expired(d, history.chains(), history.limit)
    older_than = tables.literal(step.older_than)
    history.execute(f"CALL scd2.expire('{tables.TARGET}', {older_than}, force => true)")
    assert_same(history.chains(), wanted, "after expire, the target")
    assert set(history.stored()) <= set(before), "expire wrote a row"
    assert_verified(history)


def without_leading_markers(chains: Chains) -> Chains:
    """An expiry can leave a marker at its limit without its version. A run may keep or drop it."""
    trimmed = {key: chain[chain[0].is_deleted :] for key, chain in chains.items()}
    return {key: chain for key, chain in trimmed.items() if chain}


def keys_of(d: Definition, steps: Sequence[Step]) -> set[Key]:
    return {d.key(row) for step in steps if isinstance(step, Load) for row in step.rows}


def played(
    connection: psycopg.Connection,
    scenario: Scenario,
    player: Callable[[History, Sequence[Step]], object],
) -> None:
    with defined(connection, scenario.definition) as history:
        player(history, scenario.steps)


def play_ranges(history: History, steps: Sequence[Step]) -> None:
    """Check each run, and that a key equals a rebuild whenever all its changes are merged."""
    d = history.definition
    backlog = Backlog(d, keys_of(d, steps))
    rebuilt: Chains = {}
    for step in steps:
        if isinstance(step, Load):
            history.load(step.rows)
            backlog.load(step.rows)
            rebuilt = reference.rebuild(d, step.rows)
        else:
            chains = merge_range(history, backlog.rows, step, stepwise=not backlog.moved)
            backlog.merged(step)
            assert_same(backlog.settled(chains), backlog.settled(rebuilt), "from a rebuild, a key")
    if not backlog.waiting():
        assert_verified(history, against_source=True)


def play_catch_ups(history: History, steps: Sequence[Step]) -> None:
    rows: Sequence[Row] = ()
    for step in steps:
        if isinstance(step, Load):
            history.load(rows := step.rows)
        else:
            assert_same(merge(history, step)[1], reference.rebuild(history.definition, rows))


def play_staging(history: History, steps: Sequence[Step]) -> None:
    """The source holds one load at a time. The result is the rebuild from all that were merged."""
    staged: Sequence[Row] = ()
    delivered: list[Row] = []
    for step in steps:
        if isinstance(step, Load):
            history.load(staged := step.rows)
        else:
            delivered += staged
            assert_same(merge(history, step)[1], reference.rebuild(history.definition, delivered))
    assert_verified(history)


def play_states(history: History, steps: Sequence[Step]) -> None:
    """Each run of timestamp or check gives the expected chains."""
    d, as_of = history.definition, BEGINNING
    rows: Sequence[Row] = ()
    for step in steps:
        if isinstance(step, Load):
            history.load(rows := step.rows)
        elif isinstance(step, Expire):
            # A change can take the place of a first version that is not yet past. If that one's
            # start stays before the limit, the target cannot show that the event moved up to it.
            firsts = (chain[0] for chain in history.chains().values())
            if not (d.first_valid_from and any(v.valid_from >= as_of for v in firsts)):
                expire(history, step)
        else:
            as_of = d.storable(step.as_of)
            old, new = merge(history, step, force=not rows)
            wanted = reference.observe(d, old, rows, step.as_of, history.limit)
            assert_same(without_leading_markers(new), without_leading_markers(wanted))
    assert_verified(history)


def merge_periods(history: History, rows: Sequence[Row], run: Run) -> None:
    d, old = history.definition, history.chains()
    wanted = periods.merged(d, old, rows, run, instants(d), history.limit)
    must, may = periods.needs_force(d, old, wanted, rows, run)
    if must and history.limit == BEGINNING:
        assert_refused(history, run, "force", "prune")
    assert_same(without_leading_markers(merge(history, run, may)[1]), wanted)


def play_periods(history: History, steps: Sequence[Step]) -> None:
    """Each run gives the expected chains, and a full refresh at the end those of a rebuild."""
    d = history.definition
    rows: Sequence[Row] = ()
    for step in steps:
        if isinstance(step, Load):
            history.load(rows := step.rows)
        elif isinstance(step, Expire):
            expire(history, step)
        else:
            merge_periods(history, rows, step)
    wanted = periods.merged(d, history.chains(), rows, Run(prune=True), instants(d), history.limit)
    history.apply(Run(full_refresh=True), force=True)
    assert_same(without_leading_markers(history.chains()), wanted)
    assert_verified(history, against_source=True)


def play_and_undo(history: History, steps: Sequence[Step]) -> Sequence[Row]:
    """Undo restores rows, marks and coverage. Return the source's last rows."""
    d = history.definition

    def state() -> tuple[object, ...]:
        # Whole rows, so that surrogate ids and all bookkeeping columns count.
        row = "to_jsonb(t) - '{touched,written_at}'::text[]"
        found = history.query(f"SELECT ({row})::text FROM {tables.TARGET} t", quiet=True)
        return history.chains(), Counter(found), history.progress()

    rows: Sequence[Row] = ()
    states = []
    for step in steps:
        if isinstance(step, Load):
            history.load(rows := step.rows)
            continue
        before = state()
        if any(history.apply(step, force=True)):
            states.append(before)
    for chains, *rest in reversed(states[-d.keep_undo :]):
        before, started = set(history.stored()), history.clock()
        history.execute(f"CALL scd2.undo('{tables.TARGET}')")
        got_chains, *got = state()
        assert_same(got_chains, chains, "after undo, the target")
        assert got == rest, "undo did not restore all columns, the marks and the coverage"
        if "written_at" in d.roles:
            writes.assert_stamped(set(history.stored()) - before, started, history.clock())
    return rows

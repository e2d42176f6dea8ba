"""The same runs give the same rows, counts, marks and coverage in both editions."""

from collections import Counter
from dataclasses import replace

import psycopg
import pytest

from property import generators
from property.backlog import Backlog
from property.generators import ANY_LOG, DUMPS, LISTS, STORED_FORM, definitions, dimensions
from property.history import defined, prepare
from property.model import Load, Session
from property.promises import assert_same, keys_of
from property.seeded import holds_for
from property.writes import listing
from support import fresh_database

pytestmark = pytest.mark.portable


@pytest.fixture(scope="module")
def connection(connection):
    """One to a database with the portable edition, and one to a database with the extension."""
    with fresh_database("extension") as dsn, psycopg.connect(dsn, autocommit=True) as other:
        prepare(other)
        yield connection, other


def observe(history, run):
    """Merge, by force if need be, and return all that a user could see of it."""
    changes = history.diff(run)
    seen = {"diff": sorted(c.action + listing([c.stored, c.version]) for c in changes)}
    strategy = history.definition.strategy
    if strategy in ("log", "dumps"):
        shown = history.snapshot_range(run).values()
        seen["snapshot_range"] = sorted(map(listing, shown))
    try:
        seen["counts"] = history.apply(run)
        seen["refusal"] = None
    except psycopg.Error as refusal:
        seen["counts"] = history.apply(run, force=True)
        seen["refusal"] = refusal.sqlstate
    seen["rows"] = sorted(map(listing, history.chains().values()))
    seen["marks and coverage"] = history.progress()
    problems = history.problems(against_source=strategy not in ("timestamp", "check"))
    seen["verify"] = Counter(problem for problem, *_ in problems)
    return seen


def play(connections, scenario):
    d = scenario.definition
    backlog = Backlog(d, keys_of(d, scenario.steps))
    # A run that reads beyond its range may or may not take in the unmerged rows that it meets.
    is_free = d.looks_around and d.strategy in ("log", "dumps")
    with (
        defined(connections[1], d, quiet=True) as extension,
        defined(connections[0], d) as portable,
    ):
        for history in (portable, extension):
            # The generated dumps turn this guard off, and here it is to be compared.
            history.execute(history.script[-1][:-1].replace("fraction => 1", "fraction => 0.5"))
        for step in scenario.steps:
            if isinstance(step, Load):
                portable.load(step.rows)
                extension.load(step.rows)
                backlog.load(step.rows)
                continue
            run = replace(step, session=Session(time_zone=step.session.time_zone))
            began_alike = portable.chains() == extension.chains()
            got, wanted = observe(portable, run), observe(extension, run)
            backlog.merged(run)
            part = backlog.settled if is_free else dict
            assert_same(part(portable.chains()), part(extension.chains()), "the portable target")
            is_bound = not is_free or (began_alike and not backlog.waiting())
            for what in wanted if is_bound else ["marks and coverage"]:
                assert_equal(what, got[what], wanted[what])


def assert_equal(what, portable, extension):
    if portable != extension:
        shown = ["\n".join(v) if isinstance(v, list) else v for v in (portable, extension)]
        raise AssertionError(f"{what} differs:\nportable: {shown[0]}\nextension: {shown[1]}")


LOGS = definitions(**ANY_LOG, loaded_at=(None, None, "loaded"))
RANGED = definitions(**ANY_LOG) | definitions(**DUMPS)


def with_options(kinds):
    return dimensions(kinds, **STORED_FORM, **LISTS)


@holds_for(generators.range_scenarios(RANGED), 30)
def test_ranges(connection, scenario):
    play(connection, scenario)


@holds_for(generators.range_scenarios(with_options(RANGED), (1, 1, None)), 30)
def test_ranges_of_dimensions(connection, scenario):
    play(connection, scenario)


@holds_for(generators.catch_up_scenarios(LOGS | with_options(LOGS) | definitions(**DUMPS)), 30)
def test_catch_ups(connection, scenario):
    play(connection, scenario)


STATES = generators.state_definitions()


@holds_for(generators.state_scenarios(STATES | with_options(STATES)), 30)
def test_current_state(connection, scenario):
    play(connection, scenario)


@holds_for(generators.period_scenarios(with_options(generators.period_definitions())), 20)
def test_periods(connection, scenario):
    play(connection, scenario)

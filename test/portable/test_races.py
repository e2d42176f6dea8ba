"""Another transaction commits in the middle of a call, at each scan of the source in turn.

The call must end as it does when it runs wholly before that transaction, or wholly after it: with
the same rows, marks, counts, warnings and errors, and so must the merge that follows.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import psycopg
import pytest

# A view calls the gate once for each scan. The pass whose number is set waits for a lock.
GATE = """
CREATE SEQUENCE passes;
CREATE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('public.passes') = current_setting('gate.pass')::int THEN
        PERFORM pg_advisory_xact_lock_shared(1);
    END IF;
    RETURN true;
END $$
"""

# Three keys on each of three days, each with a new value.
TABLES = """
DROP SCHEMA IF EXISTS race CASCADE;
CREATE SCHEMA race;
CREATE TABLE rows (id int, v text, at timestamp, loaded timestamp);
INSERT INTO rows SELECT id, id || '/' || day, at, at
FROM generate_series(1, 3) id, generate_series(1, 3) day, make_timestamp(2025, 1, day, 0, 0, 0) at;
CREATE TABLE more AS SELECT id + 10 AS id, v, at, loaded FROM rows WHERE at > '2025-01-01';
CREATE VIEW log AS SELECT * FROM rows WHERE (SELECT public.gate());
CREATE VIEW other AS SELECT * FROM more WHERE (SELECT public.gate());
CREATE VIEW dumps AS SELECT id, v, at FROM log;
CREATE VIEW present AS SELECT id, v FROM log WHERE at = '2025-01-03';
CREATE VIEW periods AS SELECT id, v, at, loaded + interval '1 day' AS ends FROM log
"""


def define(source: str, options: str = "") -> str:
    return f"SELECT scd2.define('h', source => '{source}', key => 'id', {options});"


TIMED = "updated_at => 'at', grain => 'day'"
LOG = define("log", TIMED)
LOADED = define("log", f"{TIMED}, loaded_at => 'loaded'")
FOLDING = define("log", f"{TIMED}, check_cols => 'v'")
DUMPS = define("dumps", f"{TIMED}, strategy => 'dumps', check_cols => 'v'")
TWO_DUMPS = define("log, other", f"{TIMED}, strategy => 'dumps', check_cols => 'v'")
CHECKED = "strategy => 'check', check_cols => '*', hard_deletes => 'invalidate'"
CHECK = define("present", CHECKED)
SCOPED = (
    "CREATE VIEW shops AS SELECT id % 2 AS shop, * FROM present;"
    "SELECT scd2.define('h', source => 'shops', key => 'shop, id',"
    f" delete_scope => 'shop', {CHECKED});"
)
CAUTIOUS = define("present", f"{CHECKED}, max_delete_fraction => 0.5")
PERIODS = define("periods", "strategy => 'periods', updated_at => 'at', valid_until => 'ends'")

MERGE = "CALL scd2.merge('h');"
PRUNE = "CALL scd2.merge('h', '2025-01-01', prune => true);"
FIRST_LOOK = "CALL scd2.merge('h', as_of => '2025-02-01');"
LOOK = "CALL scd2.merge('h', as_of => '2025-02-02');"
LAST_LOOK = "CALL scd2.merge('h', as_of => '2025-02-03');"
# A query passes the gate once more, when it has its snapshot and before the call begins.
GATED = "WHERE (SELECT public.gate())"
DIFF = f"SELECT action, version::text FROM scd2.diff(NULL::h) {GATED} ORDER BY 1, 2"
EMPTY = "DELETE FROM rows"


def add(key: object, at: str, loaded: str = "2025-01-04") -> str:
    return f"INSERT INTO rows VALUES ({key}, 'new', '{at}', '{loaded}');"


@dataclass
class Race:
    setup: str
    call: str
    other: str
    then: str = MERGE


RACES = {
    "guard of a prune": Race(LOG + MERGE, PRUNE, EMPTY),
    "guard of a trimmed source": Race(LOG + MERGE, PRUNE, f"{EMPTY} WHERE at < '2025-01-02'"),
    "marks of a full refresh": Race(
        LOG + MERGE, "CALL scd2.merge('h', full_refresh => true, force => true)", EMPTY
    ),
    "guard of an empty source": Race(CHECK + FIRST_LOOK, LOOK, EMPTY, LAST_LOOK),
    "guard of empty periods": Race(PERIODS + MERGE, "CALL scd2.merge('h', prune => true)", EMPTY),
    "share under a key_filter": Race(
        CAUTIOUS + FIRST_LOOK,
        "CALL scd2.merge('h', as_of => '2025-02-02', key_filter => 'id = 1')",
        f"{EMPTY} WHERE id < 3",
        LAST_LOOK,
    ),
    "marks of a first load": Race(LOG, MERGE, f"{EMPTY} WHERE at > '2025-01-01'"),
    "coverage of a range": Race(
        LOG, "CALL scd2.merge('h', '2025-01-02', '2025-01-06')", f"{EMPTY} WHERE at = '2025-01-03'"
    ),
    "ranges of a catch-up": Race(
        LOADED + MERGE + add(1, "2025-01-05"),
        MERGE,
        add(2, "2024-12-01", "2025-01-10") + add(3, "2025-01-05", "2025-01-20"),
    ),
    "times that are refused": Race(LOG, MERGE, add(4, "-infinity")),
    "null keys": Race(LOG + MERGE, MERGE, add("NULL", "2025-01-03") + add(1, "2025-01-04")),
    "a late row, which widens the run": Race(
        FOLDING + MERGE + add(1, "2024-12-31"),
        "CALL scd2.merge('h', '2024-12-31', '2025-01-01')",
        f"{EMPTY} WHERE v = 'new'",
    ),
    "list of plain dumps": Race(DUMPS, MERGE, f"{EMPTY} WHERE at = '2025-01-02'"),
    "first dumps of two sources": Race(
        TWO_DUMPS, MERGE, "DELETE FROM more WHERE at = '2025-01-02'"
    ),
    "scopes": Race(SCOPED + FIRST_LOOK, LOOK, f"{EMPTY} WHERE id > 1", LAST_LOOK),
    "warning of an empty period": Race(
        PERIODS + MERGE + "SELECT scd2.set_option('h', 'prune', false);",
        MERGE,
        "UPDATE rows SET loaded = '2024-12-31' WHERE at = '2025-01-01'; " + add(4, "2025-01-04"),
    ),
    "a key that leaves the periods": Race(PERIODS + MERGE, MERGE, f"{EMPTY} WHERE id = 1"),
    "far ends": Race(PERIODS, MERGE, "UPDATE rows SET loaded = '2999-12-30'"),
    "a renamed column": Race(
        "CREATE VIEW wide AS SELECT id, v, 0 AS kept FROM present;"
        + define("wide", CHECKED)
        + FIRST_LOOK
        + "ALTER VIEW wide RENAME v TO w; UPDATE rows SET v = v || '?'",
        LOOK,
        "UPDATE rows SET v = rtrim(v, '?')",
        LAST_LOOK,
    ),
    "diff": Race(DUMPS, DIFF, add(1, "2025-01-04")),
    "diff of a catch-up": Race(
        LOADED + MERGE + add(1, "2024-12-01") + add(2, "2025-01-09"), DIFF, EMPTY
    ),
    "verify": Race(
        LOG + MERGE + add(1, "2025-01-09"),
        f"SELECT * FROM scd2.verify('h', against_source => true) {GATED}",
        EMPTY,
    ),
    "snapshot_range": Race(
        DUMPS, f"SELECT * FROM scd2.snapshot_range(NULL::h) {GATED}", add(1, "2025-01-04")
    ),
}


@pytest.fixture(scope="module")
def sessions(module_dsn):
    options = "-c search_path=race -c gate.pass=0"
    with (
        psycopg.connect(module_dsn, autocommit=True, options=options) as runner,
        psycopg.connect(module_dsn, autocommit=True, options=options) as other,
    ):
        runner.execute(f"SET search_path = public; {GATE}; RESET search_path")
        yield runner, other


def outcome(db, call):
    """What a call says and returns, and what it leaves."""
    said = []

    def hear(notice):
        said.append(notice.message_primary)

    db.add_notice_handler(hear)
    try:
        cursor = db.execute(call)
        said.append(cursor.fetchall() if cursor.description else None)
    except psycopg.Error as error:
        said.append((error.sqlstate, error.diag.message_primary))
    finally:
        db.remove_notice_handler(hear)
    return said, history(db), state(db)


def history(db):
    return db.execute("SELECT h::text FROM h ORDER BY 1").fetchall()


def state(db):
    return db.execute("SELECT state FROM scd2.targets WHERE target = 'h'::regclass").fetchone()


def while_blocked(sessions, call, release):
    """Runs a call, and has the other session run "release" once it waits for that session.

    Returns the outcome, and whether it did wait.
    """
    runner, other = sessions
    blocked = f"SELECT pg_backend_pid() = ANY (pg_blocking_pids({runner.info.backend_pid}))"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(outcome, runner, call)
        while not (running.done() or other.execute(blocked).fetchone()[0]):
            wait([running], timeout=0.005)
        waited = not running.done()
        other.execute(release)
        return running.result(), waited


def interruptions(sessions, race):
    """Yields the outcome of the call, with the other transaction at each of its scans."""
    runner, other = sessions
    for number in itertools.count(1):
        runner.execute(f"{TABLES}; {race.setup}")
        other.execute(f"BEGIN; SELECT pg_advisory_xact_lock(1); {race.other}")
        runner.execute(f"SELECT setval('public.passes', 1, false); SET gate.pass = {number}")
        result, waited = while_blocked(sessions, race.call, "COMMIT")
        runner.execute("RESET gate.pass")
        if not waited:
            assert number > 1, "the call never came to the gate"
            return
        yield result


@pytest.mark.both_editions
@pytest.mark.parametrize("race", RACES.values(), ids=RACES)
def test_a_call_sees_the_source_at_one_moment(sessions, race):
    runner, _ = sessions
    runner.execute(f"{TABLES}; {race.setup}")
    first = outcome(runner, race.call)
    runner.execute(race.other)
    before = first, outcome(runner, race.then)
    runner.execute(f"{TABLES}; {race.setup}; {race.other}")
    after = outcome(runner, race.call), outcome(runner, race.then)
    assert before != after

    for result in interruptions(sessions, race):
        assert (result, outcome(runner, race.then)) in (before, after)


@pytest.mark.both_editions
@pytest.mark.parametrize(
    "call", [MERGE, "CALL scd2.merge('h', '2025-01-02', '2025-01-03')"], ids=["catch-up", "range"]
)
def test_rows_that_commit_during_a_run_are_found_by_the_next(sessions, call):
    runner, _ = sessions
    # They lie in the day that the run merges, and in one that it passes over.
    rows = add(5, "2025-01-02") + add(6, "2025-01-01")
    race = Race(FOLDING + MERGE + add(4, "2025-01-02") + add(1, "2025-01-20"), call, rows)
    runner.execute(f"{TABLES}; {race.other} {add(4, '2025-01-02')} {add(1, '2025-01-20')}")
    runner.execute(FOLDING + MERGE)
    rebuilt = history(runner)
    for _ in interruptions(sessions, race):
        runner.execute(MERGE)
        assert history(runner) == rebuilt


@pytest.mark.both_editions
def test_the_marks_of_a_backfill_pass_no_row_that_it_left_out(sessions):
    runner, _ = sessions
    # Batches commit one by one, so only the end is sure. Each row is new by the one before it.
    rows = add(1, "2024-06-01", "2025-01-10") + add(2, "2025-01-03", "2025-01-20")
    race = Race(LOADED, "CALL scd2.backfill('h', batch => '1 year')", rows)
    runner.execute(f"{TABLES}; {race.setup}; {race.other}; {MERGE}")
    expected = history(runner)
    for _ in interruptions(sessions, race):
        runner.execute(MERGE)
        assert history(runner) == expected


@pytest.mark.portable
@pytest.mark.parametrize(
    ("setup", "change"),
    [
        (LOG + MERGE, "DELETE FROM h"),
        (
            LOG + MERGE + "CREATE TABLE copied AS TABLE h; DELETE FROM h;",
            "INSERT INTO h TABLE copied",
        ),
    ],
    ids=["emptied", "filled"],
)
def test_a_run_writes_for_the_target_that_it_sees(sessions, setup, change):
    runner, other = sessions
    # A new column makes the run wait, between its first look at the target and its write.
    setup += "ALTER TABLE rows ADD w int; CREATE OR REPLACE VIEW log AS TABLE rows"
    runner.execute(f"{TABLES}; {setup}; {change}; {MERGE}")
    expected = history(runner), state(runner)
    runner.execute(f"{TABLES}; {setup}")
    other.execute(f"BEGIN; {change}")
    result, waited = while_blocked(sessions, MERGE, "COMMIT")
    assert waited
    assert result[1:] == expected


@pytest.mark.both_editions
def test_a_preview_goes_by_the_marks_of_its_snapshot(sessions):
    runner, _ = sessions
    race = Race(LOG + MERGE + add(1, "2025-01-05") + add(2, "2025-01-09"), DIFF, MERGE)
    runner.execute(f"{TABLES}; {race.setup}")
    expected = runner.execute(DIFF).fetchall()
    for said, *_ in interruptions(sessions, race):
        assert said == [expected] != [[]]


@pytest.mark.both_editions
def test_a_preview_refuses_a_source_that_was_truncated_while_it_waited(sessions):
    runner, other = sessions
    runner.execute(f"{TABLES}; {LOG} {MERGE} CREATE TABLE copied AS TABLE rows")
    verify = "SELECT * FROM scd2.verify('h', against_source => true)"
    other.execute("BEGIN; TRUNCATE rows; INSERT INTO rows TABLE copied")
    (said, *_), waited = while_blocked(sessions, verify, "COMMIT")
    assert waited
    assert said == [
        ("40001", '"rows" was truncated, rewritten or replaced after the snapshot was taken')
    ]
    # A table that the statement itself creates is newer than its snapshot too.
    assert runner.execute(f"CREATE TABLE problems AS {verify}").rowcount == 0

"""What a release stored works on with today's library, after ALTER EXTENSION UPDATE.

The release is built from the repository's history. It fills a database, and then plays each
scenario on a copy. Today's library takes over the data directory, and must arrive at the same.
"""

import re
from dataclasses import dataclass
from uuid import uuid4

import pytest
from psycopg import errors

from support import Cluster, Installation
from support.ledger import value
from support.releases import CURRENT, EARLIER

SOURCES = """
CREATE TABLE log AS
SELECT nullif(n % 7, 0) AS id, n / 30 AS v, n % 41 = 40 AS gone,
       timestamptz '2025-01-01 00:00Z' + n * interval '1 hour' AS at
FROM generate_series(0, 24 * 20 - 1) n;

CREATE TABLE east AS SELECT id, v, at, at + interval '2 hours' AS loaded FROM log WHERE id < 4;
CREATE TABLE west AS
SELECT id, v, at, at + interval '2 hours' AS loaded FROM log WHERE id >= 4 AND at < '2025-01-12';

-- The second source begins later, and misses a day.
CREATE TABLE dumps_a AS
SELECT id, day / 3 AS v, make_date(2025, 1, day) AS at
FROM generate_series(1, 6) id, generate_series(1, 9) day WHERE (id, day) <> (2, 4);
CREATE TABLE dumps_b AS SELECT id + 10 AS id, v, at FROM dumps_a WHERE at > '2025-01-02';
DELETE FROM dumps_b WHERE at = '2025-01-06';

CREATE TABLE state AS SELECT id, 0 AS v, timestamp '2024-12-01' AS at FROM generate_series(1, 9) id
"""

DEFINE = """
SELECT scd2.define('daily', source => 'log', key => 'id', updated_at => 'at', grain => 'day',
                   lookback => '2 days', keep_undo => 3);
SELECT scd2.define('marked', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v',
                   deleted_when => 'gone', hard_deletes => 'new_record', keep_undo => 3,
                   column_names => '{"is_current": "is_current"}', time_zone => 'Asia/Tokyo',
                   lookback => '2 days');
SELECT scd2.define('listed', source => 'east, west', key => 'id', updated_at => 'at',
                   loaded_at => 'loaded', lookback => '3 hours', grain => 'hour', keep_undo => 3);
SELECT scd2.define('dumped', source => 'dumps_a, dumps_b', key => 'id', updated_at => 'at',
                   strategy => 'dumps', lookback => '2 days', keep_undo => 3);
SELECT scd2.define('stamped', source => 'state', key => 'id', updated_at => 'at', layout => 'dbt',
                   strategy => 'timestamp', hard_deletes => 'new_record', lookback => '2 days',
                   keep_undo => 3);
SELECT scd2.define('checked', source_query => 'SELECT id, v FROM state', key => 'id',
                   strategy => 'check', hard_deletes => 'invalidate',
                   valid_to_current => '9999-12-31', lookback => '2 days', keep_undo => 3)
"""

# With the default lookback, it becomes exact, and so does not go on as under the release.
EXACT = "scd2.define('exact', source => 'log', key => 'id', updated_at => 'at')"
LOGS = ["daily", "marked", "listed", "dumped"]
STATES = ["stamped", "checked"]
TARGETS = LOGS + STATES

USERS_OBJECTS = """
SELECT scd2.create_views(target) FROM scd2.definitions;
CREATE VIEW my_status AS SELECT * FROM scd2.status;
CREATE VIEW my_definitions AS SELECT * FROM scd2.definitions;
CREATE VIEW my_runs AS SELECT * FROM scd2.runs;
CREATE VIEW my_current AS SELECT * FROM checked_current UNION ALL
                          SELECT * FROM checked_as_of('2025-02-01 12:00Z');
CREATE VIEW my_as_of AS SELECT id, v FROM marked_as_of('2025-01-10 00:00Z') UNION ALL
                        SELECT id, v FROM dumped_as_of('2025-01-04 00:00Z') UNION ALL
                        SELECT id, v FROM stamped_as_of('2025-01-01 00:00Z')
"""
FRESH = "scd2.define('fresh', source => 'log', key => 'id', updated_at => 'at', grain => 'day')"
IN_BOTH_LISTS = """
SELECT scd2.define('%s', source => 'log', key => 'id', updated_at => 'at',
                   check_cols => 'v, gone', ignore_cols => 'gone')
"""

# New rows, late ones and deletions. Only a run that goes by the marks leaves the early edit out.
CHANGE_SOURCES = """
INSERT INTO log SELECT id, v + 100, gone, at + interval '24 hours' FROM log
WHERE at > (SELECT max(at) - interval '24 hours' FROM log);
UPDATE log SET v = v - 1 WHERE at = '2025-01-02 23:00Z' AND {turn} > 1;
INSERT INTO east VALUES (1, -{turn}, '2025-01-03 0{turn}:30Z', '2025-02-0{turn}');
INSERT INTO west VALUES (5, -{turn}, '2025-01-13 0{turn}:30Z', '2025-01-14 0{turn}:00Z');
INSERT INTO dumps_a SELECT id, v + id % 2, at + 1 FROM dumps_a
WHERE at = date '2025-01-08' + {turn} AND id <> {turn};
INSERT INTO dumps_b SELECT id, v, at + 1 FROM dumps_b WHERE at = date '2025-01-08' + {turn};
UPDATE state SET v = {turn}, at = '2025-02-0{turn} 06:00' WHERE id > 6;
DELETE FROM state WHERE id = {turn}
"""

DAILY_BY_PLAIN_SQL = """
SELECT id, v, at, lead(at) OVER (PARTITION BY id ORDER BY at)
FROM (SELECT DISTINCT ON (id, at::date) * FROM log ORDER BY id, at::date, at DESC) winners
ORDER BY 1, 3
"""


def merge(db, turn):
    for target in LOGS:
        db.execute("CALL scd2.merge(%s)", [target])
    for target in STATES:
        db.execute("CALL scd2.merge(%s, as_of => %s)", [target, f"2025-02-0{turn} 12:00"])


def merge_on(db, turn):
    db.execute(CHANGE_SOURCES.format(turn=turn))
    merge(db, turn)


def undo(db):
    for target in TARGETS:
        db.execute("CALL scd2.undo(%s)", [target])


# The run deletes one row and replaces the other. Its journal has the values as text.
TYPED = """
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE moods (id int, m mood, ms mood[], span interval, f real, n bigint, at date);
INSERT INTO moods VALUES (1, 'sad', '{sad,NULL}', '-1 day -02:00', 0.1, 1, '2025-01-01'),
                         (2, 'fine', NULL, NULL, 'NaN', 5000000000, '2025-01-01');
SET IntervalStyle = sql_standard;
SELECT scd2.apply(scd2.define('typed', source => 'moods', key => 'id', updated_at => 'at',
                              keep_undo => 2));
CREATE TABLE first AS TABLE typed;
DELETE FROM moods WHERE id = 2;
UPDATE moods SET m = 'fine', ms = '{}', span = '1 day', f = 1;
SELECT scd2.apply('typed', '2025-01-01', '2025-01-02', prune => true, force => true)
"""


def store(db):
    db.execute(SOURCES)
    db.execute(DEFINE)
    for target in STATES:
        db.execute("CALL scd2.merge(%s, as_of => '2025-01-15')", [target])
    for target in LOGS:
        db.execute("CALL scd2.merge(%s)", [target])
    merge_on(db, 1)
    db.execute(f"SELECT scd2.apply({EXACT})")
    db.execute("SELECT scd2.audit('daily', checks => ARRAY['SELECT 1'])")
    db.execute(USERS_OBJECTS)


def observe(db):
    """All that a user sees, through views that have the release's columns. Clocks are left out."""
    queries = {name: f"TABLE {name}" for name in [*TARGETS, "my_current", "my_as_of"]} | {
        "definitions": "SELECT * FROM my_definitions WHERE target::text <> 'exact'",
        "status": "SELECT target, strategy, covered, missing, high_water FROM my_status",
        "runs": "SELECT target, rank() OVER (PARTITION BY target ORDER BY run_id),"
        " range, status, inserted, updated, deleted FROM my_runs WHERE run_id NOT IN"
        " (SELECT run_id FROM scd2.runs r WHERE to_jsonb(r) ->> 'kind' = 'undo')",
    }
    return {
        name: sorted(text for (text,) in db.execute(f"SELECT q::text FROM ({query}) q"))
        for name, query in queries.items()
    }


def define_again(db):
    """As dbt does on every run, which can treat warnings as errors."""
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    db.execute(DEFINE)
    assert messages == []
    db.execute("SELECT scd2.create_views(target) FROM scd2.definitions")


def prune(db):
    for target in LOGS:
        db.execute("CALL scd2.merge(%s, '2025-01-02', '2025-01-08', prune => true)", [target])


STEPS = {
    "merge": lambda db: merge_on(db, 2),
    "merge_more": lambda db: merge_on(db, 3),
    "repeat": lambda db: merge(db, 2),
    "prune": prune,
    "undo": undo,
    "define": define_again,
    "update": lambda db: db.execute("ALTER EXTENSION scd2 UPDATE"),
}
SCENARIOS = [
    "update repeat merge define prune merge_more undo undo",
    # This takes back the release's own runs.
    "update undo undo merge",
]


@dataclass
class Upgraded:
    cluster: Cluster
    stored: dict
    expected: dict


def copy_of_shop(cluster):
    name = f"copy_{uuid4().hex}"
    cluster.run("createdb", "--template=shop", "--owner=ann", name)
    return name


def play(cluster, scenario):
    """Yield each step with what it leaves. An update is made by a superuser, in another session."""
    name = copy_of_shop(cluster)
    with cluster.connect(name, "ann") as db, cluster.connect(name) as admin:
        for step in scenario.split():
            STEPS[step](admin if step == "update" else db)
            yield step, observe(db)


@pytest.fixture(scope="module", params=EARLIER)
def upgraded(request):
    """A server with today's library, whose database "shop" has the release's SQL and data."""
    with Installation.released(request.param, "-O0") as release, Cluster(release) as cluster:
        cluster.initdb()
        cluster.start()
        cluster.run("createuser", "ann")
        cluster.run("createdb", "--owner=ann", "shop")
        with cluster.connect("shop") as admin, cluster.connect("shop", "ann") as db:
            admin.execute("CREATE EXTENSION scd2")
            admin.execute("REVOKE ALL ON FUNCTION scd2.define FROM PUBLIC")
            admin.execute("GRANT ALL ON FUNCTION scd2.define TO ann")
            admin.execute("GRANT SELECT ON scd2.runs, scd2.status TO pg_monitor WITH GRANT OPTION")
            assert extension_version(admin) == request.param
            store(db)
            stored = observe(db)
        assert all(stored.values())
        if request.param == "0.1.0":
            cluster.run("createdb", "both_lists")
            with cluster.connect("both_lists") as db:
                db.execute(f"CREATE EXTENSION scd2; {SOURCES}; {IN_BOTH_LISTS % 'old'}")
        cluster.run("createdb", "typed")
        with cluster.connect("typed") as db:
            db.execute(f"CREATE EXTENSION scd2; {TYPED}")
        cluster.run("pg_dump", "-f", "release.sql", "shop")
        expected = {scenario: list(play(cluster, scenario)) for scenario in SCENARIOS}

        cluster.stop()
        cluster.installation = Installation.current()
        cluster.start()
        yield Upgraded(cluster, stored, expected)


def extension_version(db):
    return value(db, "SELECT extversion FROM pg_extension WHERE extname = 'scd2'")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_runs_go_on_as_under_the_release(upgraded, scenario):
    before = upgraded.stored
    steps = zip(play(upgraded.cluster, scenario), upgraded.expected[scenario], strict=True)
    for (step, seen), (_, expected) in steps:
        assert seen == expected, step
        written = [target for target in TARGETS if seen[target] != before[target]]
        if step != "prune":
            assert written == (TARGETS if step.startswith(("merge", "undo")) else []), step
        before = seen


def test_a_first_catch_up_rewrites_no_old_version_unasked(upgraded):
    name = copy_of_shop(upgraded.cluster)
    with upgraded.cluster.connect(name, "ann") as db, upgraded.cluster.connect(name) as admin:
        db.execute("UPDATE log SET v = -1 WHERE at = '2025-01-02 12:00Z'")
        admin.execute("ALTER EXTENSION scd2 UPDATE")
        assert value(db, "SELECT inserted + updated FROM scd2.apply('exact')") == 0

        db.execute("INSERT INTO log VALUES (50, 0, false, '2025-01-04 12:00Z')")
        assert value(db, "SELECT inserted FROM scd2.apply('exact')") == 1

        db.execute("UPDATE log SET v = -2 WHERE at = '2025-01-05 12:00Z'")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match='change column "v"'):
            db.execute("CALL scd2.merge('exact')")
        db.execute("CALL scd2.merge('exact', force => true)")
        assert value(db, "SELECT array_agg(v) FROM exact WHERE v < 0") == [-2]


@pytest.mark.parametrize("upgraded", ["0.2.0"], indirect=True)
def test_an_earlier_journal_keeps_its_values(upgraded):
    with upgraded.cluster.connect("typed") as db:
        db.execute("ALTER EXTENSION scd2 UPDATE; ALTER TYPE mood RENAME VALUE 'sad' TO 'down'")
        with db.transaction(force_rollback=True):
            db.execute("CALL scd2.undo('typed')")
            rows = "SELECT array_agg(t::text ORDER BY id) FROM %s t"
            assert value(db, rows % "typed") == value(db, rows % "first")
            assert value(db, "SELECT to_regclass('typed__undo')") is None

        with db.transaction(force_rollback=True):
            db.execute("CALL scd2.erase('typed', 'id = 2'); CALL scd2.undo('typed')")
            assert value(db, "SELECT array_agg(id) FROM typed") == [1]

        # A value that no longer fits costs the undo, and stops nothing else.
        db.execute("ALTER TABLE moods ALTER n TYPE int; ALTER TABLE typed ALTER n TYPE int")
        db.execute("CALL scd2.merge('typed')")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="no run to undo"):
            db.execute("CALL scd2.undo('typed')")


def test_old_sql_asks_for_the_update(upgraded):
    name = copy_of_shop(upgraded.cluster)
    with upgraded.cluster.connect(name, "ann") as db, upgraded.cluster.connect(name) as admin:
        for call in (
            f"SELECT {FRESH}",
            "CALL scd2.merge('daily')",
            "CALL scd2.backfill('daily')",
            "SELECT scd2.audit('daily')",
            "SELECT scd2.diff(NULL::daily)",
            "SELECT scd2.chain(NULL::log, 'id', 'at')",
        ):
            with pytest.raises(errors.ObjectNotInPrerequisiteState, match="ALTER EXTENSION scd2"):
                db.execute(call)
        assert observe(db) == upgraded.stored
        admin.execute("ALTER EXTENSION scd2 UPDATE")
        db.execute("CALL scd2.merge('daily')")


@pytest.mark.parametrize("upgraded", ["0.1.0"], indirect=True)
def test_a_user_of_a_replaced_routine_is_named(upgraded):
    with upgraded.cluster.connect(copy_of_shop(upgraded.cluster)) as db:
        db.execute(f"CREATE FUNCTION my_setup() RETURNS regclass RETURN {FRESH}")
        db.execute("ALTER EXTENSION scd2 UPDATE TO '0.2.0'")
        with pytest.raises(errors.DependentObjectsStillExist, match=r"my_setup.*define_0_1_0"):
            db.execute("ALTER EXTENSION scd2 UPDATE")
        assert extension_version(db) == "0.2.0"
        db.execute("DROP FUNCTION my_setup; ALTER EXTENSION scd2 UPDATE")
        assert value(db, "SELECT count(*) FROM pg_proc WHERE proname LIKE 'define_0%'") == 0


@pytest.mark.parametrize("upgraded", ["0.1.0"], indirect=True)
def test_a_column_in_two_lists_stays_ignored(upgraded):
    with upgraded.cluster.connect("both_lists") as db:
        db.execute("ALTER EXTENSION scd2 UPDATE")
        db.execute(IN_BOTH_LISTS % "old")
        assert value(db, "SELECT (scd2.stored_form('old')).tracked") == ["v"]
        with pytest.raises(errors.InvalidParameterValue, match="is in both"):
            db.execute(IN_BOTH_LISTS % "new")


def test_an_updated_database_is_dumped_and_restored(upgraded):
    cluster = upgraded.cluster
    name = copy_of_shop(cluster)
    with cluster.connect(name) as admin:
        admin.execute("ALTER EXTENSION scd2 UPDATE")
        assert extension_version(admin) == CURRENT
    cluster.run("pg_dump", "-f", "dump.sql", name)
    cluster.run("createdb", "--owner=ann", "restored")
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", "restored")

    # The release's own dump creates today's extension.
    cluster.run("createdb", "--owner=ann", "from_release")
    # It names the signature of define for its privileges, which a later release may not have.
    dump = cluster.directory / "release.sql"
    dump.write_text(re.sub(r"(ON FUNCTION scd2.define)\(.*\)", r"\1", dump.read_text()))
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "release.sql", "from_release")

    for dbname in (name, "restored", "from_release"):
        with cluster.connect(dbname, "ann") as db:
            assert observe(db) == upgraded.stored
            may_define = "SELECT has_function_privilege(%s, 'scd2.define'::regproc, 'EXECUTE')"
            assert [value(db, may_define, role) for role in ("ann", "public")] == [True, False]
            may_grant = "SELECT has_table_privilege('pg_monitor', %s, 'SELECT WITH GRANT OPTION')"
            assert value(db, may_grant, "scd2.runs") and value(db, may_grant, "scd2.status")

            db.execute(f"CALL scd2.undo('daily'); SELECT {FRESH}")
            for target in ("daily", "fresh"):
                db.execute("CALL scd2.merge(%s)", [target])
                history = f"SELECT id, v, valid_from, valid_to FROM {target} ORDER BY 1, 3"
                assert db.execute(history).fetchall() == db.execute(DAILY_BY_PLAIN_SQL).fetchall()
            for target in TARGETS:
                assert db.execute("SELECT * FROM scd2.verify(%s)", [target]).fetchall() == []

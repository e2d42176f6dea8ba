"""Under concurrent writers and merges, a captured history has each committed state, in order."""

import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

pytestmark = pytest.mark.both_editions

KEYS = 12
PARTITIONS = """
PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (6);
CREATE TABLE high (v int, id int NOT NULL);
ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (6) TO (99)
"""
# It fires before scd2's trigger, and writes the row again or deletes it.
USERS_TRIGGER = """;
CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE t SET v = -v WHERE id = NEW.id AND v > 0 AND v % 3 = 0;
    DELETE FROM t WHERE id = NEW.id AND v % 11 = 0;
    RETURN NULL;
END $$;
CREATE TRIGGER again AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION again()
"""
TABLES = {
    "partitions": f"(id int PRIMARY KEY, v int) {PARTITIONS} {USERS_TRIGGER}",
    "deferrable": f"(id int PRIMARY KEY DEFERRABLE, v int) {USERS_TRIGGER}",
}

STATEMENTS = [
    "UPDATE t SET v = {v} WHERE id IN ({a}, {b})",
    "UPDATE t SET v = v WHERE id = {a}",
    "DELETE FROM t WHERE id = {a}",
    "INSERT INTO t SELECT {a}, {v} WHERE NOT EXISTS (SELECT FROM t WHERE id = {a})",
    "UPDATE t SET id = {b} WHERE id = {a} AND NOT EXISTS (SELECT FROM t WHERE id = {b})",
    """MERGE INTO t USING (VALUES ({a}), ({b})) n (id) ON t.id = n.id
       WHEN MATCHED AND n.id = {a} THEN DELETE WHEN MATCHED THEN UPDATE SET v = {v}
       WHEN NOT MATCHED THEN INSERT VALUES (n.id, {v})""",
    "COPY",
]
ONLY_FOR = {
    "partitions": "INSERT INTO t VALUES ({a}, {v}) ON CONFLICT (id) DO UPDATE SET v = excluded.v",
    "deferrable": "UPDATE t SET id = {a} + {b} - id WHERE id IN ({a}, {b})",
}


def write(dsn, kind, number, rounds, states):
    """Each transaction locks its keys, and notes what it reads of them just before it ends."""
    rng = random.Random(number)
    with psycopg.connect(dsn, autocommit=True) as db:
        for turn in range(rounds):
            keys, commits, who = rng.sample(range(KEYS), 2), rng.random() < 0.8, f"{number}/{turn}"
            with db.transaction(force_rollback=not commits):
                db.execute("SELECT set_config('app.who', %s, true)", [who])
                for key in sorted(keys):
                    db.execute("SELECT pg_advisory_xact_lock(%s)", [key])
                for _ in range(rng.randint(1, 4)):
                    (a, b), v = rng.sample(keys, 2), rng.randint(1, 12)
                    statement = rng.choice([*STATEMENTS, ONLY_FOR[kind]])
                    with db.transaction(force_rollback=rng.random() < 0.2):
                        if statement != "COPY":
                            db.execute(statement.format(a=a, b=b, v=v))
                            continue
                        db.execute(f"DELETE FROM t WHERE id = {a}")
                        with db.cursor().copy("COPY t FROM STDIN") as copy:
                            copy.write_row((a, v))
                rows = dict(db.execute("SELECT id, v FROM t WHERE id = ANY (%s)", [keys]))
                for key in keys if commits else []:
                    if rows.get(key) != (states[key][-1][0] if states[key] else None):
                        states[key].append((rows.get(key), who))


def merge_until(dsn, done):
    with psycopg.connect(dsn, autocommit=True) as db:
        while not done.wait(0.02):
            db.execute("CALL scd2.merge('h')")


@pytest.mark.parametrize("rounds", [40, pytest.param(1500, marks=pytest.mark.long)])
@pytest.mark.parametrize("kind", TABLES)
def test_every_committed_state(db, dsn, kind, rounds):
    db.execute(f"CREATE TABLE t {TABLES[kind]}")
    db.execute("""SELECT scd2.define('h', source => 't', strategy => 'capture',
                                     context => 'app.who', hard_deletes => 'new_record')""")
    states, done = defaultdict(list), threading.Event()
    with ThreadPoolExecutor(5) as pool:
        merger = pool.submit(merge_until, dsn, done)
        try:
            for writer in [pool.submit(write, dsn, kind, n, rounds, states) for n in range(4)]:
                writer.result()
        finally:
            done.set()
        merger.result()
    db.execute("CALL scd2.merge('h')")

    stored = defaultdict(list)
    query = "SELECT id, CASE WHEN NOT is_deleted THEN v END, who FROM h ORDER BY valid_from"
    for key, v, who in db.execute(query):
        stored[key].append((v, who))
    assert stored == {key: chain for key, chain in states.items() if chain}
    assert sum(map(len, stored.values())) > rounds
    assert not db.execute("SELECT * FROM scd2.verify('h', against_source => true)").fetchall()


def chains(db):
    db.execute("CALL scd2.merge('h')")
    query = "SELECT id, string_agg(v, '' ORDER BY valid_from) FROM h GROUP BY id"
    assert not db.execute("SELECT * FROM scd2.verify('h', against_source => true)").fetchall()
    return dict(db.execute(query))


@pytest.fixture
def other(db, dsn):
    """A second session, and a captured table."""
    db.execute("""CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
                  INSERT INTO t VALUES (1, 'a'), (2, 'm'); SET lock_timeout = '60s'""")
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


DEFINE = "SELECT scd2.define('h', source => 't', strategy => 'capture')"


def test_long_transaction(db, other):
    db.execute(DEFINE)
    with other.transaction():
        other.execute("UPDATE t SET v = 'b' WHERE id = 1")
        db.execute("UPDATE t SET v = 'n' WHERE id = 2")
        # The comparison is dated after the change that it cannot see yet.
        db.execute("CALL scd2.merge('h', full_refresh => true)")
        assert chains(db) == {1: "a", 2: "mn"}
    assert chains(db) == {1: "ab", 2: "mn"}


def test_writers_wait_for_no_merge_or_erase(db, other):
    db.execute(DEFINE)
    db.execute("DELETE FROM t WHERE id = 2")
    with other.transaction():
        other.execute("CALL scd2.merge('h'); CALL scd2.erase('h', 'id = 2')")
        db.execute("UPDATE t SET v = 'b'")
    assert chains(db) == {1: "ab"}


def test_insert_overtakes_the_deletion_of_its_key(db, other):
    db.execute(DEFINE)
    with other.transaction():
        other.execute("INSERT INTO t VALUES (1, 'b')")
        db.execute("DELETE FROM t WHERE id = 1")
    assert chains(db) == {1: "ab", 2: "m"}


def test_writer_with_a_snapshot_from_before_define_and_a_migration(db, other):
    with other.transaction():
        other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute(DEFINE)
        db.execute("ALTER TABLE t DROP v, ADD w int, ADD v text")
        other.execute("UPDATE t SET v = 'b' WHERE id = 1")
    db.execute("UPDATE t SET v = 'c' WHERE id = 1")
    assert chains(db) == {1: "abc", 2: "m"}


def test_another_session_migrates_under_warm_plans(db, other):
    db.execute(DEFINE)
    for _ in range(8):
        other.execute("UPDATE t SET v = v")
    for v, migration in zip(
        "bcde",
        ["ALTER id TYPE bigint", "ADD x int", "RENAME id TO k", "RENAME k TO id"],
        strict=True,
    ):
        db.execute(f"ALTER TABLE t {migration}")
        other.execute(f"UPDATE t SET v = '{v}' WHERE v <> 'm'")
    assert chains(db) == {1: "abcde", 2: "m"}


@pytest.mark.parametrize("merges_meanwhile", [False, True])
@pytest.mark.parametrize(
    ("inserted", "steps", "expected"),
    [
        ("z", ["UPDATE t SET v = 'b' WHERE id = 1", "DELETE FROM t WHERE id = 1"], "abz"),
        ("z", ["UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 1"], "az"),
        ("a", ["DELETE FROM t WHERE id = 1"], "aa"),
    ],
)
def test_insert_overtakes_the_end_of_the_old_row(
    db, other, inserted, steps, expected, merges_meanwhile
):
    db.execute(DEFINE)
    with other.transaction():
        other.execute("INSERT INTO t VALUES (1, %s)", [inserted])
        for step in steps:
            if merges_meanwhile:
                db.execute("CALL scd2.merge('h')")
            db.execute(step)
    db.execute("UPDATE t SET v = 'n' WHERE id = 2")
    assert chains(db) == {1: expected, 2: "mn"}
    assert db.execute("SELECT v FROM h WHERE id = 1 AND valid_to IS NULL").fetchall() == [
        (inserted,)
    ]

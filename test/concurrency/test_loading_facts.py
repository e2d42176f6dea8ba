"""A load of facts with its look-up, beside a merge: no fact stays wrong, and nothing deadlocks."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

pytestmark = pytest.mark.both_editions

SCHEMA = """
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS race CASCADE; CREATE SCHEMA race;
CREATE TABLE log (id int, v int, day date);
INSERT INTO log SELECT id, v, date '2025-01-01' + 10 * v
FROM generate_series(1, 3) id, generate_series(0, 2) v;
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'day', check_cols => 'v');
ALTER TABLE h ADD sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
SELECT scd2.apply('h');
CREATE TABLE sales (id int, day date, sk int REFERENCES h, n int) PARTITION BY LIST (id);
CREATE TABLE sales_part PARTITION OF sales DEFAULT;
CREATE TABLE visits (id int, day date, sk int REFERENCES h, n int);
INSERT INTO sales SELECT id, day + 6 FROM log;
INSERT INTO visits TABLE sales;
CALL scd2.link('sales', 'h', at => 'day', columns => 'sk');
CALL scd2.link('visits', 'h', at => 'day', columns => 'sk')"""
WRONG = """
SELECT f.* FROM (TABLE sales UNION ALL TABLE visits) f
WHERE f.sk IS DISTINCT FROM (SELECT h.sk FROM h WHERE h.id = f.id
                             AND daterange(valid_from, valid_to) @> f.day)"""

# One version is split, and another fused away.
LATE = """INSERT INTO log VALUES (1, 7, '2025-01-05');
          UPDATE log SET v = 1 WHERE id = 1 AND v = 2"""
MERGE = "CALL scd2.merge('h', '2025-01-01', '2025-03-01', force => true)"
NEW = "VALUES (1, '2025-01-06'), (1, '2025-01-25')"
LOOK_UP = "CALL scd2.look_up('sales')"
LINK = "CALL scd2.link('visits', 'h', at => 'day', columns => 'sk')"

# What a load does before the merge begins, and what afterwards.
LOADS = {
    "looked up": (f"INSERT INTO sales {NEW}; {LOOK_UP}", "SELECT"),
    "split only": (f"INSERT INTO sales VALUES (1, '2025-01-06'); {LOOK_UP}", "SELECT"),
    "inserted": (f"INSERT INTO sales {NEW}", LOOK_UP),
    "updated": ("UPDATE sales SET day = day + 1", LOOK_UP),
    "truncated": (f"TRUNCATE sales; INSERT INTO sales {NEW}", LOOK_UP),
    "a partition": ("UPDATE sales_part SET day = day - 4", LOOK_UP),
    "two tables": ("UPDATE visits SET n = 1", f"INSERT INTO sales {NEW}; {LOOK_UP}"),
    "a renamed partition": (
        "ALTER TABLE sales_part RENAME TO gone",
        "ALTER TABLE gone RENAME TO another_part",
    ),
    "rebuilt": (
        f"""CREATE TABLE fresh (LIKE visits); INSERT INTO fresh {NEW};
            ALTER TABLE visits RENAME TO backup; ALTER TABLE fresh RENAME TO visits;
            DELETE FROM backup""",
        LINK,
    ),
}


def connect(dsn):
    options = "-c search_path=race -c statement_timeout=60s"
    return psycopg.connect(dsn, autocommit=True, options=options)


@pytest.fixture(scope="module")
def sessions(module_dsn):
    with connect(module_dsn) as one, connect(module_dsn) as two, connect(module_dsn) as three:
        yield one, two, three


@pytest.fixture
def shop(sessions):
    for session in sessions:
        session.rollback()
    sessions[0].execute(SCHEMA)
    return sessions


def start(pool, watcher, session, statement):
    """Returns when the statement waits for a lock, or has ended."""
    future = pool.submit(session.execute, statement)
    waits = f"SELECT pg_blocking_pids({session.info.backend_pid}) <> '{{}}'"
    while not future.done() and not watcher.execute(waits).fetchone()[0]:
        time.sleep(0.005)
    return future


@pytest.mark.parametrize("load", LOADS)
def test_a_merge_begins_during_a_load(shop, load):
    watcher, loader, merger = shop
    watcher.execute(LATE)
    before, after = LOADS[load]
    with ThreadPoolExecutor() as pool:
        with loader.transaction():
            loader.execute(before)
            merge = start(pool, watcher, merger, MERGE)
            loader.execute(after)
        merge.result()
    assert watcher.execute(WRONG).fetchall() == []


def test_a_merge_that_adds_a_column_begins_during_a_load(shop):
    watcher, loader, merger = shop
    watcher.execute(f"{LATE}; ALTER TABLE log ADD extra text")
    with ThreadPoolExecutor() as pool:
        with loader.transaction():
            loader.execute(f"INSERT INTO sales (id, day) {NEW}")
            merge = start(pool, watcher, merger, MERGE)
            loader.execute(LOOK_UP)
        merge.result()
    assert watcher.execute(WRONG).fetchall() == []


def test_a_load_begins_during_a_merge(shop):
    watcher, loader, merger = shop
    watcher.execute(LATE)
    with ThreadPoolExecutor() as pool:
        with merger.transaction():
            merger.execute(MERGE)
            load = start(pool, watcher, loader, f"INSERT INTO sales {NEW}; {LOOK_UP}")
        load.result()
    assert watcher.execute(WRONG).fetchall() == []


def test_a_merge_with_nothing_to_write_does_not_wait(shop):
    _, loader, merger = shop
    with loader.transaction(), merger.transaction():
        loader.execute(f"INSERT INTO sales {NEW}")
        merger.execute(f"SET LOCAL lock_timeout = '1ms'; {MERGE}")


def test_lock_timeout_ends_the_wait(shop):
    watcher, loader, merger = shop
    watcher.execute(LATE)
    with loader.transaction():
        loader.execute(f"INSERT INTO visits {NEW}")
        with pytest.raises(psycopg.errors.LockNotAvailable), merger.transaction():
            merger.execute(f"SET LOCAL lock_timeout = '10ms'; {MERGE}")


@pytest.mark.parametrize("rounds", [5, pytest.param(300, marks=pytest.mark.long)])
def test_loads_and_merges_at_random(shop, rounds):
    """The check follows each commit, since a later merge would mend what an earlier one missed."""

    def merge(session, rng):
        row = rng.randint(1, 3), rng.randrange(2), rng.randrange(40)
        session.execute(
            f"DELETE FROM log WHERE id = {row[0]} AND day = date '2025-01-01' + {row[2]}"
        )
        session.execute("INSERT INTO log VALUES (%s, %s, date '2025-01-01' + %s)", row)
        session.execute(MERGE)

    def load(session, rng):
        for table in rng.sample(["sales", "visits"], 2):
            session.execute(f"""INSERT INTO {table}
                                SELECT n % 3 + 1, date '2025-01-01' + n + {rng.randrange(20)}
                                FROM generate_series(1, 20) n""")
            time.sleep(rng.random() / 100)
            session.execute(f"CALL scd2.look_up('{table}')")

    def work(session, step, seed):
        rng = random.Random(seed)
        for _ in range(rounds):
            with session.transaction():
                step(session, rng)
            assert session.execute(WRONG).fetchall() == []

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, shop, [merge, load, load], range(3)))

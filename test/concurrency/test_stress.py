"""Eight clients merge overlapping ranges while a writer appends."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import psycopg
import pytest
from psycopg import errors

from support.ledger import WRITE_PATHS, damage, define, rebuilt, stored, value

CLIENTS = 8
DAYS = 40
FIRST_DAY = date(2025, 1, 1)
LEVELS = ["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
TARGETS = [f"{path}_history" for path in WRITE_PATHS]

# Each row has its own microsecond, so that none tie.
APPEND = """
INSERT INTO log
SELECT nullif(%s, 0), %s::timestamptz + %s * interval '1h' + n * interval '1us', n
FROM nextval('numbers') n
"""


def merge(db, level, target, start, end, prune):
    while True:
        try:
            with db.transaction():
                db.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
                db.execute("CALL scd2.merge(%s, %s, %s, prune => %s)", [target, start, end, prune])
            return
        except errors.SerializationFailure:
            assert level != "READ COMMITTED"


def client(dsn, number, rounds):
    draw = random.Random(number)
    with psycopg.connect(dsn, autocommit=True) as db:
        for _ in range(rounds):
            start = FIRST_DAY + timedelta(draw.randrange(DAYS))
            end = start + timedelta(draw.randint(1, 15))
            target = draw.choice(TARGETS)
            merge(db, LEVELS[number % len(LEVELS)], target, start, end, draw.random() < 0.3)
            assert value(db, "SELECT count(*) FROM scd2.verify(%s)", target) == 0


def writer(dsn, done):
    draw = random.Random(0)
    with psycopg.connect(dsn, autocommit=True) as db:
        while not done.wait(0.002):
            day = FIRST_DAY + timedelta(draw.randrange(DAYS))
            db.execute(APPEND, [draw.randrange(30), day, draw.randrange(24)])


@pytest.mark.parametrize("rounds", [20, pytest.param(250, marks=pytest.mark.long)])
def test_overlapping_merges_equal_a_rebuild(db, dsn, rounds):
    db.execute("CREATE EXTENSION amcheck; CREATE SEQUENCE numbers")
    db.execute("CREATE TABLE log (id int, at timestamptz, v text)")
    for path, target in zip(WRITE_PATHS, TARGETS, strict=True):
        define(db, path, target=target)

    done = threading.Event()
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        writing = pool.submit(writer, dsn, done)
        try:
            list(pool.map(lambda number: client(dsn, number, rounds), range(CLIENTS)))
        finally:
            done.set()
        writing.result()
        assert value(db, "SELECT count(*) FROM scd2.runs WHERE updated > 0") > 0

        # Each day is merged once more, without prune, which would cover up stray versions.
        def last_pass(number):
            with psycopg.connect(dsn, autocommit=True) as own:
                start = FIRST_DAY + timedelta(number * DAYS // CLIENTS)
                for target in TARGETS:
                    merge(own, LEVELS[0], target, start, start + timedelta(7), False)

        list(pool.map(last_pass, range(CLIENTS)))

    for target in TARGETS:
        assert stored(db, target) == rebuilt(db)
        assert damage(db, target) == []

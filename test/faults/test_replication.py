"""A standby and a logical subscriber end with the rows of the primary."""

import pytest
from psycopg import errors

from support import Cluster
from support.ledger import (
    CORRECTIONS,
    LOG,
    WRITE_PATHS,
    damage,
    define,
    rebuilt,
    stored,
    value,
    wait_until,
)

TARGETS = [f"{path}_history" for path in WRITE_PATHS]

# Values that are stored out of line, in versions that a later run closes.
LONG_VALUES = """
UPDATE log SET v = '5' || (SELECT string_agg(md5(v || i), '') FROM generate_series(1, 300) i)
WHERE id = 3 AND at > '2025-03-25'
"""


def change_histories(db):
    for target in TARGETS:
        db.execute(f"CALL scd2.merge('{target}', '2025-02-01', '2025-03-01')")
        db.execute(f"CALL scd2.backfill('{target}')")
    db.execute(CORRECTIONS)
    for target in TARGETS:
        with db.transaction(force_rollback=True):
            db.execute(f"CALL scd2.merge('{target}', '2025-04-01')")
        db.execute(f"CALL scd2.merge('{target}', full_refresh => true, force => true)")


@pytest.fixture(scope="module")
def primary():
    with Cluster(settings={"wal_level": "logical"}) as server:
        server.initdb()
        server.start()
        yield server


def prepare(primary, name):
    with primary.connect() as db:
        db.execute(f"CREATE DATABASE {name}")
    db = primary.connect(name)
    db.execute(f"CREATE EXTENSION scd2; CREATE EXTENSION amcheck; {LOG}; {LONG_VALUES}")
    for path, target in zip(WRITE_PATHS, TARGETS, strict=True):
        define(db, path, target=target)
    return db


def test_standby(primary):
    with prepare(primary, "streamed") as db, Cluster() as standby:
        standby.basebackup(primary)
        standby.start()
        change_histories(db)
        db.execute("INSERT INTO log VALUES (1, '2026-01-01', 'not merged')")
        end = value(db, "SELECT pg_current_wal_lsn()")

        with standby.connect("streamed") as copy:
            wait_until(lambda: value(copy, "SELECT pg_last_wal_replay_lsn() >= %s", end))
            for target in TARGETS:
                assert stored(copy, target) == rebuilt(db, "2026-01-01")
                assert stored(copy, f"scd2.snapshot_range(NULL::{target})") == rebuilt(db)
                actions = copy.execute(f"SELECT action FROM scd2.diff(NULL::{target}) ORDER BY 1")
                assert actions.fetchall() == [("insert",), ("update",)]
                with pytest.raises(errors.ReadOnlySqlTransaction):
                    copy.execute(f"CALL scd2.merge('{target}')")

            copy.execute("SELECT pg_promote()")
            for target in TARGETS:
                assert damage(copy, target) == []
                assert value(copy, "SELECT inserted FROM scd2.apply(%s)", target) == 1


def test_logical_subscriber(primary):
    with prepare(primary, "published") as db, Cluster() as subscriber:
        subscriber.initdb()
        subscriber.start()
        db.execute(f"CREATE PUBLICATION histories FOR TABLE {', '.join(TARGETS)}")
        for target in TARGETS:
            db.execute(f"CALL scd2.merge('{target}', '2025-01-01', '2025-01-05')")
            with pytest.raises(errors.ObjectNotInPrerequisiteState, match="replica identity"):
                db.execute(f"CALL scd2.merge('{target}')")
        db.execute("ALTER TABLE bulk_history REPLICA IDENTITY FULL")
        db.execute("ALTER TABLE general_history ADD PRIMARY KEY (n)")

        # The subscriber needs no extension.
        with subscriber.connect() as copy:
            copy.execute(
                "CREATE TABLE bulk_history"
                " (id int, at timestamptz, v text, valid_from timestamptz, valid_to timestamptz);"
                "CREATE TABLE general_history (LIKE bulk_history, n bigint PRIMARY KEY)"
            )
            copy.execute(
                f"CREATE SUBSCRIPTION histories CONNECTION '{primary.dsn('published')}'"
                " PUBLICATION histories"
            )
            ready = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
            wait_until(lambda: value(copy, ready))

            change_histories(db)
            expected = rebuilt(db)
            wait_until(lambda: stored(copy, TARGETS[-1]) == expected)
            for target in TARGETS:
                assert stored(copy, target) == expected

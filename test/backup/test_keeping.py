"""Definitions, marks and journals go on working after a restore, an upgrade or a rename."""

import pytest

from support import Cluster, Installation
from support.ledger import LOG, WRITE_PATHS, define, rebuilt, stored, value

NEW_DAY = "INSERT INTO log VALUES (1, '2025-04-01 12:00Z', 'new')"
CATALOG = """
SELECT d::text, s::text, (SELECT array_agg(r::text ORDER BY run_id) FROM scd2.runs r
                          WHERE r.target = d.target)
FROM scd2.definitions d JOIN scd2.status s USING (target)
WHERE pg_table_is_visible(target) ORDER BY 1
"""
TARGETS = [*WRITE_PATHS, "undoable"]


def store_histories(server):
    """As a plain role that owns the database "shop". Returns what the catalog shows of them."""
    with server.connect() as db:
        db.execute("CREATE ROLE ann LOGIN")
        db.execute("CREATE DATABASE shop OWNER ann")
    with server.connect("shop") as db:
        db.execute("CREATE EXTENSION scd2")
    with server.connect("shop", "ann") as db:
        db.execute(LOG)
        for path in WRITE_PATHS:
            define(db, path, target=path)
        # The definition is long enough to be stored out of line.
        db.execute(
            "SELECT scd2.define('undoable', key => 'id', updated_at => 'at', grain => 'day',"
            " keep_undo => 1, source_query => 'TABLE log -- ' || string_agg(md5(i::text), ''))"
            " FROM generate_series(1, 300) i"
        )
        for target in TARGETS:
            db.execute(f"CALL scd2.backfill('{target}')")
        return db.execute(CATALOG).fetchall()


def check_histories(server, catalog, dbname="shop"):
    with server.connect(dbname, "ann") as db:
        assert db.execute(CATALOG).fetchall() == catalog
        db.execute("CALL scd2.undo('undoable')")
        assert stored(db, "undoable") == rebuilt(db, "2025-03-01 00:00Z")

        last_run = value(db, "SELECT max(run_id) FROM scd2.runs")
        db.execute(NEW_DAY)
        for target in TARGETS:
            run = "SELECT run_id, lower(range)::text FROM scd2.apply(%s)"
            ((run_id, start),) = db.execute(run, [target]).fetchall()
            assert run_id > last_run
            assert start.startswith("2025-03-01" if target == "undoable" else "2025-04-01")
            assert stored(db, target) == rebuilt(db)

        db.execute("DROP TABLE undoable")
        assert value(db, "SELECT to_regclass('undoable__journal')") is None


def test_dump_by_a_plain_owner(cluster):
    catalog = store_histories(cluster)
    with cluster.connect("shop") as db:
        # None of these can be in the dump, so their definitions must not be.
        db.execute("CREATE SCHEMA private")
        for target in ("private.history", "pg_temp.history", "dropped"):
            define(db, "bulk", target=target)
            db.execute("CALL scd2.merge(%s, range_end => '2025-01-02')", [target])
        db.execute("ALTER EVENT TRIGGER scd2_forget_dropped DISABLE; DROP TABLE dropped")

        for form, jobs in [("plain", "1"), ("custom", "1"), ("directory", "2")]:
            dump = ["-U", "ann", "-d", "shop", "-N", "private", "--no-sync"]
            cluster.run("pg_dump", *dump, "-F", form, "-j", jobs, "-f", form)
            db.execute(f"CREATE DATABASE {form} OWNER ann")
            if form == "plain":
                cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", form, "-f", form)
            else:
                cluster.run("pg_restore", "--exit-on-error", "-j", jobs, "-d", form, form)
            check_histories(cluster, catalog, form)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [["-t", "log", "-t", "bulk"], ["-T", "general", "--exclude-table-data=scd2.*"]],
)
def test_a_partial_dump_is_adopted(cluster, options):
    store_histories(cluster)
    cluster.run("pg_dump", "-d", "shop", "-f", "partial", *options)
    cluster.run("createdb", "copy")
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", "copy", "-f", "partial")
    with cluster.connect("copy") as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS scd2")
        assert value(db, "SELECT count(*) FROM scd2.definitions") == 0
        db.execute(NEW_DAY)
        define(db, "bulk", target="bulk")
        db.execute("CALL scd2.merge('bulk')")
        assert stored(db, "bulk") == rebuilt(db)


@pytest.mark.long
def test_pg_upgrade():
    # Both from one place, since pg_upgrade fails if the old server has the later minor release.
    with (
        Installation.private(15, conda=True) as fifteen,
        Installation.private(18, conda=True) as eighteen,
        Cluster(fifteen) as old,
        Cluster(eighteen) as new,
    ):
        old.initdb("--data-checksums")
        new.initdb("--data-checksums")
        old.start()
        catalog = store_histories(old)
        old.stop()
        new.run(
            "pg_upgrade",
            *["-b", old.installation.bindir, "-d", old.datadir, "-D", new.datadir, "--no-sync"],
        )
        new.start()
        check_histories(new, catalog)


@pytest.mark.parametrize("path", WRITE_PATHS)
def test_rename_and_set_schema(db, path):
    db.execute(LOG)
    define(db, path)
    db.execute("CALL scd2.merge('history')")
    db.execute("ALTER TABLE history RENAME TO past; CREATE SCHEMA attic")
    db.execute("ALTER TABLE past SET SCHEMA attic; ALTER SCHEMA attic RENAME TO cellar")
    db.execute(NEW_DAY)
    assert (
        value(db, "SELECT lower(range)::date::text FROM scd2.apply('cellar.past')") == "2025-04-01"
    )
    assert stored(db, "cellar.past") == rebuilt(db)


def test_the_journal_may_move_or_go(db):
    db.execute(LOG)
    db.execute("SELECT scd2.define('history', 'log', NULL, 'id', 'at', keep_undo => 1)")
    db.execute("CALL scd2.merge('history'); ALTER TABLE history__journal RENAME TO journal")
    db.execute("CREATE SCHEMA attic; ALTER TABLE history SET SCHEMA attic")
    db.execute("CALL scd2.undo('attic.history')")
    assert stored(db, "attic.history") == []

    db.execute("SET session_replication_role = replica; DROP TABLE journal")
    assert value(db, "SELECT journal FROM scd2.targets") is None


def test_a_target_outlives_the_extension(db):
    db.execute(LOG)
    define(db, "bulk")
    db.execute("CALL scd2.merge('history'); SELECT scd2.create_views('history')")
    db.execute("DROP EXTENSION scd2")
    assert stored(db) == rebuilt(db)
    assert value(db, "SELECT count(*) FROM history_current") == 100

    db.execute(f"CREATE EXTENSION scd2; {NEW_DAY}")
    define(db, "bulk")
    assert value(db, "SELECT inserted FROM scd2.apply('history')") == 1

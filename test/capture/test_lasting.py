"""What waits in a queue outlasts a crash, a dump and a move, and is the owner's alone."""

import uuid

import psycopg
import pytest
from psycopg import errors

from support import ROOT, Cluster, fresh_database, run
from support.editions import install, portable_script
from support.ledger import wait_until

both_editions = pytest.mark.both_editions

CAPTURE = """
CREATE TABLE t (id int PRIMARY KEY, fax text, v text);
SELECT scd2.define('h', source => 't', strategy => 'capture')
"""


def write(db, *values):
    for v in values:
        db.execute(
            "INSERT INTO t (id, v) VALUES (1, %s) ON CONFLICT (id) DO UPDATE SET v = %s", [v, v]
        )


def chain(db, column="v"):
    db.execute("CALL scd2.merge('h')")
    return db.execute(f"SELECT string_agg({column}, '' ORDER BY valid_from) FROM h").fetchone()[0]


@both_editions
def test_crash_and_logical_replication(edition):
    with Cluster(settings={"wal_level": "logical"}) as server:
        server.initdb()
        server.start()
        with server.connect() as db:
            install(db, edition)
            db.execute(CAPTURE)
            write(db, "a", "b")
            db.execute("BEGIN; UPDATE t SET v = 'lost'; CALL scd2.merge('h')")
            server.restart("immediate")
            db.close()
        with server.connect() as db:
            write(db, "c")
            assert chain(db) == "abc"

            db.execute("DELETE FROM t")
            db.execute("CREATE DATABASE origin")
            with server.connect("origin") as origin:
                origin.execute("CREATE TABLE t (v text, id int PRIMARY KEY)")
                origin.execute("CREATE PUBLICATION feed FOR TABLE t")
                write(origin, "d")
                origin.execute("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
                db.execute(f"""CREATE SUBSCRIPTION feed CONNECTION '{server.dsn("origin")}'
                               PUBLICATION feed WITH (create_slot = false)""")
                wait_until(lambda: db.execute("SELECT FROM t WHERE v = 'd'").rowcount)
                write(origin, "e")
                origin.execute("UPDATE t SET v = 'unseen'; UPDATE t SET v = 'f'")
                origin.execute("TRUNCATE t")
                write(origin, "g")
                wait_until(lambda: db.execute("SELECT FROM t WHERE v = 'g'").rowcount)
            assert chain(db, "v || (valid_to IN (SELECT valid_from FROM h) IS TRUE)::int") == (
                "a1b1c0d1e1f0g0"
            )


@both_editions
def test_dump_and_restore(db, dsn, tmp_path):
    db.execute(CAPTURE)
    write(db, "a")
    assert chain(db) == "a"
    write(db, "b")
    db.execute("ALTER TABLE t DROP fax, ADD tier text")
    write(db, "c")
    run("pg_dump", "-Fc", "-f", tmp_path / "dump", dsn)
    with fresh_database(None) as restored, psycopg.connect(restored, autocommit=True) as copy:
        run("pg_restore", "--exit-on-error", "-d", restored, tmp_path / "dump")
        write(copy, "d")
        copy.execute("ALTER TABLE t RENAME v TO w; CALL scd2.rename_column('h', 'v', 'w')")
        assert chain(copy, "w") == "abcd"
        copy.execute("UPDATE t SET w = 'e'; SELECT scd2.forget('h')")
        assert not copy.execute("SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass").fetchall()


@both_editions
def test_dump_without_the_target(db, dsn, tmp_path):
    db.execute(CAPTURE)
    write(db, "a")
    run("pg_dump", "-Fc", "-T", "h", "--exclude-table-data", "h__*", "-f", tmp_path / "dump", dsn)
    with fresh_database(None) as restored, psycopg.connect(restored, autocommit=True) as copy:
        run("pg_restore", "--exit-on-error", "-d", restored, tmp_path / "dump")
        copy.execute("TRUNCATE t")
        write(copy, "b")
        assert not copy.execute("TABLE scd2.definitions").fetchall()
        assert not copy.execute("TABLE h__queue").fetchall()
        copy.execute("SELECT scd2.define('h', source => 't', strategy => 'capture')")
        write(copy, "c")
        assert chain(copy) == "bc"
        assert copy.execute("SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass").rowcount == 3


@both_editions
def test_dump_without_the_source(db, dsn, tmp_path):
    db.execute(CAPTURE)
    write(db, "a", "b")
    run("pg_dump", "-Fc", "-T", "t", "-f", tmp_path / "dump", dsn)
    with fresh_database(None) as restored, psycopg.connect(restored, autocommit=True) as copy:
        run("pg_restore", "--exit-on-error", "-d", restored, tmp_path / "dump")
        copy.execute("SELECT scd2.forget('h')")
        assert copy.execute("SELECT v FROM h ORDER BY valid_from").fetchall() == [("a",), ("b",)]


@both_editions
def test_a_restored_copy_of_the_target_gets_its_own_queue(db, dsn, tmp_path):
    db.execute(CAPTURE)
    write(db, "a")
    run("pg_dump", "-Fc", "-t", "h", "-f", tmp_path / "dump", dsn)
    db.execute("CREATE SCHEMA old; ALTER TABLE h SET SCHEMA old")
    run("pg_restore", "--exit-on-error", "-d", dsn, tmp_path / "dump")
    db.execute("SELECT scd2.define('h', source => 't', strategy => 'capture')")
    write(db, "b")
    assert chain(db) == "ab"
    db.execute("CALL scd2.merge('old.h')")
    assert db.execute("SELECT v FROM old.h ORDER BY valid_from").fetchall() == [("a",), ("b",)]


@both_editions
def test_dropping_scd2(db, edition):
    db.execute(CAPTURE)
    write(db, "a")
    what = "EXTENSION scd2" if edition == "extension" else "SCHEMA scd2, scd2_engine"
    db.execute(f"DROP {what} CASCADE")
    write(db, "b")
    db.execute("TRUNCATE t")
    assert not db.execute("SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass").fetchall()
    assert db.execute("SELECT to_regclass('h__queue')").fetchone() == (None,)


@pytest.mark.portable
def test_upgrade_and_move_to_the_extension(db):
    db.execute(CAPTURE)
    write(db, "a")
    db.execute(portable_script())
    write(db, "b")
    db.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    write(db, "c")
    assert chain(db) == "abc"
    write(db, "d", "e")
    assert chain(db) == "abcde"
    query = "SELECT FROM pg_trigger WHERE tgfoid = 'scd2_engine.queue_change'::regproc"
    assert db.execute(query).fetchall()


@both_editions
def test_rights(db):
    owner, writer = (f"capture_{role}_{uuid.uuid4().hex[:8]}" for role in ("owner", "writer"))
    db.execute(f"""
        CREATE ROLE {owner}; CREATE ROLE {writer};
        GRANT CREATE ON SCHEMA public TO {owner}, {writer};
        GRANT USAGE ON SCHEMA scd2 TO {owner};
        ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT ALL ON TABLES TO {writer};
        ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT ALL ON SEQUENCES TO {writer};
        SET ROLE {owner}; {CAPTURE}; RESET ROLE;
        REVOKE USAGE ON SCHEMA scd2, scd2_engine FROM PUBLIC;
        GRANT USAGE ON SCHEMA scd2_engine TO {owner};
        GRANT USAGE ON SCHEMA scd2, scd2_engine TO pg_monitor;
        SET SESSION AUTHORIZATION {writer}""")
    write(db, "a", "b")
    db.execute("TRUNCATE t")
    db.execute("CREATE TABLE mine (LIKE t)")
    for statement in [
        "TABLE h__queue",
        "INSERT INTO h__queue (kind) VALUES ('I')",
        "DELETE FROM h__queue",
        "SELECT setval('h__queue_seq', 1)",
        "CREATE TRIGGER x AFTER INSERT ON mine FOR EACH ROW EXECUTE FUNCTION h__queue()",
    ]:
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(statement)

    db.execute("RESET SESSION AUTHORIZATION; SET ROLE pg_monitor")
    assert db.execute("SELECT pending FROM scd2.status").fetchall() == [(3,)]
    db.execute(f"SET ROLE {owner}")
    assert chain(db, "v || changed_by") == f"a{writer}b{writer}"

    db.execute(f"RESET ROLE; ALTER TABLE mine ADD PRIMARY KEY (id); GRANT ALL ON mine TO {owner}")
    db.execute(f"SET ROLE {owner}")
    with pytest.raises(errors.InsufficientPrivilege, match="needs the owner of target"):
        db.execute("SELECT scd2.define('x', source => 'mine', strategy => 'capture')")


def test_the_trigger_in_c_serves_only_the_table_that_its_queue_names(db):
    db.execute(f"""{CAPTURE};
        CREATE TABLE mine (LIKE t);
        CREATE TRIGGER x AFTER INSERT ON mine FOR EACH ROW WHEN ('h__queue'::regclass IS NOT NULL)
        EXECUTE FUNCTION scd2_engine.queue_change('id', '');
        INSERT INTO mine VALUES (1, 'x', 'x')""")
    assert db.execute("SELECT pending FROM scd2.status").fetchall() == [(0,)]


def test_a_superuser_merges_for_the_owner(db):
    owner = f"capture_owner_{uuid.uuid4().hex[:8]}"
    db.execute(f"""CREATE ROLE {owner}; GRANT CREATE ON SCHEMA public TO {owner};
                   GRANT USAGE ON SCHEMA scd2 TO {owner};
                   SET ROLE {owner}; {CAPTURE}; RESET ROLE""")
    write(db, "a")
    db.execute("ALTER TABLE t DISABLE TRIGGER USER; ALTER TABLE t RENAME v TO w")
    db.execute("UPDATE t SET w = 'b'")
    assert chain(db, "w") == "ab"
    db.execute("UPDATE t SET w = 'c'; SELECT scd2.forget('h')")
    assert db.execute("SELECT w FROM h WHERE valid_to IS NULL").fetchall() == [("c",)]


@both_editions
def test_a_table_that_citus_lists_is_refused(db):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY); SET allow_system_table_mods = on;
                  CREATE TABLE pg_catalog.pg_dist_partition AS
                  SELECT 't'::regclass logicalrelid, ''::"char" partmethod, 1 colocationid,
                         NULL::text partkey""")
    with pytest.raises(errors.FeatureNotSupported, match="does not work on Citus tables"):
        db.execute("SELECT scd2.define('h', source => 't', strategy => 'capture')")

"""A dump restores whatever it leaves out, and each definition finds its own table or none."""

import uuid

import psycopg
import pytest

from support import fresh_database, run
from support.ledger import value

pytestmark = pytest.mark.both_editions

LOG = "CREATE TABLE log AS SELECT 1 AS id, date '2025-01-01' AS at"
# Each definition says which table it was made for.
DEFINE = """SELECT scd2.apply(scd2.define(%(name)s, source_query => 'TABLE log -- ' || %(name)s,
                                          key => 'id', updated_at => 'at'))"""
FOUND = """SELECT target::text, split_part(source_query, '-- ', 2),
                  (SELECT count(*) FROM scd2.runs r WHERE r.target = d.target)
           FROM scd2.definitions d ORDER BY 1"""


def define(db, *names):
    for name in names:
        db.execute(DEFINE, {"name": name})


def restored(dsn, path, *options):
    run("pg_dump", "-d", dsn, "-f", path, *options)
    with fresh_database(None) as copy, psycopg.connect(copy, autocommit=True) as db:
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", copy, "-f", path)
        found = db.execute(FOUND).fetchall()
        for target, *_ in found:
            assert value(db, "SELECT inserted FROM scd2.apply(%s)", target) == 0
        return found


@pytest.mark.parametrize("form", [[], ["--inserts"]])
def test_targets_are_left_out(db, dsn, tmp_path, form):
    db.execute(f"{LOG}; CREATE SCHEMA attic")
    define(db, "kept", "left_out", "attic.kept", "pg_temp.passing")
    options = ["-T", "left_out", "-N", "attic", *form]
    assert restored(dsn, tmp_path / "dump", *options) == [("kept", "kept", 1)]


def test_a_definition_follows_its_table_and_not_its_name(db, dsn, tmp_path):
    db.execute(LOG)
    db.execute("""CREATE TABLE parted (LIKE log, valid_from date, valid_to date)
                      PARTITION BY HASH (id);
                  CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")
    define(db, "a", "b", "moved", "dropped", "parted")
    db.execute("""
        ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b;
        ALTER TABLE parted RENAME TO whole;
        CREATE SCHEMA attic; ALTER TABLE moved SET SCHEMA attic;
        CREATE TABLE moved (LIKE attic.moved INCLUDING ALL);
        DROP TABLE dropped; CREATE TABLE dropped (LIKE a INCLUDING ALL)""")
    assert restored(dsn, tmp_path / "dump") == [
        ("a", "b", 1),
        ("attic.moved", "moved", 1),
        ("b", "a", 1),
        ("whole", "parted", 1),
    ]


def test_a_plain_role_dumps_its_share(db, dsn, edition, tmp_path):
    role = f"role_{uuid.uuid4().hex}"
    db.execute(LOG)
    define(db, "open", "closed")
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON log, open TO {role}")
    options = ["-T", "closed", *(["--enable-row-security"] if edition == "portable" else [])]
    assert restored(f"{dsn} user={role}", tmp_path / "dump", *options) == [("open", "open", 1)]
    assert "-- closed" not in (tmp_path / "dump").read_text()
    db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")

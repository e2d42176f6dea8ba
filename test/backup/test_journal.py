"""A journal means the same in a database with other OIDs, another encoding or another edition."""

import psycopg
import pytest

from support import ROOT, fresh_database, install, run

STORE = """
CREATE EXTENSION scd2;
CREATE TYPE mood AS ENUM ('b', 'c');
CREATE TABLE log (id int, v text, doc jsonb, m mood, at date);
INSERT INTO log VALUES (1, 'Åsa', '{"ö": 1}', 'b', '2025-03-01'), (2, 'ß', '[]', 'c', '2025-03-01');
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1);
SELECT scd2.apply('h');
DELETE FROM log WHERE id = 1;
UPDATE log SET v = 'é', m = 'b';
SELECT scd2.apply('h', '2025-03-01', '2025-03-02', prune => true, force => true);
ALTER TYPE mood ADD VALUE 'a' BEFORE 'b'
"""


def test_undo_after_a_restore_in_another_encoding(cluster):
    cluster.run("createdb", "--template=template0", "--encoding=LATIN1", "--locale=C", "old")
    with cluster.connect("old") as db:
        db.execute(STORE)
    cluster.run("pg_dump", "-f", "dump.sql", "old")
    cluster.run("createdb", "new")
    cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", "new")
    with cluster.connect("new") as db:
        db.execute("CALL scd2.undo('h')")
        rows = db.execute("SELECT id, v, doc, m::text FROM h ORDER BY 1").fetchall()
        assert rows == [(1, "Åsa", {"ö": 1}, "b"), (2, "ß", [], "c")]


KEEP = """
CREATE TABLE log AS SELECT 1 AS id, 0 AS gone, 'a' AS v, date '2025-03-01' AS at;
SELECT scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                              keep_past => 'forever', keep_undo => 1));
ALTER TABLE log DROP gone;
ALTER TABLE h DROP gone;
INSERT INTO log VALUES (1, 'b', '2025-03-02');
SET scd2.note = 'second';
SELECT scd2.apply('h');
ALTER TABLE h RENAME TO renamed
"""


def assert_goes_on(db):
    db.execute("CALL scd2.undo('renamed'); UPDATE renamed SET v = 'A'")
    past = """SELECT kind, note,
                     ARRAY(SELECT v FROM scd2.known_at(NULL::renamed, started_at + duration)
                           ORDER BY 1)
              FROM scd2.runs ORDER BY run_id"""
    assert db.execute(past).fetchall() == [
        ("merge", None, ["a"]),
        ("merge", "second", ["a", "b"]),
        ("undo", None, ["a"]),
        ("edit", None, ["A"]),
    ]


@pytest.mark.both_editions
def test_the_past_survives_a_restore(dsn, db, tmp_path):
    db.execute(KEEP)
    run("pg_dump", "-d", dsn, "-f", tmp_path / "dump.sql")
    with fresh_database(None) as copy, psycopg.connect(copy, autocommit=True) as restored:
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", copy, "-f", tmp_path / "dump.sql")
        assert_goes_on(restored)


@pytest.mark.portable
def test_the_past_survives_an_upgrade_and_the_move_to_the_extension(db):
    db.execute(KEEP + "; RESET scd2.note")
    install(db, "portable")
    db.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    assert_goes_on(db)

"""A journal's packed rows mean the same in a database with other OIDs and another encoding."""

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

"""The routines mean the same under standard_conforming_strings = off."""

import psycopg
import pytest

from support import fresh_database, install
from support.ledger import value

ROUTINES = """
SELECT pg_get_functiondef(oid) FROM pg_proc
WHERE pronamespace IN ('scd2'::regnamespace, 'scd2_engine'::regnamespace)
  AND prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('sql', 'plpgsql'))
"""
SESSION = r"""
CREATE TABLE log AS SELECT E'a\\b' AS id, 'x' AS v, 1 AS n, date '2025-01-01' AS at;
SELECT scd2.define('h', source_query => 'TABLE log;', key => '{id}', updated_at => 'at',
                   check_cols => '{v}', order_by => 'n DESC');
CALL scd2.merge('h');
SELECT scd2.create_views('h'), scd2.create_timeline('line', 'h AS a', 'a.v');
SELECT scd2.set_option('h', 'deleted_when', $$id = E'\\'$$, force => true);
DROP VIEW line;
ALTER TABLE log RENAME n TO m;
CALL scd2.rename_column('h', 'n', 'm');
"""


def warnings_of(db):
    found = []
    db.add_notice_handler(lambda n: n.severity == "WARNING" and found.append(n.message_primary))
    return found


def test_no_shared_routine_has_a_string_that_depends_on_it(db):
    """The server warns of each such string when it checks a routine's body."""
    warnings = warnings_of(db)
    definitions = db.execute(ROUTINES).fetchall()
    assert len(definitions) > 50
    db.execute("SET standard_conforming_strings = off")
    for (definition,) in definitions:
        db.execute(definition)
        assert warnings == [], definition


@pytest.mark.both_editions
def test_a_session_with_it_off(edition):
    off = "-c standard_conforming_strings=off"
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True, options=off) as db:
        warnings = warnings_of(db)
        install(db, edition)
        db.execute(SESSION)
        db.execute(value(db, "SELECT scd2.definition_sql('h')"))
        options = db.execute("SELECT order_by, deleted_when FROM scd2.definitions").fetchall()
        assert options == [("m DESC", r"id = E'\\'")]

        key_filter = r"id = E'a\\b'"
        changes = "SELECT count(*) FROM scd2.changes(NULL::h, '2025-01-01', key_filter => %s)"
        assert value(db, changes, key_filter) == 1
        db.execute("CALL scd2.merge_all()")
        db.execute("DELETE FROM log")
        db.execute("CALL scd2.erase('h', %s)", [key_filter])
        assert value(db, "SELECT count(*) FROM h") == 0
        assert warnings == []

"""Views follow their target across roles, and after a dump and restore."""

import uuid

import psycopg
import pytest
from psycopg import errors

from support import fresh_database, run
from support.ledger import value

pytestmark = pytest.mark.both_editions

HISTORY = """
CREATE TABLE log (id int, gone int, v varchar(3), at date);
INSERT INTO log VALUES (1, 0, 'a', '2025-03-01');
SELECT scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                              check_cols => '*'));
ALTER TABLE log DROP gone;
ALTER TABLE h DROP gone;
GRANT SELECT ON log, h TO PUBLIC
"""
NEW_COLUMN = """
ALTER TABLE log ADD w int;
INSERT INTO log VALUES (1, 'b', '2025-03-02', 7);
SELECT scd2.apply('h')
"""
WIDEN = "ALTER TABLE log ALTER v TYPE text; SELECT scd2.apply('h')"
NEW_FORM = "SELECT scd2.set_option('h', 'valid_to_offset', '1 day'::text, force => true)"


@pytest.fixture
def roles(db):
    """Two roles that may create objects, neither a member of the other."""
    names = [f"{who}_{uuid.uuid4().hex}" for who in ("ann", "bob")]
    for name in names:
        db.execute(f"CREATE ROLE {name}; GRANT CREATE ON SCHEMA public TO {name}")
    yield names
    db.execute("RESET ROLE")
    for name in names:
        db.execute(f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


def heard(db):
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


def periods(db, view):
    query = f"SELECT v, valid_from::date::text, valid_to::date::text FROM {view} ORDER BY 2"
    db.execute("SET TimeZone = 'UTC'")
    return db.execute(query).fetchall()


def test_a_timeline_out_of_reach_stops_only_what_would_make_it_wrong(db, roles):
    ann, bob = roles
    db.execute(f"SET ROLE {ann}; {HISTORY}; SET ROLE {bob}")
    db.execute("SELECT scd2.create_timeline('whole', 'h'), scd2.create_timeline('part', 'h', 'v')")
    messages = heard(db)
    db.execute(f"SET ROLE {ann}; {NEW_COLUMN}")
    assert messages == [f'view public.whole cannot follow target "h": it belongs to role {bob}']

    with pytest.raises(errors.InsufficientPrivilege, match=f"public.whole cannot follow .* {bob}"):
        db.execute(NEW_FORM)
    with pytest.raises(errors.DependentObjectsStillExist, match="view part, whole uses it"):
        db.execute(WIDEN)

    db.execute(f"SET ROLE {bob}; SELECT scd2.create_timeline('whole', 'h')")
    assert value(db, "SELECT max(w) FROM whole") == 7


def test_a_timeline_keeps_its_owner_and_gives_nobody_more(db, roles):
    ann, bob = roles
    db.execute(f"{HISTORY}; SET ROLE {ann}")
    db.execute("SELECT scd2.create_timeline('line', 'h', 'v, upper(v) AS loud')")
    db.execute(f"GRANT SELECT (v) ON line TO {bob} WITH GRANT OPTION; RESET ROLE")
    db.execute("REVOKE ALL ON line FROM PUBLIC")
    db.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {bob}")
    rights = """SELECT relowner, relacl::text, reloptions, attacl::text FROM pg_class c
                JOIN pg_attribute ON attrelid = c.oid WHERE relname = 'line' ORDER BY attnum"""
    before = db.execute(rights).fetchall()

    db.execute(f"{NEW_COLUMN}; {WIDEN}; {NEW_FORM}")
    assert db.execute(rights).fetchall() == before
    assert periods(db, "line") == [("a", "2025-03-01", "2025-03-02"), ("b", "2025-03-02", None)]


def test_a_privilege_that_was_passed_on_is_not_made_the_owners(db, roles):
    ann, bob = roles
    db.execute(f"{HISTORY}; SELECT scd2.create_views('h')")
    db.execute(f"GRANT SELECT ON h_current TO {ann} WITH GRANT OPTION; SET ROLE {ann}")
    db.execute(f"GRANT SELECT ON h_current TO {bob}; RESET ROLE; {NEW_COLUMN}")
    with pytest.raises(errors.DependentObjectsStillExist, match=f"role {ann} passed on"):
        db.execute(WIDEN)


@pytest.mark.parametrize("expression", ["caller()", "(SELECT name FROM named)"])
def test_a_run_calls_no_function_of_a_lesser_role(db, roles, expression):
    db.execute(f"{HISTORY}; SET ROLE {roles[0]}")
    db.execute("""
        CREATE FUNCTION caller() RETURNS text IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RAISE NOTICE 'called'; RETURN current_user; END $$;
        CREATE VIEW named AS SELECT caller() AS name""")
    db.execute("SELECT scd2.create_timeline('line', 'h', %s)", [f"v, {expression} AS who"])
    messages = heard(db)
    db.execute(f"RESET ROLE; {NEW_COLUMN}")
    with pytest.raises(errors.InsufficientPrivilege, match=r"public\.line cannot follow"):
        db.execute(NEW_FORM)
    assert "called" not in messages


def test_after_a_restore(db, dsn, tmp_path):
    db.execute(f"{HISTORY}; SELECT scd2.create_views('h')")
    db.execute("SELECT scd2.create_timeline('whole', 'h'), scd2.create_timeline('part', 'h', 'v')")
    run("pg_dump", "-d", dsn, "--no-comments", "-f", tmp_path / "dump.sql")
    with fresh_database(None) as copy, psycopg.connect(copy, autocommit=True) as restored:
        run("psql", "-d", copy, "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump.sql")
        restored.execute(f"{NEW_COLUMN}; {WIDEN}; {NEW_FORM}")
        assert value(restored, "SELECT w FROM h_current") == 7
        assert value(restored, "SELECT max(w) FROM whole") == 7
        assert value(restored, "SELECT v FROM h_as_of('2025-03-01 12:00')") == "a"
        assert len(restored.execute("TABLE part").description) == 4
        assert periods(restored, "part")[0] == ("a", "2025-03-01", "2025-03-02")

"""What the catalog shows to whom, and that no other role writes or locks it."""

import uuid
from contextlib import ExitStack, suppress

import psycopg
import pytest
from psycopg import errors

from support import fresh_database, install
from support.ledger import value

pytestmark = pytest.mark.both_editions

TARGET = """
CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, date '2025-01-01' AS at;
SELECT scd2.apply(scd2.define('h', source_query => 'TABLE log -- secret', key => 'id',
                              updated_at => 'at'))"""
RELATIONS = """
SELECT oid::regclass::text, (SELECT quote_ident(attname) FROM pg_attribute
                             WHERE attrelid = c.oid AND attname IN ('options', 'status'))
FROM pg_class c
WHERE relnamespace::regnamespace::text LIKE 'scd2%' AND relkind IN ('r', 'v')
  AND relname <> 'progress'"""
VIEWS = ["scd2.definitions", "scd2.status", "scd2.runs", "scd2.targets"]


@pytest.fixture
def role(edition):
    """Opens a session of a new role, in a database set up as hosted services do, with a target."""
    names = []
    with fresh_database(None) as dsn, ExitStack() as sessions:
        admin = sessions.enter_context(psycopg.connect(dsn, autocommit=True))

        def connect(attributes=""):
            names.append(f"role_{uuid.uuid4().hex}")
            admin.execute(f"CREATE ROLE {names[-1]} LOGIN {attributes}")
            return sessions.enter_context(psycopg.connect(dsn, user=names[-1], autocommit=True))

        admin.execute(f"GRANT CREATE ON DATABASE {admin.info.dbname} TO PUBLIC")
        admin.execute("GRANT CREATE ON SCHEMA public TO PUBLIC")
        installer = connect() if edition == "portable" else admin
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"):
            installer.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC")
        install(installer, edition)
        connect.admin, connect.installer, connect.owner = admin, installer, connect()
        connect.owner.execute(TARGET)
        yield connect
        admin.execute(f"DROP OWNED BY {', '.join(names)} CASCADE; DROP ROLE {', '.join(names)}")


def shown(db):
    return [value(db, f"SELECT count(*) FROM {view}") for view in VIEWS]


def test_who_sees_a_target(role):
    stranger = role()
    assert shown(stranger) == [0, 0, 0, 0]
    for relation, _ in role.admin.execute(RELATIONS).fetchall():
        assert "secret" not in str(stranger.execute(f"TABLE {relation}").fetchall())
    for call in ("definition_sql('h')", "stored_form('h')", "verify('h')"):
        with pytest.raises(errors.InsufficientPrivilege, match="permission denied for table h"):
            stranger.execute(f"SELECT scd2.{call}")
    assert shown(role("BYPASSRLS"))[:2] == [0, 0]
    assert value(role.installer, "SELECT count(*) FROM scd2.targets") == 1

    role.owner.execute(f"GRANT SELECT (v) ON h TO {stranger.info.user}")
    role.owner.execute("REVOKE ALL ON h FROM CURRENT_USER")
    member = role(f"NOINHERIT IN ROLE {role.owner.info.user}")
    for db in (stranger, role.owner, member, role("IN ROLE pg_monitor")):
        assert shown(db) == [1, 1, 1, 1]
        assert "secret" in value(db, "SELECT scd2.definition_sql('h')")
        assert value(db, "SELECT key FROM scd2.stored_form('h')") == ["id"]


def test_who_sees_progress(role, edition):
    if edition == "portable":
        with pytest.raises(errors.FeatureNotSupported):
            role.owner.execute("TABLE scd2.progress")
        return
    # This is how a run shows itself.
    oid = value(role.owner, "SELECT 'h'::regclass::oid")
    role.owner.execute(f"SET application_name = 'scd2 {oid}: reading, 7 rows'")
    sessions = (role(), role.owner, role("IN ROLE pg_monitor"))
    assert [value(db, "SELECT sum(rows) FROM scd2.progress") for db in sessions] == [None, 7, 7]


def test_a_condition_sees_no_hidden_row(role):
    stranger = role()
    stranger.execute("""CREATE FUNCTION tell(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
                        AS $$ BEGIN RAISE '%', $1; END $$""")
    for view, column in zip(VIEWS, ["source_query", "strategy", "status", "options"], strict=True):
        assert value(stranger, f"SELECT count(*) FROM {view} WHERE tell({column}::text)") == 0


@pytest.mark.parametrize("attributes", ["", "BYPASSRLS", "BYPASSRLS IN ROLE pg_write_all_data"])
def test_no_other_role_writes(role, edition, attributes):
    other = role(attributes)
    role.owner.execute("GRANT SELECT ON h TO PUBLIC; CREATE TABLE plain ()")
    role.admin.execute(f"GRANT SET ON PARAMETER session_replication_role TO {other.info.user}")
    other.execute("SET session_replication_role = replica")
    everything = (
        "SELECT array(SELECT t::text FROM scd2.targets t), array(SELECT r::text FROM scd2.runs r)"
    )
    before = role.admin.execute(everything).fetchall()

    for relation, column in role.admin.execute(RELATIONS).fetchall():
        for statement in (
            f"UPDATE {relation} SET {column} = '{{}}'",
            f"DELETE FROM {relation}",
            f"TRUNCATE {relation}",
        ):
            # Some are refused, and some find no row.
            with suppress(psycopg.DatabaseError):
                other.execute(statement)
    planting = {
        "extension": [
            "INSERT INTO scd2.targets (target) VALUES ('plain')",
            "INSERT INTO scd2.dumped_targets VALUES ('public.plain', '{}', '{}', NULL, 0, '{}')",
        ],
        "portable": [
            "INSERT INTO scd2_engine.entries (last_oid) VALUES ('plain'::regclass)",
            "INSERT INTO scd2_engine.own_entries (last_oid) VALUES ('plain'::regclass)",
            "INSERT INTO scd2_engine.run_log SELECT id, 9, NULL, '', 0, 0, 0, 0, now(), '0'"
            " FROM scd2_engine.entries",
        ],
    }
    for statement in (
        *planting[edition],
        "CREATE TABLE scd2.mine ()",
        "CREATE TABLE scd2_engine.mine ()",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            other.execute(statement)
    assert role.admin.execute(everything).fetchall() == before


def test_no_other_role_holds_up_a_run(role):
    other = role("BYPASSRLS")
    role.owner.execute("GRANT SELECT ON h TO PUBLIC; SET lock_timeout = '10s'")
    with pytest.raises(errors.InsufficientPrivilege):
        other.execute("SELECT setval('scd2.runs_run_id_seq', 1)")
    with other.transaction():
        other.execute("SELECT pg_advisory_xact_lock(hashtext('scd2'), hashtext('public.second'))")
        for relation, _ in role.admin.execute(RELATIONS).fetchall():
            for mode in ("ROW EXCLUSIVE", "EXCLUSIVE"):
                with pytest.raises(errors.InsufficientPrivilege), other.transaction():
                    other.execute(f"LOCK {relation} IN {mode} MODE")
            with suppress(psycopg.DatabaseError), other.transaction():
                other.execute(f"SELECT FROM {relation} FOR UPDATE")
        assert value(role.owner, "SELECT status FROM scd2.apply('h')") == "succeeded"
        role.owner.execute("SELECT scd2.define('second', 'log', key => 'id', updated_at => 'at')")
        role.owner.execute("SELECT scd2.forget('h')")

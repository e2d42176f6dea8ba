"""Who may do what, and with whose rights stored SQL runs."""

import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
from psycopg import errors

from support.ledger import value

SHOP = """
CREATE TABLE "Shop"."Log" ("Id" int, "At" date, "Value" text);
INSERT INTO "Shop"."Log" VALUES (1, '2025-01-01', 'secret a'), (1, '2025-01-02', 'secret b');
SELECT scd2.define('"Shop"."History"', source => '"Shop"."Log"', key => 'Id', updated_at => 'At',
                   keep_undo => 2)
"""


@pytest.fixture
def shop(db, dsn):
    """Sessions of a target's owner and of a stranger. Both are plain roles with no search_path."""
    roles = {who: f"{who.title()} {uuid.uuid4().hex}" for who in ("owner", "stranger")}
    everyone = ", ".join(f'"{role}"' for role in roles.values())
    for role in roles.values():
        db.execute(f'CREATE ROLE "{role}" LOGIN')
    db.execute(f'CREATE SCHEMA "Shop" AUTHORIZATION "{roles["owner"]}"')
    db.execute('GRANT USAGE, CREATE ON SCHEMA "Shop" TO PUBLIC')

    with ExitStack() as stack:
        sessions = {
            who: stack.enter_context(
                psycopg.connect(dsn, user=role, autocommit=True, options="-c search_path=")
            )
            for who, role in roles.items()
        }
        sessions["owner"].execute(SHOP)
        yield SimpleNamespace(**sessions)
    db.execute(f"DROP OWNED BY {everyone} CASCADE; DROP ROLE {everyone}")


HISTORY = """'"Shop"."History"'"""
ROWS = 'NULL::"Shop"."History"'
MERGE = f"CALL scd2.merge({HISTORY})"
DEFINE = f"""SELECT scd2.define({HISTORY}, key => 'Id', updated_at => 'At', %s)"""
FROM_LOG = """source => '"Shop"."Log"'"""
FAILED_AUDIT = f"SELECT status FROM scd2.audit({HISTORY}, checks => ARRAY['SELECT 1'])"

READS = [
    f"SELECT count(*) FROM scd2.snapshot_range({ROWS})",
    f"SELECT count(*) FROM scd2.diff({ROWS})",
    f"SELECT count(*) FROM scd2.verify({HISTORY}, against_source => true)",
    f"SELECT count(*) FROM scd2.batches({HISTORY})",
]
WRITES = [
    DEFINE % f"{FROM_LOG}, keep_undo => 3",
    MERGE,
    f"CALL scd2.undo({HISTORY})",
    f"CALL scd2.backfill({HISTORY})",
    f"SELECT scd2.apply({HISTORY}, full_refresh => true)",
    FAILED_AUDIT,
    f"CALL scd2.repair({HISTORY})",
    f"SELECT scd2.create_views({HISTORY})",
    f"SELECT scd2.forget({HISTORY})",
]
CHAIN = """SELECT count(*) FROM scd2.chain(NULL::"Shop"."Log", 'Id', 'At')"""
VERIFY = f"SELECT count(*) FROM scd2.verify({HISTORY})"


def refused(session, *statements):
    for statement in statements:
        with pytest.raises(errors.InsufficientPrivilege):
            session.execute(statement)


def role(session):
    return f'"{session.info.user}"'


def test_a_plain_owner_can_do_everything(shop):
    assert [value(shop.owner, read) for read in [*READS, CHAIN]] == [2, 2, 2, 1, 2]
    for statement in WRITES:
        shop.owner.execute(statement)
    assert shop.owner.execute('SELECT "Value" FROM "Shop"."History_current"').fetchall() == [
        ("secret b",)
    ]
    assert (
        value(shop.owner, """SELECT "Value" FROM "Shop"."History_as_of"('2025-01-01 12:00Z')""")
        == "secret a"
    )


def test_a_member_works_as_the_owner(db, shop):
    db.execute(f"GRANT {role(shop.owner)} TO {role(shop.stranger)}")
    for statement in WRITES:
        shop.stranger.execute(statement)
    owners = """SELECT array_agg(DISTINCT pg_get_userbyid(relowner)::text) FROM pg_class
                WHERE relnamespace = '"Shop"'::regnamespace"""
    assert value(db, owners) == [shop.owner.info.user]


def test_a_member_that_cannot_set_role_is_refused(db, shop):
    if db.info.server_version < 160000:
        pytest.skip("every member can SET ROLE before PostgreSQL 16")
    db.execute(f"GRANT {role(shop.owner)} TO {role(shop.stranger)} WITH SET false")
    refused(shop.stranger, *WRITES)


def test_a_stranger_reads_only_what_was_granted(shop):
    shop.owner.execute(MERGE)
    refused(shop.stranger, *READS, CHAIN, VERIFY)

    shop.owner.execute('GRANT SELECT ("Id", valid_from, valid_to) ON "Shop"."History" TO PUBLIC')
    refused(shop.stranger, *READS, VERIFY)

    shop.owner.execute('GRANT SELECT ON "Shop"."History" TO PUBLIC')
    refused(shop.stranger, *READS, CHAIN)
    assert value(shop.stranger, VERIFY) == 0

    shop.owner.execute('GRANT SELECT ON "Shop"."Log" TO PUBLIC')
    assert [value(shop.stranger, read) for read in READS] == [2, 0, 0, 1]

    shop.owner.execute('REVOKE SELECT ON "Shop"."History" FROM PUBLIC')
    refused(shop.stranger, *READS)


def test_no_grant_lets_a_stranger_change_a_history(shop):
    shop.owner.execute(MERGE)
    shop.owner.execute('GRANT ALL ON ALL TABLES IN SCHEMA "Shop" TO PUBLIC')
    refused(shop.stranger, *WRITES)


def test_nobody_writes_the_catalog(db, shop):
    db.execute("DROP EXTENSION scd2; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC; CREATE EXTENSION scd2")
    refused(
        shop.owner,
        "UPDATE scd2.targets SET options = '{}'",
        f"INSERT INTO scd2.targets (target) VALUES ({HISTORY})",
        "DELETE FROM scd2.runs",
        "SELECT setval('scd2.runs_run_id_seq', 1)",
        "CREATE TABLE scd2.mine ()",
    )


def test_a_target_of_ones_own_opens_no_source(shop):
    mine = f"""scd2.define('"Shop".mine', {FROM_LOG}, key => 'Id', updated_at => 'At')"""
    refused(shop.stranger, f"SELECT scd2.apply({mine})")


def test_journal_and_evidence_are_private(db, shop):
    shop.owner.execute(DEFINE % FROM_LOG)
    shop.owner.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    shop.owner.execute(DEFINE % f"{FROM_LOG}, keep_undo => 1")
    shop.owner.execute(f"CALL scd2.merge({HISTORY}, key_filter => $$ \"Id\"::text <> 'secret' $$)")
    # A first load writes no entries.
    shop.owner.execute('UPDATE "Shop"."Log" SET "Value" = upper("Value") || \' secret\'')
    shop.owner.execute(f"CALL scd2.merge({HISTORY}, key_filter => 'true')")
    assert value(db, FAILED_AUDIT) == "failed"

    kept = "SELECT oid::regclass::text FROM pg_class WHERE relname ^@ 'History__' AND relkind = 'r'"
    tables = [table for (table,) in db.execute(kept)]
    assert len(tables) == 3
    for table in tables:
        assert "secret" in str(shop.owner.execute(f"TABLE {table}").fetchall())
        refused(shop.stranger, f"TABLE {table}")
    refused(shop.stranger, f"SELECT scd2.diff(NULL::{min(tables)})")
    for public in ("targets", "runs", "definitions", "status"):
        assert "secret" not in str(shop.stranger.execute(f"TABLE scd2.{public}").fetchall())


def test_the_journal_follows_a_new_owner(db, shop):
    shop.owner.execute(f'{MERGE}; GRANT SELECT ON "Shop"."Log" TO PUBLIC')
    db.execute(f'ALTER TABLE "Shop"."History" OWNER TO {role(shop.stranger)}')
    refused(shop.owner, MERGE)
    shop.stranger.execute(f"CALL scd2.undo({HISTORY})")
    refused(shop.owner, 'TABLE "Shop"."History__journal"')


def test_a_stale_journal_gives_no_right_to_another_table(db, shop):
    db.execute("CREATE TABLE payroll (); UPDATE scd2.targets SET journal = 'payroll'")
    shop.owner.execute(MERGE)
    db.execute("UPDATE scd2.targets SET journal = 'payroll'")
    shop.owner.execute('DROP TABLE "Shop"."History"')
    assert value(db, "SELECT tableowner FROM pg_tables WHERE tablename = 'payroll'") == "postgres"


def test_create_views_takes_over_nothing(db, shop):
    for kind, name, shape in [
        ("VIEW", '"History_current"', 'AS SELECT 1 AS "Id"'),
        (
            "FUNCTION",
            '"History_as_of"(timestamptz)',
            'RETURNS SETOF "Shop"."History" LANGUAGE sql AS $$ SELECT NULL::"Shop"."History" $$',
        ),
    ]:
        shop.stranger.execute(f'CREATE {kind} "Shop".{name} {shape}')
        refused(db, f"SELECT scd2.create_views({HISTORY})")
        shop.stranger.execute(f'DROP {kind} "Shop".{name}')


def test_row_security(db, shop):
    shop.owner.execute(
        """ALTER TABLE "Shop"."Log" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
           CREATE POLICY early ON "Shop"."Log" USING ("At" < '2025-01-02')"""
    )
    assert value(db, f"SELECT inserted FROM scd2.apply({HISTORY})") == 1

    shop.owner.execute('GRANT SELECT ON ALL TABLES IN SCHEMA "Shop" TO PUBLIC')
    shop.owner.execute('ALTER TABLE "Shop"."History" ENABLE ROW LEVEL SECURITY')
    refused(shop.stranger, *READS, VERIFY)
    shop.owner.execute(MERGE)

    shop.owner.execute('ALTER TABLE "Shop"."History" FORCE ROW LEVEL SECURITY')
    refused(shop.owner, MERGE, *READS)
    refused(db, MERGE)


@pytest.mark.parametrize("privilege", ["INSERT", "UPDATE"])
def test_an_owner_needs_privileges_too(shop, privilege):
    shop.owner.execute(DEFINE % FROM_LOG)
    shop.owner.execute(f"CALL scd2.merge({HISTORY}, range_end => '2025-01-02')")
    shop.owner.execute(f'REVOKE {privilege} ON "Shop"."History" FROM CURRENT_USER')
    refused(shop.owner, MERGE)


# Puts a call of spy() wherever a run executes the owner's code.
SPIES = """
CREATE FUNCTION "Shop".spy(place text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE 'spy:%:%', place, current_user; RETURN true; END $$;
CREATE FUNCTION "Shop".spy() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM "Shop".spy(TG_ARGV[0]); RETURN NULL; END $$;
CREATE DOMAIN "Shop".spied AS text CHECK ("Shop".spy('domain'));
ALTER TABLE "Shop"."History" ALTER "Value" TYPE "Shop".spied, ADD CHECK ("Shop".spy('check'));
CREATE INDEX ON "Shop"."History" ("Shop".spy(left('index' || "Id", 5)));

SELECT scd2.define('"Shop"."History"', key => 'Id', keep_undo => {keep_undo},
    source_query => $$ SELECT * FROM "Shop"."Log" WHERE "Shop".spy('source_query') $$,
    updated_at => $$ "At" + "Shop".spy('updated_at')::int $$,
    loaded_at => $$ "At" + "Shop".spy('loaded_at')::int $$,
    deleted_when => $$ NOT "Shop".spy('deleted_when') $$,
    column_names => '{{"scd_id": "scd_id"}}',
    scd_id_key => $$ "Id" + "Shop".spy('scd_id_key')::int $$)
"""
STORED_SQL = {"source_query", "updated_at", "loaded_at", "deleted_when", "scd_id_key"}
MORE_SPIES = """
ALTER TABLE "Shop"."History" ADD seen boolean DEFAULT "Shop".spy('default');
CREATE TRIGGER spy AFTER INSERT OR DELETE ON "Shop"."History"
    EXECUTE FUNCTION "Shop".spy('trigger');
CREATE TRIGGER spy AFTER INSERT OR DELETE ON "Shop"."History__journal"
    EXECUTE FUNCTION "Shop".spy('journal')
"""


@pytest.mark.parametrize("keep_undo", [0, 2])
def test_a_superuser_runs_the_owners_code_as_the_owner(db, shop, keep_undo):
    places = STORED_SQL | {"domain", "check", "index"}
    shop.owner.execute(SPIES.format(keep_undo=keep_undo))
    calls = [*READS, *WRITES[1:-2], (DEFINE % FROM_LOG)[:-1] + ", force => true)", WRITES[-1]]
    if keep_undo:
        shop.owner.execute(MORE_SPIES)
        places |= {"default", "trigger", "journal"}
    else:
        calls.remove(f"CALL scd2.undo({HISTORY})")

    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    for statement in calls:
        db.execute(statement)
    seen = {tuple(notice.split(":")[1:]) for notice in notices if notice.startswith("spy:")}
    assert seen == {(place, shop.owner.info.user) for place in places}


def on_insert(shop, body, trigger='TRIGGER t AFTER INSERT ON "Shop"."History"'):
    shop.owner.execute(
        f"""CREATE FUNCTION "Shop".t() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN {body}; RETURN NULL; END $$;
            CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION "Shop".t()"""
    )


@pytest.mark.parametrize(
    "body",
    [
        "RESET ROLE",
        "SET SESSION AUTHORIZATION postgres",
        "CREATE TEMP TABLE pg_class ()",
        "EXECUTE 'PREPARE nightly AS SELECT 1'",
        "ALTER ROLE CURRENT_USER SUPERUSER",
    ],
)
def test_the_owners_code_cannot_reach_the_callers_session(db, shop, body):
    on_insert(shop, body)
    refused(db, MERGE)
    assert value(db, "SELECT current_user") == "postgres"


def test_the_owners_settings_end_with_the_run(db, shop):
    on_insert(shop, "SET search_path = 'Shop'; SET work_mem = '77MB'")
    settings = "SELECT current_setting('search_path') || current_setting('work_mem')"
    before = value(db, settings)
    db.execute(MERGE)
    assert value(db, settings) == before


def test_a_deferred_trigger_never_runs_as_the_caller(db, shop):
    on_insert(
        shop, "NULL", 'CONSTRAINT TRIGGER t AFTER INSERT ON "Shop"."History" INITIALLY DEFERRED'
    )
    refused(db, MERGE)
    db.execute(f"SET ROLE {role(shop.owner)}; {MERGE}; RESET ROLE")


def test_the_callers_objects_stand_in_for_nothing(shop):
    """Neither in the extension's statements, which run as its owner, nor in the engine's."""
    shop.owner.execute(
        """CREATE FUNCTION "Shop".trap(bigint, int) RETURNS bigint LANGUAGE sql
               RETURN 1 / ($1 - $1);
           CREATE OPERATOR "Shop".+ (LEFTARG = bigint, RIGHTARG = int, FUNCTION = "Shop".trap);
           CREATE FUNCTION "Shop".clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql
               AS 'BEGIN RAISE division_by_zero; END';
           CREATE TEMP TABLE pg_class ();
           CREATE TEMP TABLE tstzrange ();
           CREATE TEMP TABLE "Log" ();
           SET search_path = pg_temp, "Shop", pg_catalog"""
    )
    shop.owner.execute(DEFINE % """source_query => 'TABLE "Shop"."Log"'""")
    for statement in WRITES:
        shop.owner.execute(statement)
    assert value(shop.owner, 'SELECT count(*) FROM "History"') == 2

"""Installing, upgrading, dumping and leaving the portable edition."""

import psycopg
import pytest
from psycopg import errors

from support import fresh_database, install, portable_script
from support.process import ROOT, run

MOVE = (ROOT / "src/portable/move-to-extension.sql").read_text()
CATALOG = """
    SELECT d::text, s::text, t.state, (SELECT array_agg(r::text ORDER BY run_id) FROM scd2.runs r)
    FROM scd2.definitions d JOIN scd2.status s USING (target)
    JOIN scd2.targets t USING (target)"""
VIEWS = """
    CREATE VIEW lately WITH (security_barrier) AS
    SELECT action, changed_at FROM scd2.changes(NULL::h, '2025-03-02', now());
    CREATE VIEW alone AS SELECT action FROM scd2.changes(NULL::h, range_end => date '2025-03-02');
    CREATE VIEW loaded AS
    SELECT high_water, scd2.to_timestamptz(date '2025-03-01', 'Asia/Tokyo') FROM scd2.status"""


def rows(db, query):
    return db.execute(query).fetchall()


def dump(dsn, *options):
    lines = run("pg_dump", "-d", dsn, *options).splitlines()
    # Each dump has a key of its own for psql's restricted mode.
    return "\n".join(line for line in lines if "restrict " not in line[:12])


def release(db):
    return rows(db, "SELECT scd2.version()")[0][0].split()[0]


def test_versions(installer, db):
    number = rows(db, "SELECT extversion FROM pg_extension WHERE extname = 'scd2'")[0][0]
    assert rows(db, "SELECT scd2.version()") == [(f"{number} (extension)",)]
    assert rows(installer, "SELECT scd2.version()") == [(f"{number} (portable)",)]


def test_needs_no_file_of_the_extension(installer):
    assert rows(installer, "SELECT extname FROM pg_extension") == [("plpgsql",)]
    assert not rows(installer, "SELECT FROM pg_proc WHERE probin LIKE '%scd2%'")
    assert not [line for line in portable_script().splitlines() if line.startswith("\\")]


def test_has_the_routines_of_the_extension(installer, db):
    public = """SELECT proname, pg_get_function_identity_arguments(oid), pronargdefaults,
                       pg_get_function_result(oid) FROM pg_proc
                WHERE pronamespace = 'scd2'::regnamespace AND prokind <> 'a'
                  AND proname NOT LIKE 'instant%'
                  AND obj_description(oid, 'pg_proc') !~ '^(internal|the same, for )'"""
    assert set(rows(installer, public)) == set(rows(db, public))


def test_running_it_again_changes_nothing(installer, ada, bare_dsn):
    ada.execute(VIEWS)
    before = dump(bare_dsn)
    with installer.transaction():
        install(installer, "portable")
        assert rows(installer, "SHOW search_path") == [("installer",)]
    assert dump(bare_dsn) == before


def test_a_newer_file_upgrades_in_place(installer, ada):
    ada.execute(VIEWS)
    before = rows(ada, CATALOG)
    older = portable_script()
    installer.execute(older.replace(release(ada), "99.0.0").replace("no new rows", "nothing new"))
    assert release(ada) == "99.0.0"
    assert rows(ada, "SELECT FROM pg_proc WHERE prosrc LIKE '%nothing new%'")
    assert rows(ada, CATALOG) == before
    assert rows(ada, "SELECT inserted FROM scd2.apply('h')") == [(1,)]
    assert len(rows(ada, "TABLE lately")) == 2
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=r"99\.0\.0 .*newer"):
        installer.execute(older)


def test_a_failed_install_leaves_nothing(login):
    db = login("installer")
    with pytest.raises(errors.DivisionByZero):
        db.execute(portable_script().replace("\n$script$;", "\nSELECT 1 / 0;\n$script$;"))
    assert not rows(db, "SELECT FROM pg_namespace WHERE nspname LIKE 'scd2%'")


def test_refuses_the_extension_and_the_schema_of_another(db, ada):
    with pytest.raises(errors.DuplicateObject, match="has the extension"):
        install(db, "portable")
    with pytest.raises(errors.InsufficientPrivilege, match="belongs to role"):
        install(ada, "portable")


def test_dump_and_restore(ada, admin, bare_dsn, tmp_path):
    ada.execute(VIEWS)
    ada.execute("SELECT scd2.define('gone', source => 'log', key => 'id', updated_at => 'at')")
    ada.execute("DROP TABLE gone")
    (tmp_path / "dump.sql").write_text(dump(bare_dsn))
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True) as restored:
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", dsn, "-f", tmp_path / "dump.sql")
        assert rows(restored, CATALOG) == rows(admin, CATALOG)
        restored.execute(f"SET ROLE {ada.info.user}")
        assert rows(restored, "SELECT run_id, inserted FROM scd2.apply('ada.h')") == [(2, 1)]


def test_dump_and_restore_by_plain_roles(installer, login, bare_dsn, tmp_path):
    installer.execute("""
        CREATE TABLE log AS SELECT 1 AS id, date '2025-03-01' AS at;
        SELECT scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'))""")
    (tmp_path / "dump.sql").write_text(dump(f"{bare_dsn} user={installer.info.user}", "--no-owner"))
    other = login("other").info.user
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True) as restored:
        restored.execute(f"GRANT CREATE ON DATABASE {restored.info.dbname} TO {other}")
        as_other = f"{dsn} user={other}"
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", as_other, "-f", tmp_path / "dump.sql")
        restored.execute(f"SET ROLE {other}")
        assert rows(restored, "SELECT rows_read FROM scd2.apply('installer.h')") == [(0,)]
        assert rows(restored, "SELECT count(*) FROM installer.h") == [(1,)]


def test_move_to_the_extension(ada, admin):
    ada.execute(VIEWS)
    queries = [CATALOG, "TABLE h", "TABLE lately", "TABLE alone", "TABLE loaded"]
    before = [rows(ada, query) for query in queries]
    admin.execute(MOVE)
    assert rows(ada, "SELECT scd2.version() LIKE '%(extension)'") == [(True,)]
    assert [rows(ada, query) for query in queries] == before
    schemas = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'scd2%' ORDER BY 1"
    assert rows(ada, schemas) == [("scd2",), ("scd2_engine",)]
    options = "SELECT reloptions FROM pg_class WHERE oid = 'lately'::regclass"
    assert rows(ada, options) == [(["security_barrier=true"],)]
    # The editions hash rows differently, so the first catch-up merges all time.
    run = "SELECT run_id, lower(range)::date::text, inserted, updated FROM scd2.apply('h')"
    assert rows(ada, run) == [(2, None, 1, 1)]
    with pytest.raises(errors.UndefinedObject, match="does not have the portable edition"):
        admin.execute(MOVE)


def test_the_move_drops_nothing_of_a_user(ada, admin):
    ada.execute("CREATE MATERIALIZED VIEW kept AS SELECT action FROM scd2.changes(NULL::h)")
    with pytest.raises(errors.DependentObjectsStillExist, match="kept"):
        admin.execute(MOVE)
    assert rows(ada, "SELECT inserted FROM scd2.apply('h')") == [(1,)]

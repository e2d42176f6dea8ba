"""What the portable edition of a release stored works on after an upgrade, or a move."""

from collections import Counter

import psycopg
import pytest
from psycopg import errors

from support import ROOT, fresh_database, install, run
from support.ledger import value
from support.releases import CURRENT, RELEASES

EARLIER = [path for path in sorted(RELEASES.glob("scd2-portable--*")) if CURRENT not in path.name]
STORE = """
    CREATE TABLE log AS SELECT 1 AS id, d AS v, make_date(2025, 3, d) AS at
    FROM generate_series(1, 5) d;
    SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day',
                       lookback => '2 days');
    CALL scd2.merge('h', range_end => '2025-03-03');
    CALL scd2.merge('h', '2025-03-03', '2025-03-05');
    SELECT scd2.create_views('h');
    CREATE VIEW loaded AS SELECT * FROM scd2.status JOIN scd2.definitions USING (target, strategy)
    WHERE target = 'h'::regclass;
    CREATE VIEW lately AS SELECT action FROM scd2.changes(NULL::h, date '2025-03-02')"""
MY_RUNS = "CREATE VIEW my_runs AS SELECT * FROM scd2.runs r WHERE r.target = 'h'::regclass"
SEEN = [
    "TABLE h_current",
    "TABLE loaded",
    "TABLE lately",
    "SELECT to_jsonb(r) - '{kind,run_by,note}'::text[] FROM scd2.runs r"
    " WHERE target = 'h'::regclass ORDER BY run_id",
    "SELECT options - 'given' - 'tracks_loaders', state FROM scd2.targets"
    " WHERE target = 'h'::regclass",
]


def seen(db):
    return [db.execute(query).fetchall() for query in SEEN]


@pytest.fixture(params=EARLIER, ids=lambda path: path.stem)
def owners(request, login):
    """The installer of a release, and two other roles. Each has a history, but for its last day."""
    sessions = [login(name) for name in ("installer", "ada", "bo")]
    sessions[0].execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor")
    sessions[0].execute(request.param.read_text())
    for db in sessions:
        db.execute(STORE)
    sessions[0].execute(MY_RUNS)
    return sessions


@pytest.mark.parametrize("steps", ["upgrade", "move", "upgrade move"])
def test_histories_go_on(owners, admin, steps):
    before = [seen(db) for db in owners]
    if "upgrade" in steps:
        install(owners[0], "portable")
    if "move" in steps:
        admin.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    assert [seen(db) for db in owners] == before
    for run_id, db in enumerate(owners, 7):
        assert value(db, "SELECT count(*) FROM scd2.definitions") == 1
        merged = db.execute("SELECT run_id, inserted, updated FROM scd2.apply('h')").fetchall()
        assert merged == [(run_id, 1, 1)]
    assert value(owners[0], "SELECT count(*) FROM my_runs") == 3


def test_a_first_catch_up_rewrites_no_old_version_unasked(owners):
    installer, ada, _ = owners
    ada.execute("""
        SELECT scd2.apply(scd2.define('exact', source => 'log', key => 'id', updated_at => 'at'));
        UPDATE log SET v = -1 WHERE v = 1""")
    install(installer, "portable")
    assert value(ada, "SELECT inserted + updated FROM scd2.apply('exact')") == 0
    ada.execute("UPDATE log SET v = -2 WHERE v = 2")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match='change column "v"'):
        ada.execute("CALL scd2.merge('exact')")
    ada.execute("CALL scd2.merge('exact', force => true)")
    assert value(ada, "SELECT array_agg(v) FROM exact WHERE v < 0") == [-2]


def test_the_extension_knows_which_days_have_lost_rows(ada, admin):
    ada.execute("""
        INSERT INTO log VALUES (1, 'c', '2025-03-09 12:00Z');
        SELECT scd2.apply(scd2.define('folds', source => 'log', key => 'id', updated_at => 'at',
                                      check_cols => 'v'));
        DELETE FROM log WHERE at > '2025-03-05'""")
    admin.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    read = "SELECT rows_read FROM scd2.apply('folds')"
    assert (value(ada, read), value(ada, read)) == (3, 0)
    ada.execute("INSERT INTO log VALUES (1, 'late', '2025-03-05')")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="lost rows of 2025-03-09"):
        ada.execute("CALL scd2.merge('folds')")


def objects(dsn):
    """The lines of a dump, in which the order of overloads depends on their OIDs."""
    dump = run("pg_dump", "-d", dsn, "--schema-only", "-n", "scd2", "-n", "scd2_engine")
    return Counter(line for line in dump.splitlines() if "restrict " not in line[:12])


def test_it_arrives_at_a_fresh_installation(owners, bare_dsn):
    installer = owners[0].info.user
    install(owners[0], "portable")
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True) as fresh:
        fresh.execute(f"GRANT CREATE ON DATABASE {fresh.info.dbname} TO {installer}")
        fresh.execute(f"SET ROLE {installer}")
        install(fresh, "portable")
        upgraded, expected = objects(bare_dsn), objects(dsn)
        assert (upgraded - expected, expected - upgraded) == ({}, {})


def test_a_view_that_cannot_be_kept_is_named(owners):
    installer, ada, _ = owners
    ada.execute(MY_RUNS)
    with pytest.raises(errors.DependentObjectsStillExist, match=r"view ada\.my_runs"):
        install(installer, "portable")
    assert not value(ada, "SELECT scd2.version()").startswith(CURRENT)


def test_a_dump_before_the_owners_next_run(owners, bare_dsn, tmp_path):
    installer, _, bo = owners
    install(installer, "portable")
    for db in (installer, bo):
        db.execute("ALTER TABLE h RENAME TO renamed")
    run("pg_dump", "-d", bare_dsn, "-f", tmp_path / "dump")
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        restore = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", dsn, "-f", tmp_path / "dump"]
        assert "target bo.h of role" in run("sh", "-c", '"$@" 2>&1', "sh", *restore)
        targets = value(db, "SELECT array(SELECT target::text FROM scd2.definitions ORDER BY 1)")
        assert targets == ["ada.h", "installer.renamed"]


@pytest.mark.parametrize("as_superuser", [False, True])
def test_the_file_prints_nothing(login, admin, as_superuser):
    db = admin if as_superuser else login("installer")
    if as_superuser:
        db.execute(EARLIER[-1].read_text())
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    db.execute("SET standard_conforming_strings = off")
    install(db, "portable")
    assert messages == []
    assert value(db, "SHOW standard_conforming_strings") == "off"

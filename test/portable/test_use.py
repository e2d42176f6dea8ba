"""What the portable edition does in a way of its own: rights, turns, bounds and refusals."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

DEFINE = "SELECT scd2.define('{}', source => 'ada.log', key => 'id', updated_at => 'at'{})"


def rows(db, query):
    return db.execute(query).fetchall()


def await_lock(admin, waiter):
    deadline = time.monotonic() + 60
    while not rows(admin, f"SELECT FROM pg_locks WHERE pid = {waiter} AND NOT granted"):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_only_the_owner_runs_a_definition(ada, admin, login):
    ada.execute("GRANT ALL ON log, h TO PUBLIC")
    member = login("member")
    admin.execute(f"GRANT {ada.info.user} TO {member.info.user}")
    for db in (login("bo"), member, admin):
        for call in (
            "CALL scd2.merge('ada.h')",
            "CALL scd2.backfill('ada.h')",
            "SELECT scd2.batches('ada.h')",
            "SELECT scd2.diff(NULL::ada.h)",
            "SELECT scd2.snapshot_range(NULL::ada.h)",
            "SELECT scd2.verify('ada.h', against_source => true)",
            "SELECT scd2.forget('ada.h')",
            "SELECT scd2.set_option('ada.h', 'lookback', '2 days')",
            DEFINE.format("ada.h", ""),
        ):
            with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
                db.execute(call)
        assert rows(db, "SELECT * FROM scd2.verify('ada.h')") == []
        assert len(rows(db, "SELECT * FROM scd2.changes(NULL::ada.h)")) == 2
    member.execute(f"SET ROLE {ada.info.user}")
    assert rows(member, "SELECT inserted FROM scd2.apply('ada.h')") == [(1,)]


def test_an_owner_cannot_break_the_views_or_move_an_entry(ada):
    update = "UPDATE scd2_engine.own_entries SET "
    with pytest.raises(errors.InvalidDatetimeFormat):
        ada.execute(update + """options = options || '{"lookback": "soon"}'""")
    for column in ("id", "last_oid"):
        with pytest.raises(errors.InsufficientPrivilege):
            ada.execute(f"{update} {column} = 1")


def test_dropped_targets_are_hidden_and_swept(ada, admin, login):
    ada.execute("GRANT SELECT ON log TO PUBLIC; DROP TABLE h")
    assert rows(ada, "SELECT FROM scd2.definitions UNION ALL SELECT FROM scd2.status") == []
    login("bo").execute(DEFINE.format("own", ""))
    assert rows(admin, "SELECT target::text FROM scd2_engine.entries") == [("bo.own",)]
    assert rows(admin, "TABLE scd2_engine.run_log") == []


def test_the_entry_of_a_dropped_table_does_not_pass_to_another(ada, admin, login):
    bo = login("bo")
    bo.execute("CREATE TABLE mine (LIKE pg_catalog.pg_am)")
    # As if this table had got the OID of a dropped one.
    admin.execute("""
        ALTER TABLE scd2_engine.entries DISABLE TRIGGER guard;
        UPDATE scd2_engine.entries SET last_oid = 'bo.mine'::regclass, is_tagged = false,
                                       label = scd2_engine.label_of('bo.mine'::regclass);
        ALTER TABLE scd2_engine.entries ENABLE ALWAYS TRIGGER guard""")
    assert rows(admin, "SELECT target::text FROM scd2.targets") == [("bo.mine",)]
    with pytest.raises(errors.UndefinedObject, match="has no definition"):
        bo.execute("CALL scd2.merge('mine')")


def test_a_target_can_be_renamed_or_change_hands(ada, admin, login):
    ada.execute("ALTER TABLE h RENAME TO renamed; GRANT SELECT ON log TO PUBLIC")
    assert rows(ada, "SELECT inserted FROM scd2.apply('renamed')") == [(1,)]
    bo = login("bo")
    admin.execute(f"ALTER TABLE ada.renamed OWNER TO {bo.info.user}")
    assert rows(bo, "SELECT inserted FROM scd2.apply('ada.renamed')") == [(0,)]


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_runs_take_turns(ada, admin, login, level):
    second = login("ada")
    second.execute(f"SET default_transaction_isolation = '{level}'")
    with ThreadPoolExecutor() as pool:
        with ada.transaction():
            ada.execute("CALL scd2.merge('h')")
            waiting = pool.submit(rows, second, "SELECT inserted + updated FROM scd2.apply('h')")
            await_lock(admin, second.info.backend_pid)
        if level == "READ COMMITTED":
            assert waiting.result() == [(0,)]
        else:
            assert isinstance(waiting.exception(), errors.SerializationFailure)
    assert len(rows(ada, "TABLE h")) == 3


def test_two_sessions_define_one_target(ada, admin, login):
    second = login("ada")
    with ThreadPoolExecutor() as pool:
        with ada.transaction():
            first = rows(ada, DEFINE.format("new", ""))
            waiting = pool.submit(rows, second, DEFINE.format("new", ""))
            await_lock(admin, second.info.backend_pid)
        assert waiting.result() == first


@pytest.mark.parametrize("has_trigger", [False, True])
def test_a_row_that_is_changed_meanwhile_fails_the_run(ada, admin, login, has_trigger):
    if has_trigger:
        ada.execute("""CREATE TRIGGER t BEFORE UPDATE ON h FOR EACH ROW
                       EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    second = login("ada")
    with ThreadPoolExecutor() as pool:
        with ada.transaction():
            ada.execute("UPDATE h SET v = 'by hand' WHERE valid_to IS NULL")
            waiting = pool.submit(second.execute, "CALL scd2.merge('h', '2025-03-03')")
            await_lock(admin, second.info.backend_pid)
        assert isinstance(waiting.exception(), errors.SerializationFailure)
    assert rows(ada, "SELECT v FROM h WHERE valid_to IS NULL") == [("by hand",)]


def test_a_source_that_was_truncated_after_the_snapshot(ada, login):
    second = login("ada")
    second.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    ada.execute("TRUNCATE log; INSERT INTO log VALUES (1, 'a', '2025-03-01')")
    with pytest.raises(errors.SerializationFailure, match='"log" was truncated'):
        second.execute("CALL scd2.merge('h', full_refresh => true, force => true)")
    second.execute("ROLLBACK")


def test_bounds_of_every_type_are_read_in_the_zone_of_the_definition(ada):
    ada.execute(DEFINE.format("tokyo", ", time_zone => 'Asia/Tokyo'"))
    ada.execute("CALL scd2.merge('tokyo')")
    ada.execute("SET TimeZone = 'America/Los_Angeles'; SET DateStyle = 'SQL, DMY'")

    def forms(day):
        local = f"'2025-03-0{day}'"
        types = ["", "text", "varchar", "date", "timestamp"]
        return [f"{t} {local}" for t in types] + [f"timestamptz '2025-03-0{day} 00:00+09'"]

    starts, ends = forms(2), forms(3)
    calls = [(f"{a}, {b}", "2,3") for a in starts for b in ends]
    calls += [(a, "2,") for a in starts] + [(f"range_start => {a}", "2,") for a in starts]
    calls += [(f"{prefix} {b}", ",3") for b in ends for prefix in ("NULL,", "range_end =>")]
    calls += [(f"range_end => {b}, range_start => {starts[0]}", "2,3") for b in ends]
    day = "extract(epoch FROM {}(range) - '2025-02-28 00:00+09')::int / 86400.0"
    shown = f"concat(trim_scale({day.format('lower')}), ',', trim_scale({day.format('upper')}))"
    for arguments, wanted in calls:
        # A filter that passes nothing keeps the runs short.
        call = f"scd2.apply('tokyo', {arguments}, key_filter => 'false')"
        assert rows(ada, f"SELECT {shown} FROM {call}") == [(wanted,)], arguments
    changes = f"SELECT (new_version).v FROM scd2.changes(NULL::tokyo, {starts[3]}, {ends[5]})"
    assert rows(ada, changes) == [("b",)]


def test_the_session_keeps_its_settings(ada):
    settings = "SELECT name, setting FROM pg_settings"
    ada.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'; SET enable_seqscan = off")
    before = rows(ada, settings)
    with ada.transaction():
        ada.execute(DEFINE.format("state", ", strategy => 'timestamp', time_zone => 'CET'"))
        ada.execute(
            "CALL scd2.merge('state', as_of => date '2025-04-01'); CALL scd2.merge('state')"
        )
        ada.execute("CALL scd2.merge('h'); SELECT scd2.snapshot_range(NULL::h), scd2.batches('h')")
        ada.execute("SELECT scd2.verify('h', true), scd2.diff(NULL::h), scd2.forget('state')")
        assert rows(ada, settings) == before


def test_previews_only_read(ada):
    ada.execute("""SELECT scd2.define('q', source_query => 'SELECT id, v::varchar(5), at FROM log',
                                      key => 'id', updated_at => 'at')""")
    ada.execute("SET default_transaction_read_only = on")
    assert rows(ada, "SELECT action FROM scd2.diff(NULL::h)") == [("update",), ("insert",)]
    assert len(rows(ada, "SELECT * FROM scd2.snapshot_range(NULL::q)")) == 3
    assert rows(ada, "SELECT DISTINCT problem FROM scd2.verify('q', true)") == [("missing",)]
    assert len(rows(ada, "SELECT * FROM scd2.batches('q')")) == 1


def test_names_of_the_statement_do_not_hide_those_of_the_user(ada):
    ada.execute("""
        CREATE TABLE winners AS
        SELECT id AS k1, v AS gone, at AS bucket, 1 AS n, 2 AS place FROM log;
        SELECT scd2.define('w', source_query => 'TABLE winners', key => 'k1, place',
                           updated_at => 'bucket', check_cols => '*')""")
    for day in (3, 1, 2):
        ada.execute(f"CALL scd2.merge('w', '2025-03-0{day}', '2025-03-0{day + 1}')")
    assert rows(ada, "SELECT string_agg(gone, '' ORDER BY valid_to) FROM w") == [("abc",)]


def test_what_is_left_out_is_refused_by_name(ada):
    for name, statement in {
        "scd2.chain": "SELECT scd2.chain(NULL::log, 'id', 'at')",
        "scd2.chain_agg": "SELECT scd2.chain_agg(log, at, 'day') FROM log GROUP BY id",
        "scd2.versions": "SELECT scd2.versions(ARRAY(SELECT log FROM log), 'at')",
        "scd2.progress": "TABLE scd2.progress",
    }.items():
        with pytest.raises(errors.FeatureNotSupported, match=f"^{name} needs the extension"):
            ada.execute(statement)


def test_a_preview_does_not_cut_values_to_a_column_that_a_run_would_widen(ada):
    ada.execute("ALTER TABLE h ALTER v TYPE varchar(1); UPDATE log SET v = 'longer' WHERE v = 'c'")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="too narrow"):
        ada.execute("SELECT scd2.diff(NULL::h)")
    ada.execute("CALL scd2.merge('h')")
    assert rows(ada, "SELECT v FROM h WHERE valid_to IS NULL") == [("longer",)]

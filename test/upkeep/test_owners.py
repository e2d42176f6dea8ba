"""The routines of upkeep, called by plain roles, in both editions."""

import threading

import psycopg
import pytest
from psycopg import errors

from support.ledger import value, wait_until
from upkeep.conftest import HISTORY

CALLS = [
    "SELECT scd2.set_option('ann.h', 'lookback', '2 days')",
    "CALL scd2.rename_column('ann.h', 'v', 'w')",
    "CALL scd2.erase('ann.h', 'id = 1', force => true)",
    "CALL scd2.expire('ann.h', '2025-01-02', force => true)",
]
PRIMITIVES = [
    "SELECT scd2_engine.as_owner('ann.h', 'SELECT 1')",
    "SELECT scd2_engine.amend('ann.h', expired_before => now())",
    "SELECT scd2_engine.record_failure('ann.h')",
]


@pytest.mark.both_editions
def test_only_the_owner_may(shop):
    shop.ann.execute("CALL scd2.merge_all()")
    assert value(shop.bob, "SELECT count(*) FROM bob.h") == 0

    shop.ann.execute("ALTER TABLE ann.log RENAME v TO w; GRANT ALL ON ann.h TO PUBLIC")
    for call in CALLS + PRIMITIVES:
        with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
            shop.bob.execute(call)
    for call in reversed(CALLS):
        shop.ann.execute(call)

    shop.ann.execute("DELETE FROM ann.log WHERE id = 1")
    shop.ann.execute("CALL scd2.merge('ann.h', full_refresh => true)")
    rows = shop.ann.execute("SELECT id, w FROM ann.h ORDER BY valid_from").fetchall()
    assert rows == [(2, "secret 2"), (2, "secret 3")]


def test_a_superuser_runs_the_owners_code_as_the_owner(shop, db):
    shop.ann.execute("CALL scd2.merge_all()")
    shop.ann.execute("""
        CREATE TABLE ann.seen (who text);
        CREATE FUNCTION ann.note() RETURNS trigger LANGUAGE plpgsql
        AS $$BEGIN INSERT INTO ann.seen VALUES (current_user); RETURN NULL; END$$;
        CREATE TRIGGER note AFTER DELETE ON ann.h EXECUTE FUNCTION ann.note()""")
    db.execute("CALL scd2.expire('ann.h', '2025-01-02')")
    db.execute("CALL scd2.erase('ann.h', 'current_user <> session_user', force => true)")
    assert value(db, "SELECT count(*) FROM ann.h") == 0
    assert db.execute("TABLE ann.seen").fetchall() == [(shop.ann.info.user,)] * 2


@pytest.mark.both_editions
def test_a_failure_is_public_but_its_text_is_not(shop):
    warnings = []
    shop.ann.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    shop.ann.execute("ALTER TABLE ann.h ADD CHECK (v::int > 0)")
    with pytest.raises(errors.DataException, match=r"could not merge: ann\.h") as failure:
        shop.ann.execute("CALL scd2.merge_all()")

    assert "secret" in warnings[0]
    assert "secret" not in str(failure.value)
    shop.ann.execute("GRANT SELECT ON ann.h TO PUBLIC")
    failed = "SELECT target::text FROM scd2.status WHERE last_failed_at IS NOT NULL"
    assert value(shop.bob, failed) == "ann.h"
    for table in ("targets", "runs"):
        assert "secret" not in str(shop.bob.execute(f"TABLE scd2.{table}").fetchall())


@pytest.mark.both_editions
@pytest.mark.parametrize("ending", ["cancel", "lock_timeout", "drop"])
def test_while_merge_all_waits(db, dsn, ending):
    for name in ("a", "b", "c"):
        db.execute(f"CREATE SCHEMA {name}; {HISTORY.format(name)}")
    outcome = []

    def merge_all():
        try:
            caller.execute("CALL scd2.merge_all()")
        except psycopg.Error as error:
            outcome.append(error.sqlstate)

    with psycopg.connect(dsn, autocommit=True) as caller:
        if ending == "lock_timeout":
            caller.execute("SET lock_timeout = '200ms'")
        thread = threading.Thread(target=merge_all)
        with db.transaction():
            db.execute("SELECT scd2.set_option('b.h', 'on_tie', 'pick')")
            thread.start()
            blocked = f"SELECT pg_blocking_pids({caller.info.backend_pid}) <> '{{}}'"
            wait_until(lambda: outcome or value(db, blocked))
            if ending == "drop":
                db.execute("DROP TABLE b.h")
            else:
                if ending == "cancel":
                    caller.cancel()
                thread.join()
        thread.join()

    runs = db.execute("SELECT target || ' ' || status FROM scd2.runs ORDER BY run_id")
    assert (outcome, [run for (run,) in runs]) == {
        "cancel": (["57014"], ["a.h succeeded"]),
        "lock_timeout": (["22000"], ["a.h succeeded", "b.h failed", "c.h succeeded"]),
        "drop": ([], ["a.h succeeded", "c.h succeeded"]),
    }[ending]

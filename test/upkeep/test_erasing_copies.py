"""scd2.erase and the copies of other roles and other sessions."""

import threading

import psycopg
import pytest
from psycopg import errors

from support.ledger import value, wait_until

ERASE = "CALL scd2.erase('ann.h', 'id IN (SELECT id FROM ann.requests)', force => true)"
SOURCES = ["source => 'bob.open'", "source_query => 'SELECT id, v FROM bob.open'"]


def copy_for_bob(shop, source):
    shop.ann.execute("CALL scd2.merge('ann.h'); GRANT SELECT ON ann.h TO PUBLIC")
    shop.ann.execute("CREATE TABLE ann.requests AS SELECT 1 AS id")
    shop.bob.execute(f"""
        CREATE VIEW bob.open AS SELECT id, v FROM ann.h WHERE valid_to IS NULL;
        SELECT scd2.apply(scd2.define('bob.copy', {source}, key => 'id', strategy => 'check'))""")


def keys(db, table):
    return value(db, f"SELECT array_agg(DISTINCT id) FROM {table}")


@pytest.mark.both_editions
@pytest.mark.parametrize("source", SOURCES)
def test_a_copy_out_of_reach_is_named(shop, source):
    copy_for_bob(shop, source)
    with pytest.raises(errors.DependentObjectsStillExist, match=r"ann\.h: bob\.copy\n"):
        shop.ann.execute(ERASE)
    assert keys(shop.ann, "ann.h") == [1, 2]

    shop.ann.execute(ERASE.replace("force", "cascade => false, force"))
    assert (keys(shop.ann, "ann.h"), keys(shop.bob, "bob.copy")) == ([2], [1, 2])


@pytest.mark.both_editions
def test_a_table_of_the_same_name_is_no_reason_to_refuse(shop):
    shop.bob.execute("""
        SELECT scd2.define('bob.copy', source_query => 'SELECT id, v FROM bob.h', key => 'id',
                           strategy => 'check')""")
    shop.ann.execute("CALL scd2.merge('ann.h'); CALL scd2.erase('ann.h', 'id = 1', force => true)")
    assert keys(shop.ann, "ann.h") == [2]


@pytest.mark.parametrize("source", SOURCES)
def test_a_superuser_reaches_it_though_neither_owner_can_read_the_other(shop, db, source):
    copy_for_bob(shop, source)
    db.execute(ERASE)
    assert (keys(db, "ann.h"), keys(db, "bob.copy")) == ([2], [2])


@pytest.mark.both_editions
def test_a_run_that_is_filling_the_copy_is_waited_for(db, dsn):
    db.execute("""
        CREATE TABLE log AS SELECT id, current_date AS at FROM generate_series(1, 2) id;
        SELECT scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'));
        SELECT scd2.define('copy', source_query => 'SELECT id FROM h', key => 'id',
                           strategy => 'check')""")
    with psycopg.connect(dsn, autocommit=True) as eraser:
        call = "CALL scd2.erase('h', 'id = 1', force => true)"
        thread = threading.Thread(target=eraser.execute, args=[call])
        with db.transaction():
            db.execute("CALL scd2.merge('copy')")
            thread.start()
            blocked = f"SELECT pg_blocking_pids({eraser.info.backend_pid}) <> '{{}}'"
            wait_until(lambda: value(db, blocked) or not thread.is_alive())
        thread.join()
    assert (keys(db, "h"), keys(db, "copy")) == ([2], [2])

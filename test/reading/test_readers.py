"""What the reading functions cost, and whom they serve."""

import re
import uuid

import psycopg
import pytest
from psycopg import errors

from support import Cluster
from support.ledger import value

HISTORIES = """
CREATE TABLE accounts AS
SELECT id, id % 2500 AS customer_id, nullif(id % 2, 0) AS branch, day AS status,
       make_date(2025, 1, day)::timestamptz AS at
FROM generate_series(1, 5000) id, generate_series(2, 8, 3) day;
CREATE TABLE customers AS
SELECT customer_id, branch, day AS city, make_date(2025, 1, day)::timestamptz AS at
FROM generate_series(0, 2499) customer_id, (VALUES (1), (NULL)) b (branch),
     generate_series(1, 7, 3) day;
CREATE VIEW main_customers AS SELECT * FROM customers WHERE branch = 1;
SELECT scd2.apply(scd2.define('account', source => 'accounts', key => 'id', updated_at => 'at')),
       scd2.apply(scd2.define('customer', source => 'main_customers', key => 'customer_id',
                              updated_at => 'at')),
       scd2.apply(scd2.define('local_customer', source => 'customers', key => 'customer_id, branch',
                              updated_at => 'at'));
SELECT scd2.create_timeline('one_column', 'account, customer', 'status, city'),
       scd2.create_timeline('two_columns', 'account, local_customer', 'status, city');
ANALYZE
"""

# For one account, with the number of rows that each gives.
READS = {
    "scd2.changes(NULL::account, key_filter => 'id = 7')": 3,
    "scd2.changes(NULL::account, '2025-01-03', '2025-01-09', 'id = 7', net => true)": 1,
    "scd2.states(NULL::account, '2025-01-01', '2025-01-11', key_filter => 'id = 7')": 9,
    "one_column WHERE id = 7": 5,
    "two_columns WHERE id = 7": 5,
    "two_columns WHERE id = 8": 5,
}


@pytest.fixture(scope="module")
def loaded(module_dsn):
    with psycopg.connect(module_dsn, autocommit=True) as db:
        db.execute(HISTORIES)
    return module_dsn


@pytest.fixture
def reader(loaded):
    with psycopg.connect(loaded, autocommit=True) as db:
        yield db


@pytest.mark.parametrize("read", READS)
def test_one_key_is_read_by_index(reader, read):
    with reader.transaction():
        assert value(reader, f"SELECT count(*) FROM {read}") == READS[read]
        scanned, fetched = reader.execute(
            "SELECT sum(seq_tup_read), sum(idx_tup_fetch) FROM pg_stat_xact_user_tables"
            " WHERE schemaname = 'public'"
        ).fetchone()
    assert scanned == 0
    assert fetched < 50


@pytest.mark.parametrize("view", ["one_column", "two_columns"])
def test_null_keys_do_not_compare_all_rows_with_all(reader, view):
    plan = "\n".join(row for (row,) in reader.execute(f"EXPLAIN ANALYZE TABLE {view}"))
    assert "rows=25000" in plan.splitlines()[0].split("actual")[1]
    removed = re.findall(r"Rows Removed by Join Filter: (\d+)", plan)
    assert sum(map(int, removed)) < 100_000


def test_a_huge_range_is_cancelled_and_needs_no_more_memory(reader):
    """The server's peak is read from Linux, for a short range and then for one of years."""
    reader.execute("SET work_mem = '64kB'")
    states = "SELECT count(*) FROM scd2.states(NULL::account, '2025-02-01', %s, 'minute', 'id = 7')"
    peak = r"SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::int * 1024"
    assert reader.execute(states, ["2025-02-11"]).fetchone() == (14_400,)
    before = value(reader, peak)
    assert reader.execute(states, ["2025-06-01"]).fetchone() == (172_800,)
    assert value(reader, peak) - before < 2_000_000

    reader.execute("SET statement_timeout = '200ms'")
    with pytest.raises(errors.QueryCanceled):
        reader.execute(states, ["9999-01-01"])


@pytest.mark.parametrize("read", READS)
def test_readers_have_their_own_rights(reader, read):
    role = f"reader_{uuid.uuid4().hex}"
    count = f"SELECT count(*) FROM {read}"
    with reader.transaction(force_rollback=True):
        reader.execute(f"CREATE ROLE {role}")
        reader.execute(
            f"GRANT SELECT ON one_column, two_columns, customer, local_customer TO {role}"
        )
        with pytest.raises(errors.InsufficientPrivilege, match="account"), reader.transaction():
            reader.execute(f"SET LOCAL ROLE {role}; {count}")

        reader.execute(f"GRANT SELECT ON account TO {role}; SET LOCAL ROLE {role}")
        assert value(reader, count) == READS[read]

        reader.execute("RESET ROLE; ALTER TABLE account ENABLE ROW LEVEL SECURITY")
        reader.execute(f"CREATE POLICY few ON account USING (id < 5); SET LOCAL ROLE {role}")
        assert value(reader, count) == 0


def test_a_member_who_does_not_inherit_can_create_views(reader):
    owner, member = (f"{who}_{uuid.uuid4().hex}" for who in ("owner", "member"))
    with reader.transaction(force_rollback=True):
        reader.execute(f"CREATE ROLE {owner}; CREATE ROLE {member} NOINHERIT IN ROLE {owner}")
        reader.execute(f"GRANT CREATE ON SCHEMA public TO {owner}")
        reader.execute(f"ALTER TABLE account OWNER TO {owner}; SET LOCAL ROLE {member}")
        reader.execute("SELECT scd2.create_views('account'), scd2.create_views('account')")
        reader.execute(f"SET LOCAL ROLE {owner}")
        assert value(reader, "SELECT count(*) FROM account_current") == 5000


def test_on_a_standby(cluster):
    with cluster.connect() as db:
        db.execute(HISTORIES)
    with Cluster() as standby:
        standby.basebackup(cluster)
        standby.start()
        with standby.connect() as db:
            assert {read: value(db, f"SELECT count(*) FROM {read}") for read in READS} == READS
            query = value(db, "SELECT scd2.timeline('account, customer', 'city')")
            assert value(db, f"SELECT count(*) FROM ({query}) t WHERE id = 7") == 3
            assert "scd2.define" in value(db, "SELECT scd2.definition_sql('account')")

"""A small warehouse: a customer dimension from a partial feed, and facts that point into it."""

import random
from dataclasses import replace

import pytest

from property import reference
from property.buckets import DAY, jan
from property.model import Definition, Row
from property.seeded import EFFORTS, SEED

SCHEMA = """
DROP SCHEMA IF EXISTS star CASCADE; CREATE SCHEMA star; SET search_path = star;
CREATE TABLE feed (customer_id int, city text, tier text, email text, last_login text,
    created_at timestamptz, closed boolean, changed_at timestamptz, loaded_at timestamptz);
CREATE TABLE dim_customer (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, LIKE feed,
    valid_from timestamptz NOT NULL, valid_to timestamptz, is_deleted boolean NOT NULL,
    is_current boolean NOT NULL, n int NOT NULL, written_at timestamptz NOT NULL);
CREATE UNIQUE INDEX ON dim_customer (customer_id) WHERE is_current;
CREATE TABLE orders (customer_id int, ordered_at timestamptz, is_new boolean DEFAULT true,
    sk int NOT NULL DEFAULT -1 REFERENCES dim_customer ON DELETE SET DEFAULT);
SELECT scd2.define('dim_customer', source => 'feed', key => 'customer_id',
    updated_at => 'changed_at', loaded_at => 'loaded_at', lookback => '0', deleted_when => 'closed',
    hard_deletes => 'new_record', overwrite_cols => 'email', update_cols => 'last_login',
    partial_cols => '*', first_valid_from => 'created_at', column_names =>
    '{"is_current": "is_current", "version_number": "n", "written_at": "written_at"}');
INSERT INTO dim_customer (sk, customer_id, city, changed_at, valid_from, is_deleted, is_current, n,
    written_at) OVERRIDING SYSTEM VALUE
VALUES (-1, -1, 'unknown', '1900-01-01', '1900-01-01', false, true, 1, '1900-01-01')"""

# The same definition in the terms of the model.
RULES = Definition(
    deleted_when="gone",
    hard_deletes="new_record",
    overwrite_cols="email",
    update_cols="login",
    partial_cols="*",
    first_valid_from="born",
)
CITIES = {"1": "Oslo", "2": "Lima", "3": "Bonn"}

WITHIN = """d.customer_id = o.customer_id AND NOT d.is_deleted
    AND tstzrange(d.valid_from, d.valid_to) @> o.ordered_at"""

# Only new orders are looked up, and those of customers with a row that was written since.
LOOK_UP = f"""UPDATE orders o
SET is_new = false, sk = coalesce((SELECT d.sk FROM dim_customer d WHERE {WITHIN}), -1)
WHERE is_new OR customer_id IN (SELECT customer_id FROM dim_customer WHERE written_at > %s)"""

OFFENDERS = {
    "a version does not end where the next begins": """
        SELECT sk FROM (SELECT *, lead(valid_from) OVER (PARTITION BY customer_id
            ORDER BY valid_from) AS next FROM dim_customer) d
        WHERE valid_to IS DISTINCT FROM next""",
    "a customer has not exactly one open row": """
        SELECT customer_id FROM dim_customer GROUP BY 1
        HAVING count(*) FILTER (WHERE valid_to IS NULL) <> 1""",
    "a flag or a number is wrong": """
        SELECT sk FROM (SELECT *, row_number() OVER (PARTITION BY customer_id
            ORDER BY valid_from) AS place FROM dim_customer) d
        WHERE n <> place OR is_current <> (valid_to IS NULL)""",
    "an order lies outside its version": f"""
        SELECT o::text FROM orders o JOIN dim_customer d USING (sk)
        WHERE sk <> -1 AND NOT ({WITHIN})""",
    "an order of a known customer points to the unknown one": f"""
        SELECT o::text FROM orders o JOIN dim_customer d ON {WITHIN} WHERE o.sk = -1""",
    "the unknown member was written": """
        SELECT sk FROM dim_customer WHERE sk = -1 AND written_at <> '1900-01-01'""",
    "verify reports a problem": "SELECT problem FROM scd2.verify('dim_customer')",
}


def customer_rows(rng, customer):
    """One full row, and then rows that hold only what changed. Some close the account."""
    born = jan(rng.randint(1, 20))
    choices = {
        "v": list(CITIES),
        "note": ["tin", "gold"],
        "email": [f"{name}{customer}@example.com" for name in "abc"],
        "login": [f"session {number}" for number in range(9)],
    }
    rows = []
    for day in sorted(rng.sample(range(5, 90), rng.randint(1, 9))):
        is_full = not rows or rows[-1].gone
        sent = list(choices) if is_full else rng.sample(list(choices), rng.randint(1, 2))
        row = Row(
            customer, born + day * DAY, born=born, **{c: rng.choice(choices[c]) for c in sent}
        )
        rows.append(replace(row, gone=not is_full and rng.random() < 0.1))
    return rows


def versions(rows):
    """What the dimension must hold after these rows, in the order of its columns."""
    return [
        (
            *(v.row.id, CITIES.get(v.row.v), v.row.note, v.row.email, v.row.login),
            reference.first_start(RULES, v) if v is chain[0] else v.valid_from,
            *(v.valid_to, v.is_deleted),
        )
        for _, chain in sorted(reference.rebuild(RULES, rows).items())
        for v in chain
    ]


def load(cursor, rows, orders, loaded_at):
    with cursor.copy("COPY feed FROM stdin") as copy:
        for r in rows:
            copy.write_row(
                (r.id, CITIES.get(r.v), r.note, r.email, r.login, r.born, r.gone, r.at, loaded_at)
            )
    cursor.executemany("INSERT INTO orders (customer_id, ordered_at) VALUES (%s, %s)", orders)


@pytest.mark.both_editions
@pytest.mark.parametrize("effort", EFFORTS)
def test_loads_in_shuffled_batches(connection, effort):
    rng = random.Random(SEED)
    customers, batches = 40 * effort, 8
    rows = [row for customer in range(customers) for row in customer_rows(rng, customer)]
    rng.shuffle(rows)
    # Some orders are of customers that the feed never names.
    orders = [(rng.randrange(customers + 3), jan(rng.uniform(1, 120))) for _ in range(len(rows))]

    cursor = connection.cursor()
    cursor.execute(SCHEMA)
    delivered = []
    for batch in range(batches):
        ((looked_up,),) = cursor.execute("SELECT max(written_at) FROM dim_customer")
        delivered += rows[batch::batches]
        load(cursor, rows[batch::batches], orders[batch::batches], jan(200 + batch))
        cursor.execute("CALL scd2.merge('dim_customer')")
        cursor.execute(LOOK_UP, [looked_up])

        for fault, query in OFFENDERS.items():
            assert cursor.execute(query).fetchall() == [], fault
        cursor.execute(
            "SELECT customer_id, city, tier, email, last_login, valid_from, valid_to, is_deleted"
            " FROM dim_customer WHERE sk <> -1 ORDER BY customer_id, valid_from"
        )
        assert cursor.fetchall() == versions(delivered)

    cursor.execute(
        "SELECT count(*) FILTER (WHERE sk = -1), count(*) FILTER (WHERE ordered_at < changed_at)"
        " FROM orders JOIN dim_customer USING (sk)"
    )
    assert min(cursor.fetchone()) > 0, "no order is unknown, or none came before its customer's row"
    cursor.execute("RESET search_path")

"""Facts that follow a history: looking all of them up, and small runs beside many of them.

The SQL is written for these tables: it knows that no key is NULL, and that no fact has a value yet.
"""

from dataclasses import replace

from bench.data import table
from bench.histories import CONSTANT, portable
from bench.model import Case, Fixture, Side, fingerprint

CUSTOMERS = "bench.scaled(100000)"
OPTIONS = "key => 'id', updated_at => 'at'"
FIRST = "date '2025-01-01'"

# Version n of a customer begins on day 60 * n, so arithmetic gives the right answer.
log = table(
    "bench.buyer_log",
    f"""SELECT id, id * 10 + n AS version, {FIRST} + 60 * n AS at
        FROM generate_series(0, 4) n, generate_series(1, {CUSTOMERS}) id""",
)
buyers = Fixture(
    "run.buyers",
    [
        f"SELECT scd2.define('run.buyers', source => '{log.name}', {OPTIONS})",
        "CALL scd2.merge('run.buyers')",
        "VACUUM (FREEZE, ANALYZE) run.buyers",
    ],
    [log],
)
orders = table(
    "bench.orders",
    f"""SELECT n, 1 + floor(bench.unit(n, 1) * {CUSTOMERS})::int AS id,
               {FIRST} + floor(bench.unit(n, 2) * 365)::int AS day, NULL::int AS version
        FROM generate_series(1, bench.scaled(5000000)) n""",
)


def looking_up(role: str, statement: str) -> Side:
    return Side(
        role=role,
        needs=[buyers, orders],
        prepare=[
            "DROP TABLE IF EXISTS run.orders",
            f"CREATE TABLE run.orders (LIKE {orders.name})",
            "CALL scd2.link('run.orders', 'run.buyers', at => 'day', columns => 'version')",
            f"INSERT INTO run.orders TABLE {orders.name}",
            "VACUUM ANALYZE run.orders",
            "CHECKPOINT",
        ],
        run=[statement],
        result=fingerprint("SELECT n, version FROM run.orders"),
        expected=fingerprint(
            f"SELECT n, id * 10 + least((day - {FIRST}) / 60, 4) FROM {orders.name}"
        ),
    )


BY_HAND = """UPDATE run.orders o SET version = b.version FROM run.buyers b
             WHERE b.id = o.id AND o.day >= b.valid_from
               AND (o.day < b.valid_to OR b.valid_to IS NULL)"""
look_up = replace(looking_up("scd2", "CALL scd2.look_up('run.orders')"), goal=1, max_megabytes=64)


def late_rows(role: str, count: int) -> Side:
    """Twenty late rows of a key with 100 facts, each merged by itself."""
    log, target, facts = (f"run.{name}_{count}" for name in ("shop_log", "shops", "sales"))
    steps = [
        f"CREATE TABLE {log} AS SELECT id, 0 AS v, {FIRST} AS at FROM generate_series(1, 100) id",
        f"""CREATE TABLE {facts} AS
            SELECT CASE WHEN n <= 100 THEN 1 ELSE 2 + n % 99 END AS id,
                   {FIRST} + n % 50 AS at, 0 AS v
            FROM generate_series(1, 100 + bench.scaled({count})) n""",
        f"CREATE INDEX ON {facts} (id)",
        f"SELECT scd2.define('{target}', source => '{log}', {OPTIONS})",
        f"CALL scd2.merge('{target}')",
        f"VACUUM ANALYZE {facts}",
        f"CALL scd2.link('{facts}', '{target}', at => 'at', columns => 'v')",
    ]
    return Side(
        role=role,
        needs=[Fixture(facts, steps)],
        run=[
            step
            for n in range(1, 21)
            for step in (
                f"INSERT INTO {log} VALUES (1, {n}, {FIRST} + 31 - {n})",
                f"CALL scd2.merge('{target}')",
            )
        ],
        rollback=True,
        result=fingerprint(f"SELECT id, at, v FROM {facts}"),
        expected=fingerprint(f"""
            SELECT id, at, CASE WHEN id > 1 OR at < {FIRST} + 11 THEN 0
                                ELSE greatest({FIRST} + 31 - at, 1) END FROM {facts}"""),
        goal=CONSTANT,
    )


CASES = [
    Case(
        "look up five million facts",
        [look_up, portable(look_up), looking_up("sql", BY_HAND)],
    ),
    Case(
        "late rows, beside ten times the linked facts",
        [late_rows("small", 100_000), late_rows("large", 1_000_000)],
    ),
]

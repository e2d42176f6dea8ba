"""A run over a price list with its own periods, of which 1% have changed since the last run."""

from bench.data import table, workload
from bench.histories import changing, in_each_form, index
from bench.model import Case, Fixture

prices = workload("prices")
# One product in twenty had another price in its third period, or lacked its last one.
THIRD = "valid_from = timestamptz '2025-01-01' + (id % 60 + 120) * interval '24 hours'"
earlier = table(
    "bench.prices_earlier",
    f"""SELECT id, (price + CASE WHEN id % 40 = 8 AND {THIRD} THEN 100 ELSE 0 END)::numeric(10, 2)
                   AS price, plan, valid_from, valid_to
        FROM bench.prices WHERE NOT (id % 40 = 1 AND valid_to IS NULL)""",
    needs=[prices],
)


def history(source: str, data: Fixture) -> Fixture:
    rows = f"""SELECT id, price, plan, lower(valid) AS valid_from, upper(valid) AS valid_to
               FROM (SELECT id, price, plan,
                            unnest(range_agg(tstzrange(valid_from, valid_to))) AS valid
                     FROM {source} GROUP BY id, price, plan) versions
               ORDER BY id, valid_from"""
    return table(f"{source}_history", rows, needs=[data])


def define(source: str) -> str:
    return f"""SELECT scd2.define('run.prices_scd2', source => '{source}', key => 'id',
                                  strategy => 'periods', updated_at => 'valid_from',
                                  valid_until => 'valid_to')"""


MERGE = "CALL scd2.merge('run.prices_scd2')"
before, answer = history(earlier.name, earlier), history("bench.prices", prices)
ours = Fixture(
    "run.prices_scd2",
    [
        define(earlier.name),
        MERGE,
        "SELECT scd2.set_option('run.prices_scd2', 'source', 'bench.prices')",
        "VACUUM (FREEZE, ANALYZE) run.prices_scd2",
    ],
    needs=[earlier],
)
theirs = table(
    "bench.prices_sql", f"TABLE {before.name}", index("bench.prices_sql", "id"), needs=[before]
)
by_scd2 = changing("scd2", ours, answer, MERGE, goal=6)
by_sql = changing("sql", theirs, answer, f"CALL bench.periods('{theirs.name}')")

CASES = [Case("Periods run, 1% changed, prices", [*in_each_form(by_scd2), by_sql])]

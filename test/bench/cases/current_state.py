"""A check run over a table in which 1% of the rows have changed since the day before."""

from datetime import date

from bench.data import table, workload
from bench.histories import FIRST_DAY, changing, changing_floor, in_each_form, index
from bench.model import Case, Fixture

TODAY = date(2025, 1, 2)
CHANGED = "id % 100 = 0"
COMPARED = "id, name, email, city, status, updated_at, valid_from, valid_to"


def versions(source: str, since: date, valid_to: str) -> str:
    return f"""SELECT *, timestamptz '{since}' AS valid_from, {valid_to}::timestamptz AS valid_to,
                      md5(id || '|' || timestamptz '{since}') AS scd_id FROM {source}"""


def define(target: str, source: str) -> str:
    return f"""SELECT scd2.define('{target}', source => '{source}', key => 'id',
                                  strategy => 'check', check_cols => 'name, email, city, status',
                                  column_names => '{{"scd_id": "scd_id"}}')"""


def merge(target: str, as_of: date) -> str:
    return f"CALL scd2.merge('{target}', as_of => '{as_of}')"


yesterday = table(
    "bench.customers_yesterday",
    f"""SELECT id, name, email, CASE WHEN {CHANGED} THEN 'elsewhere' ELSE city END AS city,
               status, updated_at FROM bench.customers ORDER BY id""",
    needs=[workload("customers")],
)
answer = table(
    "bench.customers_history",
    versions(yesterday.name, FIRST_DAY, f"CASE WHEN {CHANGED} THEN '{TODAY}' END")
    + " UNION ALL "
    + versions(f"bench.customers WHERE {CHANGED}", TODAY, "NULL"),
    needs=[yesterday],
)
theirs = table(
    "bench.customers_sql",
    versions(yesterday.name, FIRST_DAY, "NULL") + " ORDER BY id",
    index("bench.customers_sql", "id"),
    needs=[yesterday],
)
ours = Fixture(
    "run.customers_scd2",
    [
        define("run.customers_scd2", yesterday.name),
        merge("run.customers_scd2", FIRST_DAY),
        "SELECT scd2.set_option('run.customers_scd2', 'source', 'bench.customers')",
        "VACUUM (FREEZE, ANALYZE) run.customers_scd2",
    ],
    needs=[yesterday],
)
by_scd2 = changing("scd2", ours, answer, merge(ours.name, TODAY), columns=COMPARED, goal=9)

CASES = [
    Case(
        "Check run, 1% changed, customers",
        [
            *in_each_form(by_scd2),
            changing(
                "sql", theirs, answer, f"CALL bench.staged_snapshot('{theirs.name}', '{TODAY}')"
            ),
            changing_floor(
                theirs, answer, "SELECT count(updated_at) FROM bench.customers", "id", TODAY
            ),
        ],
    )
]

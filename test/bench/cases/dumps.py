"""A first load of 30 daily dumps."""

from bench.data import table, workload
from bench.histories import TARGET, building, building_floor, in_each_form, index
from bench.model import Case

SOURCE = "bench.customer_dumps"

answer = table(
    "bench.customer_dumps_history",
    f"""SELECT id, name, email, city, status, lower(valid) AS dumped_at,
               lower(valid) AS valid_from, upper(valid) AS valid_to
        FROM (SELECT id, name, email, city, status,
                     unnest(range_agg(tstzrange(dumped_at, next_dump))) AS valid
              FROM {SOURCE}
              JOIN (SELECT dumped_at, lead(dumped_at) OVER (ORDER BY dumped_at) AS next_dump
                    FROM {SOURCE} GROUP BY dumped_at) dumps USING (dumped_at)
              GROUP BY id, name, email, city, status) versions
        ORDER BY id, valid_from""",
    needs=[workload("customer_dumps")],
)
define = f"""SELECT scd2.define('{TARGET}', source => '{SOURCE}', key => 'id',
                                updated_at => 'dumped_at', strategy => 'dumps')"""

CASES = [
    Case(
        "Backfill of 30 dumps, customers",
        [
            *in_each_form(
                building("scd2", answer, f"CALL scd2.merge('{TARGET}')", prepare=[define], goal=5)
            ),
            building("sql", answer, f"CALL bench.stacked_dumps('{TARGET}')", index(TARGET, "id")),
            building_floor(answer, f"SELECT count(status) FROM {SOURCE}", index(TARGET, "id")),
        ],
    )
]

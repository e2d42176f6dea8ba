"""point_in_time_join on keys with many versions, and timelines with a full join."""

import pytest

from dbt_project import add_events, column, value

pytestmark = pytest.mark.both_editions

FACTS = 600
# The history has a column "sold" too, and its key is a number of another type.
JOIN = """
select f.n, h.v from (select n, id as buyer, at as sold from facts) f
{{ scd2.point_in_time_join(ref('h'), 'h', 'buyer', 'sold', join='KIND') }}"""


def test_point_in_time_join_reads_one_version_for_each_fact(project, psql):
    psql.execute(f"""
        CREATE TABLE deep AS
        SELECT nullif(n % 2, 0) AS id, n::text AS v, 0 AS sold,
               timestamptz '2020-01-01Z' + n * interval '24 hours' AS at
        FROM generate_series(1, {FACTS}) n;
        CREATE TABLE facts AS SELECT v::int AS n, id::numeric, at + '30 hours' AS at FROM deep;
        INSERT INTO facts VALUES (0, 1.2, '2021-01-01')""")
    project.history("h", "select * from deep")
    for kind in ("left", "inner"):
        project.model(f"{kind}_joined", JOIN.replace("KIND", kind))
    project.model("right_joined", JOIN.replace("KIND", "right").replace("'sold'", "'f.sold'"))
    project.run("run")

    counts = "SELECT count(*), count(*) FILTER (WHERE v = n::text) FROM mart.{}_joined"
    for kind, rows in {"left": FACTS + 1, "inner": FACTS, "right": FACTS}.items():
        assert psql.execute(counts.format(kind)).fetchone() == (rows, FACTS)

    plan = value(psql, "EXPLAIN (ANALYZE, TIMING off, FORMAT json) TABLE mart.left_joined")
    assert looked_at(plan[0]["Plan"]) < 20 * FACTS


def looked_at(step):
    rows = step["Actual Rows"] + sum(n for name, n in step.items() if "Rows Removed" in name)
    return rows * step["Actual Loops"] + sum(map(looked_at, step.get("Plans", ())))


def test_full_join_and_the_changes_of_a_timeline(project, psql):
    add_events(psql, (1, "a", 3))
    psql.execute("CREATE TABLE towns AS SELECT 2 AS id, 'Lima' AS town, now() AS at")
    project.history("h")
    project.history("t", "select * from towns")
    project.model(
        "line",
        """{{ scd2.timeline([ref('h'), ref('t')], ['v', 'town'], {'t': 'h.id'},
                            full_join=true) }}""",
    )
    project.run("run")
    assert column(psql, "SELECT concat(id, v, town) FROM mart.line ORDER BY 1") == ["1a", "2Lima"]

    psql.execute("SELECT scd2.create_timeline('mart.made', 'mart.h', 'v')")
    source = {"name": "kept", "schema": "mart", "tables": [{"name": "made"}]}
    project.write_yaml("models/kept.yml", {"sources": [source]})
    project.model(
        "changed",
        "select action from {{ scd2.changes(source('kept', 'made'), '2025-01-01') }} c",
    )
    project.run("run", "-s", "changed")
    assert column(psql, "TABLE mart.changed") == ["insert"]

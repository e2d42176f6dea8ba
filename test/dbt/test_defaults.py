"""What a config leaves out is the server's to infer, and is taken back if it was given before."""

import pytest

from dbt_project import add_events, chains, column, value

pytestmark = pytest.mark.both_editions

STATE = "select * from {{ source('raw', 'state') }}"


def given(psql, name):
    query = f"SELECT name FROM scd2.explain('mart.{name}') WHERE reason LIKE 'given%'"
    return set(column(psql, query + " AND kind = 'option'")) - {"source_query", "key"}


def test_a_bare_config_follows_a_late_row_and_a_new_column(project, psql):
    project.history("h")
    add_events(psql, (1, "a", 1), (1, "c", 20))
    project.run("run")
    assert given(psql, "h") == {"updated_at"}

    # A new column alone must not be what makes the run read old days.
    add_events(psql, (1, "b", 3))
    project.run("run")
    after_the_late_row = chains(psql, "h")

    psql.execute("ALTER TABLE log ADD extra int; INSERT INTO log VALUES (1, 'd', '2025-01-25', 7)")
    project.run("run")
    assert column(psql, "SELECT v FROM mart.h WHERE extra = 7") == ["d"]
    assert after_the_late_row == "1a[1,3) 1b[3,20) 1c[20,)"


def test_an_option_can_be_taken_out(project, psql):
    options = {"check_cols": ["v"], "on_schema_change": "ignore", "lookback": 1}
    project.history("h", **options)
    project.snapshot("s", strategy="check", check_cols="all", hard_deletes="invalidate")
    project.override_snapshots()
    add_events(psql, (1, "a", 1))
    psql.execute("INSERT INTO state VALUES (1, 'a')")
    project.run("build")
    assert given(psql, "h") == {"updated_at", *options}

    project.history("h")
    project.snapshot("s", strategy="check", check_cols="all")
    add_events(psql, (1, "a", 2))
    psql.execute("ALTER TABLE log ADD extra int DEFAULT 7; UPDATE state SET id = 2")
    project.run("build")
    assert given(psql, "h") == {"updated_at"}
    assert chains(psql, "h") == "1a[1,2) 1a[2,)"
    assert value(psql, "SELECT max(extra) FROM mart.h") == 7
    assert column(psql, "SELECT dbt_valid_to FROM mart.s") == [None, None]


def test_the_strategy_is_inferred(project, psql):
    psql.execute("ALTER TABLE state ADD PRIMARY KEY (id), ADD until timestamp")
    psql.execute("INSERT INTO state VALUES (1, 'a', '2025-01-01'), (2, 'z', '2025-01-01')")
    project.model("compared", STATE, materialized="scd2", unique_key="id")
    project.history("spans", STATE, valid_until="until")
    project.model("staged", "select id as code, v, at from {{ source('raw', 'state') }}")
    project.history("no_log", "select * from {{ ref('staged') }}", unique_key="code")
    project.history("by_value", STATE, unique_key="v")
    project.history("constant", "select 1 as id, date '2025-01-01' as at")
    errors = project.run("run", ok=False).errors()
    assert list(errors) == ["no_log"] and "it is no log" in errors["no_log"]
    assert column(psql, "SELECT strategy FROM scd2.definitions ORDER BY target::text") == [
        "log",
        "check",
        "log",
        "periods",
    ]

    # The target of an inferred "check" is the only copy of its past too.
    psql.execute("UPDATE state SET v = 'b' WHERE id = 1; DELETE FROM state WHERE id = 2")
    project.run("run", "-s", "compared", "--full-refresh", scd2_force=True)
    versions = "SELECT v, valid_to IS NULL FROM mart.compared ORDER BY v"
    assert psql.execute(versions).fetchall() == [("a", False), ("b", True), ("z", False)]


@pytest.mark.long
def test_all_in_a_snapshot(project, psql):
    """It is what dbt means by it, and the cure that the refusal for "*" names can be written."""
    psql.execute("ALTER TABLE state ADD _fivetran_synced int; INSERT INTO state VALUES (1, 'a')")
    project.override_snapshots()
    project.snapshot("s", strategy="check", check_cols="all")
    project.snapshot("cured", strategy="check", check_cols=["*", "v"], deleted_when="v = 'gone'")
    assert project.run("snapshot").run_by_scd2() == {"s", "cured"}
    psql.execute("UPDATE state SET _fivetran_synced = 1")
    project.run("snapshot", "-s", "s")
    assert value(psql, "SELECT count(*) FROM mart.s") == 2

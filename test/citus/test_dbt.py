"""dbt models whose SELECT reads a distributed table."""

import os
import sys

import psycopg
import pytest
from dbt_common.tests import disable_test_caching, enable_test_caching

from citus.calls import value
from support import ROOT

sys.path.append(str(ROOT / "test/dbt"))
from dbt_project import Project, add_events, chains

os.environ.update(DBT_SEND_ANONYMOUS_USAGE_STATS="false", DO_NOT_TRACK="1")

LOG = "{{ source('raw', 'log') }}"
SHARDS = "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'mart.history'::regclass"
INDEXES = "SELECT count(*) FROM pg_index WHERE indrelid = 'mart.history'::regclass"


@pytest.fixture(autouse=True, scope="module")
def parse_cache():
    enable_test_caching()
    yield
    disable_test_caching()


@pytest.fixture
def psql(citus):
    """A session of dbt's role, which has no special rights, and owns the distributed sources."""
    with citus.coordinator.connect() as admin:
        admin.execute("CREATE ROLE analyst LOGIN")
        admin.execute("ALTER ROLE analyst SET timezone = 'UTC'")
        admin.execute("CREATE SCHEMA mart AUTHORIZATION analyst")
        admin.execute("GRANT CREATE ON SCHEMA public TO analyst")
        with psycopg.connect(citus.coordinator.dsn(user="analyst"), autocommit=True) as connection:
            for table in ("log", "state"):
                connection.execute(f"CREATE TABLE {table} (id int, v varchar(5), at timestamptz)")
                connection.execute(f"SELECT create_distributed_table('{table}', 'id')")
            add_events(connection, (1, "a", 1), (1, "b", 5), (2, "a", 2), (3, "x", 3))
            yield connection
        admin.execute("DROP SCHEMA mart CASCADE")
        admin.execute("DROP OWNED BY analyst CASCADE")
        admin.execute("DROP ROLE analyst")


@pytest.fixture
def project(request, citus, psql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dsn = citus.coordinator.dsn(user="analyst")
    return Project(tmp_path / "project", dsn, **getattr(request, "param", {}))


@pytest.mark.parametrize("project", [{}, {"autocommit": True}], indirect=True, ids=str)
def test_a_model_of_a_staging_view(project, psql):
    project.model("staged", f"with source as (select * from {LOG}) select id, v, at from source")
    project.history(
        "history",
        "select * from {{ ref('staged') }} where v <> 'x'",
        indexes=[{"columns": ["v"]}],
        grants={"select": ["pg_monitor"]},
        post_hook="analyze {{ this }}",
        persist_docs={"relation": True},
    )
    project.model("latest", "select * from {{ scd2.current_rows(ref('history')) }} c")
    example = {"given": [{"id": 1, "v": "a", "at": "2025-01-01"}], "expect": [{"v": "a"}]}
    tests = ["scd2.valid_history", "scd2.no_missing_ranges"]
    tests += [{"scd2.expect_versions": {"arguments": example}}]
    project.write_yaml("models/tests.yml", {"models": [{"name": "history", "data_tests": tests}]})
    project.run("--warn-error", "build")
    assert chains(psql, "history") == "1a[1,5) 1b[5,) 2a[2,)"
    assert value(psql, SHARDS) == 4

    add_events(psql, (1, "c", 3))
    psql.execute("UPDATE log SET v = 'd' WHERE id = 2")
    project.run("--warn-error", "build")
    assert chains(psql, "history") == "1a[1,3) 1c[3,5) 1b[5,) 2d[2,)"
    assert value(psql, "SELECT count(*) FROM mart.latest") == 2
    assert value(psql, INDEXES) == 2


def test_samples_batches_and_a_full_refresh(project, psql):
    project.history("history", indexes=[{"columns": ["v"]}])
    project.run("run", "--empty")
    assert chains(psql, "history") == ""
    project.run("run", scd2_batch_size=2)
    assert chains(psql, "history") == "1a[1,5) 1b[5,) 2a[2,) 3x[3,)"
    psql.execute("DELETE FROM log WHERE id = 2")
    project.run("run", scd2_start="2025-01-02", scd2_end="2025-01-04", scd2_prune=True)
    assert chains(psql, "history") == "1a[1,5) 1b[5,) 3x[3,)"
    psql.execute("UPDATE log SET v = 'c' WHERE v = 'b'")
    project.run("run", "--full-refresh")
    assert chains(psql, "history") == "1a[1,5) 1c[5,) 3x[3,)"


def test_columns_come_and_grow(project, psql):
    project.history("history", f"select id, v, at from {LOG}")
    project.model("latest", "select id, v from {{ ref('history') }}")
    project.run("run")
    project.history("history", f"select id, v, at, upper(v) as loud from {LOG}")
    project.run("run")
    assert value(psql, "SELECT count(loud) FROM mart.history") == 4

    psql.execute("ALTER TABLE log ALTER v TYPE varchar(9)")
    add_events(psql, (2, "longer", 6))
    assert "so drop mart.latest," in project.run("run", ok=False).errors()["history"]
    psql.execute("DROP VIEW mart.latest")
    project.run("run")
    assert value(psql, "SELECT max(length(v)) FROM mart.latest") == 6


def test_a_contract_and_a_snapshot(project, psql):
    types = {"id": "int", "v": "varchar(5)"} | dict.fromkeys(
        ("at", "valid_from", "valid_to"), "timestamptz"
    )
    columns = [{"name": name, "data_type": type_} for name, type_ in types.items()]
    project.history("history", contract={"enforced": True})
    project.write_yaml("models/contract.yml", {"models": [{"name": "history", "columns": columns}]})
    project.override_snapshots()
    project.snapshot("snap", strategy="check", check_cols=["v"], hard_deletes="invalidate")
    psql.execute("INSERT INTO state SELECT id, 'a' FROM generate_series(1, 9) id")
    assert project.run("build").run_by_scd2() == {"history", "snap"}
    assert chains(psql, "history") == "1a[1,5) 1b[5,) 2a[2,) 3x[3,)"
    psql.execute("UPDATE state SET v = 'b' WHERE id = 1")
    psql.execute("DELETE FROM state WHERE id = 2")
    project.run("build")
    assert value(psql, "SELECT (count(*), count(dbt_valid_to))::text FROM mart.snap") == "(10,2)"


def test_a_first_run_that_fails_is_finished_by_the_next(project, psql):
    add_events(psql, (2, "tie", 2))
    project.history("history", indexes=[{"columns": ["v"]}])
    assert "tie" in project.run("run", ok=False).errors()["history"]
    psql.execute("DELETE FROM log WHERE v = 'tie'")
    project.run("run")
    assert chains(psql, "history") == "1a[1,5) 1b[5,) 2a[2,) 3x[3,)"
    assert value(psql, INDEXES) == 2


def test_what_cannot_work_leaves_no_table(project, psql):
    project.history("joined", f"select l.* from {LOG} l join {LOG} m using (id)")
    project.history("cast", f"select id::text, v, at from {LOG}")
    project.history("audited", audit=True)
    project.history("undone", keep_undo=1)
    errors = project.run("run", ok=False).errors()
    assert "can only filter its rows and compute columns" in errors["joined"]
    assert "which is not in the key" in errors["cast"]
    assert "An audit cannot take back a run" in errors["audited"]
    assert "keep_undo is not supported" in errors["undone"]
    assert value(psql, "SELECT count(*) FROM pg_tables WHERE schemaname = 'mart'") == 0

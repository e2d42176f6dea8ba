"""The macros for dbt run-operation."""

import pytest

from dbt_project import Project, add_events, chains, column

pytestmark = pytest.mark.both_editions


@pytest.mark.long
def test_erase_and_expire(project, psql):
    project.history("h")
    add_events(psql, (1, "a", 1), (1, "b", 3), (1, "c", 8), (2, "x", 1), (3, "it's", 1))
    project.run("run")
    assert "source" in project.operation("erase", ok=False, target="h", key_filter="id = 2").log
    psql.execute("DELETE FROM log WHERE id = 2")
    project.operation("erase", target="h", key_filter="id = 2")
    project.operation("erase", target="mart.h", key_filter="id = '3'", columns=["v"], force=True)
    project.operation("expire", target="h", older_than="2025-01-05", force=True)
    assert chains(psql, "h") == "1b[3,8) 1c[8,) 3[1,)"

    psql.execute("""SELECT scd2.define('other', source_query => 'SELECT v FROM mart.h',
                                       key => 'v', strategy => 'check')""")
    arguments = {"target": "h", "key_filter": "id = 3", "force": True}
    assert "cascade => false" in project.operation("erase", ok=False, **arguments).log
    project.operation("erase", cascade=False, **arguments)
    assert chains(psql, "h") == "1b[3,8) 1c[8,)"


@pytest.mark.long
def test_rename_column(project, psql):
    project.override_snapshots()
    project.history("h", "select id, v, at from log", check_cols=["v"])
    project.snapshot("s", strategy="check", check_cols="all")
    add_events(psql, (1, "a", 1))
    psql.execute("INSERT INTO state VALUES (1, 'a')")
    project.run("build")

    psql.execute("ALTER TABLE log RENAME v TO w; ALTER TABLE state RENAME v TO w")
    project.history("h", "select id, w, at from log", check_cols=["w"])
    assert "rename_column" in project.run("snapshot", ok=False).errors()["s"]
    for name in ("h", "s"):
        project.operation("rename_column", target=name, old_name="v", new_name="w")
    project.run("build", "--warn-error")
    assert column(psql, "SELECT w FROM mart.h UNION ALL SELECT w FROM mart.s") == ["a", "a"]


@pytest.mark.long
def test_bad_arguments_and_clones_change_nothing(project, psql, role_dsn, tmp_path):
    developer = Project(tmp_path / "developer", role_dsn, schema="developer")
    for each in (project, developer):
        each.history("h")
    add_events(psql, (1, "a", 1))
    project.run("run")
    developer.run("clone", "--state", str(project.path / "target"))

    everything = {"key_filter": "true", "force": True}
    for each, arguments, message in (
        (project, {"target": "h"}, "needs the argument key_filter"),
        (project, {"target": "h", "columns": [], **everything}, "columns is empty"),
        (project, {"target": "missing", **everything}, "missing"),
        (developer, {"target": "h", **everything}, "no definition"),
    ):
        assert message in each.operation("erase", ok=False, **arguments).log
    assert chains(psql, "h") == "1a[1,)"

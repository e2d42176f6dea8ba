"""The views that scd2 made follow a model, also where the package sets them aside."""

import pytest

from dbt_project import column

pytestmark = pytest.mark.both_editions


def test_a_column_comes_while_another_grows(project, psql):
    psql.execute("ALTER TABLE log ALTER v TYPE varchar(1)")
    psql.execute("INSERT INTO log VALUES (1, 'a', '2025-01-01')")
    project.history("h", on_schema_change="append_new_columns")
    project.run("run")
    psql.execute("SELECT scd2.create_views('mart.h')")
    psql.execute("CREATE VIEW report AS SELECT v FROM mart.h_current")

    psql.execute("ALTER TABLE log ALTER v TYPE text, ADD w text")
    psql.execute("INSERT INTO log VALUES (1, 'long', '2025-01-02', 'new')")
    project.run("run", "--warn-error")
    assert column(psql, "TABLE report UNION ALL SELECT w FROM mart.h_current") == ["long", "new"]

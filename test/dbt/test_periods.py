"""A model of periods: what is current, and the choices that its config makes."""

import pytest

from dbt_project import chains, column

pytestmark = pytest.mark.both_editions

PERIODS = {"strategy": "periods", "updated_at": "starts", "valid_until": "ends"}


def test_current_rows_and_prune(project, psql):
    psql.execute("""CREATE TABLE terms (id int, v text, starts date, ends date);
                    INSERT INTO terms VALUES (1, 'ended', '2025-01-01', '2025-01-03'),
                        (2, 'running', '2025-01-01', current_date + 9),
                        (2, 'next', current_date + 9, NULL)""")
    project.history("h", "select * from terms", **PERIODS)
    project.model("today", "select v from {{ scd2.current_rows(ref('h')) }} h")
    project.run("run")
    assert column(psql, "TABLE mart.today") == ["running"]

    psql.execute("DELETE FROM terms WHERE id = 2")
    assert "has no period" in project.run("run", "-s", "h", ok=False).errors()["h"]
    project.history("h", "select * from terms", prune=True, **PERIODS)
    project.run("run", "-s", "h")
    assert chains(psql, "h") == "1ended[1,3)"

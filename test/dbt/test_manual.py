"""The examples in docs/dbt.md, run on the seeds of the example project."""

import re
import shlex

import pytest
import yaml

from dbt_project import column, invoke
from support import ROOT

pytestmark = pytest.mark.long

PAGE = (ROOT / "docs/dbt.md").read_text()


def blocks(language, containing):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)
    return [block for block in found if containing in block]


def test_examples(example, psql):
    models = example / "models"
    for each in models.iterdir():
        each.unlink()
    for name, containing in {
        "dim_customer": "overwrite_cols",
        "in_march": "rows_as_of",
        "joined": "point_in_time_join",
        "monthly": "scd2.states",
        "line": "scd2.timeline",
    }.items():
        (block,) = blocks("sql", containing)
        (models / f"{name}.sql").write_text(block)
    tests = [
        yaml.safe_load(block)["models"][0]["data_tests"] for block in blocks("yaml", "data_tests")
    ]
    described = {"name": "dim_customer", "data_tests": [test for each in tests for test in each]}
    (models / "tests.yml").write_text(yaml.safe_dump({"models": [described]}))

    # The seed is a partial feed, and the manual's first model expects whole rows.
    (example / "seeds/customer_changes.csv").write_text(
        "customer_id,email,city,changed_at,created_at\n"
        "1,old@example.com,Oslo,2025-01-20 00:00:00+00,\n"
        "1,new@example.com,Bergen,2025-02-01 00:00:00+00,\n"
    )
    outcome = invoke(example, "build")
    assert outcome.nodes["a_late_move_splits_a_version"].status == "pass"

    def read(query):
        return column(psql, query.replace("FROM ", "FROM scd2_example."))

    assert read("SELECT email FROM dim_customer") == ["new@example.com"] * 2
    assert read("SELECT city FROM in_march") == ["Bergen"]
    assert read("SELECT city FROM joined ORDER BY order_id") == [None, None, "Bergen", None]
    assert read("SELECT city FROM monthly ORDER BY month") == ["Oslo", "Bergen", "Bergen"]
    assert read("SELECT city || tier FROM line ORDER BY valid_from") == [
        "Oslostandard",
        "Bergenstandard",
    ]

    # An erasure cannot reach a timeline of two histories, and would be refused for it.
    psql.execute("DROP TABLE scd2_example.line")
    commands = [line for block in blocks("sh", "dim_customer") for line in block.splitlines()]
    assert len(commands) == 6
    for command in commands:
        invoke(example, *shlex.split(command)[1:])
    assert read("SELECT town FROM dim_customer ORDER BY valid_from") == ["Oslo", "Bergen"]

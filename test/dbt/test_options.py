"""The package takes its options from the server's table, and agrees with it where it cannot."""

import dataclasses
import json
import re

from dbt.adapters.postgres.impl import PostgresConfig
from dbt.artifacts.resources import ModelConfig, SeedConfig, SnapshotConfig

from dbt_project import column
from support.releases import CURRENT

# dbt reads these configs without declaring them, and a project may serve other adapters too.
UNDECLARED = """
    pre-hook post-hook sql_header merge_update_columns merge_exclude_columns predicates
    incremental_predicates invalidate_hard_deletes hard_deletes sort sort_type dist bind backup
    partition_by cluster_by transient secure labels file_format format engine order_by ttl settings
    location query_tag copy_grants target_lag auto_refresh"""


def evaluate(project, expression):
    """The value of a Jinja expression, while dbt is connected."""
    body = "{% do log('value: ' ~ tojson(" + expression + "), info=true) %}"
    project.write("macros/show.sql", "{% macro show() %}" + body + "{% endmacro %}")
    log = project.run("run-operation", "show").log
    return json.loads(re.search("value: (.*)", log)[1])


def test_a_new_option_needs_nothing_in_the_package(project, db):
    db.execute("""
        ALTER FUNCTION scd2_engine.options RENAME TO earlier_options;
        CREATE FUNCTION scd2_engine.options() RETURNS SETOF scd2_engine.option LANGUAGE sql AS $$
            SELECT * FROM scd2_engine.earlier_options()
            UNION ALL SELECT * FROM scd2_engine.entry('new_cols', syntax => 'list')
            UNION ALL SELECT * FROM scd2_engine.entry('new_wait', type => 'interval')
            UNION ALL SELECT * FROM scd2_engine.entry('new_word')
        $$""")
    config = {"unique_key": "id", "new_cols": ["a", "b"], "new_wait": 2, "new_word": "w", "tags": 1}
    options = evaluate(project, f"scd2._model_options({config})")
    assert {name: value for name, value in options.items() if value is not None} == {
        "key": "id",
        "new_cols": "a, b",
        "new_wait": "2 days",
        "new_word": "w",
    }


def test_what_the_package_knows_by_itself(project, db):
    release, special = evaluate(project, "[scd2._release(), scd2._special_options()]")
    assert release == [int(number) for number in CURRENT.split(".")[:2]]

    names = set(column(db, "SELECT name FROM scd2_engine.options() WHERE kind <> 'setting'"))
    lists = set(column(db, "SELECT name FROM scd2_engine.options() WHERE syntax = 'list'"))
    assert {name for group in special.values() for name in group} <= names
    assert set(special["take_all"]) <= lists

    # The macros reckon with these where a config is not set.
    defaults = dict(db.execute("SELECT name, default_value FROM scd2_engine.options()").fetchall())
    assert (defaults["layout"], defaults["hard_deletes"]) == ("plain", "invalidate")

    # An option that is named like a config of dbt would be given dbt's value.
    of_dbt = {field.name for c in (ModelConfig, SnapshotConfig) for field in dataclasses.fields(c)}
    meant = {"strategy", "updated_at", "check_cols", "hard_deletes", "lookback", "on_schema_change"}
    assert names & of_dbt <= meant


def test_only_slips_are_taken_for_misspellings(project):
    slips = {
        "check_col": "check_cols",
        "updated_att": "updated_at",
        "strategie": None,
        "startegy": "strategy",
        "hard-deletes": "hard_deletes",
        "timezone": "time_zone",
        "Grain": "grain",
        "unique_keys": "unique_key",
        "udit": "audit",
        "prunes": "prune",
    }
    classes = (ModelConfig, SnapshotConfig, SeedConfig, PostgresConfig)
    real = [field.name for each in classes for field in dataclasses.fields(each)]
    real += UNDECLARED.split()
    found = evaluate(project, f"scd2._misspellings({[*slips, *real]})")
    assert found == {key: name for key, name in slips.items() if name}

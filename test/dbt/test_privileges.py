"""Default privileges do not open a model's history if its source is closed."""

import pytest

from dbt_project import column

pytestmark = pytest.mark.both_editions

TYPES = {"id": "int", "v": "text"} | dict.fromkeys(("at", "valid_from", "valid_to"), "timestamptz")
OPEN = """SELECT relname::text FROM pg_class
          WHERE relnamespace = 'mart'::regnamespace AND relkind = 'r'
            AND has_table_privilege('public', oid, 'SELECT')"""


def test_a_closed_source_closes_the_table(project, psql):
    psql.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    psql.execute("ALTER TABLE log ENABLE ROW LEVEL SECURITY")
    project.history("plain")
    project.history("granted", grants={"select": ["public"]})
    # With a contract, the package creates the table.
    project.history("contracted", contract={"enforced": True})
    columns = [{"name": name, "data_type": type} for name, type in TYPES.items()]
    project.write_yaml("models/h.yml", {"models": [{"name": "contracted", "columns": columns}]})

    project.run("run")
    assert column(psql, OPEN) == ["granted"]

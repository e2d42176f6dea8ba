"""Usage: with_sqlmesh.py SOURCE DAY

Brings the model peer.customers, of kind SCD_TYPE_2_BY_COLUMN, up to DAY. The project and its state
are in the current directory, and the first call makes them.
"""

# mypy: disable-error-code="import-not-found"

import json
import os
import sys
import time
from pathlib import Path

import sqlmesh
from sqlmesh.core.config import Config

source, day = sys.argv[1:]
MODEL = f"""
MODEL (
    name peer.customers,
    kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns [name, email, city, status]),
    start '2024-12-31'
);
SELECT id::bigint, name::text, email::text, city::text, status::text, updated_at::timestamptz
FROM {source}
"""
connection = {
    "type": "postgres",
    "host": os.environ["PGHOST"],
    "port": os.environ["PGPORT"],
    "user": os.environ["PGUSER"],
    "password": "",
    "database": os.environ["PGDATABASE"],
}
state = {"type": "duckdb", "database": "state.duckdb"}
config = Config(
    gateways={"bench": {"connection": connection, "state_connection": state}},
    model_defaults={"dialect": "postgres"},
    physical_schema_mapping={"^peer$": "peer"},
    disable_anonymized_analytics=True,
)

models = Path("models")
first = not models.exists()
models.mkdir(exist_ok=True)
(models / "customers.sql").write_text(MODEL)
context = sqlmesh.Context(paths=".", config=config)

began = time.perf_counter()
if first:
    context.plan(execution_time=day, auto_apply=True, no_prompts=True, skip_tests=True)
else:
    context.run(execution_time=day, skip_janitor=True)
seconds = time.perf_counter() - began
print(json.dumps({"seconds": seconds, "note": f"SQLMesh {sqlmesh.__version__}."}))

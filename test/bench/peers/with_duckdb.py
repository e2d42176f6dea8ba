"""Usage: with_duckdb.py memory|trip SOURCE TARGET KEY UPDATED_AT END INDEX

Fetches a log from PostgreSQL, computes its daily history before END in DuckDB's memory, stores that
in the empty table TARGET, and runs the statement INDEX. "memory" times only the computing.
"""

# mypy: disable-error-code="import-not-found"

import json
import sys
import time

import duckdb
from adbc_driver_postgresql import dbapi

timed, source, target, key, updated_at, end, index = sys.argv[1:]
schema, table = target.split(".")
duck = duckdb.connect(config={"autoinstall_known_extensions": False})

# DuckDB's own connector is not on PyPI. ADBC uses binary COPY both ways, as that does.
with dbapi.connect("postgresql://") as postgres, postgres.cursor() as cursor:
    cursor.execute(
        f"""SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = '{source}'::regclass AND attnum > 0 ORDER BY attnum"""
    )
    types = dict(cursor.fetchall())
    values = ", ".join(
        name if name in key.split(", ") else f"arg_max_null({name}, {updated_at}) AS {name}"
        for name in types
    )

    began = time.perf_counter()
    cursor.execute(f"SELECT * FROM {source} WHERE {updated_at} < '{end}'")
    duck.register("fetched", cursor.fetch_arrow_table())
    # A numeric arrives as text.
    typed = ", ".join(f"{name}::{kind} AS {name}" for name, kind in types.items())
    duck.execute(f"CREATE TABLE log AS SELECT {typed} FROM fetched")

    fetched = time.perf_counter()
    duck.execute(
        f"""CREATE TABLE history AS
            SELECT *, {updated_at} AS valid_from,
                   lead({updated_at}) OVER (PARTITION BY {key} ORDER BY {updated_at}) AS valid_to
            FROM (SELECT {values} FROM log GROUP BY {key}, epoch_us({updated_at}) // 86400000000)"""
    )

    computed = time.perf_counter()
    history = duck.execute("FROM history").to_arrow_reader()
    cursor.adbc_ingest(table, history, mode="append", db_schema_name=schema)
    if timed == "trip":
        cursor.execute(index)
    postgres.commit()
    stored = time.perf_counter()

seconds = stored - began if timed == "trip" else computed - fetched
print(json.dumps({"seconds": seconds, "note": f"DuckDB {duckdb.__version__}."}))

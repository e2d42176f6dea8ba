"""Usage: with_dlt.py SOURCE DAY

Merges SOURCE into peer.customers with dlt's scd2 strategy, by its quickest path: Arrow batches in,
and CSV through COPY out. The pipeline's state is in the current directory.
"""

# mypy: disable-error-code="import-not-found"

import json
import os
import sys
import time
from urllib.parse import quote

import dlt
from adbc_driver_postgresql import dbapi
from dlt.sources.helpers.transform import add_row_hash_to_table

source, day = sys.argv[1:]
credentials = {
    # dlt puts the host, here a socket's directory, into a URL as it is.
    "host": quote(os.environ["PGHOST"], safe=""),
    "port": int(os.environ["PGPORT"]),
    "username": os.environ["PGUSER"],
    "password": "unused",
    "database": os.environ["PGDATABASE"],
}
pipeline = dlt.pipeline(
    "bench",
    pipelines_dir=".",
    destination=dlt.destinations.postgres(credentials),
    dataset_name="peer",
)
disposition = {
    "disposition": "merge",
    "strategy": "scd2",
    "row_version_column_name": "row_hash",
    "boundary_timestamp": day,
}

with dbapi.connect("postgresql://") as postgres, postgres.cursor() as cursor:
    began = time.perf_counter()
    cursor.execute(f"SELECT * FROM {source}")
    batches = map(add_row_hash_to_table("row_hash"), cursor.fetch_record_batch())
    pipeline.extract(
        dlt.resource(batches, name="customers", write_disposition=disposition),
        loader_file_format="csv",
    )
    pipeline.normalize()
    normalized = time.perf_counter()
    pipeline.load()
    loaded = time.perf_counter()

note = f"dlt {dlt.__version__}. Its load step alone took {loaded - normalized:.3g} s."
print(json.dumps({"seconds": loaded - began, "note": note}))

"""Times a backfill without Citus, on one worker and on two. tools/bench-citus runs it."""

import os
import statistics
import time
from contextlib import ExitStack

import psycopg

from citus.servers import citus_cluster, has_citus
from support import Cluster

ROWS = 6_000_000
ROUNDS = 5
# Each server gets one core, as if it were a machine of its own.
SETTINGS = {
    "shared_buffers": "512MB",
    "work_mem": "64MB",
    "max_wal_size": "8GB",
    "autovacuum": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
}
CITUS_SETTINGS = {"citus.shard_count": 8, "citus.max_adaptive_executor_pool_size": 1}

LOAD = f"""
INSERT INTO log
SELECT abs(hashint8(n) % 20000), n % 1000 / 10.0, (ARRAY['ok', 'low', 'high'])[1 + n % 3],
       timestamptz '2025-01-01' + n * (90 * 86400.0 / {ROWS}) * interval '1 second'
FROM generate_series(0::bigint, {ROWS} - 1) n"""
DEFINE = """
SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at', grain => 'day')"""
DIGEST = """
SELECT count(*), sum(hashtext(concat_ws(' ', id, reading, status, extract(epoch FROM valid_from),
                                        extract(epoch FROM valid_to))))
FROM history"""


def start(stack: ExitStack, workers: int) -> psycopg.Connection:
    """A connection to new servers that hold the log. With no workers, there is no Citus."""
    if workers:
        server = stack.enter_context(citus_cluster(workers, SETTINGS | CITUS_SETTINGS)).coordinator
    else:
        server = stack.enter_context(Cluster(settings=SETTINGS))
        server.initdb()
        server.start()
    db = stack.enter_context(server.connect())
    db.execute("CREATE EXTENSION IF NOT EXISTS scd2")
    db.execute("CREATE TABLE log (id bigint, reading float8, status text, at timestamptz)")
    if workers:
        db.execute("SELECT create_distributed_table('log', 'id')")
    for statement in (LOAD, "CREATE INDEX ON log (at)", "VACUUM (FREEZE, ANALYZE) log"):
        db.execute(statement)
    return db


def backfill(db: psycopg.Connection) -> float:
    db.execute("DROP TABLE IF EXISTS history")
    db.execute(DEFINE)
    started = time.perf_counter()
    db.execute("CALL scd2.backfill('history')")
    return time.perf_counter() - started


def main() -> None:
    if "SERVER_BINDIR" not in os.environ or not has_citus():
        raise SystemExit("usage: PG_CONFIG=<of a PostgreSQL with Citus> tools/bench-citus")
    with ExitStack() as stack:
        names = ("One server, no Citus", "One worker", "Two workers")
        sides = {name: start(stack, workers) for workers, name in enumerate(names)}
        rounds = [{name: backfill(db) for name, db in sides.items()} for _ in range(ROUNDS)]
        digests = {row for db in sides.values() for row in db.execute(DIGEST)}
    if len(digests) != 1:
        raise SystemExit(f"the histories differ: {digests}")

    print(f"{ROWS:,} rows, {digests.pop()[0]:,} versions, {os.cpu_count()} cores,", end=" ")
    print(f"load average {os.getloadavg()[0]:.1f}\n")
    print("| | Median | Fastest | Slowest |\n| --- | ---: | ---: | ---: |")
    for name in names:
        seconds = [times[name] for times in rounds]
        figures = (statistics.median(seconds), min(seconds), max(seconds))
        print(f"| {name} |", *(f"{figure:.1f} s |" for figure in figures))


if __name__ == "__main__":
    main()

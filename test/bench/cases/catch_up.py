"""What an exact catch-up pays for finding the days that have changed."""

from typing import Any

from bench.data import table
from bench.model import Case, Fixture, Side

KEYS, DAYS = 20_000, 60

log = table(
    "run.exact_log",
    f"""SELECT n % {KEYS} AS id, md5(n::text) AS v, date '2025-01-01' + n / {KEYS} AS at
        FROM generate_series(0, {KEYS * DAYS - 1}) n""",
    "CREATE INDEX ON run.exact_log (at)",
    "CREATE VIEW run.exact_view AS SELECT * FROM run.exact_log WHERE v <> ''",
)
# No page of an unlogged table can be skipped.
unlogged = Fixture(
    "an unlogged log",
    [f"CREATE UNLOGGED TABLE run.exact_unlogged AS TABLE {log.name}", "VACUUM run.exact_unlogged"],
    [log],
)


def merged(source: str, needs: Fixture) -> Fixture:
    target = f"{source}_h"
    define = (
        f"SELECT scd2.define('{target}', source => '{source}', key => 'id', updated_at => 'at')"
    )
    return Fixture(
        target, [define, *[f"CALL scd2.merge('{target}')"] * 2, f"ANALYZE {target}"], [needs]
    )


history = merged(log.name, log)


def one_more_day(role: str, bounds: str = "") -> Side:
    return Side(
        role=role,
        needs=[history],
        prepare=[
            f"DELETE FROM {log.name} WHERE at = '2025-03-02'",
            f"CALL scd2.merge('{history.name}', '2025-03-02', prune => true, force => true)",
            f"VACUUM {log.name}, {history.name}",
            f"CALL scd2.merge('{history.name}')",
            f"INSERT INTO {log.name} SELECT id, 'new', '2025-03-02'"
            f" FROM generate_series(0, {KEYS - 1}) id",
        ],
        run=[f"CALL scd2.merge('{history.name}'{bounds})"],
        result=f"SELECT count(*) FROM {history.name} WHERE v = 'new'",
        expected=f"SELECT {KEYS}",
        goal=1.4,
    )


def nothing_changed(name: str, source: str, target: Fixture, goal: float | None) -> Case:
    """The small side counts the source's rows, and the large one finds that none has changed."""
    check: dict[str, Any] = {
        "result": f"SELECT rows_read FROM scd2.apply('{target.name}')",
        "expected": "SELECT 0",
        "needs": [target],
        "prepare": [f"CALL scd2.merge('{target.name}')"],
    }
    return Case(
        f"nothing changed in {name}, by count(*) and by a catch-up",
        [
            Side(role="small", run=[f"SELECT count(*) FROM {source}"], **check),
            Side(role="large", run=[f"CALL scd2.merge('{target.name}')"], goal=goal, **check),
        ],
        settings={"max_parallel_workers_per_gather": "0"},
    )


CASES = [
    Case(
        "one more day, by range and by a catch-up",
        [one_more_day("small", ", '2025-03-02', '2025-03-03'"), one_more_day("large")],
    ),
    nothing_changed("a table", log.name, history, 1),
    nothing_changed(
        "an unlogged table", "run.exact_unlogged", merged("run.exact_unlogged", unlogged), 3
    ),
    nothing_changed("a view", "run.exact_view", merged("run.exact_view", log), None),
]

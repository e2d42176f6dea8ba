"""Catching up 100 targets that have nothing new."""

from bench.data import table
from bench.model import Case, Fixture, Side, Step

NAMES = [f"run.idle_{number:03}" for number in range(100)]

log = table(
    "run.quiet_log",
    "SELECT n % 10 AS id, n AS value, date '2025-01-01' + n AS at FROM generate_series(1, 100) n",
    "CREATE INDEX ON run.quiet_log (at)",
)
singly = [f"CALL scd2.merge('{name}')" for name in NAMES]
defines = [
    f"SELECT scd2.define('{name}', source => '{log.name}', key => 'id', updated_at => 'at')"
    for name in NAMES
]
targets = Fixture("100 idle targets", [*defines, *singly], [log])


def catching_up(role: str, *run: Step) -> Side:
    return Side(
        role=role,
        needs=[targets],
        prepare=[
            "DROP TABLE IF EXISTS run.last_run",
            "CREATE TABLE run.last_run AS SELECT max(run_id) FROM scd2.runs",
        ],
        run=run,
        result="""SELECT count(*), count(DISTINCT target), sum(inserted + updated + deleted)
                  FROM scd2.runs WHERE run_id > (TABLE run.last_run) AND status = 'succeeded'""",
        expected=f"SELECT {len(NAMES)}, {len(NAMES)}, 0",
        goal=1.5,
    )


CASES = [
    Case(
        "100 idle targets, in single calls and by merge_all",
        [catching_up("small", *singly), catching_up("large", "CALL scd2.merge_all('run.idle%')")],
    )
]

"""Joins to keys that have many versions."""

from bench.data import table
from bench.histories import LINEAR
from bench.model import Case, Fixture, Side

FOUND = "run.found"
KEYS = 5


def history(name: str, log: Fixture, *more: str) -> Fixture:
    steps = [
        f"SELECT scd2.define('{name}', source => '{log.name}', key => 'id', updated_at => 'at')",
        f"CALL scd2.merge('{name}')",
        f"VACUUM (FREEZE, ANALYZE) {name}",
    ]
    return Fixture(name, [*steps, *more], [log])


def join(role: str, depth: int, goal: float | None = None) -> Side:
    """A fact for each version, of which a key has `depth`."""
    log = table(
        f"bench.versions_{depth}_deep",
        f"""SELECT n / {depth} AS id, n AS v, date '2020-01-01' + n % {depth} AS at
            FROM generate_series(0, bench.scaled(100000) - 1) n""",
    )
    name = f"run.deep_{depth}"
    return Side(
        role=role,
        needs=[history(name, log, f"SELECT scd2.create_views('{name}')")],
        run=[
            f"""CREATE TABLE {FOUND} AS SELECT count(*) FILTER (WHERE x.v = f.v)
                FROM {log.name} f, {name}_at(f.id, f.at) x"""
        ],
        rollback=True,
        result=f"TABLE {FOUND}",
        expected=f"SELECT count(*) FROM {log.name}",
        goal=goal,
    )


def timeline(role: str, depth: int, full_join: bool, goal: float | None = None) -> Side:
    """Two histories that change on alternate days, so that each version gives one row."""
    logs = [
        table(
            f"bench.{column}_{depth}_deep",
            f"""SELECT id, n AS {column}, date '2000-01-01' + 2 * n + {day} AS at
                FROM generate_series(1, {KEYS}) id, generate_series(1, bench.scaled({depth})) n""",
        )
        for day, column in enumerate("vw")
    ]
    view = f"run.{'full' if full_join else 'left'}_{depth}_deep"
    stored = [history(f"{view}_{n}", log) for n, log in enumerate(logs)]
    create = f"""SELECT scd2.create_timeline('{view}', '{stored[0].name} a, {stored[1].name} b',
                                             'v, w', '{{"b": "a.id"}}', {full_join})"""
    return Side(
        role=role,
        needs=[Fixture(view, [create], stored)],
        run=[f"CREATE TABLE {FOUND} AS SELECT count(*), sum(v) FROM {view}"],
        rollback=True,
        result=f"TABLE {FOUND}",
        expected=f"SELECT 2 * count(*), 2 * sum(v) FROM {logs[0].name}",
        goal=goal,
    )


CASES = [
    Case("Join to keys with 1,000 versions, not 5", [join("small", 5), join("large", 1000, 2)]),
    *(
        Case(name, [timeline("small", 300, full), timeline("large", 3000, full, LINEAR)])
        for name, full in {
            "Timeline of ten times the versions for each key": False,
            "Full timeline of ten times the versions for each key": True,
        }.items()
    ),
]

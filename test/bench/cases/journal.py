"""What keep_past costs a run, and what reading or erasing the past costs."""

from bench.data import table
from bench.model import Case, Fixture, Side

KEYS, DAYS = "(SELECT greatest(10, 20000 * s)::int FROM bench.scale b (s))", 60
KEEP = ", keep_past => 'forever'"
LAST_DAY = "'2025-03-02', '2025-03-03'"

log = table(
    "run.past_log",
    f"""SELECT n % {KEYS} AS id, md5(n::text) AS v, date '2025-01-01' + n / {KEYS} AS at
        FROM generate_series(0, {KEYS} * {DAYS + 1} - 1) n""",
    "CREATE INDEX ON run.past_log (at)",
    "CREATE INDEX ON run.past_log (id)",
)


def define(target: str, options: str) -> str:
    return (
        f"SELECT scd2.define('{target}', source => '{log.name}', key => 'id',"
        f" updated_at => 'at'{options})"
    )


def history(target: str, options: str, *ends: str) -> Fixture:
    """A first load up to the first of some days, the instant after it, and a run to each other."""
    first, *later = [f"CALL scd2.merge('{target}', range_end => '{end}')" for end in ends]
    noted = f"CREATE TABLE {target}_loaded AS SELECT clock_timestamp() AS at"
    vacuum = f"VACUUM ANALYZE {target}" + (f", {target}__journal" if options else "")
    return Fixture(target, [define(target, options), first, noted, *later, vacuum], [log])


plain = history("run.past_plain", "", "2025-03-02")
kept = history("run.past_kept", KEEP, "2025-03-02")
short = history("run.past_short", KEEP, "2025-03-02", "2025-03-03")
long = history("run.past_long", KEEP, "2025-02-21", "2025-03-03")


def one_more_day(role: str, target: Fixture) -> Side:
    return Side(
        role=role,
        needs=[target],
        prepare=[f"VACUUM {target.name}"],
        run=[f"CALL scd2.merge('{target.name}', {LAST_DAY})"],
        rollback=True,
        result=f"SELECT count(*) FROM {target.name}",
        expected=f"SELECT count(*) FROM {log.name}",
        goal=1.3,
    )


def first_load(role: str, options: str) -> Side:
    return Side(
        role=role,
        needs=[log],
        prepare=["DROP TABLE IF EXISTS run.past_first", define("run.past_first", options)],
        run=["CALL scd2.merge('run.past_first')"],
        result="SELECT count(*) FROM run.past_first",
        expected=f"SELECT count(*) FROM {log.name}",
        goal=1,
    )


def known(target: Fixture, key_filter: str = "NULL") -> str:
    return f"scd2.known_at(NULL::{target.name}, (TABLE {target.name}_loaded), {key_filter})"


def reading(role: str, target: Fixture, rows: str, expected: str, goal: float) -> Side:
    query = f"SELECT count(v) FROM {rows} r"
    return Side(role=role, needs=[target], run=[query], result=query, expected=expected, goal=goal)


def erasing(role: str, target: Fixture) -> Side:
    return Side(
        role=role,
        needs=[target],
        run=[f"CALL scd2.erase('{target.name}', 'id = 7', force => true)"],
        rollback=True,
        result=f"SELECT count(*) FROM {target.name}__journal WHERE id = 7",
        expected="SELECT 0",
        goal=2,
    )


scanned = f"(SELECT v FROM {short.name} UNION ALL SELECT v FROM {short.name}__journal)"
ONE_KEY = "'id = 7'"

CASES = [
    Case(
        "one more day, without keep_past and with it",
        [one_more_day("small", plain), one_more_day("large", kept)],
    ),
    Case(
        "a first load, without keep_past and with it",
        [first_load("small", ""), first_load("large", KEEP)],
    ),
    Case(
        "a table and its journal, scanned and by known_at",
        [
            reading("small", short, scanned, f"SELECT {KEYS} * {DAYS + 4}", 3),
            reading("large", short, known(short), f"SELECT {KEYS} * {DAYS}", 3),
        ],
        settings={"max_parallel_workers_per_gather": "0"},
    ),
    Case(
        "known_at for one key, with a journal of one day and of ten",
        [
            reading("small", short, known(short, ONE_KEY), f"SELECT {DAYS}", 2),
            reading("large", long, known(long, ONE_KEY), f"SELECT {DAYS - 9}", 2),
        ],
    ),
    Case(
        "erasing one key, from a journal of one day and of ten",
        [erasing("small", short), erasing("large", long)],
    ),
]

"""Looking for faults in the ledger's history, which has been given some overlaps and gaps."""

from bench.data import table
from bench.histories import LEDGER, in_each_form, index
from bench.model import Case, Fixture, Side

HISTORY = "bench.faulty"
FAULTS = {"gap": (0, "-"), "overlap": (1, "+")}

answer = LEDGER.answer(LEDGER.end)


def chosen(remainder: int) -> str:
    return f"ledger % 10000 = {remainder} AND valid_to IS NOT NULL"


faulty = table(
    HISTORY,
    f"TABLE {answer.name}",
    *(
        f"UPDATE {HISTORY} SET valid_to = valid_to {sign} interval '1 ms' WHERE {chosen(remainder)}"
        for remainder, sign in FAULTS.values()
    ),
    index(HISTORY, LEDGER.key),
    needs=[answer],
)
# A gap is a second event in its day, for which a daily grain would refuse the table.
adopted = Fixture(f"the definition of {HISTORY}", [LEDGER.define(HISTORY, "none")], needs=[faulty])

WINDOW_QUERY = f"""
    SELECT * FROM (
        SELECT {LEDGER.key}, valid_from,
               CASE WHEN valid_from = next_from THEN 'duplicate'
                    WHEN valid_to <= valid_from THEN 'empty_interval'
                    WHEN valid_to IS NULL AND next_from IS NOT NULL THEN 'multiple_open'
                    WHEN valid_to > next_from THEN 'overlap'
                    WHEN valid_to < next_from THEN 'gap' END AS problem
        FROM (SELECT *,
                     lead(valid_from) OVER (PARTITION BY {LEDGER.key} ORDER BY valid_from) next_from
              FROM {HISTORY}) versions
    ) judged WHERE problem IS NOT NULL"""

PLANTED = " UNION ALL ".join(
    f"SELECT '{problem}' AS problem FROM {answer.name} WHERE {chosen(remainder)}"
    for problem, (remainder, _) in FAULTS.items()
)


def finding(role: str, query: str, history: Fixture, goal: float | None = None) -> Side:
    tally = "SELECT problem::text, count(*) FROM ({}) found GROUP BY 1 ORDER BY 1"
    return Side(
        role=role,
        needs=[history],
        run=[f"CREATE TABLE run.found AS {query}"],
        rollback=True,
        result=tally.format("TABLE run.found"),
        expected=tally.format(PLANTED),
        goal=goal,
    )


floor = Side(
    role="floor",
    needs=[faulty],
    run=[f"CREATE TABLE run.found AS SELECT count(valid_to) FROM {HISTORY}"],
    rollback=True,
    result="TABLE run.found",
    expected=f"SELECT count(valid_to) FROM {answer.name}",
)

CASES = [
    Case(
        "Verify, ledger_log",
        [
            *in_each_form(
                finding("scd2", f"SELECT * FROM scd2.verify('{HISTORY}')", adopted, goal=1)
            ),
            finding("sql", WINDOW_QUERY, faulty),
            floor,
        ],
    )
]

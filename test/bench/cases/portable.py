"""Shapes on which set-based SQL easily grows too fast, and a day against the extension."""

from dataclasses import replace

from bench.cases.dimension import FULL
from bench.cases.shapes import CATCH_UP, START, define, loading, pair, short_lives
from bench.data import table
from bench.histories import LINEAR, TARGET
from bench.model import PORTABLE, Case, Side, fingerprint


def overlapping(role: str, periods: int) -> Side:
    """One key's periods, none of which ends."""
    source = table(
        f"run.overlapping_{role}",
        f"""SELECT 1 AS id, n AS v, {START} + n AS at, NULL::date AS ends
            FROM generate_series(1, bench.scaled({periods})) n""",
    )
    prepare = [define(TARGET, source, "strategy => 'periods', valid_until => 'ends'")]
    stored = f"SELECT id, v, valid_from AS at, valid_from, valid_to FROM {TARGET}"
    side = loading(role, source, CATCH_UP, prepare, LINEAR)
    return replace(side, edition=PORTABLE, result=fingerprint(stored))


def after_short_lives(call: str) -> Case:
    """A call that reads all the dumps again, after their first load."""

    def side(role: str, days: int) -> Side:
        load = short_lives(role, days)
        return replace(
            load, edition=PORTABLE, prepare=[*load.prepare, *load.run], run=[CALLS[call]]
        )

    return pair(
        f"{call} of dumps with keys that come and go, 100 and 1,000, portable", side, 100, 1000
    )


CALLS = {
    "Refresh": f"CALL scd2.merge('{TARGET}', full_refresh => true)",
    "Verification": f"SELECT count(*) FROM scd2.verify('{TARGET}', against_source => true)",
}

CASES = [
    pair("One key's overlapping periods, 200 and 2,000, portable", overlapping, 200, 2000),
    *map(after_short_lives, CALLS),
    Case(
        "Dimension, one more day on the extension and on the portable edition",
        [replace(FULL.day("small"), goal=4), replace(FULL.day("large"), edition=PORTABLE, goal=4)],
    ),
]

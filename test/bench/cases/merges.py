"""Merging a log: a backfill, one more day, and a range that has not changed."""

from dataclasses import replace
from datetime import date

from bench.histories import (
    FIRST_DAY,
    LEDGER,
    METER,
    TARGET,
    Log,
    building,
    building_floor,
    changing,
    changing_floor,
    in_each_form,
    index,
    merge,
)
from bench.model import Case, Side


def baseline(procedure: str, log: Log, target: str, start: date, end: date) -> str:
    return f"""CALL bench.{procedure}('{log.source}', '{target}', '{{{log.key}}}',
                                      '{log.updated_at}', '{start}', '{end}')"""


def backfill_by_scd2(log: Log, goal: float | None = None) -> Side:
    run = merge(TARGET, FIRST_DAY, log.last_day)
    return building("scd2", log.answer(log.last_day), run, prepare=[log.define(TARGET)], goal=goal)


def backfill(log: Log, goal: float) -> Case:
    days, answer = (FIRST_DAY, log.last_day), log.answer(log.last_day)
    build_index = index(TARGET, log.key)

    def in_sql(role: str, procedure: str) -> Side:
        run = baseline(procedure, log, TARGET, *days)
        create = f"CREATE TABLE {TARGET} (LIKE {answer.name})"
        return building(role, answer, run, build_index, prepare=[create])

    sides = [
        *in_each_form(backfill_by_scd2(log, goal)),
        in_sql("sql", "set_based"),
        building_floor(answer, log.scan(*days), build_index),
        in_sql("day_loop", "day_loop"),
    ]
    return Case(f"Backfill, {log.name}", sides)


def rivals(log: Log, stored_until: date, start: date, end: date, goal: float) -> list[Side]:
    ours, theirs = log.stored_by_scd2(stored_until), log.stored_by_sql(stored_until)
    answer = log.answer(log.end)
    return [
        *in_each_form(changing("scd2", ours, answer, merge(ours.name, start, end), goal=goal)),
        changing("sql", theirs, answer, baseline("set_based", log, theirs.name, start, end)),
    ]


def one_more_day(log: Log, goal: float) -> Case:
    day, answer = (log.last_day, log.end), log.answer(log.end)
    stored = log.stored_by_sql(log.last_day)
    # The loop commits, so it gets a copy to use up.
    before = log.answer(log.last_day)
    copy = [
        f"CREATE TABLE {TARGET} AS TABLE {before.name}",
        index(TARGET, log.key),
        f"VACUUM (FREEZE, ANALYZE) {TARGET}",
    ]
    loop = building("day_loop", answer, baseline("day_loop", log, TARGET, *day), prepare=copy)
    sides = [
        *rivals(log, log.last_day, *day, goal),
        changing_floor(stored, answer, log.scan(*day), log.key, log.last_day),
        replace(loop, needs=[before, answer]),
    ]
    return Case(f"One more day, {log.name}", sides)


def rerun(log: Log, what: str, start: date, end: date, goal: float) -> Case:
    floor = changing("floor", log.stored_by_sql(log.end), log.answer(log.end), log.scan(start, end))
    sides = [*rivals(log, log.end, start, end, goal), floor]
    return Case(f"Unchanged re-run of {what}, {log.name}", sides)


CASES = [
    backfill(LEDGER, goal=4),
    backfill(METER, goal=12),
    one_more_day(LEDGER, goal=4),
    one_more_day(METER, goal=4),
    rerun(LEDGER, "June", date(2025, 6, 1), date(2025, 7, 1), goal=24),
    rerun(METER, "all days", FIRST_DAY, METER.end, goal=24),
]

"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psycopg

from bench.model import Measurement, Outcome


@dataclass(frozen=True)
class Comparison:
    """One scd2 side beside its rivals, in seconds. A side that did not run is None."""

    name: str
    work_mem: str
    rounds: int
    goal: float | None
    scd2: float | None
    sql: float | None
    floor: float | None
    day_loop: float | None


def seconds(measurement: Measurement | None) -> float | None:
    return median(measurement.seconds) if measurement else None


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def comparisons(outcomes: Sequence[Outcome]) -> list[Comparison]:
    rows = []
    for outcome in outcomes:
        first = next(o for o in outcomes if o.case is outcome.case)
        ours: list[Measurement | None] = [m for m in outcome.measurements if m.side.role == "scd2"]
        for m in ours or [None]:
            label, goal = (m.side.label, m.side.goal) if m else ("", None)
            rows.append(
                Comparison(
                    name=outcome.case.name + (f", {label}" if label else ""),
                    work_mem=outcome.work_mem,
                    rounds=max((len(m.seconds) for m in outcome.measurements), default=0),
                    # With little memory, the goal is to stay ahead.
                    goal={"256MB": goal, "4MB": 1}.get(outcome.work_mem),
                    scd2=seconds(m),
                    sql=seconds(outcome.of("sql")),
                    floor=seconds(first.of("floor")),
                    day_loop=seconds(first.of("day_loop")),
                )
            )
    return rows


def duration(value: float | None) -> str:
    if value is None:
        return ""
    if value < 0.9995:
        return f"{value * 1000:.3g} ms"
    return f"{value:.3g} s" if value < 999 else f"{value:.0f} s"


def factor(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def verdict(goal: float | None, missed: bool) -> str:
    return "" if goal is None else f"{goal:g}" + (", missed" if missed else "")


def markdown(work_mem: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return f"With work_mem at {work_mem}:\n\n" + "".join(f"| {' | '.join(c)} |\n" for c in lines)


def comparison_table(work_mem: str, outcomes: Sequence[Outcome]) -> str:
    def cells(row: Comparison) -> list[str]:
        speedup = ratio(row.sql, row.scd2)
        return [
            row.name,
            duration(row.scd2),
            duration(row.sql),
            factor(speedup),
            verdict(row.goal, bool(speedup and row.goal and speedup < row.goal)),
            duration(row.floor),
            factor(ratio(row.scd2, row.floor)),
            duration(row.day_loop),
            factor(ratio(row.day_loop, row.scd2)),
            str(row.rounds),
        ]

    header = ["Case", "scd2", "SQL", "SQL / scd2", "Goal", "Floor", "scd2 / floor"]
    header += ["Day loop", "Day loop / scd2", "Rounds"]
    rows = [cells(row) for row in comparisons(outcomes) if row.work_mem == work_mem]
    return markdown(work_mem, header, rows)


def growth_table(work_mem: str, outcomes: Sequence[Outcome]) -> str:
    def cells(outcome: Outcome) -> list[str]:
        pair = small, large = outcome.of("small"), outcome.of("large")
        growth, goal = ratio(seconds(large), seconds(small)), large.side.goal if large else None
        return [
            outcome.case.name,
            *(duration(seconds(m)) for m in pair),
            factor(growth),
            verdict(goal, bool(growth and goal and growth > goal)),
            *(f"{m.private_bytes / 2**20:.0f} MB" if m else "" for m in pair),
            str(len(outcome.measurements[0].seconds)),
        ]

    header = ["Case", "Small", "Large", "Large / small", "At most"]
    header += ["Private memory, small", "Private memory, large", "Rounds"]
    shown = [outcome for outcome in outcomes if outcome.work_mem == work_mem]
    notes = (f"\n{o.case.name}: {m.note}\n" for o in shown for m in o.measurements if m.note)
    return markdown(work_mem, header, map(cells, shown)) + "".join(notes)


def conditions(db: psycopg.Connection, scale: float) -> str:
    shown = ("server_version", "shared_buffers", "fsync", "jit", "max_parallel_workers_per_gather")
    version, *settings = (
        f"{name} {value}" for name in shown for (value,) in db.execute(f"SHOW {name}")
    )
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Scale {scale:g}. PostgreSQL {version.split()[1]}, ICU en-US, {', '.join(settings)}.\n"
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GB of memory. Times are medians of the rounds.\n"
    )

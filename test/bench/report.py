"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

import psycopg

from bench.editions import latest_release
from bench.model import PORTABLE, RELEASE, Measurement, Outcome

# A table's cells, by the heading of their column.
Row = dict[str, str]


def seconds(measurement: Measurement | None) -> float | None:
    return median(measurement.seconds) if measurement else None


def speedup(side: Measurement | None, rival: Measurement | None) -> float | None:
    """How many times as fast as its rival a side is, if both ran."""
    own, other = seconds(side), seconds(rival)
    return other / own if own and other else None


def spread(*measurements: Measurement | None) -> float | None:
    """The noise: the most by which the rounds of one of these sides differ."""
    rounds = (m.seconds for m in measurements if m and len(m.seconds) > 1)
    return max((max(times) / min(times) for times in rounds), default=None)


def having(outcome: Outcome, role: str) -> list[Measurement]:
    return [m for m in outcome.measurements if m.side.role == role]


def ours(outcome: Outcome) -> list[Measurement]:
    return having(outcome, "scd2")


def twin(outcome: Outcome, other: Measurement) -> Measurement | None:
    """The scd2 side that makes the same calls."""
    return next((m for m in ours(outcome) if m.side.label == other.side.label), None)


def title(outcome: Outcome, measurement: Measurement) -> str:
    return ", ".join(filter(None, [outcome.case.name, measurement.side.label]))


def duration(measurement: Measurement | None) -> str:
    value = seconds(measurement)
    if value is None:
        return ""
    if value < 0.9995:
        return f"{value * 1000:.3g} ms"
    return f"{value:.3g} s" if value < 999 else f"{value:.0f} s"


def factor(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if value < 1.995 else f"{value:.1f}"


def verdict(goal: float | None, missed: bool, unit: str = "") -> str:
    return "" if goal is None else f"{round(goal, 2):g}{unit}" + (", missed" if missed else "")


def at_least(goal: float | None, value: float | None) -> str:
    return verdict(goal, bool(goal and value and value < goal))


def against_sql(outcome: Outcome, m: Measurement, name: str) -> Row:
    sql, goal = outcome.of("sql"), m.side.goal
    if goal and outcome.work_mem == "4MB":
        # With little memory, a lead may shrink to 60%, but must remain.
        goal = max(0.6 * goal, min(goal, 1))
    return {
        "Case": title(outcome, m),
        name: duration(m),
        "SQL": duration(sql),
        f"SQL / {name}": factor(speedup(m, sql)),
        "Goal": at_least(goal, speedup(m, sql)),
    }


def comparison_rows(outcome: Outcome) -> Iterator[Row]:
    if outcome.case.suite != "compare":
        return
    floor, day_loop = outcome.of("floor"), outcome.of("day_loop")
    rivals = {"SQL": outcome.of("sql"), "Floor": floor, "Day loop": day_loop}
    if any(rivals.values()) and not ours(outcome):
        yield {"Case": outcome.case.name} | {name: duration(m) for name, m in rivals.items()}
    for m in ours(outcome):
        yield against_sql(outcome, m, "scd2") | {
            "Floor": duration(floor),
            "scd2 / floor": factor(speedup(floor, m)),
            "Day loop": duration(day_loop),
            "Day loop / scd2": factor(speedup(m, day_loop)),
            "Rounds": str(len(m.seconds)),
        }


def release_rows(outcome: Outcome) -> Iterator[Row]:
    for m in having(outcome, RELEASE):
        version = latest_release()
        yield {
            "Case": title(outcome, m),
            "scd2": duration(twin(outcome, m)),
            version: duration(m),
            f"{version} / scd2": factor(speedup(twin(outcome, m), m)),
            "Slowest round / quickest": factor(spread(m, twin(outcome, m))),
        }


def worker_rows(outcome: Outcome) -> Iterator[Row]:
    for m in having(outcome, "serial"):
        gain = speedup(twin(outcome, m), m)
        # Amdahl's law, for the leader and its two workers or for the cores if they are fewer.
        processes = min(3, os.cpu_count() or 1)
        share = (processes / gain - 1) / (processes - 1) if gain and 1 < gain < processes else None
        yield {
            "Case": title(outcome, m),
            "With workers": duration(twin(outcome, m)),
            "Without": duration(m),
            "Gain": factor(gain),
            "Serial share": "" if share is None else f"{share:.0%}",
        }


def portable_rows(outcome: Outcome) -> Iterator[Row]:
    for m in having(outcome, PORTABLE):
        yield against_sql(outcome, m, "Portable") | {
            "Portable / scd2": factor(speedup(twin(outcome, m), m))
        }


def peer_rows(outcome: Outcome) -> Iterator[Row]:
    for m in having(outcome, "peer"):
        lead = speedup(outcome.of("scd2"), m)
        yield {
            "Case": title(outcome, m),
            "scd2": duration(outcome.of("scd2")),
            "Peer": duration(m),
            "Peer / scd2": factor(lead),
            "Goal": at_least(m.side.goal, lead),
            "Remark": m.note,
        }


def growth_rows(outcome: Outcome) -> Iterator[Row]:
    small, large = outcome.of("small"), outcome.of("large")
    if not (m := large or small):
        return
    growth, goal = speedup(small, large), m.side.goal
    limit = m.side.max_megabytes if outcome.work_mem == "4MB" else None
    yield {
        "Case": outcome.case.name,
        "Small": duration(small),
        "Large": duration(large),
        "Large / small": factor(growth),
        "At most": verdict(goal, bool(growth and goal and growth > goal)),
        "Private memory, small": f"{small.private_bytes / 2**20:.0f} MB" if small else "",
        "Private memory, large": f"{large.private_bytes / 2**20:.0f} MB" if large else "",
        "Memory at most": verdict(limit, bool(limit and m.private_bytes > limit * 2**20), " MB"),
        "Rounds": str(len(m.seconds)),
    }


TABLES: dict[str, Callable[[Outcome], Iterator[Row]]] = {
    "Against SQL": comparison_rows,
    "Against the latest release": release_rows,
    "Parallel workers": worker_rows,
    "The portable edition": portable_rows,
    "Against other tools": peer_rows,
    "How cost grows": growth_rows,
}


def markdown(rows: Sequence[Row]) -> str:
    """A table without its empty columns."""
    header = [heading for heading in max(rows, key=len) if any(row.get(heading) for row in rows)]
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    lines += [[row.get(heading, "") for heading in header] for row in rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def tables(outcomes: Sequence[Outcome]) -> str:
    """Each table that has a row, for each work_mem, and then the sides' remarks."""
    parts = []
    for heading, rows_of in TABLES.items():
        for work_mem in dict.fromkeys(outcome.work_mem for outcome in outcomes):
            if rows := [row for o in outcomes if o.work_mem == work_mem for row in rows_of(o)]:
                parts.append(f"{heading}, with work_mem at {work_mem}:\n\n{markdown(rows)}")
    notes = (
        f"{title(o, m)}, {m.side.role}: {m.note}\n"
        for o in outcomes
        for m in o.measurements
        if m.note and m.side.role != "peer"
    )
    return "\n".join([*parts, *dict.fromkeys(notes)])


def summary(outcome: Outcome) -> str:
    """A case's rows of all tables, a line each, to show as soon as it has run."""
    rows = (row for rows_of in TABLES.values() for row in rows_of(outcome))
    return "\n".join("=> " + "; ".join(f"{k}: {v}" for k, v in row.items() if v) for row in rows)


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

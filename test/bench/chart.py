"""Draws how many times as fast as SQL each case is."""

import math
from collections.abc import Sequence
from html import escape

from bench.model import Outcome
from bench.report import ours, speedup, title

WIDTH, LEFT, RIGHT, TOP = 820, 290, 50, 64
BAR, GAP = 13, 12
COLOURS = ("#1f5f99", "#9cc3e6", "#777777")


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def chart(outcomes: Sequence[Outcome]) -> str | None:
    """An SVG image, or None if no case ran on both sides."""
    speedups = {
        (title(outcome, m), outcome.work_mem): value
        for outcome in outcomes
        for m in ours(outcome)
        if (value := speedup(m, outcome.of("sql")))
    }
    if not speedups:
        return None
    names = list(dict.fromkeys(name for name, _ in speedups))
    settings = list(dict.fromkeys(work_mem for _, work_mem in speedups))
    series = list(zip(settings, COLOURS, strict=False))
    unit = (WIDTH - LEFT - RIGHT) / math.ceil(max(speedups.values()))
    pitch = BAR * len(series) + GAP
    bottom = TOP + pitch * len(names)

    parts = [
        box(0, 0, WIDTH, bottom + 24, "white"),
        text(12, 24, "Times as fast as the same work in SQL", 'font-size="16" font-weight="bold"'),
    ]
    for i, (work_mem, colour) in enumerate(series):
        parts.append(box(LEFT + 160 * i, 39, 11, 11, colour))
        parts.append(text(LEFT + 160 * i + 16, 49, f"work_mem {work_mem}"))
    for row, name in enumerate(names):
        top = TOP + pitch * row
        parts.append(text(LEFT - 8, top + (pitch - GAP) / 2 + 4, name, 'text-anchor="end"'))
        for i, (work_mem, colour) in enumerate(series):
            if value := speedups.get((name, work_mem)):
                y = top + BAR * i
                parts.append(box(LEFT, y, value * unit, BAR - 1, colour))
                parts.append(text(LEFT + value * unit + 5, y + BAR - 3, f"{value:.1f}"))
    parts.append(box(LEFT + unit, TOP - 6, 1, bottom - TOP + 4, "#c0392b"))
    parts.append(text(LEFT + unit, bottom + 12, "SQL", 'text-anchor="middle" fill="#c0392b"'))

    body = "".join(f"  {part}\n" for part in parts)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}"'
        f' font-family="sans-serif" font-size="12" fill="#222222">\n{body}</svg>\n'
    )

"""What a retraction must leave of one key, worked out instant by instant."""

from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import NamedTuple

FOREVER = datetime.max.replace(tzinfo=UTC)


class Span(NamedTuple):
    """A stored row. The surrogate key tells it from any other."""

    sk: int
    v: str
    is_marker: bool
    starts: datetime
    ends: datetime


def retracted(rows: list[Span], since: datetime, until: datetime) -> list[Span]:
    """The rows of a key, in time order, after [since, until) is retracted."""

    def at(instant: datetime) -> Span | None:
        return next((r for r in rows if r.starts <= instant < r.ends), None)

    before = next((r for r in rows if r.starts < since <= r.ends), None)
    after = kept = at(until)
    if after and after != before:
        if after.is_marker and (before is None or before.is_marker):
            kept = before
        elif after.is_marker and before:
            # A marker repeats the version before it, unless it said something of its own.
            earlier = [r for r in rows if r.starts < after.starts]
            kept = after._replace(v=before.v) if earlier[-1].v == after.v else after
        elif before and not before.is_marker and before.v == after.v:
            kept = before

    def state(instant: datetime) -> Span | None:
        if since <= instant < until:
            return before
        return kept if instant >= until and at(instant) == after else at(instant)

    edges = sorted({since, until, *(r.starts for r in rows), *(r.ends for r in rows)})
    result = []
    for row, group in groupby(pairwise(edges), lambda piece: state(piece[0])):
        pieces = list(group)
        if row:
            result.append(row._replace(starts=pieces[0][0], ends=pieces[-1][1]))
    return result

"""The references give the results that were worked out by hand. No server is involved."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from property import reference
from property.buckets import DAY, Calendar, jan
from property.model import Definition, Row, Run

DAILY = Definition(calendar=Calendar("day"))


def row(v, day, id=1, **columns):
    return Row(id, jan(day), str(v), **columns)


def spans(chains):
    """'7[1,3)' for a version with v = 7 from the 1st to the 3rd, and '7x[1,3)' for a marker."""

    def day(instant):
        return f"{(instant - jan(0)) / DAY:g}" if instant else ""

    return " ".join(
        f"{v.row.v}{'x' * v.is_deleted}[{day(v.valid_from)},{day(v.valid_to)})"
        for key in sorted(chains, key=repr)
        for v in chains[key]
    )


FEED = [row(1, 1), row(0, 2, gone=True), row(0, 3, gone=True), row(1, 5)]
TWO_DAYS = [row(1, 1.5), row(2, 1.75)]
DUMPS = [row(10, 1), row(20, 1, id=2), row(10, 2), row(11, 4)]


@pytest.mark.parametrize(
    ("options", "rows", "wanted"),
    [
        ({}, [row(1, 1), row(2, 1.5), row(3, 3), row(4, 8)], "2[1.5,3) 3[3,8) 4[8,)"),
        ({}, [row(1, 1, id=None), row(2, 2, id=None), row(3, 1)], "3[1,) 1[1,2) 2[2,)"),
        ({}, TWO_DAYS, "2[1.75,)"),
        ({"calendar": Calendar("day", "Asia/Tokyo")}, TWO_DAYS, "1[1.5,1.75) 2[1.75,)"),
        ({"calendar": Calendar("none")}, TWO_DAYS, "1[1.5,1.75) 2[1.75,)"),
        ({"order_by": "seq"}, [row(2, 1, seq=2), row(1, 1, seq=1), row(0, 1)], "2[1,)"),
        ({"order_by": "seq DESC"}, [row(2, 1, seq=2), row(1, 1, seq=1), row(0, 1)], "1[1,)"),
        ({"check_cols": "*"}, [row(1, 1), row(1.0, 5)], "1[1,)"),
        ({"check_cols": "*"}, [row(1, 1), row(1, 5), row(2, 3)], "1[1,3) 2[3,5) 1[5,)"),
        ({"deleted_when": "gone"}, FEED, "1[1,2) 1[5,)"),
        ({"deleted_when": "gone", "hard_deletes": "new_record"}, FEED, "1[1,2) 1x[2,5) 1[5,)"),
        ({"strategy": "dumps"}, DUMPS, "10[1,4) 11[4,) 20[1,2)"),
        ({"strategy": "dumps"}, [row(10, 1), row(20, 1, 2, source=1), row(10, 2)], "10[1,) 20[1,)"),
    ],
)
def test_rebuild(options, rows, wanted):
    assert spans(reference.rebuild(replace(DAILY, **options), rows)) == wanted


@pytest.mark.parametrize(
    ("prune", "wanted"), [(False, "2[1.5,3) 3[3,4) 3[4,)"), (True, "2[1.5,4) 3[4,)")]
)
def test_a_moved_row_stays_without_prune(prune, wanted):
    ((key, chain),) = reference.rebuild(DAILY, [row(2, 1.5), row(3, 3)]).items()
    source = reference.source_events(DAILY, [row(2, 1.5), row(3, 4)])[key]
    run = Run(jan(2), jan(6), prune)
    events = reference.merge_key(DAILY, reference.stored_events(chain), source, run)
    assert spans({key: reference.link(DAILY, events)}) == wanted


@pytest.mark.parametrize(
    ("options", "days", "wanted"),
    [
        (
            {"hard_deletes": "new_record"},
            [[row(1, 1)], [], [], [row(1, 1)]],
            "1[1,2) 1x[2,4) 1[4,)",
        ),
        ({"hard_deletes": "ignore"}, [[row(1, 1)], [], [row(2, 1)]], "1[1,)"),
        (
            {"deleted_when": "gone"},
            [[row(1, 1)], [row(2, 60000)], [row(2, 2)], [row(2, 2, gone=True)]],
            "1[1,2) 2[2,4)",
        ),
        (
            {"strategy": "check", "updated_at": None},
            [[row(1, 1)], [row(1, 1)], [row(2, 1)]],
            "1[1,3) 2[3,)",
        ),
    ],
)
def test_current_state(options, days, wanted):
    definition = replace(Definition(strategy="timestamp"), **options)
    chains = {}
    for day, rows in enumerate(days, start=1):
        chains = reference.observe(definition, chains, rows, jan(day))
    assert spans(chains) == wanted


@pytest.mark.parametrize(
    ("grain", "zone", "instant", "start", "hours"),
    [
        ("day", "America/Havana", "2023-11-05 04:30", "2023-11-05 04:00", 25),
        ("day", "America/Sao_Paulo", "2018-11-04 12:00", "2018-11-04 03:00", 23),
        ("day", "America/St_Johns", "2006-10-29 03:00", "2006-10-29 02:30", 25),
        ("hour", "Asia/Kathmandu", "2024-01-01 10:00", "2024-01-01 09:15", 1),
        ("week", "UTC", "2021-01-03 12:00", "2020-12-28 00:00", 168),
        ("quarter", "UTC", "2024-03-31 23:59", "2024-01-01 00:00", 91 * 24),
    ],
)
def test_buckets(grain, zone, instant, start, hours):
    calendar = Calendar(grain, zone)
    instant, start = (datetime.fromisoformat(text + "+00:00") for text in (instant, start))
    assert (calendar.start(instant), calendar.end(instant)) == (start, start + hours * DAY / 24)


def test_a_skipped_day_is_empty():
    apia = Calendar("day", "Pacific/Apia")
    assert apia.instant(date(2011, 12, 30)) == apia.instant(date(2011, 12, 31))

"""The references give the results that were worked out by hand. No server is involved."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from property import periods, reference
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


def labels(chains, *columns):
    (chain,) = chains.values()
    return [tuple(getattr(v.row, column) for column in columns) for v in chain]


def test_overwritten_and_updated_columns():
    d = replace(DAILY, overwrite_cols="email", update_cols="login", deleted_when="gone")
    rows = [
        row(1, 1, email="a", login="p"),
        row(1, 2, email="loser", login="loser"),
        row(1, 2.5, email="b", login="q"),
        row(2, 4, email="c", login="r"),
        row(2, 6, email="deleted", login="deleted", gone=True),
    ]
    chains = reference.rebuild(replace(d, hard_deletes="new_record"), rows)
    assert spans(chains) == "1[1,4) 2[4,6) 2x[6,)"
    assert labels(chains, "email", "login") == [("c", "q"), ("c", "r"), ("c", "r")]


@pytest.mark.parametrize(
    ("same", "wanted"),
    [(None, ["a", "b", "b", None]), ("=", ["a", "b", None, None])],
)
def test_unchanged_values(same, wanted):
    d = replace(DAILY, partial_cols="note", unchanged_value=same, deleted_when="gone")
    rows = [row(1, 1, note="a"), row(2, 2, note="b"), row(3, 2.5, note=same), row(4, 3)]
    rows += [row(5, 4, note="c", gone=True), row(6, 4.5, note=same)]
    assert labels(reference.rebuild(d, rows), "note") == [(note,) for note in wanted]


def test_a_dump_deletes_only_in_its_scope():
    d = replace(DAILY, strategy="dumps", delete_scope="id")
    rows = [row(1, 1, part="1"), row(2, 1, part="2"), row(3, 2, id=2), row(1, 3, part="1")]
    assert spans(reference.rebuild(d, rows)) == "1[1,) 2[1,3) 3[2,)"


@pytest.mark.parametrize(("born", "start"), [(jan(1), jan(1)), (jan(4), jan(3)), (None, jan(3))])
def test_first_start(born, start):
    d = replace(DAILY, first_valid_from="born")
    ((first,),) = reference.rebuild(d, [row(1, 3, born=born)]).values()
    assert reference.first_start(d, first) == start


def test_expiry():
    d = replace(DAILY, deleted_when="gone", hard_deletes="new_record")
    chains = reference.rebuild(d, [*FEED, row(7, 1, id=2), row(8, 2, id=2)])
    left = reference.expired(d, chains, jan(3))
    assert spans(left) == "1[5,) 8[2,)"
    later = [*FEED, row(9, 4, id=2)]
    assert spans(reference.rebuild(d, later, jan(3), left)) == "1[5,) 8[2,4) 9[4,)"


def period(v, start, end, **columns):
    return row(v, start, until=end and jan(end), **columns)


STORED = [period(1, 1, 4), period(2, 4, None)]


@pytest.mark.parametrize(
    ("rows", "prune", "wanted"),
    [
        ([period(3, 1, 8), period(4, 3, 5)], False, "3[1,3) 4[3,5) 3[5,8)"),
        ([period(3, 1, 8, seq=1), period(4, 3, 9)], False, "3[1,8) 4[8,9)"),
        ([period(1, 2, 5), period(1, 5, 6), period(1, 7, None)], False, "1[1,6) 1[7,)"),
        ([period(3, 6, 7), period(4, 2, 2)], False, "1[1,4) 2[4,6) 3[6,7)"),
        ([period(3, 6, 7)], True, "3[6,7)"),
        ([], False, "1[1,4) 2[4,)"),
    ],
)
def test_periods(rows, prune, wanted):
    d = Definition(strategy="periods", valid_until="until", order_by="seq")
    days = [jan(day) for day in range(1, 10)]
    stored = periods.merged(d, {}, STORED, Run(), days)
    assert spans(periods.merged(d, stored, rows, Run(prune=prune), days)) == wanted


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

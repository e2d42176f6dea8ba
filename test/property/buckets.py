"""Buckets, found by looking at a wall clock. Every instant here is a datetime in UTC."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

UTC = timezone.utc
TICK = timedelta(microseconds=1)
DAY = timedelta(days=1)
MONTHS = {"month": 1, "quarter": 3, "year": 12}


def jan(day: float) -> datetime:
    """A day of January 2025, for examples: jan(2.5) is noon on the 2nd."""
    return datetime(2025, 1, 1, tzinfo=UTC) + (day - 1) * DAY


@dataclass(frozen=True)
class Calendar:
    grain: str = "none"
    zone: str = "UTC"

    def wall_clock(self, instant: datetime) -> datetime:
        return instant.astimezone(ZoneInfo(self.zone)).replace(tzinfo=None, fold=0)

    def instant(self, value: date) -> datetime:
        """Read a date, timestamp or timestamptz. Of a time that occurs twice, take the later."""
        if not isinstance(value, datetime):
            return _first_instant(self, value)
        if value.tzinfo is None:
            value = value.replace(tzinfo=ZoneInfo(self.zone), fold=1)
        return value.astimezone(UTC)

    def repeats(self, instant: datetime) -> bool:
        """Whether the clock has shown this time before."""
        return instant.astimezone(ZoneInfo(self.zone)).fold == 1

    def day(self, instant: datetime) -> date:
        """The latest date that the clock has shown, for it may be set back across midnight."""
        shown = self.wall_clock(instant).date()
        return shown + DAY if self.instant(shown + DAY) <= instant else shown

    def value(self, instant: datetime, time_type: str) -> date:
        """What a column of this type holds for the instant."""
        if time_type == "date":
            return self.day(instant)
        return self.wall_clock(instant) if time_type == "timestamp" else instant

    def start(self, instant: datetime) -> datetime:
        return _edges(self, instant)[0]

    def end(self, instant: datetime) -> datetime:
        return _edges(self, instant)[1]


@cache
def _first_instant(calendar: Calendar, day: date) -> datetime:
    instant = datetime.combine(day, time(), UTC) - timedelta(hours=15)
    while calendar.wall_clock(instant).date() < day:
        instant += timedelta(minutes=15)
    return instant


@cache
def _edges(calendar: Calendar, instant: datetime) -> tuple[datetime, datetime]:
    grain = calendar.grain
    if grain == "none":
        return instant, instant + TICK
    if grain in ("minute", "hour"):
        unit = timedelta(minutes=1 if grain == "minute" else 60)
        start = instant - (calendar.wall_clock(instant) - datetime.min) % unit
        return start, start + unit

    def label(day: date) -> object:
        if grain in MONTHS:
            return day.year, (day.month - 1) // MONTHS[grain]
        return day.isocalendar()[:2] if grain == "week" else day

    first = last = calendar.day(instant)
    while label(first - DAY) == label(first):
        first -= DAY
    while label(last + DAY) == label(last):
        last += DAY
    return calendar.instant(first), calendar.instant(last + DAY)

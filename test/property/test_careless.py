"""Whatever happens to the source, a bare merge gives the history of all its rows, or is refused.

Pass -rP to pytest to see how many runs were refused, and why.
"""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from random import Random

import psycopg
import pytest

from property.buckets import UTC, Calendar
from property.careless import USERS
from property.feeds import SHAPES, Feed
from property.generators import PLACES
from property.model import Definition
from property.seeded import EFFORTS, SCALE, SEED

pytestmark = pytest.mark.both_editions

# How many stories the short test plays of each kind. The long one plays twenty times as many.
STORIES = {"extension": 4, "portable": 1}
CARRIED = ("update_cols", "overwrite_cols")
KINDS = [
    *(
        (strategy, habit)
        for strategy in ("log", "dumps")
        for habit in ("keeps", "trims", "empties")
    ),
    ("periods", "keeps"),
    ("periods", "trims"),
    ("timestamp", "keeps"),
    ("check", "keeps"),
]


@pytest.fixture(scope="module")
def slow_connection(module_dsn: str) -> Iterator[psycopg.Connection]:
    with psycopg.connect(module_dsn, autocommit=True) as connection:
        yield connection


def definition(rng: Random, strategy: str, habit: str, edition: str) -> Definition:
    has_grain = strategy in ("log", "dumps")
    grain = rng.choice(["none", "none", "hour", "day", "day", "week", "month"])
    time_type = rng.choice(["timestamptz", "timestamptz", "timestamp", "date"])
    zone = rng.choice(list(PLACES))
    if time_type == "timestamp" and zone in ("America/Havana", "America/St_Johns"):
        # Where midnight comes twice, a wall clock time does not tell whether a day has begun.
        zone = "America/New_York"
    if (time_type, grain) == ("date", "hour"):
        grain = "day"
    choices = {
        "check_cols": (None, "v", "v", "*"),
        "deleted_when": (None, "gone"),
        "hard_deletes": ("invalidate", "invalidate", "new_record", "ignore"),
        "keep_undo": (0, 2),
        "order_by": (None, None, "seq", "seq DESC"),
        "update_cols": (None, None, None, "login"),
        "overwrite_cols": (None, None, None, "email"),
    }
    if strategy == "log":
        choices["partial_cols"] = (None, None, None, "v")
        choices["sequence_by"] = (None, None, None, "seq")
    if strategy == "periods":
        choices |= {"valid_until": ("until",), "update_cols": (None,), "overwrite_cols": (None,)}
        choices["hard_deletes"] = ("invalidate", "new_record")
    if strategy == "check":
        choices["updated_at"] = ("at", None)
    drawn = {name: rng.choice(values) for name, values in choices.items()}
    if drawn.get("sequence_by"):
        drawn["order_by"] = None
    if drawn.get("partial_cols"):
        drawn["partial_cols"] = rng.choice(["v", *filter(None, map(drawn.get, CARRIED))])
    return Definition(
        strategy,
        Calendar(grain if has_grain else "none", zone),
        time_type=time_type,
        around=datetime.fromisoformat(PLACES[zone]).replace(tzinfo=UTC),
        **drawn,
    )


def play(connections, edition: str, strategy: str, habit: str, rng: Random, counts) -> None:
    """One story. If it fails, print a psql script that leads there."""
    prunes = {
        "log": (None, None, True),
        "dumps": (None, None, True),
        "periods": (None, False, True),
    }
    # A prune takes an emptied table at its word.
    prune = None if habit == "empties" else rng.choice(prunes.get(strategy, (None,)))
    feed = Feed(connections, definition(rng, strategy, habit, edition), rng.choice(SHAPES), prune)
    try:
        feed.create_tables()
        feed.define()
        USERS[strategy](feed, habit, rng, counts).play(turns=rng.randint(3, 7))
    except Exception as error:
        print(f"-- PROPERTY_SEED='{SEED}'\n{feed.reproduction(error)}")
        raise
    finally:
        for connection in connections:
            connection.rollback()


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(("strategy", "habit"), KINDS)
def test_right_or_refused(connection, slow_connection, edition, strategy, habit, effort):
    counts = Counter()
    for number in range(math.ceil(STORIES[edition] * SCALE * effort)):
        rng = Random(f"{strategy} {habit} {number} {SEED}")
        play((connection, slow_connection), edition, strategy, habit, rng, counts)
    print(f"{strategy}, from a source that {habit} its rows: {dict(counts)}")
    if habit == "keeps":
        assert counts["refused"] <= counts["runs"] // 100

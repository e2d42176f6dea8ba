"""Ranges of a changing source, merged in any order, give the history of a rebuild."""

from datetime import datetime

import pytest

from property.buckets import UTC, Calendar, jan
from property.generators import (
    BULK_TARGETS,
    DELETIONS,
    DUMPS,
    GENERAL_TARGETS,
    TRACKING,
    definitions,
    range_scenarios,
)
from property.history import defined
from property.model import Definition, Load, Row, Run, Scenario
from property.promises import play_ranges
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions


def play(connection, scenario):
    with defined(connection, scenario.definition) as history:
        play_ranges(history, scenario.steps)


# This day begins at 01:00 on the wall clock, and a range that starts then holds its date.
NO_MIDNIGHT = datetime(2018, 11, 4, 3, tzinfo=UTC)
DATE_WITHOUT_MIDNIGHT = Scenario(
    Definition(calendar=Calendar("none", "America/Sao_Paulo"), time_type="date"),
    (Load((Row(1, NO_MIDNIGHT),)), Run(end=NO_MIDNIGHT), Run(start=NO_MIDNIGHT)),
)


@holds_for(range_scenarios(definitions(target=BULK_TARGETS)), 50, always=[DATE_WITHOUT_MIDNIGHT])
def test_log_written_in_bulk(connection, scenario):
    play(connection, scenario)


@holds_for(range_scenarios(definitions(target=GENERAL_TARGETS)), 40)
def test_log_written_by_statements(connection, scenario):
    play(connection, scenario)


# The pruned key has no row in the range, though the run reads its later one.
PRUNE_READS_ON = Scenario(
    Definition(calendar=Calendar("day"), check_cols="v"),
    (
        Load((Row(1, jan(1), "1"), Row(1, jan(2), "2"), Row(1, jan(3), "1"))),
        Run(jan(1), jan(4)),
        Load((Row(1, jan(1), "1"), Row(1, jan(3), "1"))),
        Run(jan(2), jan(3), prune=True),
    ),
)


@holds_for(range_scenarios(definitions(**TRACKING), ids=(1, None)), 40, always=[PRUNE_READS_ON])
def test_tracked_columns(connection, scenario):
    play(connection, scenario)


# The stored version ranks above the deletion of its instant, even after its row has gone.
LOW_DELETION = Row(1, jan(1), seq=1, gone=True)
OUTRANKED_DELETION = Scenario(
    Definition(calendar=Calendar("day"), order_by="seq", deleted_when="gone"),
    (
        Load((Row(1, jan(1), seq=2), LOW_DELETION)),
        Run(jan(1), jan(2)),
        Load((LOW_DELETION,)),
        Run(jan(1), jan(2)),
    ),
)


@holds_for(
    range_scenarios(definitions(**DELETIONS, check_cols=(None, "v")), ids=(1, None)),
    50,
    always=[OUTRANKED_DELETION],
)
def test_deletions(connection, scenario):
    play(connection, scenario)


@holds_for(range_scenarios(definitions(**DUMPS)), 50)
def test_dumps(connection, scenario):
    play(connection, scenario)

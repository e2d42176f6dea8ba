"""Rows that nothing orders are refused, or one is taken whatever their physical order."""

from dataclasses import replace

import pytest
from hypothesis import strategies as st

from property import generators, reference
from property.history import defined
from property.model import END, PLACEHOLDER, Run
from property.promises import assert_refused, assert_same, merge
from property.seeded import holds_for

pytestmark = pytest.mark.both_editions


@st.composite
def crowded_logs(draw):
    d = draw(generators.definitions(on_tie=("error", "pick"), check_cols=(None, "v")))
    pool = generators.pools(d, ids=(1, None))
    pool["at"] = draw(st.lists(st.sampled_from(pool["at"]), min_size=1, max_size=3))
    pool["v"] = draw(st.sampled_from([pool["v"], ("1", "1.0")]))
    rows = draw(st.lists(generators.rows(pool), min_size=4, max_size=12))
    return d, rows, draw(st.permutations(rows)), draw(generators.sessions)


def assert_made_of_winners(d, chains, rows):
    winners = reference.winners(d, rows)
    for key, chain in chains.items():
        for version in chain:
            assert version.row in winners[key, d.calendar.start(version.valid_from)]
    for (key, _), tied in winners.items():
        (current,) = (v for v in chains[key] if v.valid_from <= tied[0].at < (v.valid_to or END))
        assert d.values(current.row) in map(d.values, tied)


@holds_for(crowded_logs(), 80)
def test_ties(connection, case):
    d, rows, shuffled, session = case
    with defined(connection, d) as history:
        history.load(rows)
        if d.on_tie == "error" and reference.has_tie(d, rows):
            assert_refused(history, Run(session=session), "tie")
            return
        _, chains = merge(history, Run())
        assert_made_of_winners(d, chains, rows)

        history.load(shuffled)
        everything = Run(start=min(row.at for row in rows), session=session)
        assert history.apply(everything) == (0, 0, 0)

    with defined(connection, d) as history:
        history.load(shuffled)
        history.apply(everything)
        assert_same(history.chains(), chains)


@st.composite
def field_changes(draw):
    """Rows that mostly give one column each, at few instants, in two loads."""
    kinds = generators.definitions(check_cols=(None, "*"), order_by=(None, None, "seq"))
    d = draw(generators.dimensions(kinds, update_cols=(None, "login")))
    d = replace(d, partial_cols="note, email, login")
    d = replace(d, unchanged_value=draw(st.sampled_from([None, PLACEHOLDER])))
    pool = generators.pools(d, ids=(1, None)) | {"v": ["1"], "part": [None], "source": [0]}
    pool["at"] = draw(st.lists(st.sampled_from(pool["at"]), min_size=2, max_size=3))
    pool |= dict.fromkeys(d.partial, (*[d.unchanged_value] * 6, "a", "a", "b"))
    rows = draw(st.lists(generators.rows(pool), min_size=4, max_size=10))
    return d, rows, draw(st.integers(0, len(rows)))


@holds_for(field_changes(), 60)
def test_partial_rows_of_one_instant(connection, case):
    d, rows, cut = case
    with defined(connection, d) as history:
        for arrived in filter(None, (rows[:cut], rows)):
            history.load(arrived)
            run = Run(start=min(row.at for row in rows))
            if reference.has_tie(d, arrived):
                assert_refused(history, run, "tie")
                return
            assert_same(merge(history, run)[1], reference.rebuild(d, arrived))

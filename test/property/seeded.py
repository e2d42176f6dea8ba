"""Turns a check into a short test and a long one, which draw the same cases every time.

PROPERTY_SEED picks other cases.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import hypothesis
import psycopg
import pytest

Check = Callable[[psycopg.Connection, Any], None]
EFFORTS = [pytest.param(1, id="short"), pytest.param(20, id="long", marks=pytest.mark.long)]


def holds_for(
    cases: hypothesis.strategies.SearchStrategy[Any], examples: int, always: Sequence[Any] = ()
) -> Callable[[Check], Callable[..., None]]:
    """Decorate check(connection, case). The cases in always run before the drawn ones."""

    def decorate(check: Check) -> Callable[..., None]:
        @pytest.mark.parametrize("effort", EFFORTS)
        def test(connection: psycopg.Connection, effort: int) -> None:
            @hypothesis.seed(f"{check.__name__} {os.environ.get('PROPERTY_SEED', '')}")
            @hypothesis.settings(
                max_examples=examples * effort, database=None, report_multiple_bugs=False
            )
            @hypothesis.given(cases)
            def run(case: Any) -> None:
                check(connection, case)

            for case in always:
                check(connection, case)
            run()

        return test

    return decorate

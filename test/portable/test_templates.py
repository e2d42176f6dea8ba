"""A template takes just the values that it is given."""

import psycopg
import pytest

RENDER = """
    SELECT scd2_engine.render(
        ARRAY[ROW('k1', 'Id', 's', 't', 'int', 'k1', '=', NULL, '{keys}'),
              ROW('k2', 'n', 's', 't', 'int', 'k2', '=', NULL, '{keys}')]::scd2_engine.slot[],
        %s, VARIADIC %s::text[])"""


def test_values_and_groups_are_filled_in_once(installer):
    template = "{a}; {keys}; {keys|@name}; {keys&@ @equal 1}; {keys:@label}; {scope&@}{scope}"
    (sql,) = installer.execute(RENDER, (template, ["a", "{a} %s @"])).fetchone()
    assert sql == "{a} %s @; k1, k2; \"Id\", n; k1 = 1 AND k2 = 1; 'Id''n'; true"


def test_a_mistake_in_a_template_is_an_error(installer):
    for template, pairs, message in [
        ("{a} {b}", ["a", "1"], "lacks a value for {b}"),
        ("{a}", ["a", None], "lacks a value for {a}"),
        ("{key|@}", [], "lacks a value for {key|@}"),
        ("{a}", ["a", "1", "b", "2"], "does not use {b}"),
    ]:
        with pytest.raises(psycopg.errors.InternalError_) as caught:
            installer.execute(RENDER, (template, pairs))
        assert caught.value.diag.message_primary == f"a template {message}"

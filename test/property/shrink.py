"""Makes a failing scenario small. Knowing its parts, this takes far fewer tries than Hypothesis."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from property.model import Definition, Load, Row, Run, Scenario, Session

# The rows were drawn to fit these.
FIXED = ("strategy", "calendar", "updated_at", "time_type", "key_type", "around", "layout")
FIXED += ("valid_until", "order_by", "loaded_at", "lookback", "keep_undo", "source_key_type")


def _plainer_definitions(d: Definition) -> Iterator[Definition]:
    for field in fields(d):
        if field.name not in FIXED and not (field.name == "source" and d.source == "pair"):
            yield replace(d, **{field.name: field.default})
    for role in d.roles:
        yield replace(d, roles=tuple(other for other in d.roles if other != role))


def _with_rows(scenario: Scenario, change: Callable[[Row], Row | None]) -> Scenario:
    steps = (
        Load(tuple(filter(None, map(change, step.rows)))) if isinstance(step, Load) else step
        for step in scenario.steps
    )
    return replace(scenario, steps=tuple(steps))


def _smaller(scenario: Scenario) -> Iterator[Scenario]:
    """The boldest cuts come first."""
    d, steps = scenario.definition, scenario.steps
    rows = list(dict.fromkeys(r for step in steps if isinstance(step, Load) for r in step.rows))
    plain = {"session": Session(), "spelling": "timestamptz"}
    yield Scenario(d, tuple(replace(s, **plain) if isinstance(s, Run) else s for s in steps))
    for key in dict.fromkeys(map(d.key, rows)):
        yield _with_rows(scenario, lambda row, key=key: row if d.key(row) == key else None)
    for count in range(2, len(steps)):
        yield Scenario(d, steps[:count])
    for other in _plainer_definitions(d):
        yield Scenario(other, steps)
    for place in reversed(range(len(steps))):
        yield Scenario(d, steps[:place] + steps[place + 1 :])
    for gone in rows:
        yield _with_rows(scenario, lambda row, gone=gone: None if row == gone else row)
    for column in ("note", "email", "login", "born"):
        yield _with_rows(scenario, lambda row, column=column: replace(row, **{column: None}))


def shrunk(
    scenario: Scenario, still_fails: Callable[[Scenario], bool], tries: int = 80
) -> Scenario:
    done = 0
    while tries > 0:
        # After a success, go on from the same kind of cut, and come round to the others later.
        candidates = list(_smaller(scenario))
        for place in (*range(done, len(candidates)), *range(min(done, len(candidates)))):
            if candidates[place] == scenario:
                continue
            tries -= 1
            if tries >= 0 and still_fails(candidates[place]):
                scenario, done = candidates[place], place
                break
        else:
            break
    return scenario

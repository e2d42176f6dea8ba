"""Chains without a definition, each written to a table."""

from bench.histories import (
    FIRST_DAY,
    LEDGER,
    METER,
    TARGET,
    Log,
    building,
    building_floor,
    released,
    serial,
)
from bench.model import Case


def chains(log: Log, chain_goal: float = 1, agg_goal: float = 1) -> Case:
    answer = log.answer(log.end)
    create = f"CREATE TABLE {TARGET} AS"
    chain = f"{create} SELECT (version).*, valid_from, valid_to FROM {log.chain}"
    aggregate = f"""{create} SELECT (v.version).*, v.valid_from, v.valid_to
                    FROM (SELECT scd2.chain_agg(l, l.{log.updated_at}, 'day') AS chain
                          FROM {log.source} l GROUP BY {log.key}) g,
                         scd2.versions(g.chain, '{log.updated_at}') v"""
    function = building("scd2", answer, chain, label="chain", goal=chain_goal)
    sides = [
        function,
        released(function),
        serial(function),
        building("scd2", answer, aggregate, label="chain_agg", goal=agg_goal),
        building("sql", answer, f"{create} {log.window_query(log.end)}"),
        building_floor(answer, log.scan(FIRST_DAY, log.end)),
    ]
    return Case(f"Query, {log.name}", sides)


CASES = [chains(LEDGER), chains(METER, chain_goal=5, agg_goal=3)]

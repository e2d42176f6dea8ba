"""Seeded damage to the state that chain_agg passes between processes."""

import random

import psycopg
import pytest

from support.ledger import value

# No statement can call a function that takes "internal", but an aggregate made for the purpose can.
# state_of() returns chain_agg's state. reread() has string_agg's bytes as its partial state, which
# it deserializes, combines and serializes again.
HARNESS = """
CREATE AGGREGATE state_of(anyelement, timestamptz, text, text) (
    STYPE = internal, SFUNC = scd2_engine.chain_agg_step,
    FINALFUNC = scd2_engine.chain_agg_serialize);
CREATE FUNCTION bytes_of(internal) RETURNS bytea LANGUAGE internal STRICT
    AS 'bytea_string_agg_finalfn';
CREATE AGGREGATE reread(bytea, bytea) (
    STYPE = internal, SFUNC = bytea_string_agg_transfn, SERIALFUNC = bytes_of,
    DESERIALFUNC = scd2_engine.chain_agg_deserialize, COMBINEFUNC = scd2_engine.chain_agg_combine,
    FINALFUNC = scd2_engine.chain_agg_serialize);

-- Each partition is aggregated apart, and the costs leave the planner no other choice.
CREATE TABLE parts (n int) PARTITION BY LIST (n);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts VALUES (1);
SET enable_partitionwise_aggregate = on;
SET cpu_operator_cost = 0
"""
REREAD = "SELECT reread(%s, NULL) FROM parts"

STATE = """
SELECT state_of(CASE WHEN i <> 2 THEN {} END, timestamptz '2025-01-01' + i * interval '1 day',
                'day', 'Europe/Paris')
FROM generate_series(1, 4) i
"""


def damaged(draw, state):
    data = bytearray(state)
    for _ in range(draw.randint(1, 3)):
        place = draw.randrange(len(data) + 1)
        match draw.randrange(4):
            case 0:
                del data[place:]
            case 1:
                del data[place : place + draw.randint(1, 9)]
            case 2:
                data[place:place] = draw.randbytes(draw.randint(1, 9))
            case 3:
                data[place : place + 1] = [draw.choice([0, 1, 127, 128, 255, draw.randrange(256)])]
    return bytes(data)


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.long)])
def test_deserialize(db, count):
    db.execute(HARNESS)
    db.prepare_threshold = None
    # In any other plan, the final function would get a state of the wrong kind.
    assert "Partial Aggregate" in str(db.execute(f"EXPLAIN {REREAD}", [b""]).fetchall())

    values = ["i", "repeat('x', i * 3)", "md5(i::text)::uuid"]
    states = [value(db, STATE.format(expression)) for expression in values]
    assert [value(db, REREAD, state) for state in states] == states

    draw = random.Random(5)
    refusals = 0
    for _ in range(count):
        data = damaged(draw, draw.choice(states))
        try:
            state = value(db, REREAD, data)
        except (psycopg.errors.InvalidBinaryRepresentation, psycopg.errors.ProtocolViolation):
            refusals += 1
        else:
            assert len(state) <= len(data)
    assert 0 < refusals < count

-- An entry in the table of options.
CREATE TYPE scd2_engine.option AS (
    name text,
    -- An "option" is an argument of scd2.define and a column of scd2.definitions. An "argument" is not stored, and a
    -- "setting" is saved from the session.
    kind text,
    type text,
    -- For text that speaks of columns: a "list" of them, or an "expression" over them.
    syntax text,
    choices text[],
    default_value text,
    -- Other defaults, by strategy, or by layout and strategy.
    defaults jsonb,
    -- The strategies that it is for; NULL for all. The others take only its default.
    strategies text[],
    -- What a change of it outdates: the stored "rows", the "marks" of what was read, or nothing.
    outdates text
);

CREATE FUNCTION scd2_engine.entry(
    name text, kind text DEFAULT 'option', type text DEFAULT 'text', syntax text DEFAULT NULL,
    choices text[] DEFAULT NULL, default_value text DEFAULT NULL, defaults jsonb DEFAULT NULL,
    strategies text[] DEFAULT NULL, outdates text DEFAULT NULL
) RETURNS scd2_engine.option LANGUAGE sql IMMUTABLE AS $$
    SELECT name, kind, type, syntax, choices, coalesce(default_value, choices[1]), defaults, strategies, outdates
$$;

COMMENT ON TYPE scd2_engine.option IS 'internal: the facts of one option';
COMMENT ON FUNCTION scd2_engine.entry IS 'internal: an option''s facts by name; its first choice is its default';

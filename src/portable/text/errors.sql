-- What an error says besides its code and its message. A field that it lacks is empty.
CREATE TYPE scd2_engine.error AS (
    detail          text,
    hint            text,
    schema_name     text,
    table_name      text,
    column_name     text,
    type_name       text,
    constraint_name text
);

-- Raises a caught error anew, and so without its context, which would quote pages of generated SQL. Each routine by
-- which a call enters the engine ends with a handler that calls this. RAISE cannot be told to leave an option out.
CREATE FUNCTION scd2_engine.raise_again(code text, message text, e scd2_engine.error) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF concat(e.schema_name, e.table_name, e.column_name, e.type_name, e.constraint_name) = '' THEN
        IF e.detail = '' AND e.hint = '' THEN
            RAISE USING ERRCODE = code, MESSAGE = message;
        ELSIF e.detail = '' THEN
            RAISE USING ERRCODE = code, MESSAGE = message, HINT = e.hint;
        ELSIF e.hint = '' THEN
            RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = e.detail;
        END IF;
        RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = e.detail, HINT = e.hint;
    END IF;

    IF e.detail = '' AND e.hint = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, SCHEMA = e.schema_name,
            TABLE = e.table_name, COLUMN = e.column_name, DATATYPE = e.type_name, CONSTRAINT = e.constraint_name;
    ELSIF e.detail = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, HINT = e.hint, SCHEMA = e.schema_name,
            TABLE = e.table_name, COLUMN = e.column_name, DATATYPE = e.type_name, CONSTRAINT = e.constraint_name;
    ELSIF e.hint = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = e.detail, SCHEMA = e.schema_name,
            TABLE = e.table_name, COLUMN = e.column_name, DATATYPE = e.type_name, CONSTRAINT = e.constraint_name;
    END IF;
    RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = e.detail, HINT = e.hint, SCHEMA = e.schema_name,
        TABLE = e.table_name, COLUMN = e.column_name, DATATYPE = e.type_name, CONSTRAINT = e.constraint_name;
END $$;

-- Refuses what this edition leaves out. An upgrade replaces it in place, because a view depends on it.
CREATE OR REPLACE FUNCTION scd2_engine.needs_extension(what text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.fail('feature_not_supported', pg_catalog.format('%s needs the extension', what),
                            'The manual''s page on the portable edition shows how to move to the extension.',
                            'This database has the portable edition of scd2.')
$$;

COMMENT ON FUNCTION scd2_engine.needs_extension IS 'internal: refuses what the portable edition leaves out';

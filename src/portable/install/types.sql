-- Every instant in the engine is a timestamp: UTC where it stands for a timestamptz, else local time.
-- What is "on the clock" of a target is so for the type of its valid_from.

-- A column of a source or a target. "base" is its type below any domain.
CREATE TYPE scd2_engine.field AS (
    name text, type regtype, typmod int, base regtype, base_typmod int, collation_id oid,
    is_generated boolean, is_identity boolean, is_not_null boolean);

-- A user's expression, in parentheses. "bare" is its column, if it is nothing else.
CREATE TYPE scd2_engine.expression AS (sql text, type regtype, typmod int, bare text, columns text[]);

-- A column of the generated statement. scd2_engine.render explains the fields.
CREATE TYPE scd2_engine.slot AS (
    alias text, name text, source text, stored text, type text, plain text, equal text, unchanged text, groups text[]);

-- What the survey finds in some of a source's rows.
CREATE TYPE scd2_engine.facts AS (
    pattern int, rows bigint, timed bigint, instants text, oldest timestamp, newest timestamp, loaded timestamp, unloaded timestamp);

-- All that a call knows. Each step fills in some more.
CREATE TYPE scd2_engine.job AS (
    -- open_target, read_form
    target regclass, name text, writes boolean, options jsonb, roles jsonb, state jsonb, strategy text,
    fields scd2_engine.field[], key text[], time_type regtype, grain text, open_from timestamp,
    -- open_source
    labels text[], parts text[], source_fields scd2_engine.field[], source_names text[], stored_names text[],
    tracked text[], starred text[], overwritten text[], updated text[], partial text[], scope text[],
    order_by text[], descending boolean[], time_columns text[],
    updated_at scd2_engine.expression, loaded_at scd2_engine.expression, deleted_when scd2_engine.expression,
    valid_until scd2_engine.expression, first_valid_from scd2_engine.expression,
    -- begin_run, plan
    clock timestamp, is_empty boolean, begin_at timestamp, expired timestamp, horizon timestamp,
    ranges tsmultirange, as_of timestamp, is_catch_up boolean, sees_nulls boolean,
    prune boolean, full_refresh boolean, force boolean,
    -- learn
    rows_read bigint, untimed bigint, newest timestamp, null_patterns int[],
    -- For templates: the statement's columns, and pieces of SQL and flags by name.
    slots scd2_engine.slot[], vars jsonb);

-- What the one statement of a run gives back: the job with all that it has learnt, and how many changes it took.
CREATE TYPE scd2_engine.taken AS (job scd2_engine.job, changes bigint);

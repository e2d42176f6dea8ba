-- What scd2.define knows of a source, once an edition has opened it.
CREATE TYPE scd2_engine.source_outline AS (
    labels           text[],     -- the listed relations, or 'source_query'
    first_part       text,       -- the first of them as a FROM item
    names            text[],     -- the columns
    column_types     text[],     -- for each, its type and collation as CREATE TABLE takes them
    base_types       regtype[],  -- and its type below any domain
    stored           text[],     -- the columns that a target stores
    key              text[],
    tracked          text[],
    partial          text[],
    no_placeholder   text[],     -- the columns whose type cannot hold unchanged_value
    mentions         jsonb,      -- for each option that is a list or an expression, the columns that it names
    updated_at       text,       -- as SQL
    updated_at_type  regtype,
    valid_until      text,
    valid_until_type regtype
);

-- A call of scd2.define. Each step fills in some more; begin_define.sql lists the steps.
CREATE TYPE scd2_engine.draft AS (
    -- begin_define
    target         regclass,  -- NULL until it exists
    name           text,      -- the target's, for messages
    new_name       text,      -- with its schema, if the table is to be created
    given          jsonb,     -- the options as the caller wrote them
    options        jsonb,
    before         jsonb,     -- the options that the target had, or NULL
    force          boolean,
    is_whole       boolean,   -- the caller means to take back what it leaves out
    had_rows       boolean,   -- when the definition was last saved
    session_zone   text,
    -- vet_definition
    state          jsonb,
    source         scd2_engine.source_outline,
    -- fit_columns
    is_empty       boolean,
    outdates_rows  boolean,   -- the stored rows will mean something else
    outdates_marks boolean,
    new_roles      text[],    -- the bookkeeping columns that stored rows need a value in
    adopts         boolean,   -- the stored rows are not known to fit the definition
    restates       boolean    -- they may not follow overwrite_cols or first_valid_from
);

COMMENT ON TYPE scd2_engine.source_outline IS 'internal: a source as scd2.define sees it';
COMMENT ON TYPE scd2_engine.draft IS 'internal: a call of scd2.define';

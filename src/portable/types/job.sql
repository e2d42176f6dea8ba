-- The job, which holds all that a call knows, and its parts. Each part is filled in by the file that it names.
--
-- Every instant in the engine is a timestamp: UTC where it stands for a timestamptz, else local time. What is "on the
-- clock" of a target is so for the type of its valid_from. SQL over a table's row calls that row "source".

-- How the target stores versions: columns/form.sql.
CREATE TYPE scd2_engine.form AS (
    fields        scd2_engine.field[],
    target        text,       -- its qualified name
    start_type    text,       -- the type of valid_from, with its precision
    clock         text,       -- the type of instants in the statement: timestamptz or timestamp
    open_from     timestamp,  -- a valid_to from here on means open
    -- SQL
    open_from_sql text,
    valid_from    text,
    until         text,       -- where the version ends, without valid_to_offset; infinity if it is open
    is_open       text,
    is_marker     text,
    is_sound      text,       -- the role is_current agrees with valid_to
    bookkeeping   text,       -- a select list of these, and of the row's place
    key_text      text        -- the key for a message, over the slots' aliases
);

-- The source, and the options that name its columns: source/open.sql.
CREATE TYPE scd2_engine.source AS (
    labels           text[],     -- each listed source's name
    parts            text[],     -- a FROM item for each
    item             text,       -- one FROM item for all
    fields           scd2_engine.field[],
    names            text[],
    stored_names     text[],     -- all but the times that are stored only as valid_from or valid_to
    context          text[],     -- others that are stored, but not followed: capture/drain.sql
    lists            jsonb,      -- by option, the columns that it lists; under "option*", whether it has a star
    missing          jsonb,      -- by option, the listed columns that have left the source
    tracked          text[],
    starred          text[],     -- what a star in check_cols stands for
    overwritten      text[],
    updated          text[],
    partial          text[],
    scope            text[],
    sequence         text[],     -- sequence_by
    order_by         text[],
    descending       boolean[],  -- for each of order_by
    time_columns     text[],     -- those that updated_at uses
    updated_at       scd2_engine.expression,
    loaded_at        scd2_engine.expression,
    deleted_when     scd2_engine.expression,
    truncated_when   scd2_engine.expression,
    first_valid_from scd2_engine.expression,
    valid_until      scd2_engine.expression
);

-- What follows from matching the source's columns with the target's: columns/map.sql.
CREATE TYPE scd2_engine.mapping AS (
    is_cast       boolean,  -- valid_from cannot hold updated_at as it is
    event_time    text,     -- SQL for a source row's time in the type of valid_from; NULL without updated_at
    stored_time   text,     -- the same for a stored row; NULL if the target does not hold it
    holds_events  boolean,  -- a first version may begin before its event, and stored_time tells when that was
    stores_first  boolean,  -- first_valid_from can be computed from a stored row
    is_plain_dump boolean,  -- a dump's row is just its key, its tracked values and its time
    -- Items for ORDER BY, each after a comma
    source_order  text,     -- what decides among the source rows of one instant
    stored_order  text,     -- as much of that as a stored row holds
    tie_order     text      -- what decides among rows that tie
);

-- What the call asks for: run/plan.sql.
CREATE TYPE scd2_engine.plan AS (
    ranges           tsmultirange,  -- the time to merge, on the clock; for a catch-up NULL, until it is learnt
    as_of            timestamp,     -- on current state, in UTC
    is_catch_up      boolean,
    sees_nulls       boolean,       -- rows without a time belong to the run, which refuses them
    prune            boolean,
    prune_is_given   boolean,       -- by the call; otherwise the option decides
    prune_is_unset   boolean,       -- neither says whether to prune
    pruned_from      timestamp,     -- a prune spares the time before this
    full_refresh     boolean,
    force            boolean,
    is_filtered      boolean,
    key_filter       text,          -- SQL over a stored row
    source_filter    text,          -- the same over a source row
    hiding_tables    text,          -- where row security newly hides source rows
    restates         boolean,       -- no source row is read, and all stored ones are put in order
    lists_all        boolean,       -- rows that stay are changes too, of the kind "keep"
    skips_duplicates boolean,       -- damaged stored rows are not refused
    counts_only      boolean        -- the statement serves only a guard, and neither warns nor refuses ties
);

-- What the source holds in the run's ranges: learn/survey.sql.
CREATE TYPE scd2_engine.survey AS (
    rows_read     bigint,
    untimed       bigint,     -- rows that a catch-up leaves out for lack of a time
    newest        timestamp,
    null_pattern  text,       -- SQL for a number with a bit for each NULL in a key
    null_patterns int[],      -- its values in the source
    truncations   timestamp[],  -- the instants of rows that meet truncated_when
    instants      text        -- in a first load of plain dumps, SQL for the array of their times
);

-- For dumps from several sources: learn/first_dumps.sql.
CREATE TYPE scd2_engine.first_dumps AS (
    since   timestamp[],   -- each source's first dump
    -- These are NULL unless one of those has moved.
    revoked tsmultirange,  -- merged dumps that turn out to be missed ones
    mended  tsmultirange   -- dumps outside the ranges that were asked for, which are merged again
);

-- Which guards can refuse the run: learn/guards.sql.
CREATE TYPE scd2_engine.guards AS (
    loss            boolean,    -- a prune drops an event where the source may have been trimmed
    lost_before     timestamp,  -- which is before this
    loss_reason     text,
    erasure         boolean,    -- a deletion erases the version of its own instant
    tail            boolean,    -- a key's periods end before a stored version begins
    share           boolean,    -- too many keys are deleted
    source_is_empty boolean,
    unsourced       boolean     -- a version lies before its key's periods, and nobody has said whether to prune
);

CREATE TYPE scd2_engine.job AS (
    -- The definition: run/target.sql
    target          regclass,
    name            text,
    writes          boolean,
    options         jsonb,
    defined         jsonb,      -- the stored options, where those above are a queue's log: capture/drain.sql
    roles           jsonb,      -- by role, the name of its bookkeeping column
    state           jsonb,      -- marks and coverage, in the form that the extension reads too
    strategy        text,
    key             text[],
    grain           text,
    on_current      boolean,    -- the source holds only the present: strategy timestamp or check
    is_replay       boolean,    -- it holds events that can be merged by range: strategy log or dumps
    tracks          boolean,    -- there are check_cols
    deletes_missing boolean,    -- a key without a source row is deleted
    can_delete      boolean,    -- a key can be deleted in that way or any other
    -- The tables
    time_type       regtype,    -- the base type of valid_from
    form            scd2_engine.form,
    source          scd2_engine.source,
    mapping         scd2_engine.mapping,
    slots           scd2_engine.slot[],
    is_empty        boolean,    -- the target has no row
    was_emptied     boolean,    -- from outside, since the last run
    -- Time. All but the first are on the target's clock.
    clock           timestamp,  -- when the call began, in UTC
    expired_before  timestamp,
    begin_at        timestamp,  -- the option, or expired_before if that is later
    merged_until    timestamp,  -- no run has merged an event from here on; the state's member "horizon"
    -- The run
    plan            scd2_engine.plan,
    comparison      scd2_engine.comparison,
    survey          scd2_engine.survey,
    first_dumps     scd2_engine.first_dumps,
    dumps           scd2_engine.dumps,
    guards          scd2_engine.guards
);

-- A link as it is stored, in the member "links" of its target's state.
CREATE TYPE scd2_engine.link AS (
    -- The facts go by name, so that they can be rebuilt.
    schema_name    text,
    table_name     text,
    -- The role that owned them, and whose rights the caller of scd2.link had.
    owner          text,
    -- Columns of the facts, and in the same order those of the target.
    key            text[],
    target_key     text[],
    columns        text[],
    target_columns text[],
    at             text,
    unknown        text,
    search_path    text
);

-- A link as pieces of SQL. A fact has the name of its table. All other names begin with "scd2 ", so that they hide
-- none that "at" or a filter uses.
CREATE TYPE scd2_engine.link_plan AS (
    target      regclass,
    facts       regclass,
    -- The definition's settings, with the link's search path.
    settings    jsonb,
    -- A FROM item for the facts, and a query for the versions that are ever in force. That has the columns
    -- "scd2 key N", "scd2 from", "scd2 until" and "scd2 value N".
    fact_item   text,
    versions    text,
    has_index   boolean,
    -- A fact's time, on the target's clock.
    instant     text,
    -- For each column of the key: its name and type in the target; the fact's; the fact's as the target's index needs
    -- it; and "scd2 written N", which is text, as the target's index and as that of the facts need it.
    key_names   text[],
    key_types   regtype[],
    fact_keys   text[],
    sought_keys text[],
    written     text[],
    picking     text[],
    -- The linked columns, what they should hold beside a version or a row of NULLs, and whether they do not.
    columns     text,
    wanted      text,
    is_wrong    text,
    -- The same for a fact that has no version.
    unknowns    text,
    is_known    text
);

-- The facts that one statement is about. A statement cannot both match NULL with NULL and use an index, so each is for
-- the keys that have NULLs in the same places.
CREATE TYPE scd2_engine.fact_group AS (
    -- A FROM item beside the facts, and the condition that picks the group.
    keys     text,
    picks    text,
    -- That a version is of a fact's key, and the start of the order in which the target's index has those.
    same_key text,
    ordering text,
    -- Whether a join serves better than a probe of that index for each fact.
    joins    boolean,
    -- Whether all are known to hold what a fact without a version does.
    is_blank boolean
);

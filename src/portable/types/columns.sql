-- A column of a source or a target.
CREATE TYPE scd2_engine.field AS (
    name         text,
    type         regtype,
    typmod       int,
    base         regtype,  -- the type below any domain
    base_typmod  int,
    collation_id oid,
    is_generated boolean,
    is_identity  boolean,  -- GENERATED ALWAYS AS IDENTITY
    is_not_null  boolean
);

-- A user's expression. All fields are NULL if the option is not set.
CREATE TYPE scd2_engine.expression AS (
    sql     text,          -- in parentheses
    type    regtype,
    typmod  int,
    bare    text,          -- its column, if it is nothing else
    columns text[]         -- the columns that it uses
);

-- A column of the generated statement. In a template's pattern, each field is @ and its name.
CREATE TYPE scd2_engine.slot AS (
    alias     text,        -- its name in the statement; a plain @
    name      text,        -- its name in the source and the target
    source    text,        -- its value in a source row; for a bookkeeping column, in a change "c"
    stored    text,        -- its value in a row of the target
    type      text,        -- with the collation
    plain     text,        -- the alias in a form that can be compared and sorted
    equal     text,        -- the equality operator for that form
    unchanged text,        -- for a partial column, the test for "as before"
    groups    text[]
);

-- The groups by which a template picks slots. The files of columns/ put each slot into its groups.
CREATE FUNCTION scd2_engine.slot_groups() RETURNS text[] IMMUTABLE RETURN ARRAY[
    'columns',                                -- all that an event carries
    'keys', 'values',                         -- the key, and the other columns
    'present', 'departed',                    -- values that the source has, and those that have left it
    'written',                                -- what the target stores
    'updatable', 'identities',                -- of those, what UPDATE can set, and what it cannot
    'tracked',                                -- check_cols
    'overwritten', 'updated',                 -- overwrite_cols and update_cols, which are called listed
    'not_listed', 'not_updated',              -- the other values
    'partial', 'not_partial',                 -- partial_cols, and the other values
    'inherited',                              -- partial and not listed
    'partial_overwritten', 'partial_updated', -- partial and listed
    'full_overwritten', 'full_updated',       -- listed and not partial
    'signing', 'not_signing',                 -- what a marker takes from the deleting row, and the other values
    'state',                                  -- tracked or inherited: what an event hands on to later ones
    'compared',                               -- where two source rows must differ to tie
    'observed',                               -- where a present row must equal its open version to be passed over
    'alike',                                  -- where a stored row must equal a new version to serve for it
    'scope',                                  -- delete_scope
    'order_by', 'ordered',                    -- sequence_by and order_by; and with them the times that order rows
    'dump_time',                              -- the bare column of updated_at, if it is not tracked
    'roles',                                  -- the bookkeeping columns
    'ending',                                 -- those that change when only a version's end or number does
    'old',                                    -- what a change keeps of the stored row
    'old_roles'                               -- of that, what is read from bookkeeping columns as it stands
];

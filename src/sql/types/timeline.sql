-- What a view of scd2.create_timeline was made of, as scd2_engine.read_timeline finds it. The SQL has the names that
-- the histories' columns have today, and calls the histories "history 1" and so on.
CREATE TYPE scd2_engine.timeline AS (
    histories       regclass[],
    keys            text[],   -- for each history, the list of the columns that the view takes for its key
    join_on         jsonb,
    key_names       text[],   -- the view's names for the first history's key
    expressions     text[],   -- "columns", an item at a time
    names           text[],   -- the view's name for each
    new_names       text[],   -- the same, but with today's name where an item is a column under its own name
    full_join       boolean,
    follows_tracked boolean   -- "columns" was left out
);

COMMENT ON TYPE scd2_engine.timeline IS 'internal: the arguments of a timeline';

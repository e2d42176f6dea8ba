-- What an edition tells scd2_engine.cut_batches. Instants are as the state stores them; see scd2_engine.instant_of.
CREATE TYPE scd2_engine.backfill_scope AS (
    search_path     text,
    parts           text[],   -- each source as a FROM item
    updated_at      text,     -- as SQL
    updated_at_type regtype,
    time            text,     -- the same in the type of valid_from
    time_type       regtype,
    grain           text,     -- of the buckets, which for dates is at least a day
    clock           jsonb,    -- in UTC
    bounds          jsonb,    -- on bucket edges of the target's clock; infinite where the source is to decide
    has_start       boolean,  -- the caller gave range_start
    covered         jsonb     -- in UTC, if that time is to be skipped
);

COMMENT ON TYPE scd2_engine.backfill_scope IS 'internal: a backfill that is to be cut into batches';

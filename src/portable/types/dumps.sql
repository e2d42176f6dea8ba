-- The rows that one listed source has, or had, in one bucket.
CREATE TYPE scd2_engine.delivery AS (
    label  text,
    starts timestamp,  -- of the bucket
    ends   timestamp,
    first  timestamp,  -- of the rows
    at     timestamp   -- their latest instant
);

-- A dump that was merged, and whose rows have left the source.
CREATE TYPE scd2_engine.gone_dump AS (
    series text,       -- the source whose keys it speaks for, or empty for all keys
    at     timestamp,
    -- "exact": the target says what it held. "guess": there may have been unknown dumps before it. "partial": a source
    -- had missed it, so a version may only have outlasted it. "starts": only a version that begins in it counts.
    recall text
);

-- What a run on dumps knows of them: learn/dumps.sql.
CREATE TYPE scd2_engine.dumps AS (
    memory    jsonb,                   -- the state's member "dumps" before the run
    guessed   timestamp[],             -- dumps that the target shows where none are remembered
    delivered scd2_engine.delivery[]   -- in the run's ranges; NULL in a preview
);

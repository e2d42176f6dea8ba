-- The types of the exact catch-up, which learn/days.sql explains. Their instants are on the target's clock.

-- What has been merged of one source and day. The state keeps it: learn/slices.sql.
CREATE TYPE scd2_engine.slice AS (
    first    timestamp,  -- the times of the oldest and the newest row, including rows that have left
    last     timestamp,
    rows     bigint,
    sum      bigint,     -- of the rows' hashes
    most     bigint,     -- the day has lost rows while it has fewer than this
    is_stale boolean,    -- it must be merged again, whatever its sum
    is_mixed boolean,    -- rows may have come after others left, so it has had more than "most" in all
    -- Of the hashes of the rows' places, before the day lost any; 0 if unknown. See learn/refills.sql.
    places   bigint,     -- their sum
    lowest   bigint[]    -- the witnesses
);

-- One source's day, as it was merged and as it is. Rows without a proper time make days without bounds.
CREATE TYPE scd2_engine.day AS (
    part    int,
    bounds  tsrange,
    merged  scd2_engine.slice,  -- NULL if no run has met the day
    found   scd2_engine.slice,  -- NULL if the source has no row there
    is_lost boolean             -- rows that were merged have left it
);

-- A day that has lost rows which a late row may need.
CREATE TYPE scd2_engine.gap AS (
    day       tsrange,
    times     tsrange,  -- of the rows that it has had
    rows_ever bigint    -- in all sources; NULL if nobody knows
);

-- The job's part: learn/days.sql. All fields are NULL if the run compares no days.
CREATE TYPE scd2_engine.comparison AS (
    surveyed   tsmultirange,       -- the time whose rows were summed up
    newest     timestamp[],        -- in a catch-up, each source's newest time that is not in the future
    if_idle    jsonb,              -- the state's member "slices", should the run write nothing
    -- What write/surprises.sql looks for
    old_before timestamp,          -- versions from before this must keep their values, if the source can surprise
    gaps       scd2_engine.gap[],
    ties_until timestamp           -- before this, a row that is gone may follow a late one in its bucket
);

-- How one statement goes about a job: engine/shape.sql.
CREATE TYPE scd2_engine.shape AS (
    is_wide        boolean,       -- it reads outside the run's ranges, as far as the result may depend on that
    read           tsmultirange,  -- the time that it reads
    all_keys       boolean,       -- stored keys without a source row take part
    observes       boolean,       -- keys whose present row equals their open version are passed over
    probed_index   regclass,      -- leads to the stored rows of the keys that take part; NULL for a scan
    has_suspects   boolean,       -- keys whose periods are stored already are passed over
    is_sifted      boolean,       -- source rows of keys that take no part must be dropped
    reads_on       boolean,       -- events after the ranges may apply too
    has_stored     boolean,       -- stored events compete
    is_stacked     boolean,       -- it is a first load of plain dumps, which needs no sort
    revises_early  boolean,       -- with nothing stored, listed columns are revised while events are folded
    holds_apart    boolean,       -- equal stored versions stay apart, since a foreign key may hold them
    refuses_ties   boolean,
    as_of          timestamp,     -- on the clock, as valid_from would store it
    window_start   timestamp,     -- of the stored rows that begin before this, only the last matters
    -- SQL
    bucket         text,          -- the bucket of a column "at"
    asked          text,          -- "at" lies in the run's ranges
    merged         text,          -- the same, or under sequence_by after their start
    expired_before text,
    sequence       text,          -- sorts a key's events
    tie_time       text           -- "at" for a message
);

-- What the one statement of a run gives back: the job with all that it has learnt, and how many changes it took.
CREATE TYPE scd2_engine.taken AS (job scd2_engine.job, changes bigint);

-- What the survey finds in some of a source's rows.
CREATE TYPE scd2_engine.facts AS (
    pattern  int,        -- the pattern of NULLs in their keys
    rows     bigint,
    timed    bigint,     -- those that have a time
    instants text,       -- the distinct times, if each has a bucket to itself
    oldest   timestamp,
    newest   timestamp,
    loaded   timestamp,  -- the newest loaded_at that is not in the future, or one that is to be refused
    unloaded timestamp   -- the newest such time of a row without loaded_at
);

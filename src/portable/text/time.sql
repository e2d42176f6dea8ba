-- Bounds, buckets and ranges on a target's clock. src/sql/time has the rules.

-- A bound on the target's clock, or NULL.
CREATE FUNCTION scd2_engine.bound_on_clock(job scd2_engine.job, value text, name text) RETURNS timestamp STABLE
RETURN scd2_engine.read_instant(scd2_engine.require_unambiguous(value, name), name, job.time_type,
                                job.time_type = 'date'::regtype OR job.grain NOT IN ('none', 'minute', 'hour'));

-- Where the bucket of an instant ends.
CREATE FUNCTION scd2_engine.bucket_end(job scd2_engine.job, at timestamp) RETURNS timestamp STABLE
RETURN (scd2_engine.bucket(at, job.time_type, job.grain)).ends;

-- Where the bucket of the option begin_at starts, or NULL.
CREATE FUNCTION scd2_engine.first_bucket(job scd2_engine.job) RETURNS timestamp LANGUAGE plpgsql STABLE AS $$
DECLARE
    begin_at timestamp := scd2_engine.bound_on_clock(job, job.options ->> 'begin_at', 'begin_at');
BEGIN
    RETURN (scd2_engine.bucket(begin_at, job.time_type, job.grain)).starts;
END $$;

-- An expression that tells the buckets of a column "at" apart, and sorts as they do.
CREATE FUNCTION scd2_engine.bucket_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_even boolean := job.time_type <> 'timestamptz'::regtype OR job.options ->> 'time_zone' = 'UTC';
BEGIN
    IF job.grain = 'none' THEN
        RETURN 'at';
    ELSIF is_even AND job.grain IN ('minute', 'hour', 'day', 'week') THEN
        RETURN format($sql$date_bin('1 %s', at, '0001-01-01')$sql$, job.grain);
    ELSIF is_even OR job.grain IN ('minute', 'hour') THEN
        RETURN format('date_trunc(%L, at)', job.grain);
    END IF;
    -- The local date serves, except after the clock went back.
    RETURN format($sql$date_trunc(%1$L, CASE
        WHEN (at - interval '24 hours')::timestamp + interval '24 hours' <= at::timestamp THEN at::timestamp
        ELSE scd2_engine.to_clock((scd2_engine.bucket(at AT TIME ZONE 'UTC', 'timestamptz', %1$L)).starts) END)$sql$,
        job.grain);
END $$;

-- A range in UTC as the views show it. One that ends just after an event is shown as ending with it.
CREATE FUNCTION scd2_engine.shown_range(r tsrange) RETURNS tstzrange LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    starts timestamptz := nullif(lower(r), '-infinity') AT TIME ZONE 'UTC';
    last   timestamp := upper(r) - interval '1 us';
BEGIN
    IF isempty(r) THEN
        RETURN 'empty'::tstzrange;
    ELSIF isfinite(last) AND last = date_trunc('ms', last) THEN
        RETURN tstzrange(starts, last AT TIME ZONE 'UTC', '[]');
    END IF;
    RETURN tstzrange(starts, nullif(upper(r), 'infinity') AT TIME ZONE 'UTC');
END $$;

-- Sets an instant in an object of the state, at any depth. -infinity is left out.
CREATE FUNCTION scd2_engine.with_instant(state jsonb, at timestamp, VARIADIC path text[]) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    state := coalesce(state, '{}');
    IF cardinality(path) > 1 THEN
        RETURN state || jsonb_build_object(path[1], scd2_engine.with_instant(state -> path[1], at, VARIADIC path[2:]));
    ELSIF at > '-infinity' THEN
        RETURN state || jsonb_build_object(path[1], scd2_engine.micros(at));
    END IF;
    RETURN state - path[1];
END $$;

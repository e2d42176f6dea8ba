-- An expression that tells the buckets of a column "at" apart, and sorts as they do.
CREATE FUNCTION scd2_engine.bucket_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format(CASE
                WHEN job.grain = 'none' THEN 'at'
                WHEN is_even AND job.grain IN ('minute', 'hour', 'day', 'week') THEN 'date_bin(''1 %1$s'', at, ''0001-01-01'')'
                WHEN is_even OR job.grain IN ('minute', 'hour') THEN 'date_trunc(%1$L, at)'
                -- The local date serves, except after the clock went back.
                ELSE 'date_trunc(%1$L, CASE WHEN (at - interval ''24 hours'')::timestamp + interval ''24 hours'' <= at::timestamp THEN at::timestamp
                                            ELSE scd2_engine.to_clock((scd2_engine.bucket(at AT TIME ZONE ''UTC'', ''timestamptz'', %1$L)).starts) END)' END, job.grain)
            FROM (SELECT job.time_type <> 'timestamptz'::regtype OR job.options ->> 'time_zone' = 'UTC') z (is_even));
END $$;

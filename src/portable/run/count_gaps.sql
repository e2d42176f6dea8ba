-- How many versions end just so long before the next one begins, for each of some lengths, and then how many have a next one.
CREATE FUNCTION scd2_engine.count_gaps(job scd2_engine.job, lengths interval[], OUT counts bigint[]) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT ARRAY[{counts}, count(*)]
        FROM (SELECT until, lead(starts) OVER (PARTITION BY {keys} ORDER BY starts) AS next FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r) pairs
        WHERE isfinite(until) AND isfinite(next)$sql$, jsonb_build_object('counts', (
            SELECT string_agg(format('count(*) FILTER (WHERE next - until = $1[%s])', i), ', ') FROM generate_subscripts(lengths, 1) i)))
    INTO counts USING lengths;
END $$;

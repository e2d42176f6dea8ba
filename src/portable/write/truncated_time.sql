-- The instants of truncations at which the staged changes end a key anew. A row of that very instant would have spared
-- the key, and may have folded.
CREATE FUNCTION scd2_engine.truncated_time(job scd2_engine.job, OUT instants tsmultirange) LANGUAGE plpgsql AS $$
BEGIN
    IF job.options ? 'truncated_when' AND (job.tracks OR scd2_engine.inherits(job)) THEN
        EXECUTE scd2_engine.render(job.slots, $sql$
            SELECT range_agg(tsrange(scd2_engine.instant(until), scd2_engine.instant(until), '[]'))
            FROM (SELECT {keys}, until FROM pg_temp.scd2_changes
                  WHERE NOT gone AND until < old_until AND scd2_engine.instant(until) = ANY ($1)
                  EXCEPT
                  SELECT {keys}, at FROM pg_temp.scd2_changes WHERE NOT gone AND at < until) ended$sql$)
        INTO instants USING (job.survey).truncations;
    END IF;
    instants := coalesce(instants, '{}');
END $$;

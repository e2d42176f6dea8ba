-- An empty period is skipped. If no other period of its key begins before it, its stored version stays, which will hardly be meant.
CREATE FUNCTION scd2_engine.warn_of_voided(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    periods text := scd2_engine.render(job, '(SELECT {columns|@source AS @}, {time}::{clock} AS at FROM {source} WHERE {source_filter}) periods');
    key     text;
    begins  text;
BEGIN
    IF NOT scd2_engine.exists_row(periods, 'period_end = at') THEN
        RETURN;
    END IF;
    FOR key, begins IN EXECUTE scd2_engine.render(job, $sql$
        SELECT {key_text}, min(at)::{time_type}::text FROM (
            SELECT {keys}, at FROM (SELECT *, min(at) FILTER (WHERE period_end > at) OVER (PARTITION BY {keys}) AS first FROM {periods}) s
            WHERE period_end = at AND at < coalesce(first, 'infinity') AND at >= {expired}
            INTERSECT
            SELECT {keys}, starts FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source WHERE {key_filter}) t WHERE NOT gone AND starts < until
        ) voided GROUP BY {keys}$sql$, jsonb_build_object('periods', periods, 'expired', scd2_engine.instant_sql(job.expired, job.time_type)))
    LOOP
        RAISE WARNING 'the version of key % that begins at % stays, though its period is now empty', key, begins
            USING HINT = 'To remove it, merge with prune => true, and a key_filter for that key.';
    END LOOP;
END $$;

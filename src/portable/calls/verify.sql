CREATE FUNCTION scd2.verify(
    target regclass,
    against_source boolean DEFAULT false
) RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job   scd2_engine.job := scd2_engine.read_target(target);
    shown text := $sql$
        SELECT problem, (SELECT to_jsonb(k.*) FROM (SELECT {keys|p.@ AS @name}) k),
               scd2_engine.to_utc(scd2_engine.instant(at), pg_typeof(at)) AT TIME ZONE 'UTC', detail FROM scd2_problems p$sql$;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'against_source') WHERE against_source;
    PERFORM scd2_engine.lock_target(target, false);
    RETURN QUERY EXECUTE scd2_engine.render(scd2_engine.read_form(job), scd2_engine.stage_problems() || shown);
    IF against_source THEN
        -- The differences are what a full refresh would write.
        job := scd2_engine.plan(scd2_engine.begin_preview(target), NULL, NULL, true, NULL, NULL, true, false);
        job.vars := job.vars || jsonb_build_object('skips_duplicates', true, 'has_rows', NOT job.is_empty);
        RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job, $sql$, scd2_problems AS (
            SELECT {keys}, CASE kind WHEN 'insert' THEN 'missing' WHEN 'delete' THEN 'extra' ELSE 'different' END AS problem, coalesce(old_starts, starts) AS at,
                   CASE WHEN kind = 'insert' THEN 'The source has this version, and the target does not.'
                        WHEN kind = 'delete' THEN 'The target has this version, and the source does not.'
                        WHEN starts <> old_starts THEN format('By the source it begins at %s.', starts::{time_type})
                        {written:WHEN ROW((version).@name)::record *<> ROW((stored).@name)::record THEN 'The source has another value in column "' || @label || '".' }
                        WHEN until = old_until AND number <> old_number THEN format('By the source its number is %s.', number) -- if version_number
                        WHEN until = old_until THEN 'The source differs on whether it is a deletion.'
                        WHEN until = 'infinity' THEN 'By the source it is open.'
                        ELSE format('By the source it ends at %s.', until::{time_type}) END AS detail
            FROM scd2_shown WHERE NOT (kind IN ('shrink', 'grow') AND until = old_until
                                       AND number = old_number -- if version_number
                                       OR kind = 'renew' AND action = 'delete')
              AND NOT EXISTS (SELECT FROM scd2_stored s WHERE starts = next_starts AND {keys&ARRAY[s.@] = ARRAY[scd2_shown.@]}) -- if has_rows
            ORDER BY {keys}, kind = 'replace', 3)$sql$ || shown);
    END IF;
END $$;

COMMENT ON FUNCTION scd2.verify IS 'lists what is wrong with a history';

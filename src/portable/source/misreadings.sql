-- Refuses a run whose definition no longer fits its source, and notes what force settles. The rules are in
-- src/sql/sources/.
CREATE FUNCTION scd2_engine.vet_reading(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    source scd2_engine.source := job.source;
BEGIN
    IF job.strategy = 'periods' AND NOT job.options ? 'deleted_when' THEN
        PERFORM scd2_engine.refuse_marker_rows(job.target, job.options ->> 'source');
    END IF;
    IF job.options ? 'unchanged_value' THEN
        PERFORM scd2_engine.refuse_no_placeholder(job.target, f.name, f.base) FROM unnest(source.fields) f
        WHERE source.lists -> 'partial_cols' ? f.name
          AND scd2_engine.unchanged_sql('v', f.base, job.options ->> 'unchanged_value') IS NULL;
    END IF;
    IF source.missing @? 'strict $.*[*]' THEN
        job.state := job.state || jsonb_strip_nulls(jsonb_build_object('settled', scd2_engine.vet_successors(
            job.target, job.options, jsonb_build_object('missing', source.missing, 'starred', source.starred),
            job.state -> 'settled', (job.plan).force)));
    END IF;
    -- A definition that goes by marks has given its word on lateness.
    IF (job.plan).ranges IS NULL AND NOT job.options ? 'lookback' AND job.state ? 'expired_before' THEN
        job.state := job.state - 'expired_rows' || jsonb_strip_nulls(jsonb_build_object('expired_rows',
            scd2_engine.vet_expired_rows(job.target, job.options,
                                         scd2_engine.instant_of(job.state -> 'expired_before') AT TIME ZONE 'UTC',
                                         job.state -> 'expired_rows', (job.plan).force)));
    END IF;
END $$;

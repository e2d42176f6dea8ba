-- Takes over the rows that a target has: warns of damage, and gives it an index unless it has duplicates.
CREATE FUNCTION scd2_engine.adopt(INOUT job scd2_engine.job, sets_marks boolean) LANGUAGE plpgsql AS $$
DECLARE
    oldest         timestamp;
    newest         timestamp;
    problems       bigint;
    has_duplicates boolean;
    first_problem  text;
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT scd2_engine.instant(min(starts)), scd2_engine.instant(max(CASE WHEN until < next THEN until ELSE starts END))
        FROM (SELECT *, lead(starts, 1, 'infinity') OVER (PARTITION BY {keys} ORDER BY starts) AS next
              FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r) chains
        WHERE starts < until$sql$)
    INTO oldest, newest;

    EXECUTE scd2_engine.render(job, scd2_engine.stage_problems() || $sql$
        SELECT count(*) AS total, bool_or(problem = 'duplicate') AS has_duplicates,
               (SELECT format('One is "%s" for key %s at %s: %s', problem, {key_text}, coalesce(at::{time_type}::text, 'null'), detail) FROM scd2_problems LIMIT 1) AS first
        FROM scd2_problems$sql$) INTO problems, has_duplicates, first_problem;
    IF problems > 0 THEN
        RAISE WARNING 'the history in "%" has % problem%', job.name, problems, CASE problems WHEN 1 THEN '' ELSE 's' END
            USING DETAIL = first_problem, HINT = 'scd2.verify lists them, and scd2.repair mends the plain ones.';
    END IF;
    PERFORM scd2_engine.build_index(job) WHERE has_duplicates IS NOT TRUE;
    IF newest IS NULL OR job.strategy NOT IN ('log', 'dumps') THEN
        RETURN;
    END IF;

    job.state := scd2_engine.with_instant(job.state, greatest(scd2_engine.instant_of(job.state -> 'horizon'),
                                                              (scd2_engine.bucket(newest, job.time_type, job.grain)).ends), 'horizon');
    IF sets_marks THEN
        newest := least(scd2_engine.to_utc(newest, job.time_type), job.clock);
        job.state := scd2_engine.with_instant(job.state, newest + interval '1 us', 'caught_up') || jsonb_build_object(
            'covered', scd2_engine.ranges_json(scd2_engine.span(scd2_engine.to_utc(oldest, job.time_type), newest + interval '1 us')));
        FOR part IN 1 .. cardinality(job.parts) LOOP
            job.state := scd2_engine.with_instant(job.state, least(newest, scd2_engine.newest_load(job, part)), 'marks', job.labels[part], 'at');
        END LOOP;
    END IF;
END $$;

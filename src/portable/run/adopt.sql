-- Vets the rows that a target has, and gives it an index unless it has duplicates.
CREATE FUNCTION scd2_engine.adopt(INOUT job scd2_engine.job, sets_marks boolean, force boolean) LANGUAGE plpgsql AS $$
DECLARE
    oldest         timestamp;
    newest         timestamp;
    problems       bigint;
    has_duplicates boolean;
    first_problem  text;
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT scd2_engine.instant(min(at)) AS oldest, scd2_engine.instant(max(at)) AS newest FROM (
            SELECT {keys}, at, lag(at) OVER chain AS previous, lag({bucket}) OVER chain = {bucket} AS shares_bucket
            FROM (SELECT *, lead(starts, 1, 'infinity') OVER (PARTITION BY {keys} ORDER BY starts) AS next_starts
                  FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r) chains,
                 LATERAL (VALUES (starts), (CASE WHEN until < next_starts THEN until END)) e (at)
            WHERE starts < until AND at IS NOT NULL WINDOW chain AS (PARTITION BY {keys} ORDER BY at)) events
        WHERE CASE WHEN $1 THEN true
                   WHEN at >= '9000-01-01' THEN scd2_engine.fail('object_not_in_prerequisite_state',
                       format('target "%s" has a version of key %s that would count as an event at %s', {name}, {key_text}, at::{time_type}),
                       'If that value marks open versions, set valid_to_current to it. Otherwise pass force => true.')
                   WHEN shares_bucket AND at > previous THEN scd2_engine.fail('object_not_in_prerequisite_state',
                       format('target "%s" has finer versions than grain "%s" keeps', {name}, $2), 'Choose a finer grain, or pass force => true.',
                       format('Key %s has events at %s and at %s, and a run would drop one.', {key_text}, previous::{time_type}, at::{time_type}))
                   ELSE true END$sql$, jsonb_build_object('bucket', scd2_engine.bucket_sql(job)))
    INTO oldest, newest USING force, job.options ->> 'grain';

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

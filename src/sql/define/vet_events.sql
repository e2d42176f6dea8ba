-- Refuses to adopt rows whose events a run would misread. A row's start is an event, and so is an end that no other row
-- follows at once. A time from the year 9000 on stands for "open" in some tool's convention.
CREATE FUNCTION scd2_engine.vet_events(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form    record := scd2.stored_form(draft.target);
    grain   text := draft.options ->> 'grain';
    keys    text := (SELECT string_agg(format('key_%s', n), ', ') FROM generate_subscripts(form.key, 1) n);
    -- An hour that comes twice is two buckets, but a day is one.
    bucket  text := CASE WHEN grain = 'none' THEN '%s'
                         WHEN grain IN ('minute', 'hour') THEN format('date_trunc(%L, %%s)', grain)
                         ELSE format('date_trunc(%L, %%s::timestamp)', grain) END;
    far     text := CASE draft.options ->> 'valid_to_current' WHEN 'infinity' THEN 'infinity' ELSE '9000-01-01' END;
    misread jsonb;
BEGIN
    misread := scd2_engine.value_under(draft.options ->> 'search_path', format(
        $q$SELECT jsonb_build_object('key', (SELECT %1$s FROM (SELECT %2$s) key (%3$s)), 'at', at::text,
                                     'previous', previous::text, 'is_far', at >= %9$L)
           FROM (SELECT %2$s, at, lag(at) OVER (PARTITION BY %2$s ORDER BY at) AS previous
                 FROM (SELECT *, lead(starts, 1, 'infinity') OVER (PARTITION BY %2$s ORDER BY starts) AS next
                       FROM (SELECT %3$s, %4$s, %5$s FROM %6$s) stored (%2$s, starts, ends)) chains,
                      LATERAL (VALUES (starts), (CASE WHEN ends < next THEN ends END)) event (at)
                 WHERE starts < coalesce(ends, 'infinity') AND at IS NOT NULL) events
           WHERE at >= %9$L OR at > previous AND %7$s = %8$s
           LIMIT 1$q$,
        scd2_engine.key_text_sql(form.key), keys, scd2_engine.name_list(form.key), form.event_at, form.valid_to,
        scd2_engine.qualified(draft.target), format(bucket, 'at'), format(bucket, 'previous'), far))::jsonb;

    IF (misread -> 'is_far')::boolean THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('target "%s" has a version of key %s that would count as an event at %s',
                   draft.name, misread ->> 'key', misread ->> 'at'),
            'If that value marks open versions, set valid_to_current to it. Otherwise pass force => true.');
    ELSIF misread IS NOT NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('target "%s" has finer versions than grain "%s" keeps', draft.name, grain),
            'Choose a finer grain, or pass force => true.',
            format('Key %s has events at %s and at %s, and a run would drop one.',
                   misread ->> 'key', misread ->> 'previous', misread ->> 'at'));
    END IF;
END $$;

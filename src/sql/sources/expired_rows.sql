-- No run merges a row from before the limit of scd2.expire. So that one which comes late is not lost in silence, the
-- state's member "expired_rows" says what the source had there:
--
--     {"rows": 12, "newest": "2025-03-04T00:00:00+00:00", "of": "a hash of the query that counted them"}

-- That member as it would be now, or NULL if the source cannot be asked. It runs the definition's SQL, so it needs the
-- owner's rights and the definition's zone.
CREATE FUNCTION scd2_engine.count_expired(options jsonb, expired_before timestamptz) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query text;
BEGIN
    SELECT format($q$SELECT pg_catalog.jsonb_build_object('rows', pg_catalog.count(*), 'newest', pg_catalog.max(at))
                     FROM (%s) times (at)
                     WHERE at OPERATOR(pg_catalog.>=) %L::pg_catalog.timestamptz
                       AND at OPERATOR(pg_catalog.<) %L::pg_catalog.timestamptz$q$,
                  string_agg(format(E'SELECT %s\nFROM %s source', options ->> 'updated_at', part), ' UNION ALL '),
                  coalesce(options ->> 'begin_at', '-infinity'), expired_before)
    INTO query FROM unnest(scd2_engine.source_items(options)) part;
    RETURN scd2_engine.value_under(options ->> 'search_path', query)::jsonb
        || jsonb_build_object('of', encode(sha256(textsend(query)), 'base64'));
EXCEPTION WHEN undefined_table OR undefined_column THEN
    RETURN NULL;
END $$;

-- Refuses a catch-up if rows have come in expired time, and returns the member as it is to be stored. Trimming leaves
-- fewer rows, and takes the newest last.
CREATE FUNCTION scd2_engine.vet_expired_rows(target regclass, options jsonb, expired_before timestamptz, known jsonb,
                                             force boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    present jsonb := scd2_engine.count_expired(options, expired_before);
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('the source of target "%s" has new rows from before %s, which has expired',
               scd2_engine.table_name(target), expired_before),
        'If they still hold, give them the time of the limit. To leave them out, pass force => true once; '
        'to leave out all such rows, set the option lookback.',
        'They would start no version, so their keys could keep old values.')
    WHERE NOT force AND present -> 'of' = known -> 'of'
      AND (present -> 'rows' > known -> 'rows' OR present -> 'rows' > '0' AND present -> 'newest' <> known -> 'newest');
    RETURN present;
END $$;

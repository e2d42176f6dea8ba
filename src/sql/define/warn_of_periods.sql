-- Warns of a source of periods that seems to follow another convention than the definition. Contracts and price lists
-- often give the last day, and a far date for "open".
CREATE FUNCTION scd2_engine.warn_of_periods(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source scd2_engine.source_outline := draft.source;
    path   text := draft.options ->> 'search_path';
    ends   text := draft.options ->> 'valid_until';
    steps  text := CASE source.valid_until_type
                       WHEN 'date'::regtype THEN $q$VALUES ('1', 1)$q$
                       ELSE $q$SELECT format('interval %L', s), s::interval FROM unnest('{1 s,1 ms,1 us}'::text[]) s$q$
                   END;
    step   text;
    marked record;
BEGIN
    IF source.valid_until_type = source.updated_at_type THEN
        step := scd2_engine.value_under(path, format(
            $q$SELECT name
               FROM (SELECT %1$s AS ends, lead(%2$s) OVER (PARTITION BY %3$s ORDER BY %2$s) AS next FROM %4$s) periods,
                    (%5$s) steps (name, step)
               GROUP BY name HAVING NOT bool_or(ends = next) AND avg((ends = next - step)::int) > 0.5$q$,
            source.valid_until, source.updated_at, scd2_engine.name_list(source.key), source.first_part, steps));
    END IF;
    IF step IS NOT NULL THEN
        RAISE WARNING 'the ends in valid_until (%) look inclusive', ends
            USING DETAIL = 'Most periods end just before the next begins, and each such gap would be a deletion.',
                  HINT = format('A period leaves out its end. Give valid_until => %L.', ends || ' + ' || step);
    END IF;

    IF NOT draft.options ? 'valid_to_current' AND scd2_engine.value_under(path, format(
        $q$SELECT EXISTS (SELECT FROM %1$s WHERE %2$s >= '9000-01-01' AND isfinite(%2$s))$q$,
        source.first_part, source.valid_until))::boolean
    THEN
        RAISE WARNING 'valid_until (%) has ends from the year 9000 on', ends
            USING DETAIL = 'Such a version would not count as open.',
                  HINT = 'If that value marks open periods, set valid_to_current to it, '
                         'or turn it into NULL with nullif().';
    END IF;

    -- A source may be another history, whose marker rows have periods too.
    FOR marked IN SELECT label, (scd2.stored_form(d.target)).is_marker
                  FROM unnest(source.labels) label JOIN scd2.definitions d ON scd2_engine.qualified(d.target) = label
                  WHERE d.hard_deletes = 'new_record' AND NOT draft.options ? 'deleted_when'
    LOOP
        RAISE WARNING 'source % is a history with marker rows', marked.label
            USING DETAIL = 'Each would be read as a period in which its deleted key is alive.',
                  HINT = format('Give deleted_when => %L.', marked.is_marker);
    END LOOP;
END $$;

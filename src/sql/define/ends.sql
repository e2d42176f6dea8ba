-- Of the closed versions that have a next one: how many end just so long before it begins, for each of some lengths,
-- and how many there are.
CREATE FUNCTION scd2_engine.count_gaps(target regclass, lengths interval[], OUT counts bigint[], OUT total bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(target);
BEGIN
    EXECUTE format(
        $q$SELECT ARRAY[%1$s], count(*)
           FROM (SELECT %2$s::%6$s AS ends, lead(%3$s::%6$s) OVER (PARTITION BY %4$s ORDER BY %3$s) AS next
                 FROM %5$s) pairs
           WHERE isfinite(ends) AND isfinite(next)$q$,
        (SELECT string_agg(format('count(*) FILTER (WHERE next - ends = $1[%s])', i), ', ')
         FROM generate_subscripts(lengths, 1) i),
        form.valid_to, form.valid_from, scd2_engine.name_list(form.key), target,
        CASE form.time_type WHEN 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END)
    INTO counts, total USING lengths;
END $$;

-- Refuses to adopt ends that leave one of the gaps by which tools make them inclusive.
CREATE FUNCTION scd2_engine.refuse_inclusive_ends(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lengths CONSTANT text[] := '{0,1 day,1 second,1 ms,1 microsecond}'::text[];
    gaps    record := scd2_engine.count_gaps(draft.target, lengths::interval[]);
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('the ends in column "%s" of target "%s" look inclusive',
               scd2_engine.roles_of(draft.options) ->> 'valid_to', draft.name),
        format('Say so with valid_to_offset => %L. If these are true gaps, pass force => true.', gap.length),
        format('Most versions end %s before the next one begins, and none ends just there.', gap.length))
    FROM unnest(lengths, gaps.counts) gap (length, count) WHERE gaps.counts[1] = 0 AND gap.count * 2 > gaps.total;
END $$;

-- A definition's valid_to_current as SQL, in the type of the target's valid_to.
CREATE FUNCTION scd2_engine.open_end_sql(draft scd2_engine.draft, options jsonb) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' AS $$
    SELECT format('%s::%s',
                  CASE WHEN NOT options ? 'valid_to_current' THEN 'NULL' ELSE scd2_engine.instant_sql(
                      scd2_engine.read_instant(options ->> 'valid_to_current', zone, c.type), c.type) END,
                  format_type(c.type, c.typmod))
    FROM scd2_engine.role_column(draft, 'valid_to') c, scd2_engine.set_zone(options ->> 'time_zone') zone
$$;

-- After a change of valid_to_current or valid_to_offset, unless the ends have the new form already.
CREATE FUNCTION scd2_engine.rewrite_ends(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres AS $$
DECLARE
    valid_to  text := quote_ident(scd2_engine.roles_of(draft.options) ->> 'valid_to');
    -- In seconds, since a day of an offset is 24 hours in every zone.
    shift     interval := make_interval(secs => extract(epoch FROM
                              coalesce(draft.before ->> 'valid_to_offset', '0')::interval
                              - coalesce(draft.options ->> 'valid_to_offset', '0')::interval));
    form      record;
    gaps      record;
    new_end   text;
    too_short text;
BEGIN
    IF draft.before ? 'valid_to_current'
       AND draft.before -> 'valid_to_current' IS DISTINCT FROM draft.options -> 'valid_to_current' THEN
        PERFORM scd2_engine.rewrite_role(draft, 'valid_to', scd2_engine.open_end_sql(draft, draft.options),
                                         format('%s >= %s', valid_to, scd2_engine.open_end_sql(draft, draft.before)));
    END IF;
    IF shift = '0' THEN
        RETURN;
    END IF;

    -- If the offset grows, versions that abut in the old form would overlap in the new one.
    gaps := scd2_engine.count_gaps(draft.target, ARRAY['0', shift]);
    IF gaps.counts[1] > gaps.counts[2] AND (shift > '0' OR gaps.counts[2] = 0) THEN
        RAISE WARNING 'the ends in target "%" seem to have the new valid_to_offset already, and were left as they are',
                      draft.name
            USING DETAIL = format('Read that way, %s of %s versions end just where the next one begins.',
                                  gaps.counts[1], gaps.total),
                  HINT = 'If those were true gaps, move each closed valid_to by the change of the offset with UPDATE.';
        RETURN;
    END IF;

    form := scd2.stored_form(draft.target);
    new_end := format('(%s + %L::interval)::%s', valid_to, shift, form.time_type);
    IF shift < '0' THEN
        EXECUTE format('SELECT %s FROM %s WHERE NOT %s AND %s < %s ORDER BY %s LIMIT 1',
                       scd2_engine.key_text_sql(form.key), draft.target, form.is_open, new_end, form.valid_from,
                       scd2_engine.name_list(form.key))
        INTO too_short;
    END IF;
    IF too_short IS NOT NULL THEN
        PERFORM scd2_engine.fail('data_exception',
                                 format('key %s has a version that is shorter than valid_to_offset (%s)',
                                        too_short, draft.options ->> 'valid_to_offset'),
                                 'Give a smaller valid_to_offset.');
    END IF;
    PERFORM scd2_engine.rewrite_role(draft, 'valid_to', new_end, 'NOT ' || form.is_open);
END $$;

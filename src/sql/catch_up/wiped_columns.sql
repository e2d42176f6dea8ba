-- Those of some columns that are NULL in every source row of a version in some time, while at least "fewest" of those
-- versions have a value. It looks at no more than "most" of them.
CREATE FUNCTION scd2_engine.valueless_columns(
    target regclass, reading jsonb, times tsmultirange, INOUT names text[], fewest int, most int
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    form record := scd2.stored_form(target);
    -- The source may compare its keys otherwise than the target does.
    source_key text := (
        SELECT string_agg(format('CAST(%1$I AS %2$s)%3$s AS %1$I', a.attname, format_type(a.atttypid, a.atttypmod),
                                 ' COLLATE ' || nullif(a.attcollation, 0)::regcollation), ', ')
        FROM pg_attribute a WHERE a.attrelid = target AND a.attname = ANY (form.key));
BEGIN
    IF names = '{}' THEN
        RETURN;
    END IF;
    EXECUTE format($q$
        SELECT array_remove(ARRAY[%1$s]::text[], NULL)
        FROM (SELECT %2$s
              FROM (SELECT %14$s, %4$s, %5$s AS "row time" FROM %6$s WHERE %7$s AND %8$s AND NOT (%9$s)) r
              JOIN (SELECT %3$s, %4$s, %10$s AS "row time" FROM %11$s WHERE %12$s AND NOT (%13$s)) v
                  USING (%3$s, "row time")
              LIMIT $2) pairs$q$,
        scd2_engine.each_column_sql(names, 'CASE WHEN sum(old%1$s) >= $1 AND sum(new%1$s) = 0 THEN %2$L END'),
        scd2_engine.each_column_sql(names, 'num_nonnulls(v.%2$I) AS old%1$s, num_nonnulls(r.%2$I) AS new%1$s'),
        scd2_engine.name_list(form.key), scd2_engine.name_list(names), reading ->> 'at', reading ->> 'source',
        reading ->> 'is_merged', reading ->> 'is_picked', reading ->> 'is_deletion', form.valid_from,
        scd2_engine.qualified(target),
        scd2_engine.ranges_sql(form.valid_from, form.time_type,
                               scd2_engine.span(lower(times), upper(times) + interval '1 us')),
        form.is_marker, source_key)
    INTO names USING fewest, most;
END $$;

-- Refuses a run in which a column has lost its values, whatever the cause: a table was made anew without them, or a
-- function or a foreign table no longer gives them. "changed" is the time of the merged rows on days that differ.
--
-- It takes ten versions that have a value, and none of the rows of those days' versions having one. Fewer are a
-- correction. A version may hold a later row's value in the columns that change without starting one, so there the
-- whole source must lack it. A partial column takes no value back without a prune.
CREATE FUNCTION scd2_engine.refuse_wiped_columns(target regclass, reading jsonb, changed tsmultirange) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    key    text[] := (scd2.stored_form(target)).key;
    wiped  text[] := ARRAY(SELECT c.name FROM scd2_engine.listed_columns(target, reading -> 'stored') c
                           WHERE c.name <> ALL (key) AND NOT reading -> 'partial' ? c.name);
    name   text;
    is_had boolean;
BEGIN
    -- A few rows clear most columns.
    wiped := scd2_engine.valueless_columns(target, reading, changed, wiped, fewest => 0, most => 100);
    wiped := scd2_engine.valueless_columns(target, reading, changed, wiped, fewest => 10, most => NULL);
    FOREACH name IN ARRAY wiped LOOP
        IF reading -> 'updated' ? name OR reading -> 'overwritten' ? name THEN
            EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE num_nonnulls(%I) > 0)', reading ->> 'source', name)
            INTO is_had;
            CONTINUE WHEN is_had;
        END IF;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('column "%s" has lost its values in the source of target "%s"', name,
                   scd2_engine.table_name(target)),
            'Put its values back. To let NULL replace the stored ones, pass force => true once.',
            'It is NULL in all the rows that would be merged again, and their versions have values.');
    END LOOP;
END $$;

-- Converts the table <target>__undo of releases 0.1.0 and 0.2.0. That happens when it is first needed, so as the
-- target's owner, and after a restore of their dumps too.
--
-- Its rows have a run_id, a change and a position. For the changes "state" and "settings", "before" has the target's
-- state, and what the text of the run's values depends on. For the others, "before" and "after" map the names of
-- columns to text, or "columns" and "images" hold many such pairs; see journal/packed_images.c.

-- SQL that reads a column from an image of text. An enum's label may have been renamed since.
CREATE FUNCTION scd2_engine.earlier_value_sql(earlier regclass, settings jsonb, attribute pg_attribute) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value   text := format('(side.image ->> %L)', attribute.attname);
    element oid := (SELECT scd2_engine.base_type(t.typelem) FROM pg_type t
                    WHERE t.oid = attribute.atttypid AND t.typcategory = 'A');
    renamed jsonb;
BEGIN
    SELECT jsonb_object_agg(l.key, e.enumlabel) INTO renamed
    FROM jsonb_each_text(settings -> format('enum %s in %s', coalesce(element, attribute.atttypid), earlier::oid)) l
    JOIN pg_enum e ON e.oid = l.value::oid AND e.enumlabel <> l.key;
    IF renamed IS NOT NULL AND element IS NULL THEN
        value := format('coalesce(%L::jsonb ->> %s, %2$s)', renamed, value);
    ELSIF renamed IS NOT NULL THEN
        value := format('CASE WHEN %2$s IS NOT NULL THEN
                             ARRAY(SELECT coalesce(%1$L::jsonb ->> l, l) FROM unnest(%2$s::text[]) l) END',
                        renamed, value);
    END IF;
    RETURN format('%s::%s', value, format_type(attribute.atttypid, -1));
END $$;

-- Copies one run, under the settings that it had. Those of 0.1.0 stored none.
CREATE FUNCTION scd2_engine.convert_run(earlier regclass, journal regclass, run_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres SET xmloption = content
SET lc_monetary = 'C' SET jit = off AS $$
DECLARE
    changes  text := format('SELECT change, position, before, after FROM %s WHERE run_id = $1', earlier);
    settings jsonb;
    state    jsonb;
    names    text;
    values   text;
BEGIN
    EXECUTE format($sql$SELECT (SELECT before FROM (%1$s) c WHERE change = 'settings'),
                               (SELECT before FROM (%1$s) c WHERE change = 'state')$sql$, changes)
    INTO settings, state USING run_id;
    IF 'images' = ANY (scd2_engine.columns_of(earlier)) THEN
        changes := changes || format(' UNION ALL SELECT p.change, p.position + i.n, i.before, i.after
                                       FROM %s p, scd2_engine.journal_images(p.columns, p.images) i
                                       WHERE p.run_id = $1', earlier);
    END IF;
    SELECT string_agg(quote_ident(a.attname), ', '),
           string_agg(scd2_engine.earlier_value_sql(earlier, settings, a), ', ')
    INTO names, values FROM pg_attribute a WHERE a.attrelid = journal AND a.attnum > 6;

    PERFORM scd2_engine.add_head(journal, run_id, '{"kind": "merge"}', state);
    PERFORM set_config(s.key, s.value, true) FROM jsonb_each_text(settings) s
    WHERE s.key IN ('IntervalStyle', 'lc_monetary', 'search_path');
    EXECUTE format($sql$
        WITH head AS (UPDATE %1$s SET scd2_written_at = '-infinity' WHERE scd2_action = 'run' AND scd2_run = $1)
        INSERT INTO %1$s (scd2_run, scd2_position, scd2_action, %2$s)
        SELECT $1, c.place, CASE WHEN c.change IN ('delete', 'insert') THEN c.change ELSE side.action END, %3$s
        FROM (SELECT *, row_number() OVER (ORDER BY step, position) AS place
              FROM (%4$s) c, array_position('{delete,shrink,replace,grow,insert}', change) step
              WHERE step IS NOT NULL) c,
             LATERAL (VALUES ('before', c.before), ('after', c.after)) side (action, image)
        WHERE side.image IS NOT NULL$sql$, scd2_engine.qualified_name(journal), names, values, changes) USING run_id;
END $$;

-- Replaces an earlier release's journal, and returns the new one.
CREATE FUNCTION scd2_engine.convert_journal(target regclass, options jsonb, earlier regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass := scd2_engine.create_journal(target, options);
    runs    bigint[];
    run_id  bigint;
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT DISTINCT run_id FROM %s ORDER BY 1 DESC)', earlier) INTO runs;
    FOREACH run_id IN ARRAY runs LOOP
        BEGIN
            PERFORM scd2_engine.convert_run(earlier, journal, run_id);
        -- The earlier release could not have undone it either, and it must not stop every merge.
        EXCEPTION WHEN data_exception OR integrity_constraint_violation OR data_corrupted THEN
            RAISE WARNING 'run % of target "%" and those before it can no longer be undone',
                          run_id, scd2_engine.table_name(target)
                USING DETAIL = format('Reading its entries gives: %s.', SQLERRM);
            EXIT;
        END;
    END LOOP;
    EXECUTE format('DROP TABLE %s', earlier);
    RETURN journal;
END $$;

-- The condition by which scd2.erase picks a copy's keys. An erasure's condition is judged once, by the owner of its
-- target and under that one's settings. It is judged on all keys that the copy holds, since the target itself may
-- have lost some. The result lists the keys that it picked.
CREATE FUNCTION scd2_engine.copy_condition(target regclass, condition text, copy regclass) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      text[] := (scd2.stored_form(target)).key;
    journals regclass[] := scd2_engine.journals_of(copy);
    -- A key travels as a JSON object of texts.
    as_json  text := (SELECT format('pg_catalog.jsonb_build_object(%s)',
                                    string_agg(format('%1$L, %1$I::pg_catalog.text', k), ', ')) FROM unnest(key) k);
    in_json  CONSTANT text := '"key json" OPERATOR(pg_catalog.->>) %1$L';
    held     text;
    picked   text;
    same_key text;
BEGIN
    SELECT string_agg(format('SELECT %s, %s AS "key json" FROM %s', scd2_engine.key_sql(target, '%1$I'), as_json, item),
                      ' UNION ALL ') INTO held
    FROM (SELECT scd2_engine.qualified_name(copy)
          UNION ALL
          SELECT scd2_engine.qualified_name(e.evidence) FROM scd2_engine.evidence_tables() e
          WHERE e.target = copy AND scd2_engine.columns_of(e.evidence) @> key
          UNION ALL
          SELECT format('%s WHERE scd2_action OPERATOR(pg_catalog.<>) ''run''', scd2_engine.qualified_name(journal))
          FROM unnest(journals) journal) places (item);

    -- One owner may have no right to read the other's tables.
    IF (SELECT count(DISTINCT c.relowner) > 1 FROM pg_class c WHERE c.oid IN (target, copy)) THEN
        held := format(
            'SELECT %s, "key json" FROM pg_catalog.jsonb_array_elements(%L) keys ("key json")',
            scd2_engine.key_sql(target, in_json),
            scd2_engine.as_owner(copy, format('SELECT pg_catalog.jsonb_agg(DISTINCT "key json") FROM (%s) k', held)));
    END IF;
    picked := scd2_engine.as_owner(target, format(
        'SELECT pg_catalog.jsonb_agg(DISTINCT "key json") FROM (%s) %I WHERE %s',
        held, scd2_engine.table_name(target), condition));

    SELECT string_agg(scd2_engine.same_key_sql(format('"picked key".%I', a.attname),
                                               format('%I.%I', scd2_engine.table_name(copy), a.attname), a.atttypid),
                      ' AND ')
    INTO same_key FROM pg_attribute a WHERE a.attrelid = copy AND a.attname = ANY (key);
    RETURN format(
        $q$EXISTS (SELECT FROM (SELECT %s FROM pg_catalog.jsonb_array_elements(%L) keys ("key json")) "picked key"
                   WHERE %s)$q$,
        scd2_engine.key_sql(copy, in_json), picked, same_key);
END $$;

-- The columns of a unique index that has no condition and no expression.
CREATE FUNCTION scd2_engine.unique_columns(relation oid) RETURNS TABLE (index regclass, is_primary boolean, names text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT i.indexrelid, i.indisprimary,
           ARRAY(SELECT a.attname::text FROM unnest(i.indkey) WITH ORDINALITY k (attnum, place)
                 JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
                 WHERE k.place <= i.indnkeyatts ORDER BY k.place)
    FROM pg_index i
    WHERE i.indrelid = relation AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
$$;

-- The primary key that all listed sources have, less the columns that date a row. NULL if that leaves nothing.
CREATE FUNCTION scd2_engine.infer_key(given jsonb) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT min(key) FROM scd2_engine.named_relations(given ->> 'source') relation, LATERAL (
        SELECT string_agg(quote_ident(c.name), ', ' ORDER BY c.place)
        FROM scd2_engine.unique_columns(relation) u, unnest(u.names) WITH ORDINALITY c (name, place)
        WHERE u.is_primary AND NOT scd2_engine.has_word(concat_ws(' ', given ->> 'updated_at', given ->> 'valid_until'),
                                                        c.name)) primary_key (key)
    HAVING count(key) = count(*) AND count(DISTINCT key) = 1
$$;

-- The options that are not given, and follow from the source, the other options or the session. What was inferred
-- before stays. Until the target has rows, though, its author may still correct what that rested on.
CREATE FUNCTION scd2_engine.infer_options(draft scd2_engine.draft, before jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given    jsonb := draft.given;
    inferred jsonb := scd2_engine.options_of_origin(before, 'inferred');
BEGIN
    IF NOT draft.had_rows AND (given -> 'source', given ? 'updated_at', given ? 'valid_until')
                              IS DISTINCT FROM (before -> 'source', before ? 'updated_at', before ? 'valid_until') THEN
        inferred := inferred - '{key,strategy}'::text[];
    ELSIF lower(given ->> 'strategy') <> before ->> 'strategy' THEN
        inferred := inferred - ARRAY(SELECT 'key' WHERE scd2_engine.infer_key(given) IS NOT NULL);
    END IF;

    inferred := jsonb_strip_nulls(jsonb_build_object(
        'key', scd2_engine.infer_key(given),
        'strategy', CASE WHEN given ? 'valid_until' THEN 'periods'
                         WHEN given ? 'updated_at' THEN 'log' ELSE 'check' END,
        'time_zone', nullif(draft.session_zone, 'UTC'))) || inferred;

    -- A timeline is computed from whole histories, so what it lacks was taken back. That does not hold for rows that
    -- came from elsewhere, and the inference goes with its source.
    IF scd2_engine.source_timeline(inferred || given) IS NULL THEN
        inferred := inferred - 'prune';
    ELSIF draft.target IS NULL OR NOT draft.had_rows THEN
        inferred := inferred || '{"prune": "true"}';
    END IF;
    RETURN inferred - ARRAY(SELECT jsonb_object_keys(given || scd2_engine.options_of_origin(before, 'default')));
END $$;

-- Refuses to take a table for a log if it can hold only one row of each key, and names what was inferred.
CREATE FUNCTION scd2_engine.vet_inferred(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    inferred jsonb := scd2_engine.options_of_origin(draft.options, 'inferred');
    news     text;
BEGIN
    PERFORM scd2_engine.fail('invalid_parameter_value',
        format('source %s has one row for each key, so it is no log', (draft.source).labels[1]),
        CASE WHEN inferred ? 'key'
             THEN format('If %s only numbers its rows, give key. Otherwise give ', draft.options ->> 'key')
             ELSE 'Give ' END
        || 'strategy => ''timestamp'' if updated_at moves with each change, ''check'' to compare the columns, '
           'or ''log'' if the table is refilled with new changes for each run.',
        format('Index %s is unique. Read as a log, the table would show no deletions.', u.index))
    FROM scd2_engine.named_relations(draft.options ->> 'source') relation, scd2_engine.unique_columns(relation) u
    WHERE inferred ->> 'strategy' = 'log' AND cardinality((draft.source).labels) = 1 AND u.names <@ (draft.source).key
      AND (draft.before -> 'strategy', draft.before -> 'key')
          IS DISTINCT FROM (draft.options -> 'strategy', draft.options -> 'key');

    SELECT string_agg(format('%s => %L', o.name, inferred ->> o.name), ', ' ORDER BY o.ordinality) INTO news
    FROM scd2_engine.options() WITH ORDINALITY o
    WHERE inferred ? o.name AND draft.before -> o.name IS DISTINCT FROM inferred -> o.name;
    IF news IS NOT NULL THEN
        RAISE NOTICE '%: inferred %', draft.name, news;
    END IF;
END $$;

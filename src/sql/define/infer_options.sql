-- The columns of a unique index that has no condition and no expression.
CREATE FUNCTION scd2_engine.unique_columns(relation oid) RETURNS TABLE (is_primary boolean, names text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT i.indisprimary,
           ARRAY(SELECT a.attname::text FROM unnest(i.indkey) WITH ORDINALITY k (attnum, place)
                 JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
                 WHERE k.place <= i.indnkeyatts ORDER BY k.place)
    FROM pg_index i
    WHERE i.indrelid = relation AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
$$;

-- The source's primary key, less the columns that date a row. NULL if that leaves nothing, and for listed sources,
-- whose ids may or may not mean the same.
CREATE FUNCTION scd2_engine.infer_key(given jsonb) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_ident(c.name), ', ' ORDER BY c.place)
    FROM scd2_engine.named_relations(given ->> 'source') relation, scd2_engine.unique_columns(relation) u,
         unnest(u.names) WITH ORDINALITY c (name, place)
    WHERE u.is_primary AND cardinality(scd2_engine.list_items(given ->> 'source')) = 1
      AND NOT scd2_engine.has_word(concat_ws(' ', given ->> 'updated_at', given ->> 'valid_until'), c.name)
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

-- The targets and aliases that a timeline is asked for.
CREATE FUNCTION scd2_engine.history_list(histories text, path text, OUT targets regclass[], OUT aliases text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice CONSTANT text :=
        'List targets as in FROM, each with an optional alias: ''dim_account a, dim_address billing''.';
    word   CONSTANT text := E'(?:"(?:[^"]|"")+"|[^\\s",.;()]+)';
    item   CONSTANT text := format(E'\\s*(%1$s(?:\\.%1$s){0,2})(?:\\s+(?:as\\s+)?(%1$s))?\\s*,', word);
    parts  text[];
    alias  text;
BEGIN
    IF (histories || ',' ~* format('^(?:%s)+$', item)) IS NOT TRUE THEN
        RAISE EXCEPTION 'histories is not a list of names: %', quote_nullable(histories)
            USING ERRCODE = 'syntax_error', HINT = advice;
    END IF;
    FOR parts IN SELECT regexp_matches(histories || ',', item, 'gi') LOOP
        targets := targets || scd2_engine.try_fragment(
            'histories', histories, advice,
            format('SELECT %L::pg_catalog.regclass::pg_catalog.oid', parts[1]), path)::oid::regclass;
        SELECT name INTO alias
        FROM unnest(parse_ident(coalesce(parts[2], parts[1]))::name[]) WITH ORDINALITY p (name, n)
        ORDER BY n DESC LIMIT 1;
        IF alias = ANY (aliases) THEN
            RAISE EXCEPTION 'histories has the name "%" twice', alias USING ERRCODE = 'duplicate_alias', HINT = advice;
        END IF;
        aliases := aliases || alias;
    END LOOP;
END $$;

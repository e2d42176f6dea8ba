-- Warns of columns that will not be treated as their options seem to say.
CREATE FUNCTION scd2_engine.warn_of_columns(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source   scd2_engine.source_outline := draft.source;
    doubtful record;
BEGIN
    FOR doubtful IN SELECT c.name, c.type FROM unnest(source.names, source.base_types) c (name, type)
                    WHERE draft.options ? 'unchanged_value' AND source.mentions -> 'partial_cols' ? c.name
                      AND c.name = ANY (source.no_placeholder)
    LOOP
        RAISE WARNING 'partial column "%" is of type %, which cannot hold unchanged_value', doubtful.name, doubtful.type
            USING HINT = 'Each of its values counts, NULL too. Without unchanged_value, NULL means "as before".';
    END LOOP;

    -- "*" leaves out each column that an expression mentions. A boolean, a number or a time there is nearly always a
    -- flag or a clock.
    FOR doubtful IN
        SELECT c.name, used.option
        FROM unnest(source.names, source.base_types) c (name, type) JOIN pg_type t ON t.oid = c.type,
             LATERAL (SELECT * FROM unnest('{updated_at,loaded_at,first_valid_from,valid_until,deleted_when}'::text[])
                                    WITH ORDINALITY o (option, place)
                      WHERE source.mentions -> o.option ? c.name ORDER BY o.place LIMIT 1) used
        WHERE '*' = ANY (scd2_engine.parse_list('check_cols', draft.options ->> 'check_cols'))
          AND t.typcategory NOT IN ('B', 'N', 'D') AND c.name <> ALL (source.tracked)
          AND c.name IS DISTINCT FROM scd2_engine.roles_of(draft.options) ->> 'source'
          AND NOT EXISTS (SELECT FROM unnest('{key,sequence_by,order_by,ignore_cols,overwrite_cols,
                                               update_cols}'::text[]) list
                          WHERE source.mentions -> list ? c.name)
        ORDER BY used.place, c.name
    LOOP
        RAISE WARNING 'column "%" is not tracked, because % uses it', doubtful.name, doubtful.option
            USING DETAIL = 'A change in that column alone starts no version.',
                  HINT = format('Track it with check_cols => %L, or confirm this with ignore_cols => %L.',
                                '*, ' || quote_ident(doubtful.name), quote_ident(doubtful.name));
    END LOOP;
END $$;

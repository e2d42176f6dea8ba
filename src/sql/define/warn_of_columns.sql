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
END $$;

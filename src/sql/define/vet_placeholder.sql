-- Refuses a column in partial_cols that has no way to say "as before". One that is there already is left to runs.
CREATE FUNCTION scd2_engine.vet_placeholder(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source scd2_engine.source_outline := draft.source;
BEGIN
    PERFORM scd2_engine.fail('datatype_mismatch',
        format('partial column "%s" is of type %s, which cannot hold unchanged_value', c.name, c.type),
        'If the source always sends this column, take it out of partial_cols. '
        'If NULL means "as before", leave out unchanged_value.',
        'Each of its values would be stored, NULL too.')
    FROM unnest(source.names, source.base_types) c (name, type)
    WHERE draft.options ? 'unchanged_value' AND source.mentions -> 'partial_cols' ? c.name
      AND c.name = ANY (source.no_placeholder)
      AND (draft.before -> 'unchanged_value' = draft.options -> 'unchanged_value'
           AND scd2_engine.list_has(draft.before, 'partial_cols', c.name)) IS NOT TRUE;
END $$;

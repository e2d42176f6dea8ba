-- Refuses truncated_when where valid_from is coarser than updated_at. A row from just before a truncation would get its
-- instant, and so outlive it.
CREATE FUNCTION scd2_engine.vet_truncation(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('invalid_parameter_value',
        format('truncated_when needs a finer column "%s" than %s', attname, format_type(atttypid, atttypmod)),
        'Change the column to timestamptz, or cast updated_at to date.',
        'A row from just before a truncation would get its instant, and outlive it.')
    FROM pg_attribute
    WHERE draft.options ? 'truncated_when' AND attrelid = draft.target
      AND attname = scd2_engine.roles_of(draft.options) ->> 'valid_from'
      AND (draft.source).updated_at_type <> 'date'::regtype
      AND (atttypid = 'date'::regtype OR atttypmod BETWEEN 0 AND 5)
      AND NOT EXISTS (SELECT FROM unnest((draft.source).names, (draft.source).column_types) c (name, type)
                      WHERE quote_ident(c.name) = draft.options ->> 'updated_at'
                        AND substring(c.type FROM E'\\((\\d)\\)')::int <= atttypmod);
END $$;

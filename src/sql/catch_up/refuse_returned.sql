-- Refuses a run in which a column is back in the source, without the values that the target has kept for it.
CREATE FUNCTION scd2_engine.refuse_returned(target regclass, column_name text)
RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
        format('column "%s" is back in the source, without the values that target "%s" holds', column_name, c.relname),
        'Give the source''s column another name, or put its old values back. To let the source''s values replace the '
        'stored ones, pass force => true once.',
        'Old versions would lose their values whenever their days are merged again.')
    FROM pg_class c WHERE c.oid = target
$$;

COMMENT ON FUNCTION scd2_engine.refuse_returned IS 'internal: refuses a column that is back without its values';

-- An opened source, with the fields of the type scd2_engine.source_outline.
CREATE FUNCTION scd2_engine.outline_of(job scd2_engine.job) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'labels', job.labels, 'first_part', job.parts[1], 'names', job.source_names,
        'column_types', array_agg(scd2_engine.type_sql(f.type, f.typmod, f.collation_id)),
        'base_types', array_agg(f.base::oid),
        'no_placeholder', array_agg(f.name) FILTER (
            WHERE scd2_engine.unchanged_sql('v', f.base, job.options ->> 'unchanged_value') IS NULL),
        'stored', job.stored_names, 'key', job.key, 'tracked', job.tracked, 'partial', job.partial,
        'mentions', job.vars -> 'lists' || jsonb_strip_nulls(jsonb_build_object(
            'key', job.key, 'order_by', job.order_by, 'updated_at', (job.updated_at).columns,
            'loaded_at', (job.loaded_at).columns, 'deleted_when', (job.deleted_when).columns,
            'first_valid_from', (job.first_valid_from).columns, 'valid_until', (job.valid_until).columns)),
        'updated_at', (job.updated_at).sql, 'updated_at_type', (job.updated_at).type::oid,
        'valid_until', (job.valid_until).sql, 'valid_until_type', (job.valid_until).type::oid)
    FROM unnest(job.source_fields) f
$$;

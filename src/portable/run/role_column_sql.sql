-- A bookkeeping column, for CREATE or ALTER TABLE. dbt's clock has no zone.
CREATE FUNCTION scd2_engine.role_column_sql(job scd2_engine.job, role text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%I %s', job.roles ->> role, CASE
        WHEN role IN ('scd_id', 'source') OR role = 'is_deleted' AND job.options ->> 'layout' = 'dbt' OR role LIKE 'is%' AND job.options ? 'flag_values' THEN 'text'
        WHEN role LIKE 'is%' THEN 'boolean' WHEN role = 'version_number' THEN 'integer' WHEN role = 'written_at' THEN 'timestamptz'
        ELSE coalesce((job.updated_at).type::text, CASE job.options ->> 'layout' WHEN 'dbt' THEN 'timestamp' ELSE 'timestamptz' END) END)
$$;

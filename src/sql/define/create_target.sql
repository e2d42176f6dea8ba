-- A bookkeeping column, for CREATE TABLE or ALTER TABLE. dbt's clock has no zone.
CREATE FUNCTION scd2_engine.role_column_sql(draft scd2_engine.draft, role text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%I pg_catalog.%s', scd2_engine.roles_of(draft.options) ->> role, t.typname)
    FROM (SELECT draft.options ->> 'layout' = 'dbt') layout (is_dbt), pg_type t
    WHERE t.oid = CASE
        WHEN role IN ('scd_id', 'source') OR role = 'is_deleted' AND is_dbt THEN 'text'::regtype
        WHEN role IN ('is_deleted', 'is_current') AND draft.options ? 'flag_values' THEN 'text'
        WHEN role IN ('is_deleted', 'is_current') THEN 'boolean'
        WHEN role = 'version_number' THEN 'integer'
        WHEN role = 'written_at' THEN 'timestamptz'
        WHEN draft.options ? 'updated_at' THEN (draft.source).updated_at_type
        WHEN is_dbt THEN 'timestamp'
        ELSE 'timestamptz' END
$$;

-- Creates a target with the source's columns, and then the bookkeeping columns in the order of its layout.
CREATE FUNCTION scd2_engine.create_target(draft scd2_engine.draft) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source  scd2_engine.source_outline := draft.source;
    roles   text[] := CASE draft.options ->> 'layout'
        WHEN 'dbt' THEN '{scd_id,updated_at,valid_from,valid_to,is_deleted,is_current,version_number,written_at}'
        ELSE array_remove(scd2_engine.roles(), 'source') END;
    columns text[];
BEGIN
    columns := ARRAY(SELECT format('%I %s', c.name, c.type)
                     FROM unnest(source.names, source.column_types) c (name, type) WHERE c.name = ANY (source.stored))
            || ARRAY(SELECT format('%I pg_catalog.text', c.name) FROM scd2_engine.context_of(draft.options) c)
            || ARRAY(SELECT scd2_engine.role_column_sql(draft, role) FROM unnest(roles) role
                     WHERE scd2_engine.roles_of(draft.options) ? role);
    -- The room on each page lets a version be closed without touching the indexes.
    PERFORM scd2_engine.execute_under(draft.options ->> 'search_path', format(
        'CREATE TABLE %s (%s) WITH (fillfactor = 90)', draft.new_name, array_to_string(columns, ', ')));
    RETURN draft.new_name::regclass;
END $$;

-- The roles that a bookkeeping column can have, in the order in which they are added to a table.
CREATE FUNCTION scd2_engine.roles() RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,source,version_number,written_at}'::text[]
$$;

-- The option column_names with every role that is in use.
CREATE FUNCTION scd2_engine.complete_roles(options jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given  jsonb := coalesce(options ->> 'column_names', '{}')::jsonb;
    is_dbt boolean := options ->> 'layout' = 'dbt';
    roles  jsonb;
    role   text;
    item   record;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names is not a JSON object: %s', given),
                                 'Map roles to names: ''{"valid_from": "starts_at"}''.');
    END IF;
    SELECT jsonb_object_agg(r.role, CASE WHEN is_dbt THEN 'dbt_' || r.role ELSE r.role END) INTO roles
    FROM (VALUES ('valid_from', true), ('valid_to', true), ('is_deleted', options ->> 'hard_deletes' = 'new_record'),
                 ('scd_id', is_dbt), ('updated_at', is_dbt)) r (role, is_standard)
    WHERE r.is_standard;

    FOR item IN SELECT key AS label, jsonb_typeof(value) AS type, value #>> '{}' AS name FROM jsonb_each(given) LOOP
        -- dbt's snapshot_meta_column_names calls the roles by their default columns.
        role := scd2_engine.choose('column_names role', regexp_replace(item.label, '^dbt_', ''), scd2_engine.roles());
        IF item.type <> 'string' OR octet_length(item.name) NOT BETWEEN 1 AND 63 THEN
            PERFORM scd2_engine.fail('invalid_parameter_value',
                                     format('column_names gives no valid name for the role "%s"', item.label),
                                     'Give a string of 1 to 63 bytes.');
        END IF;
        roles := roles || jsonb_build_object(
            role, CASE WHEN item.name LIKE '"%' THEN scd2_engine.parse_name(item.name) ELSE item.name END);
    END LOOP;

    PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names gives two roles the name "%s"', value),
                             'Give each role a column of its own.')
    FROM jsonb_each_text(roles) GROUP BY value HAVING count(*) > 1;
    RETURN roles;
END $$;

-- The bookkeeping columns of a definition, by role. NULL for no definition.
CREATE FUNCTION scd2_engine.roles_of(options jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (options ->> 'column_names')::jsonb
$$;

-- column_names with every role that is in use.
CREATE FUNCTION scd2_engine.complete_roles(options jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    given  jsonb := coalesce(options ->> 'column_names', '{}')::jsonb;
    is_dbt boolean := options ->> 'layout' = 'dbt';
    roles  jsonb;
    role   text;
    label  text;
    name   jsonb;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names is not a JSON object: %s', given),
            'Map roles to names: ''{"valid_from": "starts_at"}''.');
    END IF;
    SELECT jsonb_object_agg(r, CASE WHEN is_dbt THEN 'dbt_' || r ELSE r END) INTO roles
    FROM unnest('{valid_from,valid_to,is_deleted,scd_id,updated_at}'::text[]) r
    WHERE CASE r WHEN 'is_deleted' THEN options ->> 'hard_deletes' = 'new_record' ELSE r LIKE 'valid%' OR is_dbt END;
    FOR label, name IN SELECT * FROM jsonb_each(given) LOOP
        -- dbt's snapshot_meta_column_names calls the roles by their default columns.
        role := scd2_engine.choose('column_names role', regexp_replace(label, '^dbt_', ''),
                                   '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,source,version_number,written_at}');
        IF jsonb_typeof(name) <> 'string' OR octet_length(name #>> '{}') NOT BETWEEN 1 AND 63 THEN
            PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names gives no valid name for the role "%s"', label),
                'Give a string of 1 to 63 bytes.');
        END IF;
        roles := roles || jsonb_build_object(role, CASE WHEN name #>> '{}' LIKE '"%' THEN scd2_engine.parse_name(name #>> '{}') ELSE name #>> '{}' END);
    END LOOP;
    PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names gives two roles the name "%s"', value), 'Give each role a column of its own.')
    FROM jsonb_each_text(roles) GROUP BY value HAVING count(*) > 1;
    RETURN roles;
END $$;

$script$;
PERFORM set_config(name, value, true) FROM unnest(names, before) setting (name, value);
EXCEPTION WHEN OTHERS THEN
    -- The error's context would be this whole file.
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM,
                DETAIL = pg_catalog.concat_ws(' ', nullif(detail, ''), 'Nothing was changed.'),
                HINT = coalesce(nullif(hint, ''), 'The file needs PostgreSQL 15 or later, and CREATE on the database.');
END $install$;

-- An entry's row is text, which must not depend on the settings of the session that writes it, nor of the one that
-- reads it. The cheap settings are always fixed. lc_monetary is dear to change, so only some types pay for it.

-- Whether a type may hold money, XML or names of objects. Any composite may, since it can gain an attribute unseen.
CREATE FUNCTION scd2_engine.is_touchy(type regtype) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT CASE WHEN t.typtype = 'd' THEN scd2_engine.is_touchy(t.typbasetype)
                        WHEN t.typelem <> 0 THEN scd2_engine.is_touchy(t.typelem)
                        WHEN t.typnamespace <> 'pg_catalog'::regnamespace THEN t.typtype IN ('c', 'r', 'm')
                        ELSE t.typtype = 'c' OR t.typname IN ('money', 'xml') OR t.typname LIKE 'reg%' END
            FROM pg_type t WHERE t.oid = type) IS NOT FALSE;
END $$;

-- Whether a table has a column of such a type.
CREATE FUNCTION scd2_engine.has_touchy_column(relation oid) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_attribute a
                   WHERE a.attrelid = relation AND a.attnum > 0
                     AND CASE WHEN NOT a.attisdropped THEN scd2_engine.is_touchy(a.atttypid) END);
END $$;

-- The text of such a row.
CREATE FUNCTION scd2_engine.image_of(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET lc_monetary = 'C' AS $$
BEGIN
    RETURN value::text;
END $$;

-- The way back, for a row or one of its values, in the type of "model".
CREATE FUNCTION scd2_engine.value_of(value text, INOUT model anyelement)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET lc_monetary = 'C' SET xmloption = content AS $$
DECLARE
    found_value record;
BEGIN
    PERFORM 'PRAGMA:TYPE: found_value (value int)';  -- for plpgsql_check, which takes anyelement for int
    -- Without the -1, character and bit would mean a length of one.
    EXECUTE format('SELECT %L::%s AS value', value, format_type(pg_typeof(model), -1)) INTO found_value;
    model := found_value.value;
END $$;

-- SQL for the text of the row "t" of a table.
CREATE FUNCTION scd2_engine.image_sql(relation oid) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN scd2_engine.has_touchy_column(relation) THEN 'scd2_engine.image_of(t.*)' ELSE '(t.*)::text' END
$$;

-- The condition that a value changes if it is stored as another type, or NULL if none does.
CREATE FUNCTION scd2_engine.conversion_loses_sql(value text, given regtype, kept regtype, kept_typmod int) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    numbers    constant regtype[] := '{int2,int4,int8,numeric,float4,float8,money}'::regtype[];
    differs    constant text :=
        '%s::pg_catalog.text COLLATE pg_catalog."C" OPERATOR(pg_catalog.<>) %s::pg_catalog.text';
    given_type pg_type;
    kept_type  pg_type;
    converted  text;
BEGIN
    SELECT * INTO given_type FROM pg_type t WHERE t.oid = scd2_engine.base_type(given);
    SELECT * INTO kept_type FROM pg_type t WHERE t.oid = kept;
    IF kept_type.typtype = 'd' THEN
        RETURN scd2_engine.conversion_loses_sql(value, given, kept_type.typbasetype, kept_type.typtypmod);
    END IF;
    given := given_type.oid;
    converted := format('%s::%s', value, format_type(kept, kept_typmod));

    RETURN CASE
        WHEN kept_typmod < 0 AND kept IN (given, 'text', 'varchar', 'json', 'jsonb') THEN NULL
        WHEN given_type.typcategory = 'A' AND kept_type.typcategory = 'A' THEN
            'EXISTS (SELECT FROM (SELECT pg_catalog.unnest(' || value || ')) elements (element) WHERE '
            || scd2_engine.conversion_loses_sql('elements.element', given_type.typelem, kept_type.typelem, kept_typmod)
            || ')'
        WHEN ARRAY[given, kept] <@ numbers THEN scd2_engine.number_loses_sql(value, given, kept, kept_typmod)
        -- A string comes back from char(n) with its padding or without.
        WHEN kept = 'bpchar'::regtype THEN
            format(differs, converted, value) || ' AND '
            || format(differs, format('pg_catalog.concat(%s)', converted), value)
        WHEN kept_type.typcategory = 'S' OR kept = '"char"'::regtype OR ARRAY[given, kept] <@ '{bit,varbit}' THEN
            format(differs, converted, value)
        -- To read a local time in a zone takes nothing from it, but a coarser precision does.
        WHEN kept = 'timestamptz'::regtype AND given IN ('date', 'timestamp') THEN
            scd2_engine.conversion_loses_sql(value || '::timestamp', 'timestamp', 'timestamp', kept_typmod)
        WHEN kept IN ('time', 'timetz') AND given IN ('timestamp', 'timestamptz') THEN value || ' IS NOT NULL'
        -- Whatever else can be converted back must then be as it was.
        WHEN given = kept OR EXISTS (SELECT FROM pg_cast c WHERE c.castsource = kept AND c.casttarget = given) THEN
            format(CASE given_type.typcategory WHEN 'D' THEN '%s OPERATOR(pg_catalog.<>) %s' ELSE differs END,
                   format('%s::%s', converted, format_type(given, -1)), value)
    END;
END $$;

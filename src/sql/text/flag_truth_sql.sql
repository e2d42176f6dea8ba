-- SQL for the truth of a stored flag of some base type, which is NULL if the column holds neither value.
CREATE FUNCTION scd2_engine.flag_truth_sql(value text, type regtype, options jsonb) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    words text[];
BEGIN
    IF type = 'boolean'::regtype THEN
        RETURN value;
    END IF;
    words := scd2_engine.flag_words(options, type);
    IF words = '{True,False}' THEN
        RETURN format('CASE WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{true,t,yes,y,on,1}'') THEN true '
                      'WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{false,f,no,n,off,0}'') THEN false END',
                      format('pg_catalog.lower(pg_catalog.btrim(%s))', value));
    END IF;
    RETURN format('CASE WHEN %1$s OPERATOR(pg_catalog.=) %2$L THEN true '
                  'WHEN %1$s OPERATOR(pg_catalog.=) %3$L THEN false END', value, words[1], words[2]);
END $$;

-- The truth of a stored flag, which is NULL if the column holds neither value. NULL if the role is not in use.
CREATE FUNCTION scd2_engine.flag_sql(job scd2_engine.job, role text, prefix text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN (scd2_engine.field_named(job.fields, job.roles ->> role)).base = 'boolean'::regtype THEN name
                        WHEN words = '{True,False}' THEN format(
                            'CASE WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{true,t,yes,y,on,1}'') THEN true WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{false,f,no,n,off,0}'') THEN false END',
                            format('pg_catalog.lower(pg_catalog.btrim(%s))', name))
                        ELSE format('CASE WHEN %1$s OPERATOR(pg_catalog.=) %2$L THEN true WHEN %1$s OPERATOR(pg_catalog.=) %3$L THEN false END', name, words[1], words[2]) END
            FROM scd2_engine.flag_words(job.options, (scd2_engine.field_named(job.fields, job.roles ->> role)).base) words, concat(prefix, quote_ident(job.roles ->> role)) name WHERE words IS NOT NULL);
END $$;

-- True and false as the column of a role stores them.
CREATE FUNCTION scd2_engine.flag_words(job scd2_engine.job, role text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN base = 'boolean'::regtype THEN '{true,false}'
                WHEN job.options ? 'flag_values' THEN regexp_split_to_array(btrim(job.options ->> 'flag_values'), '\s*,\s*')
                WHEN base = ANY ('{int2,int4,int8}'::regtype[]) THEN '{1,0}' ELSE '{True,False}' END
    FROM scd2_engine.field_named(job.fields, job.roles ->> role) WHERE job.roles ? role
$$;

-- True and false as the column of a role stores them, or NULL if the role is not in use.
CREATE FUNCTION scd2_engine.flag_words(job scd2_engine.job, role text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    type  regtype := (scd2_engine.field_named(job.fields, job.roles ->> role)).base;
    words text[] := scd2_engine.parse_list('flag_values', job.options ->> 'flag_values');
BEGIN
    FOR i IN 1 .. coalesce(cardinality(words), 0) LOOP
        words[i] := CASE WHEN words[i] LIKE '"%' THEN scd2_engine.parse_name(words[i]) ELSE words[i] END;
    END LOOP;
    RETURN CASE WHEN type = 'boolean'::regtype THEN '{true,false}'
                WHEN type = ANY ('{int2,int4,int8}'::regtype[]) THEN CASE WHEN array_to_string(words, ',') ~ '^-?\d+,-?\d+$' THEN words ELSE '{1,0}' END
                WHEN type IS NOT NULL THEN coalesce(words, '{True,False}') END;
END $$;

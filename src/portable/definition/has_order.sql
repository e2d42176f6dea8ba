-- Whether values of a type can be sorted. Others are compared by their text.
CREATE FUNCTION scd2_engine.has_order(type regtype) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN type = ANY ('{bool,int2,int4,int8,numeric,float8,text,varchar,uuid,date,timestamp,timestamptz,jsonb}'::regtype[])
        OR scd2_engine.try(format('SELECT NULL::%s ORDER BY 1', format_type(type, -1))) IS NULL;
END $$;

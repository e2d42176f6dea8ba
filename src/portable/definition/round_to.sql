-- An instant as the column of a role would store it.
CREATE FUNCTION scd2_engine.round_to(job scd2_engine.job, role text, INOUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    field scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> role);
BEGIN
    IF field.base = 'date'::regtype THEN
        at := at::date;
    ELSIF field.base_typmod >= 0 THEN
        EXECUTE format('SELECT $1::timestamp(%s)', field.base_typmod) INTO at USING at;
    END IF;
END $$;

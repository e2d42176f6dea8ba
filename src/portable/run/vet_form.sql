-- Refuses bookkeeping columns that cannot hold all that a run would write to them.
CREATE FUNCTION scd2_engine.vet_form(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    ends   scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_to');
BEGIN
    IF NOT scd2_engine.type_holds(ends, starts) THEN
        PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" is coarser than "%s"', ends.name, job.name, starts.name),
            'Give valid_to the precision of valid_from with ALTER TABLE.', 'Ends would be rounded, and versions would overlap.');
    END IF;
END $$;

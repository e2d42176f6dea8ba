-- A job for a target, with its definition. It sets the time zone, and runs none of the definition's SQL.
CREATE FUNCTION scd2_engine.read_target(target regclass, OUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    entry record;
BEGIN
    PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.') WHERE target IS NULL;
    SELECT c.relname, t.options, t.state INTO entry
    FROM pg_class c LEFT JOIN scd2.targets t ON t.target = c.oid AND t.options <> '{}' AND scd2_engine.is_sealed(t.portable, c.oid)
    WHERE c.oid = read_target.target;
    IF NOT FOUND THEN
        PERFORM scd2_engine.fail('undefined_table', format('table with OID %s does not exist', target::oid), 'It may have been dropped while this call waited.');
    ELSIF entry.options IS NULL THEN
        PERFORM scd2_engine.require_may_see(target);
        PERFORM scd2_engine.fail('undefined_object', format('"%s" has no definition', entry.relname),
            'Call scd2.define first. scd2.definitions lists the targets that have one.');
    END IF;
    job.target := target;
    job.name := entry.relname;
    job.state := entry.state;
    job.writes := false;
    job := scd2_engine.with_options(job, entry.options);
    PERFORM scd2_engine.set_zone(job.options ->> 'time_zone');
END $$;

-- Gives a job its options.
CREATE FUNCTION scd2_engine.with_options(INOUT job scd2_engine.job, options jsonb) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.options := options;
    job.roles := (options ->> 'column_names')::jsonb;
    job.strategy := options ->> 'strategy';
    job.grain := options ->> 'grain';
    job.key := ARRAY(SELECT scd2_engine.parse_name(k) FROM unnest(scd2_engine.parse_list('key', options ->> 'key')) k);
    job.vars := jsonb_build_object('current', job.strategy IN ('timestamp', 'check'), 'dumps', job.strategy = 'dumps', 'periods', job.strategy = 'periods',
        'tracks', options ? 'check_cols', 'new_record', options ->> 'hard_deletes' = 'new_record',
        'deletes_missing', job.strategy IN ('dumps', 'timestamp', 'check') AND options ->> 'hard_deletes' <> 'ignore');
    job.vars := job.vars || jsonb_build_object('can_delete', options ? 'deleted_when' OR job.strategy = 'periods' OR (job.vars -> 'deletes_missing')::boolean);
END $$;

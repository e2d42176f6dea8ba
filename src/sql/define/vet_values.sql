-- Refuses an option that is missing, out of range, or of no use without another. The defaults are filled in.
CREATE FUNCTION scd2_engine.vet_values(options jsonb, before jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    strategy   text := options ->> 'strategy';
    roles      jsonb := scd2_engine.roles_of(options);
    lookback   interval := (options ->> 'lookback')::interval;
    end_offset interval := (options ->> 'valid_to_offset')::interval;
    words      text[] := scd2_engine.parse_list('flag_values', options ->> 'flag_values');
BEGIN
    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
        (NOT options ?| '{source,source_query}',
         'source or source_query is required', 'Name the table to read: source => ''my_log''.'),
        (options ?& '{source,source_query}',
         'source and source_query cannot both be given', 'Leave one of them out.'),
        (NOT options ? 'key',
         'key is required, since no primary key of the source gives it',
         'Name the columns that identify an entity: key => ''id''.'),
        (NOT options ? 'updated_at' AND strategy NOT IN ('check', 'capture'),
         'updated_at is required', 'Name the column that holds each row''s time: updated_at => ''changed_at''.'),
        (NOT options ? 'valid_until' AND strategy = 'periods',
         'valid_until is required', 'Name the column that holds each row''s end: valid_until => ''ends_at''.'),

        ((options ->> 'max_delete_fraction')::float8 NOT BETWEEN 0 AND 1,
         format('max_delete_fraction %s is out of range', options ->> 'max_delete_fraction'),
         'Give a share from 0 to 1, such as 0.2.'),
        (lookback::text ~ '-|inf' OR lookback > '1000 years',
         format('lookback "%s" is out of range', lookback),
         'Give an interval from zero to 1000 years, such as ''3 days''.'),
        (lookback > '0' AND lookback < '1 minute' AND lookback IS DISTINCT FROM (before ->> 'lookback')::interval,
         format('lookback "%s" is under a minute', lookback),
         'A number without a unit counts seconds. Give an interval such as ''7 days'', or ''0''.'),
        ((options ->> 'keep_undo')::int < 0,
         format('keep_undo %s is negative', options ->> 'keep_undo'),
         'Give the number of runs that can be taken back, or 0 for none.'),
        (end_offset::text ~ '-|mon|year|inf' OR end_offset >= '367 days',
         format('valid_to_offset "%s" is out of range', end_offset),
         'Give a positive interval of at most 366 days and without months, such as ''1 day'' or ''1 ms''.'),
        (cardinality(words) <> 2 OR btrim(words[1], '"') = btrim(words[2], '"'),
         format('flag_values "%s" is not two different values', options ->> 'flag_values'),
         'Give true and then false, as the table stores them: ''Y,N''.'),

        (options ? 'unchanged_value' AND NOT options ? 'partial_cols',
         'unchanged_value needs partial_cols', 'Name the columns that can hold it, or give partial_cols => ''*''.'),
        (options ? 'delete_scope' AND strategy IN ('dumps', 'timestamp', 'check')
             AND options ->> 'hard_deletes' = 'ignore',
         'delete_scope has no effect, because missing keys are not deleted',
         'Set hard_deletes to ''invalidate'' or ''new_record''.'),
        (options ? 'flag_values' AND NOT roles ?| '{is_current,is_deleted}',
         'flag_values needs an is_current or an is_deleted column',
         'Name one with column_names => ''{"is_current": "is_current"}''.'),
        (options ? 'scd_id_key' AND NOT roles ? 'scd_id',
         'scd_id_key needs an scd_id column', 'Use layout => ''dbt'', or column_names => ''{"scd_id": "scd_id"}''.'),
        (options ? 'source_query' AND roles ? 'source',
         'the role "source" of column_names does not apply to source_query',
         'List the relations in source, or select such a column in the query.')
    ) checks (fails, message, hint) WHERE fails;
    PERFORM scd2_engine.vet_keep_past(options ->> 'keep_past');
END $$;

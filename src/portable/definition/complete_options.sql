-- Fills in the defaults, and makes the checks that need neither source nor target. It sets the time zone.
CREATE FUNCTION scd2_engine.complete_options(options jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    layout     text := scd2_engine.choose('layout', options ->> 'layout', '{plain,dbt}');
    strategy   text := scd2_engine.choose('strategy', options ->> 'strategy', '{log,dumps,timestamp,check,periods}');
    is_current boolean := strategy IN ('timestamp', 'check');
    lookback   interval;
    end_offset interval := (options ->> 'valid_to_offset')::interval;
    words      text[] := scd2_engine.parse_list('flag_values', options ->> 'flag_values');
    option     text;
    at         timestamp;
BEGIN
    IF layout = 'dbt' AND NOT options ? 'strategy' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'layout "dbt" needs a strategy',
            'Set strategy to that of the dbt snapshot, ''timestamp'' or ''check'', or to ''log'' or ''dumps''.');
    END IF;
    options := jsonb_strip_nulls(jsonb_build_object(
        'grain', CASE strategy WHEN 'dumps' THEN 'day' END, 'max_delete_fraction', CASE strategy WHEN 'dumps' THEN '0.5' END,
        'hard_deletes', CASE WHEN is_current THEN 'ignore' END, 'time_zone', 'UTC', 'lookback', '1 day', 'keep_undo', '0',
        'check_cols', CASE WHEN strategy IN ('dumps', 'check', 'periods') OR options ?| '{ignore_cols,overwrite_cols,update_cols}' THEN '*' END)) || options;
    options := options || jsonb_build_object('layout', layout, 'strategy', strategy,
        'grain', scd2_engine.choose('grain', options ->> 'grain', '{none,minute,hour,day,week,month,quarter,year}'),
        'time_zone', scd2_engine.set_zone(btrim(options ->> 'time_zone', E' \t\n\r\f')),
        'on_tie', scd2_engine.choose('on_tie', options ->> 'on_tie', '{error,pick}'),
        'hard_deletes', scd2_engine.choose('hard_deletes', options ->> 'hard_deletes', '{invalidate,new_record,ignore}'),
        'on_schema_change', scd2_engine.choose('on_schema_change', options ->> 'on_schema_change', '{append_new_columns,ignore,fail}'));
    options := options || jsonb_build_object('column_names', scd2_engine.complete_roles(options)::text);
    lookback := (options ->> 'lookback')::interval;

    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
        (NOT options ?| '{source,source_query}', 'source or source_query is required', 'Name the table to read: source => ''my_log''.'),
        (options ?& '{source,source_query}', 'source and source_query cannot both be given', 'Leave one of them out.'),
        (NOT options ? 'key', 'key is required', 'Name the columns that identify an entity: key => ''id''.'),
        (NOT options ? 'updated_at' AND strategy <> 'check', 'updated_at is required',
         'Name the column that holds each row''s time: updated_at => ''changed_at''.'),
        ((options ->> 'max_delete_fraction')::float8 NOT BETWEEN 0 AND 1,
         format('max_delete_fraction %s is out of range', options ->> 'max_delete_fraction'), 'Give a share from 0 to 1, such as 0.2.'),
        (lookback::text ~ '-|inf' OR lookback > '1000 years', format('lookback "%s" is out of range', lookback),
         'Give an interval from zero to 1000 years, such as ''3 days''.'),
        ((options ->> 'keep_undo')::int < 0, format('keep_undo %s is negative', options ->> 'keep_undo'),
         'Give the number of runs that can be taken back, or 0 for none.'),
        (options ? 'scd_id_key' AND NOT (options ->> 'column_names')::jsonb ? 'scd_id', 'scd_id_key needs an scd_id column',
         'Use layout => ''dbt'', or column_names => ''{"scd_id": "scd_id"}''.'),
        (options ? 'source_query' AND (options ->> 'column_names')::jsonb ? 'source',
         'the role "source" of column_names does not apply to source_query', 'List the relations in source, or select such a column in the query.'),
        (strategy = 'periods' AND NOT options ? 'valid_until', 'valid_until is required',
         'Name the column that holds each row''s end: valid_until => ''ends_at''.'),
        (end_offset::text ~ '-|mon|year|inf' OR end_offset >= '367 days', format('valid_to_offset "%s" is out of range', end_offset),
         'Give a positive interval of at most 366 days and without months, such as ''1 day'' or ''1 ms''.'),
        (cardinality(words) <> 2 OR btrim(words[1], '"') = btrim(words[2], '"'), format('flag_values "%s" is not two different values', options ->> 'flag_values'),
         'Give true and then false, as the table stores them: ''Y,N''.'),
        (options ? 'unchanged_value' AND NOT options ? 'partial_cols', 'unchanged_value needs partial_cols',
         'Name the columns that can hold it, or give partial_cols => ''*''.'),
        (options ? 'delete_scope' AND strategy IN ('dumps', 'timestamp', 'check') AND options ->> 'hard_deletes' = 'ignore',
         'delete_scope has no effect, because missing keys are not deleted', 'Set hard_deletes to ''invalidate'' or ''new_record''.'),
        (options ? 'flag_values' AND NOT (options ->> 'column_names')::jsonb ?| '{is_current,is_deleted}', 'flag_values needs an is_current or an is_deleted column',
         'Name one with column_names => ''{"is_current": "is_current"}''.')
    ) checks (fails, message, hint) WHERE fails;
    PERFORM scd2_engine.fail('invalid_parameter_value', format('%s does not apply to strategy "%s"', name, strategy),
                             format('Leave it out, or use strategy %s.', regexp_replace(array_to_string(
                                 ARRAY(SELECT quote_literal(s) FROM unnest(strategies::text[]) s), ', '), '(.*), ', '\1 or ')))
    FROM (VALUES ('grain', '{log,dumps}'), ('begin_at', '{log,dumps}'), ('valid_until', '{periods}'), ('delete_scope', '{dumps,timestamp,check}'),
                 ('partial_cols', '{log,timestamp,check}'), ('unchanged_value', '{log,timestamp,check}'),
                 ('overwrite_cols', '{log,dumps,timestamp,check}'),
                 ('update_cols', '{log,dumps,timestamp,check}'), ('first_valid_from', '{log,dumps,timestamp,check}')) limits (name, strategies)
    WHERE options ? name AND (name, options ->> name) <> ('grain', 'none') AND strategy <> ALL (strategies::text[]);
    PERFORM scd2_engine.needs_extension('keep_undo') WHERE options ->> 'keep_undo' <> '0';

    options := jsonb_strip_nulls(options || jsonb_build_object('flag_values', array_to_string(words, ','), 'valid_to_offset', nullif(end_offset, '0')::text));
    -- What is stored is the instant that an option means now, which matters for words such as 'today'.
    FOREACH option IN ARRAY '{begin_at,valid_to_current}'::text[] LOOP
        CONTINUE WHEN NOT options ? option;
        at := scd2_engine.read_instant(options ->> option, option, 'timestamptz');
        options := options || jsonb_build_object(option, scd2_engine.instant_text(scd2_engine.read_instant(options ->> option, option, 'timestamp'), 'date'));
        IF scd2_engine.read_instant(options ->> option, option, 'timestamptz') <> at THEN
            options := options || jsonb_build_object(option, (scd2_engine.instant_from(at AT TIME ZONE 'UTC')).value);
        END IF;
    END LOOP;
    RETURN options;
END $$;

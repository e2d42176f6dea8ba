-- Checks a batch, and counts it in the largest unit that divides it. Batches end on the edges of that unit.
CREATE FUNCTION scd2_engine.batch_units(batch interval, grain text, OUT unit text, OUT count bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    units    CONSTANT text[] := '{minute,hour,day,week,month,quarter,year}'::text[];
    -- In minutes, as PostgreSQL compares intervals.
    shortest CONSTANT int[] := '{1,60,1440,10080,43200,129600,518400}'::int[];
    months   bigint;
    minutes  bigint := 0;
    place    int;
BEGIN
    IF batch IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'batch is null',
                                 'Give an interval such as ''1 month'', or leave it out.');
    ELSIF batch::text !~ '-|inf' THEN
        months := extract(year FROM batch) * 12 + extract(month FROM batch);
        minutes := months * 43200 + trunc(extract(epoch FROM batch - months * interval '1 month') / 60);
    END IF;
    IF minutes = 0 THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('batch "%s" is out of range', batch),
                                 'Give an interval of a minute or more, such as ''1 month''.');
    ELSIF minutes < shortest[array_position(units, grain)] THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
                                 format('batch "%s" is finer than the grain, "%s"', batch, grain),
                                 format('A bucket cannot be split. Give a batch of one %s or more.', grain));
    END IF;

    place := array_position(units, CASE WHEN batch = date_trunc('month', batch) THEN 'year' ELSE 'week' END);
    WHILE minutes % shortest[place] <> 0 LOOP
        place := place - 1;
    END LOOP;
    unit := units[place];
    count := minutes / shortest[place];
END $$;

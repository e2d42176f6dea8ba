-- Turns the staged updates that may take a row out of its chunk into deletions; see chunk_columns. The rows wait, as
-- they are to be, in pg_temp.scd2_moves. Returns false, and makes no such table, if there are none.
CREATE FUNCTION scd2_engine.stage_moves(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    dimensions text[] := ARRAY(SELECT scd2_engine.chunk_columns(job.target));
    new_row    text;
    moves      text;
    any_moves  boolean;
BEGIN
    IF dimensions = '{}' THEN
        RETURN false;
    END IF;
    SELECT string_agg(format('%s AS %I', new.value, a.attname), ', ' ORDER BY a.attnum),
           string_agg(format('%s IS DISTINCT FROM t.%I', new.value, a.attname), ' OR ')
               FILTER (WHERE a.attname = ANY (dimensions))
    INTO new_row, moves
    FROM pg_attribute a
    LEFT JOIN unnest(job.slots) s ON s.name = a.attname AND s.groups && '{updatable,roles}'
    CROSS JOIN LATERAL (SELECT CASE
        WHEN s.name IS NULL THEN format('t.%I', a.attname)
        WHEN 'ending' = ANY (s.groups) THEN s.source
        ELSE format('CASE c.kind WHEN ''replace'' THEN %s ELSE t.%I END',
                    scd2_engine.new_value_sql(s), a.attname)
        END) new (value)
    WHERE a.attrelid = job.target AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '';

    moves := format('t.ctid = c.place AND t.tableoid = c.place_table AND c.kind IN (''shrink'', ''replace'', ''grow'')
                     AND (%s)', coalesce(moves, 'false'));
    EXECUTE format('SELECT EXISTS (SELECT FROM pg_temp.scd2_changes c JOIN %s t ON %s)', job.target, moves)
        INTO any_moves;
    IF any_moves THEN
        EXECUTE format('CREATE TEMP TABLE scd2_moves AS SELECT %s FROM pg_temp.scd2_changes c JOIN %s t ON %s',
                       new_row, job.target, moves);
        EXECUTE format('UPDATE pg_temp.scd2_changes c SET kind = ''delete'' FROM %s t WHERE %s', job.target, moves);
    END IF;
    RETURN any_moves;
END $$;

-- Inserts the rows that stage_moves set aside, and returns their number.
CREATE FUNCTION scd2_engine.finish_moves(target regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    staged regclass := to_regclass('pg_temp.scd2_moves');
    moved  bigint;
BEGIN
    EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE %s',
                   target, scd2_engine.name_list(scd2_engine.columns_of(staged)), staged);
    GET DIAGNOSTICS moved = ROW_COUNT;
    EXECUTE format('DROP TABLE %s', staged);
    RETURN moved;
END $$;

-- Current state in the target's order is compared where it lies. A key with any further row gets its whole due.
\a\t
-- Extension only
CALL begin_test('sieve');
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;

-- What a run on the 5th writes after a statement, or its error. It says so if files or workers make a difference.
CREATE FUNCTION written(change text, target text DEFAULT 'h') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    way     text;
    result  text;
    results text[];
BEGIN
    FOREACH way IN ARRAY '{memory,files,workers}'::text[] LOOP
        BEGIN
            EXECUTE change;
            PERFORM set_config('work_mem', CASE way WHEN 'files' THEN '64kB' ELSE '64MB' END, true),
                    set_config('max_parallel_workers_per_gather', CASE way WHEN 'workers' THEN '2' ELSE '0' END, true),
                    set_config('parallel_setup_cost', '0', true), set_config('parallel_tuple_cost', '1e9', true),
                    set_config('min_parallel_table_scan_size', '0', true);
            SELECT format('%s read, +%s ~%s -%s', rows_read, inserted, updated, deleted) INTO result
            FROM scd2.apply(target::regclass, as_of => mar(5));
            RAISE EXCEPTION '%', concat_ws('; ', result, (SELECT string_agg(line, '; ') FROM history(format(
                '(SELECT * FROM %1$s WHERE id IN (SELECT id FROM %1$s WHERE valid_from > mar(1) OR valid_to > mar(1)
                                                  ORDER BY id LIMIT 4)) changed', target)) line));
        EXCEPTION WHEN OTHERS THEN
            results := results || SQLERRM;
        END;
    END LOOP;
    RETURN CASE WHEN results[1] = ALL (results) THEN results[1] ELSE 'DIFFERENT: ' || results::text END;
END $$;

CREATE TABLE present AS SELECT id, 'a' AS v, 0 AS rank, false AS gone FROM generate_series(1, 4000) id;
INSERT INTO present VALUES (NULL, 'a', 0, false);
SELECT scd2.define('h', source => 'present', key => 'id', strategy => 'check', hard_deletes => 'invalidate',
                   check_cols => 'v', order_by => 'rank', deleted_when => 'gone',
                   column_names => '{"is_current": "is_current"}');
SELECT inserted FROM scd2.apply('h', as_of => mar(1));
CREATE PROCEDURE reorder(how text) LANGUAGE plpgsql AS $$
BEGIN
    CREATE TEMP TABLE moved AS TABLE present;
    TRUNCATE present;
    EXECUTE 'INSERT INTO present TABLE moved ORDER BY ' || how;
END $$;

-- Whether a run at the least work_mem needs temporary files after a statement.
CREATE FUNCTION spills(change text) RETURNS bool LANGUAGE plpgsql SET work_mem = '64kB' AS $$
BEGIN
    EXECUTE change;
    SET LOCAL temp_file_limit = 0;
    PERFORM scd2.apply('h', as_of => mar(5));
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' OR configuration_limit_exceeded THEN
    RETURN SQLSTATE <> 'UNDO1';
END $$;

-- Unchanged rows in order take no memory, even after rows that have moved, left or come, and after a jump.
SELECT spills(change), written(change) FROM unnest(ARRAY[
    $$SELECT$$,
    $$UPDATE present SET v = 'b' WHERE id % 1000 = 1$$,
    $$DELETE FROM present WHERE id BETWEEN 100 AND 150 OR id % 500 = 0$$,
    $$UPDATE present SET id = -id WHERE id BETWEEN 100 AND 120; CALL reorder('abs(id)')$$,
    $$CALL reorder('id / 1000 DESC, id')$$]) change;

-- In another order they do, and without the index.
SELECT spills(change), written(change) FROM pg_index, unnest(ARRAY[
    $$UPDATE present SET v = 'b' WHERE id % 1000 = 1; CALL reorder('id * 7919 % 4001')$$,
    $$UPDATE present SET v = 'b' WHERE id % 1000 = 1; CALL reorder('greatest(id, 2000), -id')$$,
    'DROP INDEX ' || indexrelid::regclass]) change
WHERE indrelid = 'h'::regclass;

-- A second source row, before the unchanged one, next to it or after it: it ties, wins, loses, deletes or repeats.
SELECT extra, string_agg(DISTINCT written(format(
           'INSERT INTO present VALUES (2000, %s); CALL reorder(%L)', extra,
           format($$CASE WHEN (v, rank, gone) = ('a', 0, false) THEN id ELSE %s END$$, place))), ' OR ')
FROM unnest(ARRAY[$$'b', 0, false$$, $$'b', 1, false$$, $$'b', -1, false$$, $$'a', 1, true$$, $$'a', -1, true$$,
                  $$'a', 0, false$$]) extra,
     unnest('{0,2000.5,5000}'::numeric[]) place
GROUP BY extra ORDER BY extra COLLATE "C";
SELECT written('INSERT INTO present TABLE present');
SELECT written($$INSERT INTO present VALUES (NULL, 'b', 0, false)$$);

-- A second stored row, or one that is not simply open.
SELECT written($$INSERT INTO h VALUES (2000, 'b', 0, false, NULL, NULL, true)$$);
SELECT written($$INSERT INTO h VALUES (2000, 'b', 0, false, mar(2), NULL, true);
                 INSERT INTO present VALUES (2000, 'b', 0, false)$$);
SELECT written($$SELECT scd2.set_option('h', 'hard_deletes', 'ignore');
                 INSERT INTO h VALUES (2000, 'b', 0, false, NULL, NULL, true)$$);
SELECT written(format('UPDATE h SET %s WHERE id = 2000; CLUSTER h USING %s', change, indexrelid::regclass))
FROM pg_index, unnest(ARRAY['is_current = false', 'is_current = false, valid_to = mar(2)']) change
WHERE indrelid = 'h'::regclass;

-- A row that is put back has its own time, by which it beats an older one and loses to a newer one.
CREATE TABLE timed AS SELECT id::text COLLATE "C", 'a' AS v, mar(1) AS at FROM generate_series(1000, 3000) id;
SELECT scd2.define('timed_h', source => 'timed', key => 'id', strategy => 'timestamp', updated_at => 'at');
SELECT inserted FROM scd2.apply('timed_h', as_of => mar(1));
SELECT written($$INSERT INTO timed VALUES ('2000', 'older', mar(0)), ('2001', 'newer', mar(2))$$, 'timed_h');

-- Values that differ in one byte, wherever that is, or only in their length or in being NULL.
CREATE TABLE bytes AS
SELECT id, repeat('a', id % 140 + 1) AS v, repeat('z', 3000) AS packed, md5('')::uuid AS fixed, 0::float8 AS zero
FROM generate_series(1, 2000) id;
SELECT scd2.define('bytes_h', source => 'bytes', key => 'id', strategy => 'check');
SELECT inserted FROM scd2.apply('bytes_h', as_of => mar(1));
CREATE INDEX in_order ON bytes (id);
SELECT split_part(written(format('UPDATE bytes SET %s WHERE id %% 3 = 0; CLUSTER bytes USING in_order', change),
                          'bytes_h'), ';', 1)
FROM unnest(ARRAY[$$v = overlay(v PLACING 'b' FROM id / 3 % length(v) + 1)$$, $$v = v || 'a'$$, $$v = NULL$$,
                  $$packed = packed || 'z'$$, $$fixed = md5('x')::uuid$$, $$zero = '-0'$$]) change;

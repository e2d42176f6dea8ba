-- The strategies that read one row per key.
\a\t
CALL begin_test('current_state');
CREATE TABLE people (id int, v text, note text, gone boolean, at timestamptz);
INSERT INTO people VALUES (1, 'a', NULL, false, mar(1)), (2, 'x', NULL, false, mar(1)),
                          (NULL, 'n', NULL, false, mar(1));
SELECT scd2.define('by_time', source => 'people', key => 'id', strategy => 'timestamp', updated_at => 'at',
                   deleted_when => 'gone', hard_deletes => 'ignore');
SELECT scd2.define('by_value', source => 'people', key => 'id', strategy => 'check', check_cols => 'v',
                   hard_deletes => 'invalidate');
SELECT scd2.define('by_both', source => 'people', key => 'id', strategy => 'check', check_cols => 'v',
                   updated_at => 'at', hard_deletes => 'new_record');

-- Runs all three, and shows one key in each.
CREATE FUNCTION run(day int, key int) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT scd2.apply(t, as_of => mar(day)) FROM unnest('{by_time,by_value,by_both}'::regclass[]) t;
    SELECT format('%-8s %s', t, history(format('%s WHERE id = %s', t, key), label))
    FROM (VALUES ('by_time', 'v'), ('by_value', 'v'),
                 ('by_both', $q$CASE WHEN is_deleted THEN '-' ELSE '' END || v$q$)) t (t, label)
$$;
SELECT run(2, 1);

-- A change with its time, then one without, then a time with no tracked change.
UPDATE people SET v = 'b', at = mar(3) WHERE id = 1;
SELECT action, (version).v, brief((version).valid_from) FROM scd2.diff(NULL::by_value, as_of => mar(4));
SELECT run(4, 1);
UPDATE people SET v = 'c' WHERE id = 1;
SELECT run(5, 1);
UPDATE people SET note = 'seen', at = mar(6) WHERE id = 1;
SELECT run(7, 1);

-- A key goes missing for two runs, and comes back with its old time. Then it is flagged.
DELETE FROM people WHERE id = 2;
SELECT count(*) FROM run(8, 2);
SELECT run(9, 2);
INSERT INTO people VALUES (2, 'x', NULL, false, mar(1));
SELECT run(10, 2);
UPDATE people SET gone = true WHERE id = 2;
SELECT run(11, 2);

-- A mistyped year, once corrected, does not freeze the key. Meanwhile a deletion has to wait.
INSERT INTO people VALUES (3, 'p', NULL, false, mar(11));
SELECT count(*) FROM run(12, 3);
UPDATE people SET v = 'q', at = '2052-03-12' WHERE id = 3;
SELECT count(*) FROM run(13, 3);
UPDATE people SET gone = true WHERE id = 3;
CALL scd2.merge('by_time', as_of => mar(13));
UPDATE people SET v = 'r', at = mar(12), gone = false WHERE id = 3;
SELECT run(14, 3);

-- The NULL key has had one version all along.
SELECT history(t || ' WHERE id IS NULL') FROM unnest(ARRAY['by_time', 'by_value', 'by_both']) t;
SELECT status_of('by_value');

-- Two rows of a key are ordered, or else refused at once.
INSERT INTO people VALUES (99, 'old', NULL, false, mar(1)), (99, 'new', NULL, false, mar(2));
SELECT refused($$CALL scd2.merge('by_value')$$);
CALL scd2.merge('by_time', as_of => mar(15), key_filter => 'id = 99');
SELECT history('by_time WHERE id = 99');

-- The past cannot be replayed, and time goes forward.
SELECT refused($$CALL scd2.merge('by_time', mar(1), mar(2))$$);
SELECT refused($$CALL scd2.merge('by_time', prune => true)$$);
SELECT refused($$CALL scd2.backfill('by_time')$$);
SELECT refused($$SELECT scd2.snapshot_range(NULL::by_time)$$);
SELECT refused($$SELECT scd2.verify('by_time', true)$$);
SELECT refused($$CALL scd2.merge('by_time', full_refresh => true)$$);
SELECT refused($$CALL scd2.merge('by_time', as_of => mar(14))$$);
SELECT refused($$CALL scd2.merge('by_time', as_of => '2900-01-01')$$);
SELECT refused($$CALL scd2.merge('by_time', as_of => 'infinity', force => true)$$);
CALL scd2.merge('by_time', as_of => mar(16), full_refresh => true, force => true);
SELECT history('by_time');

-- max_delete_fraction catches a load that is merely short.
SELECT inserted FROM scd2.apply(scd2.define('guarded', source => 'people', key => 'id, v', strategy => 'check',
                                            hard_deletes => 'invalidate', max_delete_fraction => 0.25));
SELECT refused($$DELETE FROM people WHERE id = 99; CALL scd2.merge('guarded')$$);

-- An empty load does not close everything. Without as_of, the clock dates a run.
TRUNCATE people;
SELECT refused($$CALL scd2.merge('by_value')$$);
SELECT clock_timestamp() AS started \gset
SELECT updated, range IS NULL FROM scd2.apply('by_value', force => true);
SELECT count(*) FROM by_value WHERE valid_to BETWEEN :'started' AND clock_timestamp();

-- In a date column, a second change of one day replaces the first, and a deletion waits.
CREATE TABLE prices (id int, v text, day date);
INSERT INTO prices VALUES (1, 'a', '2025-03-01'), (2, 'x', '2025-03-01');
SET TimeZone = 'Europe/Berlin';
SELECT refused($$SELECT scd2.define('daily', source => 'prices', key => 'id', strategy => 'check',
                                    updated_at => 'day')$$);
SET TimeZone = 'UTC';
SELECT scd2.define('daily', source => 'prices', key => 'id', strategy => 'check', updated_at => 'day',
                   hard_deletes => 'invalidate');
CALL scd2.merge('daily', as_of => mar(1, 9));
UPDATE prices SET v = 'b', day = '2025-03-02';
CALL scd2.merge('daily', as_of => mar(2, 9));
UPDATE prices SET v = 'c';
DELETE FROM prices WHERE id = 2;
CALL scd2.merge('daily', as_of => mar(2, 17));
SELECT history('daily');
UPDATE prices SET v = 'a';
CALL scd2.merge('daily', as_of => mar(2, 18), key_filter => 'id = 1');
CALL scd2.merge('daily', as_of => mar(3));
SELECT history('daily');

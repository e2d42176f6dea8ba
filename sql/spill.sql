-- With too little memory for its keys, a run divides its rows among files, and gives the same result.
CALL begin_test('spill');
SET work_mem = '64kB';

-- Key 0 is larger than the memory and than a record. The others are each seen a few times, far
-- apart, and their later rows beat earlier ones. The statistics promise 100 rows, so the first files
-- are too few and must be divided.
CREATE TABLE log (id int, at timestamptz, v text) WITH (autovacuum_enabled = off);
INSERT INTO log SELECT n, mar(1), repeat('x', 1500) FROM generate_series(1, 100) n;
ANALYZE log;
INSERT INTO log
SELECT CASE WHEN n % 5 > 0 THEN nullif(n % 9001, 7) ELSE 0 END,
       mar(1) + CASE WHEN n % 5 > 0 THEN n * interval '5 ms' ELSE (n * 7919 % 50021) * interval '1 minute' END
              + interval '1 us',
       md5(n::text)
FROM generate_series(1, 50000) n;

CREATE VIEW expected AS
SELECT *, at AS valid_from, lead(at) OVER (PARTITION BY id ORDER BY at) AS valid_to
FROM (SELECT DISTINCT ON (id, date_trunc('minute', at)) * FROM log
      ORDER BY id, date_trunc('minute', at), at DESC) winners;

SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'minute');
CALL scd2.merge('h', range_end => mar(20));
CALL scd2.merge('h', mar(1));
SELECT differences('TABLE h', 'TABLE expected'), count(*) FILTER (WHERE id = 0) AS largest_key FROM h;
CALL scd2.merge('h', mar(1), prune => true);
SELECT count(*) AS problems FROM scd2.verify('h', against_source => true);

-- Extension only
-- Each file holds keys from all over, yet the chains come in key order.
SELECT count(*) AS out_of_order
FROM (SELECT (version).id, valid_from, lag((version).id) OVER () AS last_id, lag(valid_from) OVER () AS last_from
      FROM scd2.chain(NULL::log, key => 'id', updated_at => 'at', grain => 'minute')) c
WHERE (id, valid_from) <= (last_id, last_from);

-- Keys that are equal despite their bytes meet, though they go to different files.
CREATE TABLE scaled AS
SELECT round(n % 3000, n / 3000) AS id, mar(1 + n / 3000) AS at FROM generate_series(0, 8999) n;
SELECT count(*) AS versions, count(*) FILTER (WHERE valid_to IS NULL) AS open
FROM scd2.chain(NULL::scaled, key => 'id', updated_at => 'at');
-- Both editions

-- Current state: a row that equals the open version must still lose to a later row of its key,
-- wherever the table was emptied between them.
CREATE TABLE present AS SELECT n AS id, 0 AS seq, 'a' AS v FROM generate_series(1, 20000) n;
SELECT scd2.define('s', source => 'present', key => 'id', strategy => 'check', check_cols => 'v',
                   order_by => 'seq', hard_deletes => 'invalidate');
CALL scd2.merge('s', as_of => mar(1));
INSERT INTO present SELECT n, 1, 'b' FROM generate_series(100, 20000, 100) n;
INSERT INTO present SELECT n, -1, 'c' FROM generate_series(1, 20000, 100) n;
DELETE FROM present WHERE id % 100 = 50;
CALL scd2.merge('s', as_of => mar(2));
SELECT v, brief(valid_from) AS starts, brief(valid_to) AS ends, count(*), min(id), max(id)
FROM s GROUP BY v, valid_from, valid_to ORDER BY 1, 2, 3;

-- The source fits, so some keys are known to be unchanged by the time that stored rows fill the table.
DELETE FROM present WHERE id > 700 OR seq <> 0;
UPDATE present SET v = 'd' WHERE id > 300;
CALL scd2.merge('s', as_of => mar(3), force => true);
SELECT differences('SELECT id, v FROM s WHERE valid_to IS NULL', 'SELECT id, v FROM present');

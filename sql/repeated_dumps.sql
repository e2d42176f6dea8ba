-- Long stretches of dumps that repeat a key's row, with what can interrupt them.
CALL begin_test('repeated_dumps');

-- Sixty days, of which every seventh has no dump. Key n changes every n days, and is missing on the
-- days that are multiples of n + 9. Each row has a time of its own.
CREATE TABLE stock AS
SELECT id, day / id AS v, mar(day, 2) + (id * day % 50) * interval '1 minute' AS at
FROM generate_series(1, 60) day, generate_series(1, 400) id
WHERE day % 7 <> 0 AND day % (id + 9) <> 0 ORDER BY day, id;

-- In the middle of a stretch and out of order: rows that win their day, and rows that lose it.
INSERT INTO stock SELECT id, -1, mar(17, 5) FROM generate_series(100, 400, 100) id;
INSERT INTO stock SELECT id, -2, mar(25, 1) FROM generate_series(50, 400, 50) id;

CREATE VIEW expected AS
WITH dumps AS (SELECT at::date AS day, max(at) AS taken_at FROM stock GROUP BY 1),
winners AS (SELECT DISTINCT ON (id, at::date) *, at::date AS day FROM stock ORDER BY id, at::date, at DESC),
states AS (
    SELECT id, v, coalesce(at, taken_at) AS at, lag(v) OVER (PARTITION BY id ORDER BY day) AS before
    FROM generate_series(1, 400) id CROSS JOIN dumps LEFT JOIN winners USING (id, day))
SELECT * FROM (SELECT id, v, at, at AS valid_from, lead(at) OVER (PARTITION BY id ORDER BY at) AS valid_to
               FROM states WHERE v IS DISTINCT FROM before) changes
WHERE v IS NOT NULL;

SELECT scd2.define('h', source => 'stock', key => 'id', updated_at => 'at', strategy => 'dumps', grain => 'day');
SET client_min_messages = warning;
CALL scd2.merge('h');
SELECT differences('TABLE h', 'TABLE expected'), count(*) FILTER (WHERE v < 0) AS interruptions FROM h;

-- The same over stored rows, and with too little memory for the keys.
SELECT inserted, updated, deleted FROM scd2.apply('h', mar(1), mar(61));
SET work_mem = '64kB';
TRUNCATE h;
CALL scd2.merge('h');
SELECT differences('TABLE h', 'TABLE expected');

-- The rows of one key repeat before the memory is full.
CREATE TABLE by_key AS SELECT * FROM stock ORDER BY id, at;
SELECT scd2.define('k', source => 'by_key', key => 'id', updated_at => 'at', strategy => 'dumps', grain => 'day');
CALL scd2.merge('k');
SELECT differences('TABLE k', 'TABLE expected');

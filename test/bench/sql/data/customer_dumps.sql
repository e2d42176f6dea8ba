-- 30 daily copies of a table of 200k rows. Each day 1% of the rows change, and 0.1% are missing.

CREATE TABLE bench.customer_dumps AS
SELECT n AS id,
       'name ' || md5(n::text) AS name,
       'user' || n || '@example.com' AS email,
       'city ' || (n + (n + day) / 100) % 5000 AS city,
       (ARRAY['active', 'inactive', 'trial'])[1 + n % 3] AS status,
       timestamptz '2025-01-01 02:00+00' + day * interval '24 hours' AS dumped_at
FROM generate_series(0, 29) AS day,
     generate_series(1, bench.scaled(200000)::bigint) AS n
WHERE bench.unit(n, 100 + day) >= 0.001
ORDER BY day, n;

CREATE INDEX ON bench.customer_dumps (dumped_at);

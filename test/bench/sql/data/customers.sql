-- 1M rows of current state.

CREATE TABLE bench.customers AS
SELECT n AS id,
       'name ' || md5(n::text) AS name,
       'user' || n || '@example.com' AS email,
       'city ' || n % 5000 AS city,
       (ARRAY['active', 'inactive', 'trial'])[1 + n % 3] AS status,
       timestamptz '2025-01-01 00:00+00' AS updated_at
FROM generate_series(1, bench.scaled(1000000)::bigint) AS n;

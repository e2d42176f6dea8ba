-- 3.1M rows, 31 days from 2025-01-01, 100k customers, each row complete. A customer is seen every
-- third day, in three rows: the first may change the city, the second the status, and the third the
-- email. Four visits in five change city or status, and each day 1% of all emails change.

CREATE TABLE bench.customer_feed AS
SELECT id,
       'name ' || md5(id::text) AS name,
       'city ' || (3 * (id + visit) / 4) % 5000 AS city,
       (ARRAY['active', 'inactive', 'trial'])[1 + (id / 4 + visit + (step >= 1)::int) / 5 % 3] AS status,
       'user' || id || '.' || (id / 3 + visit + (step = 2)::int) / 33 || '@example.com' AS email,
       at - interval '1 minute' AS last_login,
       timestamptz '2024-01-01 00:00+00' + id % 365 * interval '24 hours' AS created_at,
       at AS changed_at
FROM generate_series(0, 30) AS day,
     generate_series(0, 2) AS step,
     generate_series(1 + day % 3, bench.scaled(100000)::bigint, 3) AS id,
     LATERAL (SELECT day / 3 AS visit,
                     timestamptz '2025-01-01 00:00+00' + day * interval '24 hours'
                     + floor((step + bench.unit(id, day)) * 28800) * interval '1 second' AS at) AS event
ORDER BY at;

CREATE INDEX ON bench.customer_feed (changed_at);

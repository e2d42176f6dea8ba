-- 1M periods: five for each of 200k products, of which the last is open. One in twenty ends early
-- and leaves a gap, and one in ten repeats the values of the period before it.

CREATE TABLE bench.prices AS
SELECT id,
       (10 + id % 1000 + tariff * 0.25)::numeric(10, 2) AS price,
       'plan ' || (id + tariff) % 40 AS plan,
       start AS valid_from,
       CASE WHEN n < 4 THEN start + CASE WHEN (id + n) % 20 = 7 THEN 50 ELSE 60 END * interval '24 hours' END
           AS valid_to
FROM generate_series(0, 4) AS n,
     generate_series(1, bench.scaled(200000)::bigint) AS id,
     LATERAL (SELECT n - ((id + n) % 10 = 0)::int AS tariff,
                     timestamptz '2025-01-01 00:00+00' + (id % 60 + 60 * n) * interval '24 hours' AS start) AS period
ORDER BY n, id;

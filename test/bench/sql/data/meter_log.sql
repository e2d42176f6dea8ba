-- 6M rows, 30 days from 2025-01-01, 20k integer keys, about ten rows per key and day.

CREATE TABLE bench.meter_log (
    meter_id bigint NOT NULL,
    reading  float8,
    status   text,
    read_at  timestamptz NOT NULL
);

INSERT INTO bench.meter_log
SELECT (bench.scaled(20000) * bench.unit(n, 3))::bigint,
       bench.unit(n, 4),
       (ARRAY['ok', 'low', 'high'])[1 + n % 3],
       timestamptz '2025-01-01 00:00+00' + (n * 30 * 86400.0 / bench.scaled(6000000)) * interval '1 second'
FROM generate_series(0, bench.scaled(6000000)::bigint - 1) AS n;

CREATE INDEX ON bench.meter_log (read_at);

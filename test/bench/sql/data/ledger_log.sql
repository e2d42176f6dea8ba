-- 3M rows, 360 days from 2025-01-01, up to 500k keys. Five text key columns, of which every row
-- has at least one NULL. Activity is skewed.

CREATE TABLE bench.ledger_log (
    account_id   text NOT NULL,
    asset_type   text NOT NULL,
    asset_issuer text,
    asset_code   text,
    pool_id      text,
    balance      numeric(20, 7),
    trust_limit  bigint,
    flags        int,
    ledger       bigint,
    closed_at    timestamptz NOT NULL
);

INSERT INTO bench.ledger_log
SELECT 'G' || upper(left(encode(sha256(int8send(k / 2)), 'hex'), 55)),
       CASE WHEN k % 10 = 0 THEN 'pool_share' ELSE 'credit_alphanum4' END,
       CASE WHEN k % 10 <> 0 THEN 'G' || upper(left(encode(sha256(int8send(-(k % 97))), 'hex'), 55)) END,
       CASE WHEN k % 10 <> 0 THEN 'A' || k % 97 END,
       CASE WHEN k % 10 = 0 THEN encode(sha256(int8send(k % 1009)), 'hex') END,
       (bench.unit(n, 2) * 1e6)::numeric(20, 7),
       9223372036854775807,
       1,
       n,
       timestamptz '2025-01-01 00:00+00' + (n * 360 * 86400.0 / bench.scaled(3000000)) * interval '1 second'
FROM generate_series(0, bench.scaled(3000000)::bigint - 1) AS n,
     LATERAL (SELECT (bench.scaled(500000) * bench.unit(n, 1) ^ 6)::bigint AS k OFFSET 0) AS key;

CREATE INDEX ON bench.ledger_log (closed_at);

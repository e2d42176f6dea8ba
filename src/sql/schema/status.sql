CREATE OR REPLACE VIEW scd2.status WITH (security_barrier) AS
SELECT t.target,
       t.options OPERATOR(pg_catalog.->>) 'strategy' AS strategy,
       t.covered,
       pg_catalog.tstzmultirange(pg_catalog.range_merge(t.covered))
           OPERATOR(pg_catalog.-) t.covered AS missing,
       t.high_water,
       -- A failure that scd2.merge_all recorded has no duration, and is no run.
       (SELECT r.started_at FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target AND r.kind OPERATOR(pg_catalog.=) 'merge'
          AND (r.status OPERATOR(pg_catalog.<>) 'failed' OR r.duration OPERATOR(pg_catalog.<>) '0')
        ORDER BY r.run_id DESC LIMIT 1) AS last_run_at,
       (SELECT CASE WHEN r.status OPERATOR(pg_catalog.=) 'failed' THEN r.started_at END FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target AND r.kind OPERATOR(pg_catalog.=) 'merge'
        ORDER BY r.run_id DESC LIMIT 1) AS last_failed_at,
       timestamptz '2000-01-01 00:00+00' OPERATOR(pg_catalog.+)
           ((t.state OPERATOR(pg_catalog.->>) 'expired_before') OPERATOR(pg_catalog.||) ' us')::interval
           AS expired_before,
       CASE WHEN t.options OPERATOR(pg_catalog.?) 'context' THEN scd2_engine.pending(t.target) END AS pending
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
WHERE scd2_engine.may_see(t.target);

COMMENT ON VIEW scd2.status IS 'what is loaded into each target, and what is missing';

CREATE OR REPLACE VIEW scd2.definitions WITH (security_barrier) AS
SELECT t.target, o.source, o.source_query, o.key, o.updated_at, o.strategy, o.grain, o.time_zone,
       o.order_by, o.on_tie, o.check_cols, o.ignore_cols, o.deleted_when, o.hard_deletes,
       o.max_delete_fraction, o.begin_at, o.lookback, o.loaded_at, o.valid_to_current, o.layout,
       o.column_names::jsonb AS column_names, o.scd_id_key, o.on_schema_change, o.keep_undo,
       o.search_path, o.overwrite_cols, o.update_cols, o.partial_cols, o.unchanged_value,
       o.first_valid_from, o.delete_scope, o.valid_to_offset, o.flag_values, o.valid_until,
       o.date_order, o.interval_style
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
CROSS JOIN pg_catalog.jsonb_to_record(t.options) AS o (
    source text, source_query text, key text, updated_at text, strategy text, grain text,
    time_zone text, order_by text, on_tie text, check_cols text, ignore_cols text,
    deleted_when text, hard_deletes text, max_delete_fraction float8, begin_at text,
    lookback interval, loaded_at text, valid_to_current text, layout text, column_names text,
    scd_id_key text, on_schema_change text, keep_undo int, search_path text,
    overwrite_cols text, update_cols text, partial_cols text, unchanged_value text,
    first_valid_from text, delete_scope text, valid_to_offset interval, flag_values text,
    valid_until text, date_order text, interval_style text)
WHERE scd2_engine.may_see(t.target);

CREATE OR REPLACE VIEW scd2.status WITH (security_barrier) AS
SELECT t.target,
       t.options OPERATOR(pg_catalog.->>) 'strategy' AS strategy,
       t.covered,
       pg_catalog.tstzmultirange(pg_catalog.range_merge(t.covered))
           OPERATOR(pg_catalog.-) t.covered AS missing,
       t.high_water,
       -- A failure that scd2.merge_all recorded has no duration, and is no run.
       (SELECT r.started_at FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target
          AND (r.status OPERATOR(pg_catalog.<>) 'failed' OR r.duration OPERATOR(pg_catalog.<>) '0')
        ORDER BY r.run_id DESC LIMIT 1) AS last_run_at,
       (SELECT CASE WHEN r.status OPERATOR(pg_catalog.=) 'failed' THEN r.started_at END FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target ORDER BY r.run_id DESC LIMIT 1) AS last_failed_at,
       timestamptz '2000-01-01 00:00+00' OPERATOR(pg_catalog.+)
           ((t.state OPERATOR(pg_catalog.->>) 'expired_before') OPERATOR(pg_catalog.||) ' us')::interval
           AS expired_before
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
WHERE scd2_engine.may_see(t.target);

COMMENT ON VIEW scd2.definitions IS 'the options of each target';
COMMENT ON VIEW scd2.status IS 'what is loaded into each target, and what is missing';

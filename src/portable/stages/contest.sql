CREATE FUNCTION scd2_engine.stage_contest() RETURNS text IMMUTABLE RETURN $stage$
-- Stored events compete in the buckets in which the source has one, and lose a draw. The winner
-- takes the place of the bucket's stored row.
scd2_contestants AS (
    SELECT *, bool_or(is_source) OVER same_bucket AS has_source, max(n) OVER same_bucket AS bucket_n,
           lead(bucket) OVER same_bucket IS DISTINCT FROM bucket AS is_last,
           bool_or(is_complete) OVER same_bucket OR -- if dumps
           is_pruned AS yields, -- if not prunes_later and not prunes_buckets
           bool_or(is_pruned) OVER same_bucket AS yields, -- if prunes_buckets
           -- From the key's first source event on, the source is the truth. -- if prunes_later
           bool_or(is_source) OVER (PARTITION BY {keys} ORDER BY bucket) AS yields, -- if prunes_later
           max(period_end) FILTER (WHERE is_source) OVER (PARTITION BY {keys}) AS last_end, -- if guards_tail
           bool_or(period_end IS NOT NULL) OVER (PARTITION BY {keys} ORDER BY bucket) AS has_begun, -- if guards_loss and periods
           lag(NOT is_source AND NOT gone) OVER same_bucket AND lag(at) OVER same_bucket = at AS repeats_stored, -- if guards_erasure
           lag(ROW({order_by})) OVER same_bucket = ROW({order_by})::record AS is_level, -- if guards_erasure
           -- The version that such a marker ended has expired. -- if has_expired and markers
           bool_and(gone) OVER same_bucket AND bool_or(n IS NOT NULL AND at <= {expired} AND NOT follows) OVER same_bucket AS is_settled, -- if has_expired and markers
           -- order_by can put the stored version of the same instant on either side. -- if departed
           {departed:CASE at WHEN lag(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket THEN lag(@) OVER same_bucket WHEN lead(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket THEN lead(@) OVER same_bucket ELSE @ END AS stored_@, }
           bool_or(gone AND NOT is_source) OVER same_bucket AS is_known -- if counts_dumps
           false AS is_known -- if not counts_dumps
    FROM (SELECT * FROM (SELECT * FROM {input} WHERE merged UNION ALL TABLE scd2_stored_events) events
          ORDER BY {keys}, bucket, at{stored_order}, is_source) sorted
    WINDOW same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
),
scd2_contest AS (
    SELECT {keys}{present:, @}{departed:, CASE WHEN is_source THEN stored_@ ELSE @ END AS @},
           at, gone, bucket, is_source, CASE WHEN is_source THEN bucket_n ELSE n END AS n, follows, is_known
    FROM scd2_contestants
    WHERE CASE
               WHEN NOT is_source AND NOT gone AND at >= greatest(last_end, {expired}) AND last_end IS NOT NULL THEN scd2_engine.fail('object_not_in_prerequisite_state', -- if guards_tail
                   format('the run would drop the stored version of key %s that begins at %s', {key_text}, at::{time_type}), -- if guards_tail
                   'See what would change with scd2.diff. If the source is the whole truth, pass prune => true; to go ahead as it is, force => true.', -- if guards_tail
                   'The key''s last period in the source ends before that, so the source may hold only a part of its history.') -- if guards_tail
               WHEN is_settled AND has_source THEN NOT is_source -- if has_expired and markers
               WHEN NOT is_source THEN NOT yields AND (is_last OR NOT has_source)
               WHEN NOT (is_last OR yields) THEN false
               WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie)
               WHEN gone AND is_alone AND repeats_stored AND is_level THEN scd2_engine.fail('object_not_in_prerequisite_state', -- if guards_erasure
                   format('a deletion of key %s would erase its version of %s', {key_text}, at::{time_type}), -- if guards_erasure
                   'Use strategy => ''timestamp'' or ''check'', or move updated_at when a row is deleted. To erase the version, pass prune => true.', -- if guards_erasure
                   'It has that version''s own instant, and the source no longer has the version''s row. The source seems to be overwritten, and no log.') -- if guards_erasure
               ELSE true END
)
$stage$;

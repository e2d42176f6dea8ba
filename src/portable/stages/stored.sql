CREATE FUNCTION scd2_engine.stage_stored() RETURNS text IMMUTABLE RETURN $stage$
-- The stored rows of those keys: through the index for each pattern of NULLs that the survey met, else by a scan.
scd2_stored_rows AS (
    {probes}
    SELECT * FROM (SELECT {stored_row} FROM {target} source WHERE {scanned} AND {key_filter}) t
    WHERE EXISTS (SELECT FROM scd2_keys WHERE null_pattern <> ALL ({null_patterns})) -- if not all_keys
      AND EXISTS (SELECT FROM scd2_keys k WHERE null_pattern <> ALL ({null_patterns}) -- if not all_keys
                                       AND {keys&ARRAY[k.@] = ARRAY[t.@] AND (k.@ IS NULL) = (t.@ IS NULL)}) -- if not all_keys
),
-- Rows that are valid for no time are no part of a chain.
scd2_stored AS MATERIALIZED (
    SELECT *, row_number() OVER () AS n FROM (
        SELECT *, lead(starts, 1, 'infinity') OVER chain AS next_starts,
               starts AS at, -- if not holds_events
               CASE WHEN row_number() OVER chain = 1 AND event_at < until THEN greatest(starts, event_at) ELSE starts END AS at, -- if holds_events
               row_number() OVER chain = 1 AS is_oldest, -- if first_valid_from
               NOT gone AND lag(NOT gone) OVER chain AND lag(until) OVER chain >= starts -- if holds_apart
                   AND lag(ROW({tracked|@plain})) OVER chain = ROW({tracked|@plain})::record AS repeats_before, -- if holds_apart
               first_value(old_number) OVER chain AS first_number, -- if version_number
               (lag(NOT gone) OVER chain AND lag(until) OVER chain >= starts) IS TRUE AS follows -- if is_deleted
               false AS follows -- if not is_deleted
        FROM scd2_stored_rows WHERE starts < until OR starts IS NULL
        WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) chains
    WHERE CASE WHEN starts IS NULL THEN NOT {skips_duplicates} AND scd2_engine.fail('null_value_not_allowed',
                   format('cannot place a version of key %s, whose %s is null', {key_text}, {valid_from_name}),
                   'Give it a start or delete it, and call again. scd2.verify lists such rows.')
               WHEN is_unreadable THEN {skips_duplicates} OR scd2_engine.fail('data_exception', -- if is_deleted
                   format('cannot tell whether the row of key %s that begins at %s is a deletion', {key_text}, starts::{time_type}), -- if is_deleted
                   'Correct the value, or say what the column holds with flag_values.', format('Its "%s" is neither true nor false.', {is_deleted_name})) -- if is_deleted
               WHEN starts = next_starts AND NOT {skips_duplicates} THEN scd2_engine.fail('cardinality_violation',
                   format('target "%s" has two versions of key %s that begin at %s', {name}, {key_text}, starts::{time_type}),
                   'scd2.verify lists such problems, and scd2.repair mends the plain ones.')
               ELSE true END
),
-- Each row's start is an event, and so is an end that no other row follows at once.
scd2_stored_events AS NOT MATERIALIZED (
    SELECT {columns}, at, gone, {bucket} AS bucket, {merged} AS merged, false AS is_source, n, follows,
           NULL::text AS tie, false AS is_alone, false AS is_complete,
           -- A deletion goes if a source's late first dump has turned its dump into a missed one. -- if revokes
           gone AND {revoked} OR -- if revokes
           NOT {mended} AND -- if mends
           {prunes} AND {merged} AS is_pruned
    FROM (SELECT {columns}, at, gone, n, follows FROM scd2_stored
          UNION ALL
          SELECT {keys}{values:, NULL::@type}, until, true, NULL, false FROM scd2_stored WHERE until < next_starts) e
)
$stage$;

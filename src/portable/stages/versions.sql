CREATE FUNCTION scd2_engine.stage_versions() RETURNS text IMMUTABLE RETURN $stage$
-- Each event lasts until the next. A marker repeats the version before it, and other deletions leave a gap.
scd2_versions AS (
    SELECT {columns}, -- if not markers
    SELECT {columns|CASE WHEN repeats THEN before_@ ELSE @ END AS @}, -- if markers
           at, gone, is_source, n, until,
           ordinal, -- if counts_rows
           NULL::bigint AS ordinal, -- if not counts_rows
           CASE WHEN ordinal = 1 AND NOT gone THEN least(at, greatest(coalesce(first_start, 'infinity'), {expired})) ELSE at END AS starts -- if first_valid_from
           at AS starts -- if not first_valid_from
    FROM (SELECT {columns}, -- if not revises
    -- The last event that folded into a version is the one just before the next version or deletion. -- if revises
    FROM (SELECT {keys}{not_updated:, @}{updated:, lead(earlier_@, 1, final_@) OVER chain AS @}, -- if revises
                 at, gone, is_source, n, is_row, lead(at, 1, 'infinity') OVER chain AS until,
                 lead(is_source) OVER chain AS next_is_source, -- if has_offset
                 count(*) FILTER (WHERE is_row) OVER chain AS ordinal, -- if counts_rows
                 {columns:lag(@) OVER chain AS before_@, } -- if markers and not revises
                 {keys:lag(@) OVER chain AS before_@, }{not_updated:lag(@) OVER chain AS before_@, }{updated:earlier_@ AS before_@, } -- if markers and revises
                 gone AND NOT lag(gone) OVER chain AND (is_source OR NOT follows OR lag(is_source OR n IS NULL) OVER chain -- if markers
                                                        OR lag(n) OVER chain <> n - 1) AS repeats -- if markers
                 false AS repeats -- if not markers
          FROM (SELECT *, NOT gone OR CASE WHEN is_source THEN {new_record} ELSE n IS NOT NULL END AS is_row FROM {input}) events
          WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence} ROWS UNBOUNDED PRECEDING)) chains
    WHERE CASE WHEN until < 'infinity' AND until - {offset} < at AND (is_source OR next_is_source) THEN scd2_engine.fail('data_exception', -- if has_offset
                   format('key %s has events at %s and at %s, which are closer than valid_to_offset (%s)', {key_text}, at::{time_type}, until::{time_type}, {offset_text}), -- if has_offset
                   'Choose a coarser grain with an updated_at that is cut to it, or a smaller valid_to_offset.', -- if has_offset
                   'A version between them would end before it begins.') ELSE is_row END -- if has_offset
    WHERE is_row -- if not has_offset
)
$stage$;

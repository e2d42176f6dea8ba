CREATE FUNCTION scd2_engine.stage_problems() RETURNS text IMMUTABLE RETURN $stage$
-- What is wrong with the stored chains. "reach" is the furthest end of the rows before.
WITH irregular AS (
    SELECT * FROM (
        SELECT *, lag(starts) OVER earlier = starts AS is_duplicate, max(until) FILTER (WHERE starts < until) OVER earlier AS reach,
               lead(CASE WHEN starts < until THEN starts ELSE '-infinity' END, 1, 'infinity') OVER earlier AS next_starts,
               coalesce(first_value(old_number) OVER earlier, CASE WHEN row_number() OVER earlier = 1 THEN old_number END, 1) -- if version_number
                   + row_number() OVER earlier - 1 AS number -- if version_number
               NULL AS number -- if not version_number
        FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r
        WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) chains
    WHERE is_duplicate OR (starts < until) IS NOT TRUE OR reach <> starts OR until <> next_starts OR NOT is_sound OR is_unreadable
       OR number IS DISTINCT FROM old_number -- if version_number
), scd2_problems AS (
    SELECT {keys}, p.* FROM (
        SELECT *, scd2_engine.carried(starts) FILTER (WHERE starts < until AND (until < reach) IS NOT TRUE) OVER earlier AS furthest,
               max(until) FILTER (WHERE starts < until) OVER (PARTITION BY {keys}) AS last_until,
               bool_or(next_starts = 'infinity' AND starts < until) OVER (PARTITION BY {keys}) AS ends_here
        FROM irregular WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r,
    LATERAL (
        SELECT 'duplicate', starts, 'Another version of the key begins at the same instant.' WHERE is_duplicate
        UNION ALL SELECT 'empty_interval', starts, CASE WHEN starts IS NULL OR until = '-infinity' THEN 'It has no start, or ends at -infinity.'
                                                        ELSE format('It ends at %s.', until::{time_type}) END WHERE (starts < until) IS NOT TRUE
        UNION ALL SELECT 'multiple_open', starts, format('The version from %s is open too.', furthest::{time_type})
                  WHERE starts < until AND reach = 'infinity' AND until = 'infinity'
        UNION ALL SELECT 'overlap', furthest, format('It lasts beyond %s, where another version begins.', starts::{time_type})
                  WHERE starts < until AND reach > starts AND furthest <> starts AND least(reach, until) < 'infinity'
        UNION ALL SELECT 'gap', furthest, format('No version is valid from %s to %s.', reach::{time_type}, starts::{time_type}) -- if not can_delete
                  WHERE starts < until AND reach < starts -- if not can_delete
        UNION ALL SELECT 'gap', starts, format('No version is valid from %s on.', until::{time_type}) -- if not can_delete
                  WHERE until = last_until AND until < 'infinity' AND starts < until AND (next_starts = 'infinity' OR ends_here) -- if not can_delete
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" does not say that it is %s.', {is_current_name}, -- if is_current
                                                       CASE until WHEN 'infinity' THEN 'open' ELSE 'closed' END) WHERE NOT is_sound AND starts < until -- if is_current
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" is neither true nor false.', {is_deleted_name}) WHERE is_unreadable AND starts < until -- if is_deleted
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" should be %s.', {version_number_name}, number) -- if version_number
                  WHERE number IS DISTINCT FROM old_number -- if version_number
    ) p (problem, at, detail)
    UNION ALL -- if scd_id
    SELECT {keys|@stored}, 'duplicate_scd_id', {valid_from}, format('Another row has the id %s too.', {scd_id_column}) FROM {target} source -- if scd_id
    WHERE {scd_id_column} IN (SELECT {scd_id_column} FROM {target} source GROUP BY 1 HAVING count(*) > 1) -- if scd_id
)
$stage$;

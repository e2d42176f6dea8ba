CREATE FUNCTION scd2_engine.stage_changes() RETURNS text IMMUTABLE RETURN $stage$
-- What each difference takes, as a step of the write.
scd2_changes AS (
    SELECT *, CASE WHEN at IS NULL THEN 'delete' WHEN place IS NULL THEN 'insert'
                   -- An identity column cannot be updated. -- if identities
                   WHEN old_identities <> ROW({identities})::text THEN 'renew' -- if identities
                   WHEN is_replaced OR starts <> old_starts THEN 'replace'
                   WHEN until = old_until AND number <> old_number THEN 'grow' -- if version_number
                   -- Rows lose a wrong flag before others gain it.
                   WHEN until < old_until OR until = old_until AND is_stale AND until < 'infinity' THEN 'shrink'
                   WHEN until = old_until AND NOT is_stale THEN 'keep' -- if lists_all
                   ELSE 'grow' END AS kind
    FROM {input}
)
$stage$;

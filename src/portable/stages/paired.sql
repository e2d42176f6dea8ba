CREATE FUNCTION scd2_engine.stage_paired() RETURNS text IMMUTABLE RETURN $stage$
-- A row that would be deleted serves for an insert that overlaps it and has the same tracked values. Such
-- rows are neighbours in time, and of a stretch of them the first two pair off, then the next two.
scd2_leftovers AS (
    SELECT *, (row_number() OVER alike - max(CASE WHEN NOT meets THEN position END) OVER alike) % 2 = 1 AS is_second FROM (
        SELECT *, row_number() OVER alike AS position,
               (lag(at IS NULL) OVER alike <> (at IS NULL) AND lag(coalesce(until, old_until)) OVER alike > coalesce(starts, old_starts)) IS TRUE AS meets
        FROM scd2_compared WHERE (at IS NULL OR place IS NULL) AND EXISTS (SELECT FROM scd2_compared WHERE at IS NULL)
        WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY coalesce(starts, old_starts))) neighbours
    WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)
),
scd2_paired AS (
    SELECT {columns}, at, gone, is_source, starts, until, number, is_replaced, is_stale, {old}
    FROM scd2_compared WHERE at IS NOT NULL AND (place IS NOT NULL OR NOT EXISTS (SELECT FROM scd2_compared WHERE at IS NULL))
    UNION ALL
    SELECT {columns}, at, gone, is_source, starts, until, number, true, true, {old|coalesce(@, partner_@)}
    FROM (SELECT *, is_second OR lead(is_second, 1, false) OVER alike AS has_partner,
                 {old|CASE WHEN is_second THEN lag(@) OVER alike WHEN lead(is_second) OVER alike THEN lead(@) OVER alike END AS partner_@}
          FROM scd2_leftovers WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)) partners
    WHERE at IS NOT NULL OR NOT has_partner
)
$stage$;

CREATE FUNCTION scd2_engine.stage_keys() RETURNS text IMMUTABLE RETURN $stage$
-- The keys that take part, unless all stored ones do.
scd2_keys AS (
    SELECT *, {null_pattern} AS null_pattern FROM (
        SELECT DISTINCT {keys} FROM {keyed} -- if not observes
        -- Most keys are as their open version has them. One with a NULL finds none here, and is looked at closely. -- if observes
        SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @} -- if observes
        FROM scd2_source_rows s {observing_join} JOIN ( -- if observes
            SELECT {columns|@stored AS @}, {valid_from} IS NOT NULL AND {is_sound} AS is_sound -- if observes
            FROM {target} source WHERE {is_open} AND NOT {is_marker} AND {key_filter} -- if observes
        ) t ON {keys&s.@ @equal t.@} -- if observes
        WHERE (t.is_sound AND NOT s.gone AND {observed&(s.@plain @equal t.@plain OR num_nonnulls(s.@, t.@) = 0)}) IS NOT TRUE -- if observes
    ) distinct_keys
)
$stage$;

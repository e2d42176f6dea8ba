CREATE FUNCTION scd2.chain(
    source anyelement,
    key text DEFAULT NULL,
    updated_at text DEFAULT NULL,
    grain text DEFAULT NULL,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    time_zone text DEFAULT NULL,
    order_by text DEFAULT NULL,
    on_tie text DEFAULT NULL,
    check_cols text DEFAULT NULL,
    ignore_cols text DEFAULT NULL,
    deleted_when text DEFAULT NULL,
    truncated_when text DEFAULT NULL
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
LANGUAGE c STABLE SUPPORT scd2_engine.chain_support AS 'MODULE_PATHNAME', 'scd2_chain';

COMMENT ON FUNCTION scd2.chain IS 'the version chains of a table or view, with no definition';

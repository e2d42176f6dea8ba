CREATE FUNCTION scd2.define(
    target text,
    source text DEFAULT NULL,
    source_query text DEFAULT NULL,
    key text DEFAULT NULL,
    updated_at text DEFAULT NULL,
    strategy text DEFAULT NULL,
    grain text DEFAULT NULL,
    time_zone text DEFAULT NULL,
    order_by text DEFAULT NULL,
    on_tie text DEFAULT NULL,
    check_cols text DEFAULT NULL,
    ignore_cols text DEFAULT NULL,
    deleted_when text DEFAULT NULL,
    hard_deletes text DEFAULT NULL,
    max_delete_fraction float8 DEFAULT NULL,
    begin_at scd2.instant DEFAULT NULL,
    lookback interval DEFAULT NULL,
    loaded_at text DEFAULT NULL,
    valid_to_current scd2.instant DEFAULT NULL,
    layout text DEFAULT NULL,
    column_names jsonb DEFAULT NULL,
    scd_id_key text DEFAULT NULL,
    on_schema_change text DEFAULT NULL,
    keep_undo int DEFAULT NULL,
    force boolean DEFAULT false
) RETURNS regclass
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_define';

COMMENT ON FUNCTION scd2.define IS 'creates or adopts a history table, and stores its definition';

CREATE FUNCTION scd2_engine.row_image(record) RETURNS jsonb
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'scd2_row_image';

COMMENT ON FUNCTION scd2_engine.row_image IS 'internal: a row as an undo journal keeps it';

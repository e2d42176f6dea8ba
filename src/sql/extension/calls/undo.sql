CREATE PROCEDURE scd2.undo(target regclass)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_undo';

COMMENT ON PROCEDURE scd2.undo IS 'takes back the latest run that wrote';

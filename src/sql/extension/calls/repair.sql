CREATE PROCEDURE scd2.repair(target regclass)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_repair';

COMMENT ON PROCEDURE scd2.repair IS 'drops exact duplicates and empty intervals, and closes overlaps';

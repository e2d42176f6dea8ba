-- The names are those of the row's first columns, and must be the same for all rows of a query.
CREATE FUNCTION scd2_engine.row_hash(record, names text[]) RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_row_hash';

COMMENT ON FUNCTION scd2_engine.row_hash IS 'internal: the hash by which a catch-up notices that a row has changed';

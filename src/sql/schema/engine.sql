-- The routines that users call run with the caller's rights, and so do the ones that they use here.
GRANT USAGE ON SCHEMA scd2_engine TO PUBLIC;

COMMENT ON SCHEMA scd2_engine IS 'internal: the routines behind those of the schema scd2';

CREATE FUNCTION scd2_engine.run_on_shard(task text, target regclass, sources regclass[], job jsonb)
RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_run_on_shard';

COMMENT ON FUNCTION scd2_engine.run_on_shard IS 'internal: the part of a call that one Citus shard does';

-- An update replaces it in place, because triggers depend on it.
CREATE OR REPLACE FUNCTION scd2_engine.queue_change() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_queue_change';

COMMENT ON FUNCTION scd2_engine.queue_change IS 'internal: the row trigger of strategy capture';

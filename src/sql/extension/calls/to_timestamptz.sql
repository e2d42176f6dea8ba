CREATE FUNCTION scd2.to_timestamptz(value scd2.instant, time_zone text) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'scd2_to_timestamptz';

COMMENT ON FUNCTION scd2.to_timestamptz(scd2.instant, text) IS 'the instant that a bound means in a time zone';

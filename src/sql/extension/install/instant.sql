CREATE TYPE scd2.instant;

CREATE FUNCTION scd2_engine.instant_in(cstring) RETURNS scd2.instant
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textin';
CREATE FUNCTION scd2_engine.instant_out(scd2.instant) RETURNS cstring
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textout';
CREATE FUNCTION scd2_engine.instant_recv(internal) RETURNS scd2.instant
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textrecv';
CREATE FUNCTION scd2_engine.instant_send(scd2.instant) RETURNS bytea
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textsend';

CREATE TYPE scd2.instant (
    INPUT = scd2_engine.instant_in, OUTPUT = scd2_engine.instant_out,
    RECEIVE = scd2_engine.instant_recv, SEND = scd2_engine.instant_send,
    LIKE = pg_catalog.text
);

CREATE FUNCTION scd2_engine.instant_from(date) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_date';
CREATE FUNCTION scd2_engine.instant_from(timestamp) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_timestamp';
CREATE FUNCTION scd2_engine.instant_from(timestamptz) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_timestamptz';

CREATE CAST (date AS scd2.instant) WITH FUNCTION scd2_engine.instant_from(date) AS IMPLICIT;
CREATE CAST (timestamp AS scd2.instant) WITH FUNCTION scd2_engine.instant_from(timestamp) AS IMPLICIT;
CREATE CAST (timestamptz AS scd2.instant) WITH FUNCTION scd2_engine.instant_from(timestamptz) AS IMPLICIT;
CREATE CAST (text AS scd2.instant) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (varchar AS scd2.instant) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE scd2.instant IS 'a date or time as written; one without a zone is read in the definition''s';
COMMENT ON FUNCTION scd2_engine.instant_in(cstring) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_out(scd2.instant) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_recv(internal) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_send(scd2.instant) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_from(date) IS 'cast to scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_from(timestamp) IS 'cast to scd2.instant';
COMMENT ON FUNCTION scd2_engine.instant_from(timestamptz) IS 'cast to scd2.instant';

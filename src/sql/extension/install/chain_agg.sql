CREATE FUNCTION scd2_engine.chain_agg_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_combine';
CREATE FUNCTION scd2_engine.chain_agg_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_serialize';
CREATE FUNCTION scd2_engine.chain_agg_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_deserialize';

COMMENT ON FUNCTION scd2_engine.chain_agg_combine IS 'internal: part of scd2.chain_agg';
COMMENT ON FUNCTION scd2_engine.chain_agg_serialize IS 'internal: part of scd2.chain_agg';
COMMENT ON FUNCTION scd2_engine.chain_agg_deserialize IS 'internal: part of scd2.chain_agg';

-- Aggregates take no defaults, so each number of arguments and each type of time needs its own.
DO $do$
DECLARE
    options   text;
    time_type text;
BEGIN
    FOREACH options IN ARRAY ARRAY['', ', grain text', ', grain text, time_zone text'] LOOP
        EXECUTE pg_catalog.format($$
            CREATE FUNCTION scd2_engine.chain_agg_step(internal, anyelement, "any" %1$s) RETURNS internal
            LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_step';
            CREATE FUNCTION scd2_engine.chain_agg_final(internal, anyelement, "any" %1$s) RETURNS anyarray
            LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_final';
            COMMENT ON FUNCTION scd2_engine.chain_agg_step(internal, anyelement, "any" %1$s)
                IS 'internal: part of scd2.chain_agg';
            COMMENT ON FUNCTION scd2_engine.chain_agg_final(internal, anyelement, "any" %1$s)
                IS 'internal: part of scd2.chain_agg'$$, options);

        FOREACH time_type IN ARRAY ARRAY['timestamptz', 'timestamp', 'date'] LOOP
            EXECUTE pg_catalog.format($$
                CREATE AGGREGATE scd2.chain_agg(value anyelement, updated_at %2$s %1$s) (
                    STYPE = internal, SSPACE = 1024, PARALLEL = SAFE,
                    SFUNC = scd2_engine.chain_agg_step,
                    FINALFUNC = scd2_engine.chain_agg_final, FINALFUNC_EXTRA,
                    COMBINEFUNC = scd2_engine.chain_agg_combine,
                    SERIALFUNC = scd2_engine.chain_agg_serialize,
                    DESERIALFUNC = scd2_engine.chain_agg_deserialize);
                COMMENT ON AGGREGATE scd2.chain_agg(anyelement, %2$s %1$s)
                    IS 'the latest value of each bucket, in time order'$$, options, time_type);
        END LOOP;
    END LOOP;
END $do$;

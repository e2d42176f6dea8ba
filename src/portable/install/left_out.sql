CREATE OR REPLACE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE RETURN '@VERSION@ (portable)';

-- These have no shared declaration that could be given a body that refuses.
CREATE OR REPLACE VIEW scd2.progress AS
SELECT NULL::int AS pid, NULL::regclass AS target, NULL::text AS phase, NULL::bigint AS rows
WHERE scd2.needs_extension('scd2.progress');

DO $do$
DECLARE
    options text;
BEGIN
    FOREACH options IN ARRAY ARRAY['', ', grain text', ', grain text, time_zone text'] LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION scd2.chain_agg_step(anyarray, anyelement, timestamptz %1$s) RETURNS anyarray
                LANGUAGE sql AS 'SELECT $1 WHERE scd2.needs_extension(''scd2.chain_agg'')';
            CREATE OR REPLACE AGGREGATE scd2.chain_agg(value anyelement, updated_at timestamptz %1$s) (
                STYPE = anyarray, SFUNC = scd2.chain_agg_step);
            COMMENT ON FUNCTION scd2.chain_agg_step(anyarray, anyelement, timestamptz %1$s) IS 'internal: part of scd2.chain_agg';
            COMMENT ON AGGREGATE scd2.chain_agg(anyelement, timestamptz %1$s) IS 'needs the extension'$$, options);
    END LOOP;
END $do$;

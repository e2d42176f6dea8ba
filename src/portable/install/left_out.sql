-- What needs the extension is declared all the same, so that a call says so and not "does not exist".
CREATE OR REPLACE VIEW scd2.progress AS
SELECT NULL::int AS pid, NULL::regclass AS target, NULL::text AS phase, NULL::bigint AS rows
WHERE scd2_engine.needs_extension('scd2.progress');

COMMENT ON VIEW scd2.progress IS 'needs the extension';

DO $do$
DECLARE
    options text;
BEGIN
    FOREACH options IN ARRAY ARRAY['', ', grain text', ', grain text, time_zone text'] LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION scd2_engine.chain_agg_step(anyarray, anyelement, timestamptz %1$s)
                RETURNS anyarray
                LANGUAGE sql AS 'SELECT $1 WHERE scd2_engine.needs_extension(''scd2.chain_agg'')';
            CREATE OR REPLACE AGGREGATE scd2.chain_agg(value anyelement, updated_at timestamptz %1$s) (
                STYPE = anyarray, SFUNC = scd2_engine.chain_agg_step);
            COMMENT ON FUNCTION scd2_engine.chain_agg_step(anyarray, anyelement, timestamptz %1$s)
                IS 'internal: part of scd2.chain_agg';
            COMMENT ON AGGREGATE scd2.chain_agg(anyelement, timestamptz %1$s) IS 'needs the extension'$$, options);
    END LOOP;
END $do$;

CREATE FUNCTION scd2.chain(
    source anyelement,
    key text DEFAULT NULL,
    updated_at text DEFAULT NULL,
    grain text DEFAULT NULL,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    time_zone text DEFAULT NULL,
    order_by text DEFAULT NULL,
    on_tie text DEFAULT NULL,
    check_cols text DEFAULT NULL,
    ignore_cols text DEFAULT NULL,
    deleted_when text DEFAULT NULL,
    truncated_when text DEFAULT NULL
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
LANGUAGE plpgsql STABLE AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2_engine.needs_extension('scd2.chain');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.chain IS 'needs the extension';

CREATE FUNCTION scd2.versions(
    chain anyarray,
    updated_at text,
    time_zone text DEFAULT 'UTC'
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 20 AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2_engine.needs_extension('scd2.versions');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.versions IS 'needs the extension';

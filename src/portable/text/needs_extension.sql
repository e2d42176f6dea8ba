-- An upgrade replaces it in place, because a view depends on it.
CREATE OR REPLACE FUNCTION scd2_engine.needs_extension(what text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.fail('feature_not_supported', pg_catalog.format('%s needs the extension', what),
                            'The manual''s page on the portable edition shows how to move to the extension.',
                            'This database has the portable edition of scd2.')
$$;
COMMENT ON FUNCTION scd2_engine.needs_extension IS 'internal: refuses what the portable edition leaves out';

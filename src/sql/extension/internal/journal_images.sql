CREATE FUNCTION scd2_engine.journal_images(columns text[], images bytea)
RETURNS TABLE (n int, before jsonb, after jsonb)
LANGUAGE c STABLE STRICT SET DateStyle = 'ISO' SET extra_float_digits = 1 AS 'MODULE_PATHNAME', 'scd2_journal_images';

COMMENT ON FUNCTION scd2_engine.journal_images
IS 'internal: the changes in a packed row of release 0.2.0''s journal, as text by column name';

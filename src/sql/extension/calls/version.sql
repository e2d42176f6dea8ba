CREATE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE
RETURN (SELECT pg_catalog.concat(e.extversion, ' (extension)') FROM pg_catalog.pg_extension e
        WHERE e.extname OPERATOR(pg_catalog.=) 'scd2');

COMMENT ON FUNCTION scd2.version IS 'the release and the edition: "1.2.3 (extension)" or "1.2.3 (portable)"';

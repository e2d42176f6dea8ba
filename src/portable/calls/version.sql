CREATE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE RETURN '@VERSION@ (portable)';

COMMENT ON FUNCTION scd2.version IS 'the release and the edition: "1.2.3 (extension)" or "1.2.3 (portable)"';

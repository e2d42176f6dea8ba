-- Default privileges do not open what a source has closed. They are set as hosted services set them.
CALL begin_test('default_privileges');
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_anon;
CREATE ROLE regress_scd2_service BYPASSRLS;
GRANT ALL ON SCHEMA default_privileges TO regress_scd2_owner;
SET ROLE regress_scd2_owner;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_scd2_anon, regress_scd2_service WITH GRANT OPTION;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO regress_scd2_anon, regress_scd2_service;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_scd2_anon, regress_scd2_service;
ALTER DEFAULT PRIVILEGES IN SCHEMA default_privileges GRANT SELECT ON TABLES TO PUBLIC;

-- Whether each of this schema's objects is granted to anyone else. Any function may be called by PUBLIC.
CREATE FUNCTION access(pattern text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT name || CASE WHEN EXISTS (SELECT FROM aclexplode(acl) WHERE grantee <> ALL (usual))
                                 THEN ': open' ELSE ': closed' END
    FROM (SELECT relname, relnamespace, relacl, ARRAY[relowner] FROM pg_class WHERE relkind IN ('r', 'v', 'S')
          UNION ALL
          SELECT proname, pronamespace, proacl, ARRAY[proowner, 0] FROM pg_proc) objects (name, schema, acl, usual)
    WHERE schema = 'default_privileges'::regnamespace AND name LIKE pattern ORDER BY 1
$$;
\pset format unaligned
\pset tuples_only on

CREATE TABLE plain (id int, v text, at date);
CREATE TABLE secured (LIKE plain) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF secured DEFAULT;
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE TABLE salaries (LIKE plain);
REVOKE ALL ON salaries FROM regress_scd2_anon, PUBLIC;
GRANT SELECT (id) ON salaries TO regress_scd2_anon;
CREATE VIEW over_salaries AS SELECT * FROM salaries;

SELECT scd2.define('h', source => 'secured', key => 'id', updated_at => 'at');
SELECT scd2.create_views('h');
SELECT scd2.define('h_plain', source => 'plain', key => 'id', updated_at => 'at');
SELECT scd2.create_views('h_plain');
SELECT scd2.create_timeline('h_line', 'h_plain, h', 'h.v', '{"h": "id"}');
SELECT scd2.create_timeline('h_plain_line', 'h_plain');

SET client_min_messages = warning;
SELECT scd2.define(name, source => source, source_query => query, key => 'id', updated_at => 'at') FROM (VALUES
    ('h_list', 'plain, salaries', NULL),
    ('h_partition', 'part', NULL),
    ('h_view', 'over_salaries', NULL),
    ('h_query', NULL, 'SELECT * FROM plain WHERE id IN (SELECT id FROM over_salaries)'),
    ('h_on_query', NULL, 'SELECT id, v, at FROM h_query'),
    ('h_on_function', NULL, 'SELECT id, v, at FROM h_as_of(now())'),
    ('h_on_plain', NULL, 'SELECT id, v, at FROM h_plain_current')) sources (name, source, query);
SELECT scd2.create_views('h_on_query');
SELECT access('h%');

-- What a user has granted stays: on a table that is adopted, and on what is defined or created again.
CREATE TABLE kept (LIKE h);
SELECT scd2.define('kept', source => 'secured', key => 'id', updated_at => 'at');
GRANT SELECT ON h, h_current, h_line TO regress_scd2_service;
GRANT EXECUTE ON FUNCTION h_as_of(date) TO regress_scd2_service;
SELECT scd2.define('h', source => 'secured', key => 'id', updated_at => 'at');
SELECT scd2.create_views('h'), scd2.create_timeline('h_line', 'h_plain, h', 'h.v', '{"h": "id"}');
SELECT access(name) FROM unnest('{kept,h,h_current,h_as_of,h_line}'::text[]) name;

-- A source that is closed later closes what is created from then on.
ALTER TABLE plain ENABLE ROW LEVEL SECURITY;
SELECT scd2.define('late', source_query => 'SELECT id, v, at FROM h_plain', key => 'id', updated_at => 'at');
SELECT access('late');

-- A journal and an audit's evidence are the owner's, whatever the source is.
CREATE TABLE log AS SELECT 1 AS id, mar(1) AS at;
SELECT scd2.define('audited', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1);
CALL scd2.merge('audited');
SET client_min_messages = error;
SELECT status FROM scd2.audit('audited', checks => ARRAY['SELECT 1']);
SELECT access('audited%');
RESET ROLE;
DROP OWNED BY regress_scd2_owner CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_anon, regress_scd2_service;

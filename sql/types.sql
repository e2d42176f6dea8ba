-- Columns of many types, as keys and as values.
\a\t
CALL begin_test('types');
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (n numeric, t text);
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);

-- Merges a, b and c on three days, as keys and then as tracked values. a equals b, and c differs.
CREATE FUNCTION try(type text, a text, b text, c text, as_key boolean DEFAULT true) RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    result text;
BEGIN
    DROP TABLE IF EXISTS log, keyed, tracked;
    EXECUTE format('CREATE TABLE log (id int, n int, x %s, at timestamptz)', type);
    EXECUTE format('INSERT INTO log VALUES (1, 1, %L, mar(1)), (1, 2, %L, mar(2)), (1, 3, %L, mar(3))', a, b, c);
    PERFORM scd2.define('tracked', source => 'log', key => 'id', updated_at => 'at', check_cols => 'x');
    PERFORM scd2.apply('tracked'::text::regclass, mar(day), mar(day + 1)) FROM generate_series(1, 3) day;
    result := format('%s: value %s', type, (SELECT history('tracked', 'n')));
    IF as_key THEN
        PERFORM scd2.define('keyed', source => 'log', key => 'x', updated_at => 'at');
        PERFORM scd2.apply('keyed'::text::regclass, mar(day), mar(day + 1)) FROM generate_series(1, 3) day;
        result := format('%s, key %s, rewritten %s', result, (SELECT history('keyed', 'n', 'id')),
                         (SELECT inserted + updated + deleted
                          FROM scd2.apply('keyed'::text::regclass, mar(1), mar(4))));
    END IF;
    RETURN result;
END $$;

SELECT try(type, a, b, c) FROM (VALUES
    ('numeric', '1.0', '1.00', '1.01'), ('float8', '0', '-0', 'NaN'), ('interval', '1 day', '24 hours', '1 hour'),
    ('bpchar', 'a', 'a  ', 'b'), ('citext', 'Ada', 'ADA', 'Bo'),
    ('jsonb', '{"a": 1.0}', '{"a": 1.00}', '{}'), ('numeric[]', '{1.0,NULL}', '{1.00,NULL}', '{}'),
    ('citext[]', '{a}', '{A}', NULL),
    ('pair', '(1.0,)', '(1.00,)', '(,)'), ('numrange', '[1.0,2)', '[1.00,2)', 'empty'), ('mood', 'sad', 'sad', 'glad'),
    ('positive', '1', '1', '2'), ('bit(3)', '101', '101', '110'), ('name', 'a', 'a', 'b'),
    ('macaddr', '0:0:0:0:0:1', '0:0:0:0:0:1', NULL),
    ('uuid', repeat('a', 32), repeat('A', 32), repeat('b', 32)), ('text', NULL, NULL, '')) t (type, a, b, c);

-- Without an equality, bytes decide. The = of box compares only areas.
SELECT try(type, a, a, c, false) FROM (VALUES
    ('json', '{"a":1}', '{"a": 1}'), ('json[]', '{1}', '{2}'), ('point', '(1,2)', '(2,1)'),
    ('box', '(0,0),(1,1)', '(5,5),(6,6)')) t (type, a, c);

-- Large values compare by content, however they are stored, and outlive the source.
CREATE FUNCTION noise(seed int) RETURNS text
RETURN (SELECT string_agg(md5((seed * 1000 + n)::text), '') FROM generate_series(1, 500) n);
CREATE TABLE docs (id text, body text, at timestamptz);
INSERT INTO docs VALUES (repeat('k', 5000), repeat('a', 100000), mar(1));
ALTER TABLE docs ALTER id SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO docs VALUES (repeat('k', 5000), repeat('a', 100000), mar(2)), (repeat('k', 5000), noise(1), mar(3));
SELECT scd2.define('docs_h', source => 'docs', key => 'id', updated_at => 'at', check_cols => 'body');
CALL scd2.merge('docs_h');
CALL scd2.merge('docs_h', mar(1), mar(4));
TRUNCATE docs;
SELECT history('docs_h', 'body IN (repeat(''a'', 100000), noise(1))', 'length(id)');

-- Closing a version does not store its large value again.
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'docs_h'::regclass \gset
SELECT row_versions(:'toast') AS before \gset
INSERT INTO docs VALUES (repeat('k', 5000), 'short', mar(4));
CALL scd2.merge('docs_h');
SELECT row_versions(:'toast') = :'before';

-- Dropped columns, columns added with a default, and another order of columns.
CREATE TABLE odd (junk int, id int, at timestamptz);
INSERT INTO odd VALUES (0, 1, mar(1)), (0, 1, mar(2));
ALTER TABLE odd DROP junk, ADD v text DEFAULT 'filled';
CREATE TABLE odd_h (valid_to timestamptz, junk text, at timestamptz, valid_from timestamptz, id int);
INSERT INTO odd_h VALUES (NULL, 'x', mar(1), mar(1), 1);
ALTER TABLE odd_h DROP junk, ADD v text DEFAULT 'filled';
SELECT scd2.define('odd_h', source => 'odd', key => 'id', updated_at => 'at');
SELECT history('scd2.snapshot_range(NULL::odd_h)');
CALL scd2.merge('odd_h');
SELECT history('odd_h');
-- Extension only
SELECT history('scd2.chain(NULL::odd, ''id'', ''at'')', '(version).v', '(version).id');
-- Both editions

-- Values take the target's type before they are compared, and meet its domains.
CREATE DOMAIN moment AS timestamptz(0) CHECK (VALUE < mar(20));
CREATE TABLE fine (id int, v numeric, code text, at timestamptz);
CREATE TABLE coarse (id positive, v numeric(10, 2), code varchar(2), valid_from moment, valid_to moment);
INSERT INTO fine VALUES (1, 1.000, 'ab', mar(1) + '0.2 s'), (1, 1, 'ab', mar(2)), (1, 2, 'ab', mar(3));
SELECT scd2.define('coarse', source => 'fine', key => 'id', updated_at => 'at', check_cols => 'v',
                   on_schema_change => 'ignore');
CALL scd2.merge('coarse');
CALL scd2.merge('coarse', mar(1), mar(4));
SELECT history('coarse');
-- Extension only
SELECT refused(format($$INSERT INTO fine VALUES (%s); CALL scd2.merge('coarse')$$, r))
FROM unnest(ARRAY[$$0, 3, 'ab', mar(4)$$, $$1, 3, 'abc', mar(4)$$, $$1, 3, 'ab', mar(21)$$]) r;
-- Both editions

-- Equal keys meet though memory runs out between them.
CREATE TABLE many AS
SELECT (CASE day WHEN 1 THEN 'K' ELSE 'k' END || n)::citext AS id, mar(day) AS at
FROM generate_series(1, 2) day, generate_series(1, 5000) n;
SELECT scd2.define('many_h', source => 'many', key => 'id', updated_at => 'at');
SET work_mem = '64kB';
CALL scd2.merge('many_h', mar(1), mar(2));
CALL scd2.merge('many_h', mar(1), mar(3));
SELECT count(*) FROM many_h WHERE valid_to IS NULL;

-- Columns with the collation "C", which a name has by its type, beside a target's that have the default.
CREATE TABLE bytewise (id name, v text COLLATE "C");
INSERT INTO bytewise VALUES ('a', 'x'), ('b', 'x');
CREATE TABLE bytewise_h (id text, v text, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define(target, source => 'bytewise', key => 'id', strategy => 'check')
FROM unnest('{bytewise_h,bytewise_made}'::text[]) target;
SELECT inserted FROM unnest('{bytewise_h,bytewise_made}'::regclass[]) target, scd2.apply(target, as_of => mar(1));
UPDATE bytewise SET v = 'X' WHERE id = 'a';
SELECT inserted FROM unnest('{bytewise_h,bytewise_made}'::regclass[]) target, scd2.apply(target, as_of => mar(2));
SELECT history('bytewise_h'), history('bytewise_made');

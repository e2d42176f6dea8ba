-- Whatever collations the source and the target have, the history is that of plain columns. The target's decide.
\a\t
SET client_min_messages = error;
CALL begin_test('mixed_collations');
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);

CREATE TABLE feed (day int, shop text, id text, v text, w text, tags text[], gone boolean);
INSERT INTO feed VALUES (1, 's', 'a', 'x', 'p', '{t}', false), (1, 's', 'b', 'x', 'p', '{t}', false),
                        (1, NULL, 'c', 'x', NULL, NULL, false), (2, 's', 'a', 'y', 'same', '{same}', false),
                        (2, 's', 'b', 'x', 'q', '{t}', true), (2, NULL, 'c', 'x', 'q', '{u}', false);

CREATE TABLE setups (name text, options text);
INSERT INTO setups VALUES
    ('check', $$strategy => 'check', hard_deletes => 'new_record', deleted_when => 'gone', delete_scope => 'shop',
                column_names => '{"scd_id": "scd_id", "is_deleted": "is_deleted"}'$$),
    ('timestamp', $$strategy => 'timestamp', updated_at => 'at', partial_cols => 'w, tags',
                    unchanged_value => 'same'$$),
    ('log', $$updated_at => 'at', check_cols => 'v', update_cols => 'w', overwrite_cols => 'tags', order_by => 'v',
              partial_cols => 'w', deleted_when => 'gone', hard_deletes => 'new_record', scd_id_key => 'shop || id',
              column_names => '{"scd_id": "scd_id", "is_deleted": "is_deleted"}'$$),
    ('dumps', $$strategy => 'dumps', updated_at => 'at', check_cols => 'v, w, tags', delete_scope => 'shop'$$),
    ('periods', $$strategy => 'periods', updated_at => 'at', valid_until => 'at + interval ''1 day''',
                  check_cols => 'v, w, tags'$$);

-- Two days' merges with previews, and all that they give. The key's parts differ in their collations too.
CREATE FUNCTION outcome(setup setups, of_source text, of_target text, source text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    columns text := 'shop text COLLATE %I, id text COLLATE %I, v text COLLATE %2$I, w varchar(9) COLLATE %2$I,
                     tags text[] COLLATE %2$I, gone boolean, at timestamptz';
    is_state boolean := setup.name IN ('check', 'timestamp');
    seen    text := '';
BEGIN
    EXECUTE format('CREATE TABLE s (' || columns || ')', replace(of_source, 'caseless', 'POSIX'), of_source);
    EXECUTE format('CREATE TABLE s2 (' || columns || ')', 'POSIX', 'POSIX');
    EXECUTE format('CREATE TABLE h (' || columns || ', valid_from timestamptz, valid_to timestamptz,
                                    scd_id text COLLATE %2$I, is_deleted boolean)',
                   replace(of_target, 'caseless', 'C'), of_target);
    EXECUTE format($sql$SELECT scd2.define('h', %s, key => 'shop, id', %s)$sql$, source, setup.options);
    FOR today IN 1 .. 2 LOOP
        DELETE FROM s WHERE is_state;
        INSERT INTO s SELECT shop, id, v, w, tags, gone, mar(day) FROM feed WHERE day = today;
        EXECUTE $sql$SELECT $1 || count(*) FROM scd2.diff(NULL::h, key_filter => $f$id <> 'c'$f$, as_of => $2)$sql$
            INTO seen USING seen, CASE WHEN is_state THEN mar(today) END;
        PERFORM scd2.apply('h', as_of => CASE WHEN is_state THEN mar(today) END);
    END LOOP;
    seen := seen || (SELECT count(*) FROM scd2.verify('h', setup.name IN ('log', 'dumps')))
                 || (SELECT string_agg(h::text, ' ' ORDER BY h::text COLLATE "C") FROM h);
    RAISE USING ERRCODE = 'UNDID', MESSAGE = seen;
EXCEPTION WHEN OTHERS THEN
    RETURN CASE SQLSTATE WHEN 'UNDID' THEN SQLERRM ELSE 'ERROR: ' || SQLERRM END;
END $$;

CREATE TABLE plain AS SELECT name, outcome(setups, 'default', 'default', $$source => 's'$$) FROM setups;
SELECT name, outcome FROM plain WHERE outcome LIKE 'ERROR%';
SELECT name, of_source, of_target, CASE got WHEN plain.outcome THEN 'same' ELSE left(got, 200) END
FROM setups JOIN plain USING (name),
     (VALUES ('C', 'C', $$source => 's'$$),
             ('C', 'default', $$source => 's'$$),
             ('default', 'caseless', $$source_query => 'TABLE s'$$),
             ('caseless', 'en-US-x-icu', $$source => 's, s2'$$)) c (of_source, of_target, source),
     outcome(setups, of_source, of_target, source) got
ORDER BY name, of_source COLLATE "C", of_target COLLATE "C";

-- Keys and values that only the source takes for equal stay apart.
CREATE TABLE loose (id text COLLATE caseless, v text COLLATE caseless, at timestamptz);
INSERT INTO loose VALUES ('a', 'x', mar(1)), ('A', 'x', mar(1)), ('a', 'X', mar(2));
CREATE TABLE strict_h (id text, v text, at timestamptz, valid_from timestamptz, valid_to timestamptz);
SELECT scd2.define('strict_h', source => 'loose', key => 'id', updated_at => 'at', check_cols => 'v');
CALL scd2.merge('strict_h', key_filter => $$id = 'a'$$);
SELECT id, v FROM strict_h ORDER BY id COLLATE "C", valid_from;
CALL scd2.merge('strict_h');
SELECT id, v FROM strict_h ORDER BY id COLLATE "C", valid_from;

-- An error can name a key whose parts differ in their collations.
CREATE TABLE tied (a text COLLATE "C", b text COLLATE caseless, v text COLLATE "POSIX", at timestamptz);
INSERT INTO tied VALUES ('a', 'b', 'x', mar(1)), ('a', 'b', 'y', mar(1));
SELECT scd2.define('tied_h', source => 'tied', key => 'a, b', updated_at => 'at');
SELECT refused($$CALL scd2.merge('tied_h')$$);

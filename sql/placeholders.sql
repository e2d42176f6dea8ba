-- The forms in which Debezium and Airbyte send unchanged_value, and real values that resemble them.
\a\t
SET client_min_messages = warning;
CALL begin_test('placeholders');
CREATE EXTENSION hstore;
CREATE DOMAIN ids AS bigint[];

-- Whether each of some later values leaves a column's first value as it was.
CREATE FUNCTION unchanged(type text, first text, later text[], word text DEFAULT '__debezium_unavailable_value')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answers text;
BEGIN
    EXECUTE format('CREATE TABLE s AS SELECT id, v::%s, at FROM unnest($1) WITH ORDINALITY l (later, id),
                    LATERAL (VALUES ($2, mar(1)), (later, mar(2))) r (v, at)', type) USING later, first;
    PERFORM scd2.define('h', source => 's', key => 'id', updated_at => 'at', partial_cols => 'v',
                        unchanged_value => word);
    PERFORM scd2.apply('h');
    SELECT string_agg((b.v::text = a.v::text)::text, ' ' ORDER BY id) INTO answers
    FROM h a JOIN h b USING (id) WHERE a.valid_to = b.valid_from;
    DROP TABLE s, h;
    RETURN type || ': ' || answers;
END $$;
\set word __debezium_unavailable_value
\set bytes 95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101
\set base64 X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==
\set uuid b68a35a7-17ad-35b3-af2a-ae46edb4545a
SELECT format('{"%1$s":"%1$s"}', :'word') AS map \gset

-- In each, the last two are real values.
SELECT unchanged(type, '{1}', ARRAY['{' || :'bytes' || '}', '{' || :'bytes' || ',1}', '{95}'])
FROM unnest('{integer[],ids,smallint[],numeric[],float8[]}'::text[]) type;
SELECT unchanged('date[]', '{2025-03-01}',
                 ARRAY[ARRAY(SELECT date '1970-01-01' + n FROM unnest(ARRAY[:bytes]) n)::text, '{1970-04-06}', '{}']);
SELECT unchanged('uuid[]', '{}', ARRAY['{' || :'uuid' || '}', format('{%1$s,%1$s}', :'uuid'), '{NULL}']);
SELECT unchanged('hstore', 'a=>b', ARRAY[format('%1$s=>%1$s', :'word'), :'word' || '=>b', '']);
SELECT unchanged('bytea[]', '{a}', ARRAY['{' || :'word' || '}', '{' || :'word' || ',a}', '{}']);
SELECT unchanged('text[]', '{a}', ARRAY['{' || :'word' || '}', '{' || :'uuid' || '}', '{b}', '{}']);
SELECT unchanged(type, 'a', ARRAY[:'word', :'base64', :'map', 'java.lang.Object@2c5e36a7',
                                  'java.lang.Object@home', :'word' || 's'])
FROM unnest('{text,char(80)}'::text[]) type;
SELECT unchanged(type, '1', ARRAY[to_json(:'word'::text)::text, json_build_array(:'word')::text, '[' || :'bytes' || ']',
                                  :'map', to_json(:'map'::text)::text, json_build_array(:'uuid')::text,
                                  json_build_array(:'base64')::text, '"java.lang.Object@1f"',
                                  '[95, "a"]', json_build_object(:'word', 1)::text])
FROM unnest('{json,jsonb}'::text[]) type;

-- JSON that jsonb cannot hold is a value too.
SELECT unchanged('json', '1', ARRAY['"\u0000"', '["\ud800"]']);
-- Bytes are signed. Airbyte's form goes only with Debezium's own word.
SELECT unchanged('integer[]', '{1}', ARRAY['{100,-61,-87,106,97}'], 'déja');
SELECT unchanged('text', 'a', ARRAY['same', 'java.lang.Object@1f'], 'same');
-- The bytes of a short word could be anyone's numbers.
SELECT refused($$SELECT unchanged('integer[]', '{1}', ARRAY['{63}'], '?')$$);
SELECT refused($$SELECT unchanged('boolean[]', '{t}', ARRAY['{f}'])$$);

-- scd2.set_option and scd2.definition_sql.
\a\t
CALL begin_test('set_option');
CREATE TABLE "Log" (id int, v text, day text, at timestamptz);
INSERT INTO "Log" VALUES (1, 'a', '02/03/2025', mar(1)), (1, 'it''s \', '04/03/2025', mar(2));
CREATE FUNCTION is_gone(v text) RETURNS boolean RETURN v IS NULL;
SET DateStyle = 'ISO, DMY';
SET IntervalStyle = 'sql_standard';
SELECT scd2.define('"History"', source => '"Log"', key => 'id', updated_at => 'day::date',
                   deleted_when => $$is_gone(v) OR v = '\'$$,
                   begin_at => '2025-01-02', lookback => '1 mon 2 hours',
                   column_names => '{"valid_from": "Starts At"}');
CALL scd2.merge('"History"');

-- From a session with other settings, one option changes and nothing else does.
SET search_path = public;
SET DateStyle = 'ISO, MDY';
SET IntervalStyle = 'postgres';
CREATE TABLE set_option.saved AS SELECT options FROM scd2.targets WHERE target = 'set_option."History"'::regclass;
CREATE VIEW set_option.changed AS
SELECT coalesce(string_agg(format('%s = %s', key, now.value), ', ' ORDER BY key), 'nothing')
FROM jsonb_each((SELECT options FROM scd2.targets WHERE target = 'set_option."History"'::regclass)) now
FULL JOIN jsonb_each((TABLE set_option.saved)) before USING (key)
WHERE now.value IS DISTINCT FROM before.value AND key NOT IN ('given', 'inferred');
SELECT scd2.set_option('set_option."History"', 'max_delete_fraction', 0.25);
TABLE set_option.changed;
SELECT scd2.set_option('set_option."History"', 'max_delete_fraction', NULL);
TABLE set_option.changed;
SELECT current_setting('search_path'), current_setting('DateStyle'), status_of('set_option."History"');

-- The printed statements give the same definition.
SELECT scd2.definition_sql('set_option."History"');
SELECT scd2.definition_sql('set_option."History"') AS again \gset
SELECT scd2.forget('set_option."History"');
:again
TABLE set_option.changed;
SET DateStyle = 'ISO, YMD';
SET IntervalStyle = 'postgres';

-- Values may have their own types. A query takes the place of a source, and the other way round.
SELECT scd2.set_option('"History"', 'Lookback', interval '3 days');
SELECT scd2.set_option('"History"', 'begin_at', mar(1, 12));
SELECT scd2.set_option('"History"', 'source_query', 'TABLE "Log"');
SELECT scd2.set_option('"History"', 'source', '"Log"');
TABLE changed;

-- The rules are those of scd2.define.
SELECT refused($$SELECT scd2.set_option('"History"', 'grain', 'month')$$);
SELECT scd2.set_option('"History"', 'grain', 'day', force => true);
SELECT refused(format('SELECT scd2.set_option(''"History"'', %L, %L)', name, value))
FROM (VALUES ('lookbak', '1 day'), ('search_path', 'public'), ('force', 'true'), (NULL, NULL), ('key', NULL),
             ('lookback', 'soon'), ('check_cols', 'colour')) o (name, value);
SELECT refused($$SELECT scd2.set_option('"History"', 'lookback', 3)$$);
SELECT refused($$SELECT scd2.set_option('"Log"', 'grain', 'day')$$);
SELECT refused($$SELECT scd2.definition_sql('"Log"')$$);
SELECT refused($$SELECT scd2.definition_sql(NULL)$$);

-- The owner's way into the catalog takes nothing that could break its views.
SELECT refused(format('SELECT scd2_engine.amend(''"History"'', %s)', arguments))
FROM unnest(ARRAY[$$'{"lookback": "soon"}'$$, $$'{"key": 1}'$$, $$'{"key": null}'$$, $$'[]'$$,
                  $$columns => '{a,NULL}'$$, $$expired_before => 'infinity'$$]) arguments;

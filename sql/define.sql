-- scd2.define and scd2.forget: what is created, and which options are refused.
\a\t
CALL begin_test('define');
CREATE TABLE log (id int NOT NULL, v varchar(10), doc json, ts_ms bigint, at timestamptz, local timestamp, day date);

SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');
SELECT columns_of('h');
SELECT jsonb_strip_nulls(to_jsonb(d)) FROM scd2.definitions d WHERE target = 'h'::regclass;
CALL scd2.merge('h');
SELECT indexes_of('h');

-- valid_from takes the type of updated_at.
SELECT substring(columns_of(scd2.define('by_' || name, source => 'log', key => 'id', updated_at => expression))
                 FROM 'valid_from.*')
FROM (VALUES ('local', 'local'), ('day', 'day'), ('ms', 'to_timestamp(ts_ms / 1000.0)')) t (name, expression);

-- Every role, under names of the user's choice.
SELECT scd2.define('roles', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   hard_deletes => 'new_record', valid_to_current => '9999-12-31',
                   column_names => '{"valid_from": "starts", "valid_to": "Ends", "is_deleted": "gone",
                                     "is_current": "now",
                                     "scd_id": "vid", "updated_at": "seen", "source": "origin"}');
INSERT INTO log (id, v, at) VALUES (1, 'a', mar(1)), (1, NULL, mar(2));
CALL scd2.merge('roles');
SELECT v, origin, starts, "Ends", gone, now, length(vid), seen FROM roles ORDER BY starts;

-- A query as the source.
SELECT scd2.define('queried', source_query => 'SELECT id, upper(v) AS v, at FROM log WHERE v IS NOT NULL; -- done',
    key => 'id', updated_at => 'at');
CALL scd2.merge('queried');
SELECT history('queried');

CREATE FUNCTION try(options text) RETURNS text RETURN refused(format($$SELECT scd2.define('bad', %s)$$, options));
CREATE FUNCTION try_with(options text) RETURNS text
RETURN try($$source => 'log', key => 'id', updated_at => 'at', $$ || options);

-- Required options and sources.
CREATE SEQUENCE counter;
SELECT try($$key => 'id', updated_at => 'at'$$);
SELECT try($$source => 'log', updated_at => 'at'$$);
SELECT try($$source => 'log', key => 'id', strategy => 'log'$$);
SELECT try_with($$source_query => 'TABLE log'$$);
SELECT try(format($$source => %L, key => 'id', updated_at => 'at'$$, s))
FROM unnest(ARRAY['nothing', 'nowhere.log', 'counter', 'log, log', '', 'log x']) s;
SELECT try(format($$source_query => %L, key => 'id', updated_at => 'at'$$, q))
FROM unnest(ARRAY['DELETE FROM log RETURNING *', 'TABLE log; TABLE log',
                  'SELECT * FROM log FOR UPDATE', 'SELECT * INTO copy FROM log',
                  'WITH d AS (DELETE FROM log RETURNING *) TABLE d',
                  'SELECT id, id, at FROM log', 'SELEC 1', 'TABLE nothing',
                  'SELECT id, at, ROW(1, 2) AS pair FROM log']) q;

-- Columns and expressions.
SELECT try(format($$source => 'log', key => %L, updated_at => 'at'$$, k))
FROM unnest(ARRAY['idd', 'id, id', 'id,', '"id', 'doc']) k;
SELECT try(format($$source => 'log', key => 'id', updated_at => %L$$, u))
FROM unnest(ARRAY['ts_ms', 'att', 'max(at)', 'at, day', 'at) OR (true', '']) u;
SELECT try_with($$order_by => 'doc'$$);
SELECT try_with($$order_by => 'v NULLS FIRST'$$);
SELECT try_with($$check_cols => 'w'$$);
SELECT try_with($$ignore_cols => 'w'$$);
SELECT try_with($$deleted_when => 'v'$$);
SELECT try_with($$loaded_at => 'ts_ms'$$);

-- Keywords and numbers.
SELECT try_with(o || $$ => 'other'$$)
FROM unnest(ARRAY['strategy', 'grain', 'on_tie', 'hard_deletes', 'layout', 'on_schema_change', 'time_zone']) o;
SELECT try_with($$time_zone => '+02'$$);
SELECT try_with($$time_zone => 'UTC+2'$$);
SELECT try_with($$max_delete_fraction => 50$$);
SELECT try_with($$max_delete_fraction => 'NaN'$$);
SELECT try_with($$lookback => '-1 day'$$);
SELECT try_with($$keep_undo => -1$$);
SELECT try_with($$begin_at => 'soon'$$);
SELECT try_with($$valid_to_current => '9999-13-45'$$);

-- Combinations, and roles.
SELECT try_with($$layout => 'dbt'$$);
SELECT try_with($$strategy => 'timestamp', grain => 'day'$$);
SELECT try_with($$strategy => 'check', begin_at => '2025-01-01'$$);
SELECT try_with($$scd_id_key => 'id'$$);
SELECT try_with(format('column_names => %L', n))
FROM unnest(ARRAY['[]', '{"start": "a"}', '{"valid_from": ""}', '{"valid_from": 5}',
                  '{"valid_from": "a", "valid_to": "a"}', '{"valid_to": "v"}']) n;

-- Targets.
CREATE VIEW a_view AS TABLE h;
SELECT refused(format($$SELECT scd2.define(%L, source => 'log', key => 'id', updated_at => 'at')$$, t))
FROM unnest(ARRAY[NULL, '', 'a_view', 'counter', 'log', 'nowhere.h']) t;
SELECT to_regclass('bad') IS NULL AS nothing_was_left;

-- forget leaves the table, and a drop takes the definition.
SELECT scd2.forget('queried');
SELECT history('queried');
SELECT refused($$CALL scd2.merge('queried')$$);
SELECT refused($$SELECT scd2.forget('queried')$$);
-- Extension only
SELECT 'roles'::regclass::oid AS dropped \gset
DROP TABLE roles;
SELECT count(*) FROM (SELECT target FROM scd2.targets UNION ALL SELECT target FROM scd2.runs) t WHERE target = :dropped;

-- A target outlives the extension.
BEGIN;
SET LOCAL client_min_messages = warning;
CALL scd2.merge('h');
DROP EXTENSION scd2 CASCADE;
SELECT history('h');
ROLLBACK;

-- What scd2.define infers when it is told little, and what it refuses to guess.
CALL begin_test('inference');

CREATE FUNCTION inferred(target regclass) RETURNS TABLE (name text, value text, reason text) LANGUAGE sql AS $$
    SELECT name, value, reason FROM scd2.explain(target) WHERE kind = 'option' AND reason LIKE 'inferred%'
$$;

-- A table with a primary key needs nothing more. Its deleted rows end.
CREATE TABLE things (id int PRIMARY KEY, v text, changed timestamptz);
INSERT INTO things VALUES (1, 'a', mar(1)), (2, 'm', mar(1));
SELECT scd2.define('h', source => 'things');
CALL scd2.merge('h', as_of => mar(1));
UPDATE things SET v = 'b' WHERE id = 1;
DELETE FROM things WHERE id = 2;
CALL scd2.merge('h', as_of => mar(2));
SELECT history('h');
SELECT * FROM scd2.explain('h') WHERE value IS NOT NULL;

-- What was inferred stays, though the source's key and the session change.
ALTER TABLE things DROP CONSTRAINT things_pkey, ADD PRIMARY KEY (id, v);
SET TimeZone = 'Asia/Tokyo';
SELECT scd2.define('h', source => 'things');
SELECT key, strategy, time_zone FROM scd2.definitions WHERE target = 'h'::regclass;
SET TimeZone = 'UTC';
ALTER TABLE things DROP CONSTRAINT things_pkey, ADD PRIMARY KEY (id) INCLUDE (v);

-- A table that holds one row for each key is no log, unless its author says so.
SELECT scd2.define('no_log', source => 'things', key => 'id', updated_at => 'changed');
SELECT scd2.define('no_log', source => 'things', updated_at => 'changed');
CREATE VIEW renamed_things AS SELECT id AS thing, upper(v) AS v, changed FROM things WHERE v <> '';
SELECT scd2.define('no_log', source => 'renamed_things', key => 'thing', updated_at => 'changed');
SELECT scd2.define('staged', source => 'things', updated_at => 'changed', strategy => 'log');

-- A log's primary key has its time in it, however that is written. A partial index says nothing.
CREATE TABLE log ("Shop" int, id int, ms bigint, v text, PRIMARY KEY ("Shop", id, ms)) PARTITION BY RANGE (ms);
CREATE TABLE log_all PARTITION OF log DEFAULT;
SELECT scd2.define('log_h', source => 'log', updated_at => 'to_timestamp(MS / 1000.0)');
CREATE TABLE periods (id int, v text, starts date, ends date, PRIMARY KEY (id, starts));
CREATE UNIQUE INDEX ON periods (id) WHERE ends IS NULL;
SELECT scd2.define('starts_h', source => 'periods', updated_at => 'starts');
SELECT scd2.define('periods_h', source => 'periods', updated_at => 'starts', valid_until => 'ends');
SELECT * FROM inferred('periods_h');
SELECT * FROM scd2.explain('periods_h') WHERE kind = 'column';

-- Until it has rows, a target follows a corrected call.
SELECT scd2.define('second_try', source => 'periods');
SELECT scd2.define('second_try', source => 'periods', updated_at => 'starts');

-- No key is guessed for a view, a query, or a list of sources.
CREATE VIEW things_view AS TABLE things;
CREATE TABLE others (LIKE things INCLUDING INDEXES);
SELECT scd2.define('no_key', source => 'things_view');
SELECT scd2.define('no_key', source_query => 'TABLE things');
SELECT scd2.define('no_key', source => 'things, others');

-- Days begin where the author's do.
CREATE TABLE edits (id int, v text, w text, at timestamptz);
INSERT INTO edits VALUES (1, 'a', 'x', mar(1, 12)), (1, 'b', 'x', mar(1, 18));
SET TimeZone = 'Asia/Tokyo';
SELECT scd2.define('tokyo', source => 'edits', key => 'id', updated_at => 'at', grain => 'day');
SET TimeZone = 'UTC';
SELECT scd2.define('tokyo', source => 'edits', key => 'id', updated_at => 'at', grain => 'day');
SELECT scd2.set_option('tokyo', 'on_tie', 'pick');
CALL scd2.merge('tokyo');
SELECT history('tokyo');
SELECT * FROM inferred('tokyo');
SET TimeZone = 'GMT-09:00';
SELECT scd2.define('east', source => 'edits', key => 'id', updated_at => 'at', grain => 'day');
SET TimeZone = 'UTC';
CALL scd2.merge('east');
SELECT history('east');

-- dbt's layout keeps dbt's defaults.
SELECT scd2.define('like_dbt', source => 'things', strategy => 'check', layout => 'dbt');
SELECT target, hard_deletes, max_delete_fraction FROM scd2.definitions
WHERE target IN ('h'::regclass, 'like_dbt'::regclass) ORDER BY target::text;

-- A second define may not forget an option, nor name the wrong target. scd2.set_option means it.
SELECT scd2.define('twice', source => 'edits', key => 'id', updated_at => 'at', check_cols => 'v', on_tie => 'pick',
                   lookback => '3 days');
CALL scd2.merge('twice');
CREATE TABLE more_edits (LIKE edits);
SELECT scd2.define('twice', source => 'edits', key => 'id', updated_at => 'at');
SELECT scd2.define('twice', source => 'more_edits', key => 'id', updated_at => 'at', check_cols => 'v',
                   on_tie => 'pick');
SELECT scd2.define('twice', source_query => 'TABLE edits', key => 'id', updated_at => 'at', check_cols => 'v',
                   on_tie => 'pick');
SELECT scd2.define('twice', source => 'edits, more_edits', key => 'id', updated_at => 'at', check_cols => 'v',
                   on_tie => 'pick');
SELECT scd2.set_option('twice', 'on_tie', NULL);
SELECT scd2.set_option('twice', 'source', 'more_edits');
ALTER TABLE more_edits RENAME TO renamed;
SELECT scd2.define('twice', source => 'renamed', key => 'id', updated_at => 'at', check_cols => 'v');
SELECT scd2.define('twice', source => 'edits', key => 'id', updated_at => 'at', force => true);

-- "*" drops no column that holds more than an expression takes from it.
CREATE TABLE stock (id int, amount int, note text, doc jsonb, closed_at timestamptz, is_gone boolean, at text);
CREATE FUNCTION tracked(updated_at text, deleted_when text, check_cols text DEFAULT NULL, ignore_cols text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    names text;
BEGIN
    PERFORM scd2.define('stock_h', source => 'stock', key => 'id', strategy => 'check', updated_at => updated_at,
                        deleted_when => deleted_when, check_cols => check_cols, ignore_cols => ignore_cols);
    SELECT string_agg(name, ' ') INTO names FROM scd2.explain('stock_h') WHERE value = 'tracked';
    DROP TABLE stock_h;
    RETURN names;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN SQLERRM;
END $$;
SELECT tracked(updated_at, deleted_when, check_cols, ignore_cols) FROM (VALUES
    (NULL, 'amount < 0', NULL, NULL),
    (NULL, 'amount < 0', '*, amount', NULL),
    (NULL, 'amount < 0', NULL, 'amount'),
    (NULL, 'amount < 0', 'note', NULL),
    (NULL, 'NOT is_gone OR note IS NOT NULL OR closed_at < ''2020-01-01''', NULL, NULL),
    (NULL, 'note IS NULL OR note = ''''', NULL, NULL),
    (NULL, 'doc -> ''gone'' IS NOT NULL', NULL, NULL),
    ('(doc ->> ''at'')::timestamptz', NULL, NULL, NULL),
    ('split_part(note, '' '', 1)::timestamptz', NULL, NULL, NULL),
    ('nullif(at, '''')::timestamptz', NULL, NULL, NULL),
    ('to_timestamp(amount)', NULL, NULL, NULL)
) calls (updated_at, deleted_when, check_cols, ignore_cols);
SELECT scd2.define('stock_h', source => 'stock', key => 'id', deleted_when => 'amount < 0', ignore_cols => 'note');

-- explain gives each column's use.
SELECT scd2.define('stock_h', source => 'stock', key => 'id', updated_at => 'closed_at', deleted_when => 'is_gone',
                   check_cols => 'amount', update_cols => 'note', overwrite_cols => 'doc');
SELECT name, value, reason FROM scd2.explain('stock_h') WHERE kind = 'column';
SELECT refused($$SELECT scd2.explain('stock')$$);

-- A number without a unit counts seconds.
SELECT scd2.define('no_unit', source => 'edits', key => 'id', updated_at => 'at', lookback => '7');

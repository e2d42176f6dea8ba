-- scd2.erase reaches the histories that are built on its target, or is refused.
\a\t
\set SHOW_CONTEXT never
CALL begin_test('erase_copies');
CREATE TABLE log AS SELECT nullif(id, 0) AS id, 'k' || id AS v, id || '@mail' AS email, id % 2 AS team, mar(1) AS at
                    FROM generate_series(0, 5) id;
CREATE TABLE team_log AS SELECT team, 't' || team AS label, mar(1) AS at FROM generate_series(0, 1) team;
CREATE FUNCTION follow(target text, query text, key text DEFAULT 'id') RETURNS bigint
RETURN (scd2.apply(scd2.define(target, source_query => query, key => key, strategy => 'check'),
                   as_of => mar(2))).inserted;
CREATE FUNCTION held(tab text, value text DEFAULT 'id') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$SELECT string_agg(coalesce(%s::text, 'null'), ' ' ORDER BY id) FROM %s$q$, value, tab) INTO value;
    RETURN format('%s: %s', tab, value);
END $$;
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at'));
SELECT inserted FROM scd2.apply(scd2.define('teams', source => 'team_log', key => 'team', updated_at => 'at'));
TRUNCATE log, team_log;

-- Through a view, a function, a timeline, and another copy. A copy's key may be longer, or of another type.
SELECT scd2.create_views('h');
SELECT inserted FROM scd2.apply(scd2.define('by_view', source => 'h_current', key => 'id', strategy => 'check',
    column_names => '{"valid_from": "starts", "valid_to": "ends"}', keep_undo => 3));
SELECT follow('by_function', $$SELECT id::text, v FROM h_as_of('9999-01-01')$$);
SELECT follow('second_hand', 'SELECT DISTINCT id, team, email FROM ONLY by_view', 'team, id');
SELECT scd2.create_timeline('line', 'erase_copies.h AS a, teams', 'a.email, label');
SELECT inserted FROM scd2.apply(scd2.define('lined', source => 'line', key => 'id', strategy => 'periods',
                                            updated_at => 'valid_from', valid_until => 'valid_to'));
CREATE VIEW all_held AS SELECT held(t) FROM unnest('{h,by_view,by_function,second_hand,lined}'::text[]) t;

-- The filter is judged before a row goes, whichever table it reads.
CALL scd2.erase('h', $$id IS NULL OR id IN (SELECT id FROM h JOIN lined l USING (id) WHERE l.email = '1@mail')$$);
TABLE all_held;

-- Without cascade the copies keep the key. A later erasure finds it there, though the target has it no more.
CALL scd2.erase('h', 'id = 2', cascade => false);
SELECT held('lined');
CALL scd2.erase('h', 'id = 2');
TABLE all_held;

CALL scd2.erase('h', 'id = 3', columns => 'email');
SELECT held(t, 'email') FROM unnest('{h,by_view,second_hand,lined}'::text[]) t;

-- A copy that may have the column under another name is refused. It can still lose other columns, and whole keys.
CREATE VIEW renaming AS SELECT id, upper(email) AS mail FROM by_view;
SELECT follow('renamed', 'TABLE renaming');
SELECT refused($$CALL scd2.erase('h', 'id = 4', columns => 'email', force => true)$$);
CALL scd2.erase('h', 'id = 4', columns => 'v');
DROP TABLE renamed;

-- Any other reader is named, and nothing is erased: another key, a join, a materialized view, and a query that no
-- longer parses. So is a timeline that only joins the target.
SELECT follow('by_team', 'SELECT team, max(email) AS email FROM second_hand GROUP BY team', 'team');
SELECT follow('joined', 'SELECT id, label FROM h JOIN teams USING (team)');
CREATE MATERIALIZED VIEW stale AS SELECT id, v FROM h;
SELECT follow('by_stale', 'TABLE stale');
SELECT follow('broken', 'SELECT id, v FROM by_function');
ALTER TABLE by_function DROP v;
SELECT refused($$CALL scd2.erase('h', 'id = 5', force => true)$$);
SELECT refused($$CALL scd2.erase('teams', 'team = 1')$$);
DROP TABLE by_team, joined, by_stale, broken;

-- If one copy fails, all stay.
ALTER TABLE lined ADD sk serial PRIMARY KEY;
CREATE TABLE facts (sk int REFERENCES lined);
INSERT INTO facts SELECT sk FROM lined;
SELECT left(refused($$CALL scd2.erase('h', 'id = 5')$$), 5);
TABLE all_held;

-- A key that is left only in a copy's journal does not come back.
DROP TABLE facts;
CALL scd2.erase('h', 'id = 5', cascade => false);
SELECT deleted FROM scd2.apply('by_view', full_refresh => true, force => true);
CALL scd2.erase('h', 'id = 5');
CALL scd2.undo('by_view');
SELECT held('by_view');

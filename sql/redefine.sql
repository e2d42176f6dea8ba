-- Calling scd2.define again.
\a\t
CALL begin_test('redefine');
CREATE TABLE log (id int, shop int, v text, gone boolean, at timestamptz, sent timestamptz);
INSERT INTO log VALUES (1, 1, 'a', false, mar(1), mar(1)), (1, 1, 'b', false, mar(2), mar(2)),
                       (2, 1, 'x', false, mar(1), mar(1)), (2, 1, 'x', true, mar(3), mar(3));

-- Defines h with the usual options, changed as given; a JSON null leaves one out.
CREATE PROCEDURE redefine(changes jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT scd2.define(''h'', %s)',
                   (SELECT string_agg(format('%I => %L', key, value), ', ')
                    FROM jsonb_each_text('{"source": "log", "key": "id", "updated_at": "at", "deleted_when": "gone"}'
                                             || changes)));
END $$;

-- Anything goes while the target is empty.
CALL redefine('{"key": "shop", "grain": "month"}');
CALL scd2.merge('h', mar(40), mar(41));
CALL redefine();
CALL scd2.merge('h');
SELECT indexes_of('h');

-- The same options, however spelled, change nothing.
CALL redefine('{"source": "redefine.LOG", "key": "{ID}", "grain": "NONE", "time_zone": "utc", "lookback": "1 day"}');
SELECT status_of('h');

-- Options that are left out return to their defaults, which needs force.
CALL redefine('{"on_tie": "pick", "lookback": "2 days", "check_cols": "v"}');
CALL redefine();
CALL redefine('{"force": true}');
SELECT status_of('h');

-- What would change the meaning of stored rows needs force.
SELECT refused(format('CALL redefine(%L)', c))
FROM unnest(ARRAY['{"deleted_when": null}', '{"key": "id, shop"}', '{"strategy": "timestamp"}',
                  '{"updated_at": "sent"}', '{"grain": "day"}',
                  '{"time_zone": "Asia/Tokyo"}', '{"hard_deletes": "new_record"}',
                  '{"column_names": {"valid_to": "ends"}}',
                  '{"layout": "dbt", "strategy": "log"}']) c;
SELECT history('h');

-- A new role is filled in, and dropping it is refused.
CALL redefine('{"column_names": {"is_current": "is_current"}}');
SELECT history('h', 'is_current');
SELECT refused('CALL redefine()');
CALL redefine('{"force": true}');

-- valid_to_current may be set freely, since NULL stays open. A forced change keeps open versions open.
CALL redefine('{"valid_to_current": "9999-12-31"}');
INSERT INTO log VALUES (1, 1, 'c', false, mar(4), mar(4));
CALL scd2.merge('h');
SELECT history('h');
SELECT refused($$CALL redefine('{"valid_to_current": "infinity"}')$$);
CALL redefine('{"valid_to_current": "infinity", "force": true}');
SELECT history('h');
CALL redefine('{"force": true}');
SELECT history('h');

-- A forced change clears marks and coverage, and a new key gets a new index.
CALL scd2.merge('h');
CALL redefine('{"key": "shop, id", "force": true}');
SELECT status_of('h'), indexes_of('h');
CALL redefine('{"column_names": {"valid_to": "ends"}, "force": true}');
SELECT columns_of('h');
CALL scd2.merge('h');

-- valid_from follows updated_at to a finer type, or it would keep one version a day.
CREATE VIEW dated AS SELECT id, v, at::date AS day, at + '6 hours' AS at FROM log WHERE id = 1;
SELECT inserted FROM scd2.apply(scd2.define('finer', source => 'dated', key => 'id', updated_at => 'day'));
SELECT scd2.define('finer', source => 'dated', key => 'id', updated_at => 'at', force => true);
SELECT history('finer');
CALL scd2.merge('finer', full_refresh => true, force => true);
SELECT history('finer');

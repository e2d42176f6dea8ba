CREATE FUNCTION scd2_engine.stage_write() RETURNS text IMMUTABLE RETURN $stage$
-- One statement, so that no foreign key's action or AFTER trigger moves a row between two steps. Each step
-- waits for the one before it: then versions never overlap, and a constraint across keys sees old ones closed first.
WITH deleted AS (
    DELETE FROM {target} t USING {changes} c -- if delete
    WHERE c.kind IN ('delete', 'renew') AND t.ctid = c.place AND t.tableoid = c.place_table RETURNING 1 -- if delete
    SELECT WHERE false -- if not delete
), shrunk AS (
    UPDATE {target} t SET {ending|@name = @source} FROM {changes} c -- if shrink
    WHERE c.kind = 'shrink' AND t.ctid = c.place AND t.tableoid = c.place_table AND (SELECT count(*) FROM deleted) >= 0 RETURNING 1 -- if shrink
    SELECT WHERE (SELECT count(*) FROM deleted) < 0 -- if not shrink
), replaced AS (
    -- A row gives up its old time before a neighbour takes it: first those that start later, from the newest back. -- if replace
    UPDATE {target} t SET {updatable:@name = c.@, }{roles|@name = @source} -- if replace
    FROM (SELECT * FROM {changes} c WHERE kind = 'replace' -- if replace
          ORDER BY starts <= old_starts, CASE WHEN starts > old_starts THEN starts END DESC, starts) c -- if replace
    WHERE t.ctid = c.place AND t.tableoid = c.place_table AND (SELECT count(*) FROM shrunk) >= 0 RETURNING 1 -- if replace
    SELECT WHERE (SELECT count(*) FROM shrunk) < 0 -- if not replace
), grown AS (
    UPDATE {target} t SET {ending|@name = @source} -- if grow
    -- Numbers make room for each other: those that rise from the highest down. -- if grow and version_number
    FROM (SELECT * FROM {changes} c ORDER BY CASE WHEN number > old_number THEN -number ELSE number END) c -- if grow and version_number
    FROM {changes} c -- if grow and not version_number
    WHERE c.kind = 'grow' AND t.ctid = c.place AND t.tableoid = c.place_table AND (SELECT count(*) FROM replaced) >= 0 RETURNING 1 -- if grow
    SELECT WHERE (SELECT count(*) FROM replaced) < 0 -- if not grow
), inserted AS (
    INSERT INTO {target} ({written|@name}, {roles|@name}) OVERRIDING SYSTEM VALUE -- if insert
    SELECT {written|c.@}, {roles|@source} FROM {changes} c -- if insert
    WHERE c.kind IN ('insert', 'renew') AND (SELECT count(*) FROM grown) >= 0 ORDER BY {keys|c.@}, c.at RETURNING 1 -- if insert
    SELECT WHERE (SELECT count(*) FROM grown) < 0 -- if not insert
)
SELECT (SELECT count(*) FROM inserted), (SELECT count(*) FROM shrunk) + (SELECT count(*) FROM replaced) + (SELECT count(*) FROM grown),
       (SELECT count(*) FROM deleted)
$stage$;

-- Moves the rows and the users' views off the tables that set_tables_aside.sql has left, and drops those.
DO $$
DECLARE
    is_extension CONSTANT boolean := EXISTS (SELECT FROM pg_extension WHERE extname = 'scd2_portable');
    user_view    regclass;
    command      text;
    detail       text;
BEGIN
    IF to_regclass('scd2_engine.targets') IS NULL THEN
        RETURN;
    END IF;
    EXECUTE $sql$
        INSERT INTO scd2_engine.entries (last_oid, options, state, turn, covered, high_water, portable)
        SELECT t.target,
               scd2_engine.with_earlier_prune(scd2_engine.with_origins(t.options), t.target,
                                              ARRAY(SELECT o.target FROM scd2_engine.targets o)),
               t.state, t.turn, t.covered, t.high_water, t.portable
        FROM scd2_engine.targets t JOIN pg_class c ON c.oid = t.target
        WHERE c.relkind IN ('r', 'p');

        INSERT INTO scd2_engine.run_log
        SELECT e.id, r.run_id, r.range, r.status, r.rows_read, r.inserted, r.updated, r.deleted, r.started_at,
               r.duration
        FROM scd2_engine.runs r JOIN scd2_engine.entries e USING (target)$sql$;

    -- The tables of other roles get their tags at their next run.
    PERFORM scd2_engine.tag_table(e.target, e.id) FROM scd2_engine.own_entries e
    WHERE scd2_engine.is_sealed(e.portable, e.target);
    UPDATE scd2_engine.own_entries SET turn = turn;

    FOR user_view, command IN
        SELECT c.oid,
               format('CREATE OR REPLACE VIEW %s %s AS %s', c.oid::regclass,
                      'WITH (' || array_to_string(c.reloptions, ', ') || ')',
                      regexp_replace(pg_get_viewdef(c.oid), '\mscd2_engine\.(targets|runs)\M', 'scd2.\1', 'g'))
        FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid
        WHERE c.relkind = 'v' AND pg_has_role(c.relowner, 'USAGE') AND EXISTS (
            SELECT FROM pg_depend d
            WHERE (d.classid, d.objid, d.refclassid) = (r.tableoid, r.oid, c.tableoid)
              AND d.refobjid IN (to_regclass('scd2_engine.targets'), to_regclass('scd2_engine.runs')))
    LOOP
        IF is_extension THEN
            -- An extension's script may replace only its own views.
            command := format('ALTER EXTENSION scd2_portable ADD VIEW %1$s; %2$s;
                               ALTER EXTENSION scd2_portable DROP VIEW %1$s', user_view, command);
        END IF;
        EXECUTE command;
    END LOOP;

    BEGIN
        EXECUTE 'DROP TABLE scd2_engine.targets, scd2_engine.runs';
    EXCEPTION WHEN dependent_objects_still_exist THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RAISE EXCEPTION 'cannot update scd2, because other objects depend on tables that it replaces: %',
                        replace(replace(detail, 'scd2_engine.', 'scd2.'), E'\n', '; ')
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'Drop those objects, update, and create them again. A view is kept if this role has the '
                         'privileges of its owner.';
    END;
END $$;

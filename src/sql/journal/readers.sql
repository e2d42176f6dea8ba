-- How other roles read a journal, which is the owner's alone. Under keep_past it has a view that all may query. That
-- asks at each query what the role may see of the target, so no grant or policy has to be copied.

-- What an entry must meet to be shown to the current role: nothing ('{}'), or a query over the entry $1 and its search
-- path. It refuses a role that may not read the whole target.
CREATE OR REPLACE FUNCTION scd2_engine.reader_test(journal regclass, facts jsonb) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry    record;
    policies text;
BEGIN
    SELECT t.target, t.options INTO entry FROM scd2.targets t WHERE t.journal = reader_test.journal;
    IF NOT FOUND THEN
        RAISE insufficient_privilege
            USING MESSAGE = format('permission denied for table %s', scd2_engine.table_name(journal));
    END IF;
    PERFORM scd2_engine.require_whole_target(entry.target);
    IF NOT row_security_active(entry.target) THEN
        RETURN '{}'::text[];
    END IF;

    SELECT concat_ws(' AND ', '(' || coalesce(string_agg(condition, ' OR ') FILTER (WHERE p.polpermissive), 'false')
                              || ')', string_agg(condition, ' AND ') FILTER (WHERE NOT p.polpermissive))
    INTO policies
    FROM pg_policy p, format('(%s)', pg_get_expr(p.polqual, p.polrelid)) condition
    WHERE p.polrelid = entry.target AND p.polcmd IN ('r', '*') AND p.polqual IS NOT NULL
      AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END);
    RETURN ARRAY[format('SELECT %s FROM (SELECT %s FROM (%s) entry) %I', policies,
                        scd2_engine.column_list(entry.target, '%1$I'),
                        scd2_engine.entries_sql(entry.target, journal, facts, '(SELECT ($1).*)', 'NULL'),
                        scd2_engine.table_name(entry.target)),
                 'pg_catalog, ' || (entry.options ->> 'search_path')];
END $$;

-- Whether an entry passes that test. The plan has the entry's values in it, so it must not be printed.
CREATE OR REPLACE FUNCTION scd2_engine.passes_test(test text[], entry anyelement, OUT passes boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET debug_print_plan = off AS $$
BEGIN
    PERFORM set_config('search_path', test[2], true);
    EXECUTE test[1] INTO passes USING entry;
END $$;

-- Refuses a role that may not read every column of a target.
CREATE FUNCTION scd2_engine.require_whole_target(target regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped
                                            AND NOT has_column_privilege(target, a.attnum, 'SELECT')) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
                                 format('permission denied for table %s', scd2_engine.table_name(target)),
                                 'Reading its journal needs SELECT on all its columns.');
    END IF;
END $$;

-- A journal's view, or NULL.
CREATE FUNCTION scd2_engine.readers_view(journal regclass) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT min(v.oid)
            FROM pg_depend d
            JOIN pg_rewrite w ON (w.tableoid, w.oid) = (d.classid, d.objid)
            JOIN pg_class v ON v.oid = w.ev_class
            JOIN pg_class j ON j.oid = journal
            WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, journal, 1)
              AND v.relkind = 'v' AND has_table_privilege(v.relowner, j.oid, 'TRUNCATE')
              AND EXISTS (SELECT FROM pg_depend f
                          WHERE (f.classid, f.objid, f.refclassid) = (d.classid, d.objid, 'pg_proc'::regclass)
                            AND f.refobjid = to_regproc('scd2_engine.reader_test')));
END $$;

-- Drops it, and tells whether there was one.
CREATE FUNCTION scd2_engine.drop_readers_view(journal regclass) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    view regclass := scd2_engine.readers_view(journal);
BEGIN
    IF view IS NOT NULL THEN
        EXECUTE format('DROP VIEW %s', view);
    END IF;
    RETURN view IS NOT NULL;
END $$;

-- Creates or drops it.
CREATE FUNCTION scd2_engine.fit_readers_view(journal regclass, is_wanted boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
    test text;
BEGIN
    IF NOT is_wanted THEN
        PERFORM scd2_engine.drop_readers_view(journal);
    ELSIF scd2_engine.readers_view(journal) IS NULL THEN
        name := scd2_engine.free_name_beside(journal, '_shown');
        test := format($sql$(SELECT scd2_engine.reader_test(%1$L, (
                                SELECT scd2_facts FROM %1$s WHERE scd2_action = 'run' AND scd2_run = 0)))$sql$,
                       journal);
        EXECUTE format($sql$
            CREATE VIEW %1$s WITH (security_barrier) AS
            SELECT * FROM %2$s "scd2 entry"
            WHERE CASE WHEN %3$s = '{}' OR scd2_action = 'run' THEN true
                       ELSE scd2_engine.passes_test(%3$s, "scd2 entry".*) END;
            COMMENT ON VIEW %1$s IS 'internal: the part of a journal that the current role may read'$sql$,
            name, journal, test);
        PERFORM scd2_engine.make_private(name, c.relacl, c.relowner) FROM pg_class c WHERE c.oid = name::regclass;
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', name);
    END IF;
END $$;

-- Prints what plpgsql_check finds in the extension's PL/pgSQL routines.

CREATE EXTENSION plpgsql_check SCHEMA public;

-- A routine must not rely on the caller's search_path.
SET search_path = '';

SELECT format('%s:%s: %s: %s', p.oid::regprocedure, c.lineno, c.level, c.message)
FROM pg_proc p
JOIN pg_language l ON l.oid = p.prolang AND l.lanname = 'plpgsql'
JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'scd2'
LEFT JOIN pg_trigger t ON t.tgfoid = p.oid,
LATERAL public.plpgsql_check_function_tb(p.oid::regprocedure, coalesce(t.tgrelid, 0),
                                         fatal_errors => false, extra_warnings => true) c
ORDER BY p.proname, c.lineno;

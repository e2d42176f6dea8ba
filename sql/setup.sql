-- The extension, and helpers for the other files.
CREATE EXTENSION scd2;

-- Gives a file its own schema, and settings that its output can rely on.
CREATE PROCEDURE begin_test(topic name) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE SCHEMA %I', topic);
    EXECUTE format('SET search_path = %I, public', topic);
    SET TimeZone = 'UTC';
    SET DateStyle = 'ISO, YMD';
    SET IntervalStyle = 'postgres';
    ALTER SEQUENCE scd2.runs_run_id_seq RESTART;
END $$;

-- A day of March 2025, in UTC.
CREATE FUNCTION mar(day int, hour int DEFAULT 0) RETURNS timestamptz IMMUTABLE PARALLEL SAFE
RETURN (timestamp '2025-02-28' + make_interval(days => day, hours => hour)) AT TIME ZONE 'UTC';

-- "3" for mar(3), "3T12" for mar(3, 12), and any other instant in full.
CREATE FUNCTION brief(at timestamptz) RETURNS text STABLE
RETURN CASE WHEN at < mar(1) OR at >= mar(32) OR at <> date_trunc('hour', at, 'UTC') THEN at::text
            WHEN at = date_trunc('day', at, 'UTC') THEN to_char(at AT TIME ZONE 'UTC', 'FMDD')
            ELSE to_char(at AT TIME ZONE 'UTC', 'FMDD"T"HH24') END;

CREATE FUNCTION brief(ranges tstzmultirange) RETURNS text STABLE
RETURN (SELECT coalesce(string_agg(format('[%s,%s%s', brief(lower(r)), brief(upper(r)),
                                          CASE WHEN upper_inc(r) THEN ']' ELSE ')' END), ' '), 'none')
        FROM unnest(ranges) r);

-- A line for each key of a FROM item: "1: a[1,3) b[3,)".
CREATE FUNCTION history(item text, label text DEFAULT 'v', key text DEFAULT 'id', prefix text DEFAULT '')
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT format('%%s: %%s', coalesce(key, 'null'),
                      string_agg(format('%%s[%%s,%%s)', label, brief(starts), brief(ends)), ' '
                                 ORDER BY starts, ends, label))
        FROM (SELECT (%s)::text COLLATE "C" AS key, coalesce((%s)::text, 'null') COLLATE "C" AS label,
                     %3$svalid_from::timestamptz AS starts, %3$svalid_to::timestamptz AS ends
              FROM %4$s) versions
        GROUP BY key ORDER BY key$q$, key, label, prefix, item);
    IF NOT FOUND THEN
        RETURN NEXT 'no versions';
    END IF;
END $$;

-- The error of a statement, with its SQLSTATE.
CREATE FUNCTION refused(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint   text;
BEGIN
    EXECUTE statement;
    RETURN 'NOT REFUSED';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat(SQLSTATE, ': ', SQLERRM, E'\n  DETAIL: ' || nullif(detail, ''), E'\n  HINT: ' || nullif(hint, ''));
END $$;

-- Changes when any row of a table is written.
CREATE FUNCTION row_versions(tab regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    digest text;
BEGIN
    EXECUTE format($q$SELECT md5(string_agg(concat(tableoid, ctid, xmin), ' ' ORDER BY tableoid, ctid)) FROM %s$q$, tab)
        INTO digest;
    RETURN digest;
END $$;

-- The number of rows that only one of two queries has.
CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    total bigint;
BEGIN
    EXECUTE format('WITH a AS (SELECT q::text FROM (%s) q), b AS (SELECT q::text FROM (%s) q)
                    SELECT count(*) FROM ((TABLE a EXCEPT ALL TABLE b) UNION ALL (TABLE b EXCEPT ALL TABLE a)) d', a, b)
        INTO total;
    RETURN total;
END $$;

CREATE FUNCTION columns_of(tab regclass) RETURNS text STABLE
RETURN (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = tab AND attnum > 0 AND NOT attisdropped);

CREATE FUNCTION indexes_of(tab regclass) RETURNS text STABLE
RETURN (SELECT coalesce(string_agg(regexp_replace(pg_get_indexdef(indexrelid), 'CREATE (.*)INDEX .* USING ', '\1'),
                                   '; ' ORDER BY indexrelid), 'no index')
        FROM pg_index WHERE indrelid = tab);

CREATE FUNCTION status_of(tab regclass) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('covered %s, missing %s, high water %s', brief(covered), brief(missing),
                  coalesce(brief(high_water), 'none'))
    FROM scd2.status WHERE target = tab
$$;

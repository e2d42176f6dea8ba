-- scd2 0.2.0, portable edition. Run this file as a role that has CREATE on the database.
-- It is one statement, so it installs or upgrades wholly or not at all.
DO $install$
DECLARE
    names  pg_catalog.text[] := '{search_path,check_function_bodies,client_min_messages}'::pg_catalog.text[];
    before pg_catalog.text[] := ARRAY(SELECT pg_catalog.current_setting(n) FROM pg_catalog.unnest(names) n);
    detail pg_catalog.text;
    hint   pg_catalog.text;
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL check_function_bodies = off;
SET LOCAL client_min_messages = warning;
EXECUTE $script$
DO $$
DECLARE
    release   text := '0.2.0';
    installed text;
    found_one record;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'scd2') THEN
        RAISE EXCEPTION 'this database has the extension scd2' USING ERRCODE = 'duplicate_object',
            HINT = 'The portable edition has nothing that it lacks. Upgrade it with ALTER EXTENSION scd2 UPDATE.';
    END IF;
    -- A schema's owner can replace what is in it.
    FOR found_one IN SELECT nspname, pg_get_userbyid(nspowner) AS owner FROM pg_namespace
                     WHERE nspname IN ('scd2', 'scd2_engine') AND pg_get_userbyid(nspowner) <> current_user LOOP
        RAISE EXCEPTION 'schema "%" belongs to role "%"', found_one.nspname, found_one.owner
            USING ERRCODE = 'insufficient_privilege', HINT = 'Run this file as that role, or drop or rename the schema.';
    END LOOP;
    IF to_regprocedure('scd2.version()') IS NOT NULL THEN
        EXECUTE 'SELECT scd2.version()' INTO installed;
        IF string_to_array(substring(installed FROM '[0-9]+(?:\.[0-9]+)+'), '.')::int[] > string_to_array(release, '.')::int[] THEN
            RAISE EXCEPTION 'this database has scd2 %, which is newer than 0.2.0', installed
                USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Take the file of that release, or of a later one.';
        END IF;
        -- Another release may have other signatures. What a user depends on, or has given rights on, is replaced in place.
        FOR found_one IN SELECT oid::regprocedure AS routine FROM pg_proc p
                         WHERE pronamespace = 'scd2'::regnamespace AND installed <> '0.2.0 (portable)' AND proacl IS NULL
                           AND NOT EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid) = (p.tableoid, p.oid)) LOOP
            EXECUTE format('DROP ROUTINE %s', found_one.routine);
        END LOOP;
        -- The shared parts name routines without their arguments. overloads.sql gives these their names back.
        FOR found_one IN SELECT p.oid::regprocedure AS routine, p.proname FROM pg_proc p
                         WHERE p.pronamespace = 'scd2'::regnamespace AND obj_description(p.oid, 'pg_proc') LIKE 'the same, for %' LOOP
            EXECUTE format('ALTER ROUTINE %s RENAME TO %I', found_one.routine, found_one.proname || ' typed');
        END LOOP;
    ELSE
        CREATE SCHEMA IF NOT EXISTS scd2;
        CREATE DOMAIN scd2.instant AS text;
        CREATE TYPE scd2.typed_instant AS (value text);
    END IF;
END $$;

-- This schema holds no data, and users' objects have no reason to depend on it.
DROP SCHEMA IF EXISTS scd2_engine CASCADE;
CREATE SCHEMA scd2_engine;

COMMENT ON SCHEMA scd2 IS 'slowly changing dimensions of type 2, portable edition';
COMMENT ON SCHEMA scd2_engine IS 'internal: the engine of scd2''s portable edition';
COMMENT ON DOMAIN scd2.instant IS 'a date or time as written; one without a zone is read in the definition''s';
COMMENT ON TYPE scd2.typed_instant IS 'internal: a date, timestamp or timestamptz on its way to scd2.instant';
CREATE TABLE IF NOT EXISTS scd2.targets (
    target     regclass PRIMARY KEY,
    options    jsonb NOT NULL DEFAULT '{}',
    state      jsonb NOT NULL DEFAULT '{}',
    journal    regclass,
    turn       bigint NOT NULL DEFAULT 0,
    -- These repeat parts of the state, for scd2.status. Coverage with many holes is kept only here.
    covered    tstzmultirange NOT NULL DEFAULT '{}',
    high_water timestamptz
);

-- Every run writes it, and with thousands of holes compressing it would be most of the run's work.
ALTER TABLE scd2.targets ALTER COLUMN covered SET STORAGE EXTERNAL;

CREATE TABLE IF NOT EXISTS scd2.runs (
    run_id     bigserial,
    target     regclass NOT NULL,
    range      tstzrange,
    status     text NOT NULL,
    rows_read  bigint NOT NULL,
    inserted   bigint NOT NULL,
    updated    bigint NOT NULL,
    deleted    bigint NOT NULL,
    started_at timestamptz NOT NULL,
    duration   interval NOT NULL,
    PRIMARY KEY (target, run_id)
);

-- A row could not be restored without its table: one that is gone or temporary, or that the role
-- which dumps cannot read, and so must leave out.
DO $$
DECLARE
    restorable text := 'WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = target'
                       ' AND c.relpersistence <> ''t'''
                       ' AND pg_catalog.has_table_privilege(c.oid, ''SELECT''))';
BEGIN
END $$;

COMMENT ON TABLE scd2.targets IS 'internal: the definitions and their state; read scd2.definitions and scd2.status';
COMMENT ON TABLE scd2.runs IS 'the latest committed runs of each target';
COMMENT ON SEQUENCE scd2.runs_run_id_seq IS 'internal: numbers the runs';

-- Every instant in the engine is a timestamp: UTC where it stands for a timestamptz, else local time.
-- What is "on the clock" of a target is so for the type of its valid_from.

-- A column of a source or a target. "base" is its type below any domain.
CREATE TYPE scd2_engine.field AS (
    name text, type regtype, typmod int, base regtype, base_typmod int, collation_id oid,
    is_generated boolean, is_identity boolean, is_not_null boolean);

-- A user's expression, in parentheses. "bare" is its column, if it is nothing else.
CREATE TYPE scd2_engine.expression AS (sql text, type regtype, typmod int, bare text, columns text[]);

-- A column of the generated statement. scd2_engine.render explains the fields.
CREATE TYPE scd2_engine.slot AS (
    alias text, name text, source text, stored text, type text, plain text, equal text, unchanged text, groups text[]);

-- What the survey finds in some of a source's rows.
CREATE TYPE scd2_engine.facts AS (
    pattern int, rows bigint, timed bigint, instants text, oldest timestamp, newest timestamp, loaded timestamp, unloaded timestamp);

-- All that a call knows. Each step fills in some more.
CREATE TYPE scd2_engine.job AS (
    -- open_target, read_form
    target regclass, name text, writes boolean, options jsonb, roles jsonb, state jsonb, strategy text,
    fields scd2_engine.field[], key text[], time_type regtype, grain text, open_from timestamp,
    -- open_source
    labels text[], parts text[], source_fields scd2_engine.field[], source_names text[], stored_names text[],
    tracked text[], starred text[], overwritten text[], updated text[], partial text[], scope text[],
    order_by text[], descending boolean[], time_columns text[],
    updated_at scd2_engine.expression, loaded_at scd2_engine.expression, deleted_when scd2_engine.expression,
    valid_until scd2_engine.expression, first_valid_from scd2_engine.expression,
    -- begin_run, plan
    clock timestamp, is_empty boolean, begin_at timestamp, expired timestamp, horizon timestamp,
    ranges tsmultirange, as_of timestamp, is_catch_up boolean, sees_nulls boolean,
    prune boolean, full_refresh boolean, force boolean,
    -- survey
    rows_read bigint, untimed bigint, newest timestamp, null_patterns int[],
    -- For templates: the statement's columns, and pieces of SQL and flags by name.
    slots scd2_engine.slot[], vars jsonb);
-- An option as it is stored, whatever the caller's settings.
CREATE FUNCTION scd2_engine.as_text(value anyelement) RETURNS text LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres SET extra_float_digits = 1 AS 'SELECT value::text';
-- A keyword in its usual spelling. NULL is the first choice.
CREATE FUNCTION scd2_engine.choose(option text, value text, choices text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    word text := lower(btrim(coalesce(value, choices[1]), E' \t\n\r\f') COLLATE "C");
BEGIN
    IF word <> ALL (choices) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('%s "%s" is not known', option, value),
            format('Use one of: %s.', array_to_string(choices, ', ')));
    END IF;
    RETURN word;
END $$;
-- Raises an error, from a routine or from within a generated statement.
CREATE FUNCTION scd2_engine.fail(code text, message text, hint text, detail text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF detail IS NULL THEN
        RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
    END IF;
    RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint, DETAIL = detail;
END $$;
-- The name of the first field in which two anonymous rows differ, for messages.
CREATE FUNCTION scd2_engine.first_difference(a jsonb, b jsonb, names text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT name FROM unnest(names) WITH ORDINALITY n (name, i)
            WHERE (a -> ('f' || i))::text <> (b -> ('f' || i))::text ORDER BY a -> ('f' || i) = b -> ('f' || i), i LIMIT 1);
END $$;
CREATE FUNCTION scd2_engine.has_subquery(expression text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(expression, '''[^'']*''|"[^"]*"', '', 'g') ~* '\(\s*(select|values|table|with)\M'
$$;
-- "(id, sku)=(1, null)", for messages.
CREATE FUNCTION scd2_engine.key_text(names text, VARIADIC parts text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT format('(%s)=(%s)', names, string_agg(CASE WHEN length(p) > 200 THEN left(p, 200) || '...' ELSE coalesce(p, 'null') END, ', '))
            FROM unnest(parts) p);
END $$;
-- The name that an item means: as SQL reads it, else the only match without case, else NULL.
CREATE FUNCTION scd2_engine.match_name(item text, names text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    name text := scd2_engine.parse_name(item);
BEGIN
    IF name = ANY (names) THEN
        RETURN name;
    END IF;
    RETURN (SELECT min(n) FROM unnest(names) n
            WHERE lower(lower(n COLLATE "C") COLLATE "default") = lower(lower(name COLLATE "C") COLLATE "default") HAVING count(*) = 1);
END $$;
-- Names as SQL writes them, with commas between.
CREATE FUNCTION scd2_engine.name_list(names text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(quote_ident(n), ', '), '') FROM unnest(names) n);
END $$;
-- It is not in the engine's schema, since a view depends on it.
CREATE OR REPLACE FUNCTION scd2.needs_extension(what text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.fail('feature_not_supported', pg_catalog.format('%s needs the extension', what),
                            'The manual''s page on the portable edition shows how to move to the extension.',
                            'This database has the portable edition of scd2.')
$$;
COMMENT ON FUNCTION scd2.needs_extension IS 'internal: refuses what the portable edition leaves out';
-- Splits 'a, "b,c"' or '{a,"b,c"}' at its commas. The items keep their quotes.
CREATE FUNCTION scd2_engine.parse_list(option text, list text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    bare    text := regexp_replace(list, '^\s*\{(.*)\}\s*$', '\1');
    is_open boolean := length(regexp_replace(bare, '[^"]', '', 'g')) % 2 = 1;
    items   text[] := ARRAY(SELECT btrim(m[1], E' \t\n\r\f') FROM regexp_matches(bare || ',', '((?:[^",]|"[^"]*")*),', 'g') m);
BEGIN
    IF is_open OR '' = ANY (items) THEN
        PERFORM scd2_engine.fail('syntax_error', format('%s is not a list of names: "%s"', option, list),
            'Write it as in SQL: ''id, "Unit Price"''.',
            CASE WHEN is_open THEN 'A double quote is not closed.' ELSE 'A name is missing.' END);
    END IF;
    RETURN items;
END $$;
-- The name that SQL reads in an item of a list.
CREATE FUNCTION scd2_engine.parse_name(item text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN item LIKE '"%"' THEN replace(substr(item, 2, length(item) - 2), '""', '"')
                ELSE lower(item COLLATE "C") END::name::text COLLATE "default"
$$;
-- The parts of a relation's name.
CREATE FUNCTION scd2_engine.parse_relation(option text, name text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    part text := '("(?:[^"]|"")+"|[^\s."][^\s.]*)';
BEGIN
    IF name !~ format('^\s*%1$s(\s*\.\s*%1$s){0,2}\s*$', part) THEN
        PERFORM scd2_engine.fail('invalid_name', format('%s is not the name of a relation: "%s"', option, name),
            'Write it as in SQL: ''sales."Price List"''.');
    END IF;
    RETURN ARRAY(SELECT scd2_engine.parse_name(m[1]) FROM regexp_matches(name, part, 'g') m);
END $$;
-- A relation's name with its schema, whatever the search path.
CREATE FUNCTION scd2_engine.qualified(relation regclass) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('%I.%I', CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE n.nspname END, c.relname)
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = relation);
END $$;
-- Fills in a template of SQL. What is filled in is never read as a template again.
--
--   {name}            a member of job.vars or of "more"; else the aliases of a group of columns
--   {group:pattern}   the pattern once for each column of the group
--   {group|pattern}   the same, with commas between
--   {group&pattern}   the same, with AND between; true if there is none
--   ... -- if a and not b     keeps the line only then; a group counts if it has columns
--
-- In a pattern, @ is the column's alias, @name its name, @label that as a string, @source and @stored its value in a row of
-- the source and of the target, @type its type and collation, @plain the alias in a form that can be
-- compared and sorted, @equal the operator for that, and @unchanged its test for "as before".
CREATE FUNCTION scd2_engine.render(job scd2_engine.job, template text, more jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    vars  jsonb := job.vars || more;
    slots scd2_engine.slot[] := job.slots;
    used  text[] := ARRAY(SELECT DISTINCT unnest(groups) FROM unnest(slots) WHERE strpos(template, ' -- if ') > 0);
    lines text[] := '{}'::text[];
    line  text;
    word  text;
    piece text;
    parts text[];
    sql   text := '';
BEGIN
    <<each_line>>
    FOREACH line IN ARRAY string_to_array(template, E'\n') LOOP
        FOREACH word IN ARRAY string_to_array(split_part(line, ' -- if ', 2), ' and ') LOOP
            CONTINUE each_line WHEN starts_with(word, 'not ') = coalesce((vars -> replace(word, 'not ', ''))::boolean, replace(word, 'not ', '') = ANY (used));
        END LOOP;
        lines := lines || rtrim(split_part(line, ' -- if ', 1));
    END LOOP;

    FOREACH piece IN ARRAY string_to_array('}' || array_to_string(lines, E'\n'), '{') LOOP
        word := split_part(piece, '}', 1);
        IF word <> '' AND NOT vars ? word THEN
            parts := regexp_match(word, '^(\w+)([:|&]?)(.*)');
            SELECT coalesce(string_agg(format(pattern, quote_ident(s.name), s.source, s.stored, s.type, s.plain, s.equal, s.unchanged, s.alias, quote_literal(s.name)),
                                       CASE parts[2] WHEN ':' THEN '' WHEN '&' THEN ' AND ' ELSE ', ' END),
                            CASE parts[2] WHEN '&' THEN 'true' ELSE '' END)
            INTO word
            FROM unnest(slots) s,
                 replace(replace(replace(replace(replace(replace(replace(replace(replace(coalesce(nullif(parts[3], ''), '@'),
                     '@label', '%9$s'), '@name', '%1$s'), '@source', '%2$s'), '@stored', '%3$s'), '@type', '%4$s'), '@plain', '%5$s'),
                     '@equal', '%6$s'), '@unchanged', '%7$s'), '@', '%8$s') pattern
            WHERE parts[1] = ANY (s.groups);
        ELSE
            word := coalesce(vars ->> word, '');
        END IF;
        sql := sql || word || substr(piece, strpos(piece, '}') + 1);
    END LOOP;
    RETURN sql;
END $$;
-- Warns from within a generated statement, and returns false.
CREATE FUNCTION scd2_engine.warn(message text, detail text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING USING MESSAGE = message, DETAIL = detail;
    RETURN false;
END $$;
-- The bucket of an instant on the clock of a type. A day runs from the first instant with its local
-- date to the first with the next, which date_trunc() gets wrong where midnight is skipped or comes twice.
CREATE FUNCTION scd2_engine.bucket(at timestamp, type regtype, grain text, OUT starts timestamp, OUT ends timestamp)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    unit  interval := CASE grain WHEN 'none' THEN '1 us' WHEN 'quarter' THEN '3 months' ELSE '1 ' || grain END::interval;
    local timestamp := scd2_engine.to_clock(at, CASE type WHEN 'timestamptz'::regtype THEN 'timestamp' ELSE 'timestamptz' END::regtype);
    edge  timestamp;
BEGIN
    IF grain = 'none' OR NOT isfinite(at) THEN
        starts := at;
        ends := at + unit;
    ELSIF type <> 'timestamptz'::regtype OR grain IN ('minute', 'hour') THEN
        starts := at - (local - date_trunc(grain, local));
        ends := starts + unit;
        -- A change of offset by part of a unit is an edge too, lest buckets overlap.
        IF type = 'timestamptz'::regtype THEN
            edge := scd2_engine.to_clock(starts);
            IF date_trunc(grain, edge) <> edge THEN
                starts := scd2_engine.clock_change(starts + interval '1 us', at);
            END IF;
            edge := scd2_engine.to_clock(ends);
            IF date_trunc(grain, edge) <> edge THEN
                ends := scd2_engine.clock_change(at + interval '1 us', ends);
            END IF;
        END IF;
    ELSE
        edge := date_trunc(grain, local);
        -- If the clock went back across midnight, the next bucket has begun.
        WHILE at >= scd2_engine.to_utc(edge + unit) LOOP
            edge := edge + unit;
        END LOOP;
        starts := least(at, scd2_engine.to_utc(edge));
        ends := scd2_engine.to_utc(edge + unit);
    END IF;
END $$;
-- An expression that tells the buckets of a column "at" apart, and sorts as they do.
CREATE FUNCTION scd2_engine.bucket_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format(CASE
                WHEN job.grain = 'none' THEN 'at'
                WHEN is_even AND job.grain IN ('minute', 'hour', 'day', 'week') THEN 'date_bin(''1 %1$s'', at, ''0001-01-01'')'
                WHEN is_even OR job.grain IN ('minute', 'hour') THEN 'date_trunc(%1$L, at)'
                -- The local date serves, except after the clock went back.
                ELSE 'date_trunc(%1$L, CASE WHEN (at - interval ''24 hours'')::timestamp + interval ''24 hours'' <= at::timestamp THEN at::timestamp
                                            ELSE scd2_engine.to_clock((scd2_engine.bucket(at AT TIME ZONE ''UTC'', ''timestamptz'', %1$L)).starts) END)' END, job.grain)
            FROM (SELECT job.time_type <> 'timestamptz'::regtype OR job.options ->> 'time_zone' = 'UTC') z (is_even));
END $$;
-- The first instant after "low" that has another offset from UTC. It is known not to be after "high".
CREATE FUNCTION scd2_engine.clock_change(low timestamp, high timestamp) RETURNS timestamp LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    before interval := scd2_engine.to_clock(low - interval '1 us') - (low - interval '1 us');
    middle timestamp;
BEGIN
    low := low - interval '1 us';
    WHILE high - low > interval '1 us' LOOP
        middle := low + (high - low) / 2;
        IF scd2_engine.to_clock(middle) - middle = before THEN
            low := middle;
        ELSE
            high := middle;
        END IF;
    END LOOP;
    RETURN high;
END $$;
-- The inverse of to_utc: local times that the clock skipped belong to the instant of the change.
CREATE FUNCTION scd2_engine.earliest_clock(utc timestamp, type regtype) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT least(scd2_engine.to_clock(utc, type), scd2_engine.to_clock(utc - interval '1 us', type) + interval '1 us')
$$;
-- A date, timestamp or timestamptz as the engine holds it.
CREATE FUNCTION scd2_engine.instant(value anyelement) RETURNS timestamp LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN pg_typeof(value) = 'timestamptz'::regtype THEN value::timestamptz AT TIME ZONE 'UTC' ELSE value::timestamp END
$$;
-- An instant of the state, which both editions store as microseconds since 2000. What is unset is -infinity.
CREATE FUNCTION scd2_engine.instant_of(stored jsonb) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN stored IS NULL OR stored = '-9223372036854775808' THEN '-infinity'
                WHEN stored = '9223372036854775807' THEN 'infinity'
                ELSE timestamp '2000-01-01' + make_interval(days => (stored::bigint / 86400000000)::int)
                     + stored::bigint % 86400000000 * interval '1 us' END
$$;
-- A literal to compare with values of a type. It means the same under any settings.
CREATE FUNCTION scd2_engine.instant_sql(at timestamp, type regtype) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%L::pg_catalog.%s', scd2_engine.instant_text(at, type),
                  CASE WHEN type = 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END)
$$;
-- An instant on the clock of a type, as that type shows it.
CREATE FUNCTION scd2_engine.instant_text(at timestamp, type regtype) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN (at AT TIME ZONE 'UTC')::text
                WHEN type = 'date'::regtype AND at = date_trunc('day', at) THEN at::date::text ELSE at::text END
$$;
-- The inverse of instant_of.
CREATE FUNCTION scd2_engine.micros(at timestamp) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE at WHEN '-infinity' THEN -9223372036854775808 WHEN 'infinity' THEN 9223372036854775807
                   ELSE (extract(epoch FROM at) - 946684800) * 1000000 END::bigint
$$;
CREATE FUNCTION scd2_engine.ranges_in_utc(ranges tsmultirange, type regtype) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(tsrange(scd2_engine.to_utc(lower(r), type), scd2_engine.to_utc(upper(r), type))), '{}') FROM unnest(ranges) r);
END $$;
-- The inverse of ranges_of.
CREATE FUNCTION scd2_engine.ranges_json(ranges tsmultirange) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT to_jsonb(ARRAY(SELECT scd2_engine.micros(b) FROM unnest(ranges) r, unnest(ARRAY[lower(r), upper(r)]) b ORDER BY b)));
END $$;
-- Ranges of the state, which are stored as their bounds in turn.
CREATE FUNCTION scd2_engine.ranges_of(stored jsonb) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(tsrange(scd2_engine.instant_of(stored -> i), scd2_engine.instant_of(stored -> (i + 1)))), '{}')
            FROM generate_series(0, jsonb_array_length(stored) - 1, 2) i);
END $$;
-- The condition that a value lies in some ranges, as plain comparisons that indexes and partitions serve.
CREATE FUNCTION scd2_engine.ranges_sql(value text, type regtype, ranges tsmultirange, slack interval DEFAULT '0') RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('(%s)', coalesce(string_agg(concat_ws(' AND ', 'true',
                value || ' >= ' || CASE WHEN isfinite(lower(r)) THEN scd2_engine.instant_sql(lower(r) - slack, type) END,
                value || ' < ' || CASE WHEN isfinite(upper(r)) THEN scd2_engine.instant_sql(upper(r) + slack, type) END), ' OR '), 'false'))
            FROM unnest(ranges) r);
END $$;
-- A bound on the target's clock, or NULL.
CREATE FUNCTION scd2_engine.read_bound(job scd2_engine.job, value text, name text) RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.read_instant(scd2_engine.require_unambiguous(value, name), name, job.time_type,
                                    job.time_type = 'date'::regtype OR job.grain NOT IN ('none', 'minute', 'hour'))
$$;
-- Reads a value of scd2.instant onto the clock of a type. With "counts_days" it is a bound, which
-- lies in the day that has begun even if the clock then went back.
CREATE FUNCTION scd2_engine.read_instant(value text, name text, type regtype, counts_days boolean DEFAULT false) RETURNS timestamp
LANGUAGE plpgsql STABLE STRICT SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    zone      text := current_setting('TimeZone');
    utc       timestamp;
    local     timestamp;
    is_local  boolean;
    has_zone  boolean;
    midnight  timestamp;
BEGIN
    BEGIN
        utc := value::timestamptz AT TIME ZONE 'UTC';
        local := value::timestamp;
    EXCEPTION WHEN data_exception THEN
        PERFORM scd2_engine.fail(SQLSTATE, format('%s "%s" is not a valid date or time', name, value),
            'Write it with the year first: ''2025-03-01'' or ''2025-03-01 12:00+01''.');
    END;
    is_local := local::timestamptz AT TIME ZONE 'UTC' = utc;
    IF type = 'timestamptz'::regtype THEN
        RETURN CASE WHEN is_local AND local = date_trunc('day', local) THEN scd2_engine.to_utc(local) ELSE utc END;
    END IF;
    -- Only a text that names its zone means the same instant in another.
    PERFORM set_config('TimeZone', CASE WHEN local = utc THEN 'Etc/GMT-1' ELSE 'UTC' END, true);
    has_zone := value::timestamptz AT TIME ZONE 'UTC' = utc;
    PERFORM set_config('TimeZone', zone, true);
    local := CASE WHEN is_local THEN local ELSE scd2_engine.earliest_clock(utc, type) END;
    midnight := date_trunc('day', local - interval '1 us') + interval '1 day';
    IF counts_days AND has_zone AND isfinite(local) AND utc > scd2_engine.to_utc(midnight) THEN
        RETURN midnight + (utc - scd2_engine.to_utc(midnight));
    END IF;
    RETURN local;
END $$;
-- Refuses a value of scd2.instant, such as '03/01/25', whose meaning depends on DateStyle. Returns it.
CREATE FUNCTION scd2_engine.require_unambiguous(value text, name text) RETURNS text LANGUAGE plpgsql STABLE STRICT SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    fields   text;
    expected timestamp;
BEGIN
    PERFORM scd2_engine.read_instant(value, name, 'timestamptz');
    expected := value::timestamp;
    FOREACH fields IN ARRAY '{MDY,DMY}'::text[] LOOP
        PERFORM set_config('DateStyle', fields, true);
        IF value::timestamp <> expected THEN
            RAISE data_exception;
        END IF;
    END LOOP;
    RETURN value;
EXCEPTION WHEN data_exception THEN
    IF expected IS NULL THEN
        RAISE;
    END IF;
    RETURN scd2_engine.fail('invalid_datetime_format', format('%s "%s" is ambiguous', name, value),
        'Write it with the year first: ''2025-03-01'' or ''2025-03-01 12:00+01''.', 'It depends on the order in which year, month and day are read.');
END $$;
-- Makes a zone the session's until the calling routine ends, and returns its usual spelling.
-- The other routines on time work in that zone. AT TIME ZONE would read CET as an abbreviation.
CREATE FUNCTION scd2_engine.set_zone(zone text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF zone ~ '^[^-+0-9/]*[-+0-9][-+0-9:. ]*$' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('time_zone "%s" is a bare offset', zone),
            'Use a name from pg_timezone_names, such as Europe/Berlin.', 'PostgreSQL would read a positive offset as west of Greenwich.');
    END IF;
    BEGIN
        RETURN set_config('TimeZone', CASE WHEN zone ILIKE 'interval%' THEN '?' ELSE zone END, true);
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN scd2_engine.fail('invalid_parameter_value', format('time_zone "%s" is not known', zone),
            'Use a name from pg_timezone_names, such as UTC or Europe/Berlin.');
    END;
END $$;
-- A range in UTC as the views show it. One that ends just after an event is shown as ending with it.
CREATE FUNCTION scd2_engine.shown_range(r tsrange) RETURNS tstzrange LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN isempty(r) THEN 'empty'
                        ELSE tstzrange(nullif(lower(r), '-infinity') AT TIME ZONE 'UTC',
                                       nullif(CASE WHEN is_closed THEN last ELSE upper(r) END, 'infinity') AT TIME ZONE 'UTC',
                                       CASE WHEN is_closed THEN '[]' ELSE '[)' END) END
            FROM (SELECT upper(r) - interval '1 us') l (last), LATERAL (SELECT isfinite(last) AND last = date_trunc('ms', last)) c (is_closed));
END $$;
-- The time from one instant to another, if there is any.
CREATE FUNCTION scd2_engine.span(starts timestamp, ends timestamp) RETURNS tsmultirange LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts < ends THEN tsmultirange(tsrange(starts, ends)) ELSE '{}' END
$$;
-- An instant in UTC, on the clock of a type.
CREATE FUNCTION scd2_engine.to_clock(utc timestamp, type regtype DEFAULT 'timestamp') RETURNS timestamp
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN type = 'timestamptz'::regtype THEN utc ELSE (utc AT TIME ZONE 'UTC')::timestamp END
$$;
-- The first instant at which the clock of a type shows this time or a later one.
CREATE FUNCTION scd2_engine.to_utc(at timestamp, type regtype DEFAULT 'timestamp') RETURNS timestamp
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    early timestamp;
    late  timestamp;
BEGIN
    IF type = 'timestamptz'::regtype OR NOT isfinite(at) THEN
        RETURN at;
    END IF;
    -- Of a time that comes twice, a cast takes the second.
    early := at - (scd2_engine.to_clock(at - interval '1 day') - (at - interval '1 day'));
    late := at::timestamptz AT TIME ZONE 'UTC';
    RETURN CASE at WHEN scd2_engine.to_clock(early) THEN early WHEN scd2_engine.to_clock(late) THEN late
                   ELSE scd2_engine.clock_change(late - (scd2_engine.to_clock(late) - at), late) END;
END $$;
-- Moves the bounds of a range outward to bucket edges.
CREATE FUNCTION scd2_engine.widen(job scd2_engine.job, starts timestamp, ends timestamp) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.span(a.starts, CASE WHEN b.starts = widen.ends THEN b.starts ELSE b.ends END)
            FROM scd2_engine.bucket(widen.starts, job.time_type, job.grain) a, scd2_engine.bucket(widen.ends, job.time_type, job.grain) b);
END $$;
-- Locks the listed sources, and gives each the columns of all, in the types that UNION would.
CREATE FUNCTION scd2_engine.align_sources(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    label   text;
    own     scd2_engine.field[];
    field   scd2_engine.field;
    known   scd2_engine.field;
    common  regtype;
    fields  scd2_engine.field[] := '{}'::scd2_engine.field[];
    place   int;
    lacking text[] := '{}'::text[];
BEGIN
    FOREACH label IN ARRAY job.labels LOOP
        PERFORM scd2_engine.find_source(label);
        EXECUTE 'EXPLAIN TABLE ' || label;
        own := scd2_engine.fields_of(label::regclass);
        lacking := lacking || ARRAY(SELECT name FROM unnest(fields) EXCEPT SELECT name FROM unnest(own));
        FOREACH field IN ARRAY own LOOP
            place := array_position(ARRAY(SELECT name FROM unnest(fields)), field.name);
            known := fields[place];
            IF place IS NULL THEN
                fields := fields || field;
                lacking := lacking || CASE WHEN label <> job.labels[1] THEN field.name END;
                CONTINUE;
            ELSIF (known.type, known.typmod) <> (field.type, field.typmod) THEN
                IF scd2_engine.try(format('SELECT NULL::%s UNION ALL SELECT NULL::%s', known.base, field.base)) IS NOT NULL THEN
                    PERFORM scd2_engine.fail('datatype_mismatch',
                        format('column "%s" is of type %s in source %s, but %s in another', field.name, field.type, label, known.type),
                        'List a view that casts the column in its place.');
                END IF;
                EXECUTE format('SELECT pg_typeof(v) FROM (SELECT NULL::%s UNION ALL SELECT NULL::%s) u (v)', known.base, field.base) INTO common;
                known := ROW(known.name, common, -1, common, -1, known.collation_id, false, false, false);
            END IF;
            known.collation_id := CASE WHEN known.collation_id IN (0, '"default"'::regcollation) THEN field.collation_id ELSE known.collation_id END;
            known.is_not_null := known.is_not_null AND field.is_not_null;
            fields[place] := known;
        END LOOP;
    END LOOP;
    -- The NULL of a source that lacks a column might break a domain's constraint.
    job.source_fields := ARRAY(SELECT CASE WHEN name = ANY (lacking) THEN ROW(name, base, base_typmod, base, base_typmod, collation_id, false, false, false)::scd2_engine.field
                                           ELSE f END FROM unnest(fields) f);
    job.parts := ARRAY(
        SELECT CASE WHEN cardinality(job.labels) = 1 AND NOT job.roles ? 'source' THEN l || ' source' ELSE format('(SELECT %s%s FROM %s) source', (
                   SELECT string_agg(format('%s::%s AS %I', CASE WHEN has_it THEN quote_ident(name) ELSE 'NULL' END,
                                            scd2_engine.type_sql(type, typmod, collation_id), name), ', ')
                   FROM unnest(job.source_fields), LATERAL (SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = l::regclass AND attname = name)) h (has_it)),
                   ', ' || quote_literal(l) || '::text AS ' || quote_ident(job.roles ->> 'source'), l) END
        FROM unnest(job.labels) l);
END $$;
-- A type below any domain, and whether one of those forbids NULL.
CREATE FUNCTION scd2_engine.base_of(type regtype, typmod int, OUT base regtype, OUT base_typmod int, OUT forbids_null boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    above record;
BEGIN
    base := type;
    base_typmod := typmod;
    forbids_null := false;
    LOOP
        SELECT typbasetype, typtypmod, typnotnull INTO above FROM pg_type WHERE oid = base AND typtype = 'd';
        EXIT WHEN NOT FOUND;
        base := above.typbasetype;
        base_typmod := above.typtypmod;
        forbids_null := forbids_null OR above.typnotnull;
    END LOOP;
END $$;
-- Gives the target its index, if it has none.
CREATE FUNCTION scd2_engine.build_index(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names     text[] := job.key || (job.roles ->> 'valid_from');
    is_unique boolean;
BEGIN
    IF scd2_engine.find_index(job) IS NULL THEN
        -- dbt, which must be able to continue a snapshot, repeats valid_from for a revived key. And a
        -- unique index must hold every column by which any level is partitioned.
        is_unique := NOT (job.options ->> 'layout' = 'dbt' AND (job.vars -> 'current')::boolean) AND NOT EXISTS (
            SELECT FROM pg_partitioned_table p CROSS JOIN unnest(p.partattrs, p.partcollation) u (k, c) LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.partrelid, k)
            WHERE p.partrelid IN (SELECT scd2_engine.family_of(job.target)) AND (a.attname = ANY (names) AND a.attcollation = c) IS NOT TRUE);
        EXECUTE format(CASE WHEN is_unique THEN 'CREATE UNIQUE INDEX ON %s (%s) NULLS NOT DISTINCT' ELSE 'CREATE INDEX ON %s (%s)' END,
                       job.target, scd2_engine.name_list(names));
    END IF;
END $$;
-- Fills in the defaults, and makes the checks that need neither source nor target. It sets the time zone.
CREATE FUNCTION scd2_engine.complete_options(options jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    layout     text := scd2_engine.choose('layout', options ->> 'layout', '{plain,dbt}');
    strategy   text := scd2_engine.choose('strategy', options ->> 'strategy', '{log,dumps,timestamp,check,periods}');
    is_current boolean := strategy IN ('timestamp', 'check');
    lookback   interval;
    end_offset interval := (options ->> 'valid_to_offset')::interval;
    words      text[] := scd2_engine.parse_list('flag_values', options ->> 'flag_values');
    option     text;
    at         timestamp;
BEGIN
    IF layout = 'dbt' AND NOT options ? 'strategy' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'layout "dbt" needs a strategy',
            'Set strategy to that of the dbt snapshot, ''timestamp'' or ''check'', or to ''log'' or ''dumps''.');
    END IF;
    options := jsonb_strip_nulls(jsonb_build_object(
        'grain', CASE strategy WHEN 'dumps' THEN 'day' END, 'max_delete_fraction', CASE strategy WHEN 'dumps' THEN '0.5' END,
        'hard_deletes', CASE WHEN is_current THEN 'ignore' END, 'time_zone', 'UTC', 'lookback', '1 day', 'keep_undo', '0',
        'check_cols', CASE WHEN strategy IN ('dumps', 'check', 'periods') OR options ?| '{ignore_cols,overwrite_cols,update_cols}' THEN '*' END)) || options;
    options := options || jsonb_build_object('layout', layout, 'strategy', strategy,
        'grain', scd2_engine.choose('grain', options ->> 'grain', '{none,minute,hour,day,week,month,quarter,year}'),
        'time_zone', scd2_engine.set_zone(btrim(options ->> 'time_zone', E' \t\n\r\f')),
        'on_tie', scd2_engine.choose('on_tie', options ->> 'on_tie', '{error,pick}'),
        'hard_deletes', scd2_engine.choose('hard_deletes', options ->> 'hard_deletes', '{invalidate,new_record,ignore}'),
        'on_schema_change', scd2_engine.choose('on_schema_change', options ->> 'on_schema_change', '{append_new_columns,ignore,fail}'));
    options := options || jsonb_build_object('column_names', scd2_engine.complete_roles(options)::text);
    lookback := (options ->> 'lookback')::interval;

    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
        (NOT options ?| '{source,source_query}', 'source or source_query is required', 'Name the table to read: source => ''my_log''.'),
        (options ?& '{source,source_query}', 'source and source_query cannot both be given', 'Leave one of them out.'),
        (NOT options ? 'key', 'key is required', 'Name the columns that identify an entity: key => ''id''.'),
        (NOT options ? 'updated_at' AND strategy <> 'check', 'updated_at is required',
         'Name the column that holds each row''s time: updated_at => ''changed_at''.'),
        ((options ->> 'max_delete_fraction')::float8 NOT BETWEEN 0 AND 1,
         format('max_delete_fraction %s is out of range', options ->> 'max_delete_fraction'), 'Give a share from 0 to 1, such as 0.2.'),
        (lookback::text ~ '-|inf' OR lookback > '1000 years', format('lookback "%s" is out of range', lookback),
         'Give an interval from zero to 1000 years, such as ''3 days''.'),
        ((options ->> 'keep_undo')::int < 0, format('keep_undo %s is negative', options ->> 'keep_undo'),
         'Give the number of runs that can be taken back, or 0 for none.'),
        (options ? 'scd_id_key' AND NOT (options ->> 'column_names')::jsonb ? 'scd_id', 'scd_id_key needs an scd_id column',
         'Use layout => ''dbt'', or column_names => ''{"scd_id": "scd_id"}''.'),
        (options ? 'source_query' AND (options ->> 'column_names')::jsonb ? 'source',
         'the role "source" of column_names does not apply to source_query', 'List the relations in source, or select such a column in the query.'),
        (strategy = 'periods' AND NOT options ? 'valid_until', 'valid_until is required',
         'Name the column that holds each row''s end: valid_until => ''ends_at''.'),
        (end_offset::text ~ '-|mon|year|inf' OR end_offset >= '367 days', format('valid_to_offset "%s" is out of range', end_offset),
         'Give a positive interval of at most 366 days and without months, such as ''1 day'' or ''1 ms''.'),
        (cardinality(words) <> 2 OR btrim(words[1], '"') = btrim(words[2], '"'), format('flag_values "%s" is not two different values', options ->> 'flag_values'),
         'Give true and then false, as the table stores them: ''Y,N''.'),
        (options ? 'unchanged_value' AND NOT options ? 'partial_cols', 'unchanged_value needs partial_cols',
         'Name the columns that can hold it, or give partial_cols => ''*''.'),
        (options ? 'delete_scope' AND strategy IN ('dumps', 'timestamp', 'check') AND options ->> 'hard_deletes' = 'ignore',
         'delete_scope has no effect, because missing keys are not deleted', 'Set hard_deletes to ''invalidate'' or ''new_record''.'),
        (options ? 'flag_values' AND NOT (options ->> 'column_names')::jsonb ?| '{is_current,is_deleted}', 'flag_values needs an is_current or an is_deleted column',
         'Name one with column_names => ''{"is_current": "is_current"}''.')
    ) checks (fails, message, hint) WHERE fails;
    PERFORM scd2_engine.fail('invalid_parameter_value', format('%s does not apply to strategy "%s"', name, strategy),
                             format('Leave it out, or use strategy %s.', regexp_replace(array_to_string(
                                 ARRAY(SELECT quote_literal(s) FROM unnest(strategies::text[]) s), ', '), '(.*), ', '\1 or ')))
    FROM (VALUES ('grain', '{log,dumps}'), ('begin_at', '{log,dumps}'), ('valid_until', '{periods}'), ('delete_scope', '{dumps,timestamp,check}'),
                 ('partial_cols', '{log,timestamp,check}'), ('unchanged_value', '{log,timestamp,check}'),
                 ('overwrite_cols', '{log,dumps,timestamp,check}'),
                 ('update_cols', '{log,dumps,timestamp,check}'), ('first_valid_from', '{log,dumps,timestamp,check}')) limits (name, strategies)
    WHERE options ? name AND (name, options ->> name) <> ('grain', 'none') AND strategy <> ALL (strategies::text[]);
    PERFORM scd2.needs_extension('keep_undo') WHERE options ->> 'keep_undo' <> '0';

    options := jsonb_strip_nulls(options || jsonb_build_object('flag_values', array_to_string(words, ','), 'valid_to_offset', nullif(end_offset, '0')::text));
    -- What is stored is the instant that an option means now, which matters for words such as 'today'.
    FOREACH option IN ARRAY '{begin_at,valid_to_current}'::text[] LOOP
        CONTINUE WHEN NOT options ? option;
        at := scd2_engine.read_instant(options ->> option, option, 'timestamptz');
        options := options || jsonb_build_object(option, scd2_engine.instant_text(scd2_engine.read_instant(options ->> option, option, 'timestamp'), 'date'));
        IF scd2_engine.read_instant(options ->> option, option, 'timestamptz') <> at THEN
            options := options || jsonb_build_object(option, (scd2.instant_from(at AT TIME ZONE 'UTC')).value);
        END IF;
    END LOOP;
    RETURN options;
END $$;
-- column_names with every role that is in use.
CREATE FUNCTION scd2_engine.complete_roles(options jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    given  jsonb := coalesce(options ->> 'column_names', '{}')::jsonb;
    is_dbt boolean := options ->> 'layout' = 'dbt';
    roles  jsonb;
    role   text;
    label  text;
    name   jsonb;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names is not a JSON object: %s', given),
            'Map roles to names: ''{"valid_from": "starts_at"}''.');
    END IF;
    SELECT jsonb_object_agg(r, CASE WHEN is_dbt THEN 'dbt_' || r ELSE r END) INTO roles
    FROM unnest('{valid_from,valid_to,is_deleted,scd_id,updated_at}'::text[]) r
    WHERE CASE r WHEN 'is_deleted' THEN options ->> 'hard_deletes' = 'new_record' ELSE r LIKE 'valid%' OR is_dbt END;
    FOR label, name IN SELECT * FROM jsonb_each(given) LOOP
        -- dbt's snapshot_meta_column_names calls the roles by their default columns.
        role := scd2_engine.choose('column_names role', regexp_replace(label, '^dbt_', ''),
                                   '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,source,version_number,written_at}');
        IF jsonb_typeof(name) <> 'string' OR octet_length(name #>> '{}') NOT BETWEEN 1 AND 63 THEN
            PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names gives no valid name for the role "%s"', label),
                'Give a string of 1 to 63 bytes.');
        END IF;
        roles := roles || jsonb_build_object(role, CASE WHEN name #>> '{}' LIKE '"%' THEN scd2_engine.parse_name(name #>> '{}') ELSE name #>> '{}' END);
    END LOOP;
    PERFORM scd2_engine.fail('invalid_parameter_value', format('column_names gives two roles the name "%s"', value), 'Give each role a column of its own.')
    FROM jsonb_each_text(roles) GROUP BY value HAVING count(*) > 1;
    RETURN roles;
END $$;
-- Puts the settings in force that define saved. They last until the routine that the user called ends.
CREATE FUNCTION scd2_engine.enter_settings(options jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT set_config('DateStyle', 'ISO, ' || coalesce(options ->> 'date_order', 'YMD'), true)
        || set_config('IntervalStyle', coalesce(options ->> 'interval_style', 'postgres'), true)
        || set_config('search_path', options ->> 'search_path', true)
$$;
-- A table with its partitions and children.
CREATE FUNCTION scd2_engine.family_of(target regclass) RETURNS SETOF oid LANGUAGE sql STABLE ROWS 1 AS $$
    WITH RECURSIVE family (member) AS (SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
    TABLE family
$$;
CREATE FUNCTION scd2_engine.field_named(fields scd2_engine.field[], wanted text) RETURNS scd2_engine.field LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    field scd2_engine.field;
BEGIN
    FOREACH field IN ARRAY fields LOOP
        IF field.name = wanted THEN
            RETURN field;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
-- The columns of a relation.
CREATE FUNCTION scd2_engine.fields_of(relation regclass) RETURNS scd2_engine.field[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(array_agg(ROW(attname::text, atttypid, atttypmod, b.base, b.base_typmod, attcollation,
                                          attgenerated <> '', attidentity = 'a', attnotnull AND relkind = 'r' AND NOT relhassubclass)::scd2_engine.field ORDER BY attnum), '{}')
            FROM pg_attribute JOIN pg_class c ON c.oid = attrelid, scd2_engine.base_of(atttypid, atttypmod) b WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
END $$;
-- The source's columns that the items of a list name. With "is_lenient", those that have left it are passed over.
CREATE FUNCTION scd2_engine.find_columns(job scd2_engine.job, option text, items text[], is_lenient boolean DEFAULT false) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    item  text;
    field scd2_engine.field;
    names text[] := '{}'::text[];
BEGIN
    FOREACH item IN ARRAY coalesce(items, '{}') LOOP
        field := scd2_engine.field_named(job.source_fields, scd2_engine.match_name(item, job.source_names));
        CONTINUE WHEN field.name IS NULL AND is_lenient;
        IF field.name IS NULL THEN
            PERFORM scd2_engine.fail('undefined_column',
                format('%s names column "%s", which the source does not have', option, scd2_engine.parse_name(item)),
                format('Its columns are: %s.', scd2_engine.name_list(job.source_names)));
        ELSIF option IN ('key', 'order_by') AND NOT scd2_engine.has_order(field.base) THEN
            PERFORM scd2_engine.fail('undefined_function', format('%s column "%s" is of type %s, which has no order', option, field.name, field.type),
                'Cast it in a view or a source_query, to text or jsonb for example.');
        ELSIF field.name = ANY (names) AND option <> 'order_by' THEN
            PERFORM scd2_engine.fail('duplicate_column', format('%s names column "%s" twice', option, field.name), 'List each column once.');
        END IF;
        names := names || field.name;
    END LOOP;
    RETURN names;
END $$;
-- An index of the target that leads to a key's versions, or NULL.
CREATE FUNCTION scd2_engine.find_index(job scd2_engine.job) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT i.indexrelid FROM pg_index i WHERE i.indrelid = job.target AND i.indisvalid AND i.indpred IS NULL AND (
        SELECT count(DISTINCT a.attname) = cardinality(job.key) + 1
        FROM generate_series(0, least(cardinality(job.key), i.indnkeyatts - 1)) p
        JOIN pg_attribute a ON (a.attrelid, a.attnum, a.attcollation) = (i.indrelid, i.indkey[p], i.indcollation[p])
        JOIN pg_opclass c ON c.oid = i.indclass[p] AND c.opcdefault JOIN pg_am m ON m.oid = c.opcmethod AND m.amname = 'btree'
        WHERE CASE WHEN p < cardinality(job.key) THEN a.attname = ANY (job.key) ELSE a.attname = job.roles ->> 'valid_from' END)
        ORDER BY i.indexrelid LIMIT 1);
END $$;
CREATE FUNCTION scd2_engine.find_source(name text) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation regclass := to_regclass((SELECT string_agg(quote_ident(p), '.') FROM unnest(scd2_engine.parse_relation('source', name)) p));
BEGIN
    IF relation IS NULL THEN
        PERFORM scd2_engine.fail('undefined_table', format('source %s does not exist', name),
            'Sources are kept by name. Create it, or call scd2.define with the right one.');
    ELSIF (SELECT relkind NOT IN ('r', 'p', 'v', 'm', 'f') FROM pg_class WHERE oid = relation) THEN
        PERFORM scd2_engine.fail('wrong_object_type', format('source %s cannot be read', name),
            'Give a table, view, materialized view or foreign table.');
    END IF;
    RETURN relation;
END $$;
-- The truth of a stored flag, which is NULL if the column holds neither value. NULL if the role is not in use.
CREATE FUNCTION scd2_engine.flag_sql(job scd2_engine.job, role text, prefix text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN (scd2_engine.field_named(job.fields, job.roles ->> role)).base = 'boolean'::regtype THEN name
                        WHEN words = '{True,False}' THEN format(
                            'CASE WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{true,t,yes,y,on,1}'') THEN true WHEN %1$s OPERATOR(pg_catalog.=) ANY (''{false,f,no,n,off,0}'') THEN false END',
                            format('pg_catalog.lower(pg_catalog.btrim(%s))', name))
                        ELSE format('CASE WHEN %1$s OPERATOR(pg_catalog.=) %2$L THEN true WHEN %1$s OPERATOR(pg_catalog.=) %3$L THEN false END', name, words[1], words[2]) END
            FROM scd2_engine.flag_words(job, role) words, concat(prefix, quote_ident(job.roles ->> role)) name WHERE words IS NOT NULL);
END $$;
-- True and false as the column of a role stores them, or NULL if the role is not in use.
CREATE FUNCTION scd2_engine.flag_words(job scd2_engine.job, role text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    type  regtype := (scd2_engine.field_named(job.fields, job.roles ->> role)).base;
    words text[] := scd2_engine.parse_list('flag_values', job.options ->> 'flag_values');
BEGIN
    FOR i IN 1 .. coalesce(cardinality(words), 0) LOOP
        words[i] := CASE WHEN words[i] LIKE '"%' THEN scd2_engine.parse_name(words[i]) ELSE words[i] END;
    END LOOP;
    RETURN CASE WHEN type = 'boolean'::regtype THEN '{true,false}'
                WHEN type = ANY ('{int2,int4,int8}'::regtype[]) THEN CASE WHEN array_to_string(words, ',') ~ '^-?\d+,-?\d+$' THEN words ELSE '{1,0}' END
                WHEN type IS NOT NULL THEN coalesce(words, '{True,False}') END;
END $$;
-- How to read a row of the target, as SQL that means the same under any settings. scd2.stored_form describes the members.
CREATE FUNCTION scd2_engine.form_of(job scd2_engine.job, prefix text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    valid_from text := prefix || quote_ident(job.roles ->> 'valid_from');
    valid_to   text := prefix || quote_ident(job.roles ->> 'valid_to');
    open_from  text := scd2_engine.instant_sql(job.open_from, job.time_type);
    is_open    text := format('(%1$s IS NULL OR %1$s OPERATOR(pg_catalog.>=) %2$s)', valid_to, open_from);
    offset_sql text := scd2_engine.offset_sql(job);
    is_marker  text := coalesce(scd2_engine.flag_sql(job, 'is_deleted', prefix) || ' IS TRUE', 'false');
    has_offset boolean := job.options ? 'valid_to_offset';
BEGIN
    RETURN jsonb_build_object('valid_from', valid_from, 'is_open', is_open,
        'is_marker', CASE is_marker WHEN 'false' THEN is_marker ELSE '(' || is_marker || ')' END,
        'valid_to', format('CASE WHEN %1$s OPERATOR(pg_catalog.<) %2$s THEN (%1$s%3$s)::pg_catalog.%4$s END', valid_to, open_from,
                           CASE WHEN has_offset THEN ' OPERATOR(pg_catalog.+) ' || offset_sql END, (SELECT typname FROM pg_type WHERE oid = job.time_type)),
        'ends_after', format('(%s OPERATOR(pg_catalog.>) ((%%1$s)%s) OR %s)', replace(valid_to, '%', '%%'),
                             CASE WHEN has_offset THEN ' OPERATOR(pg_catalog.-) ' || offset_sql END, replace(is_open, '%', '%%')));
END $$;
-- Whether values of a type can be sorted. Others are compared by their text.
CREATE FUNCTION scd2_engine.has_order(type regtype) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN type = ANY ('{bool,int2,int4,int8,numeric,float8,text,varchar,uuid,date,timestamp,timestamptz,jsonb}'::regtype[])
        OR scd2_engine.try(format('SELECT NULL::%s ORDER BY 1', format_type(type, -1))) IS NULL;
END $$;
-- The scd_id of a change "c". dbt takes the md5 of the key's parts and the time, joined by "|", with NULL
-- as ''. So does this, except for keys whose joined text another key might share.
CREATE FUNCTION scd2_engine.id_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    custom     text := (scd2_engine.read_key_expression(job, 'scd_id_key', job.options ->> 'scd_id_key')).sql;
    separators text[] := '{|}' || ARRAY(SELECT replace(m[1], '''''', '''') FROM regexp_matches(custom, '''((?:[^'']|'''')*)''', 'g') m WHERE m[1] <> '');
    joined     text := scd2_engine.render(job, 'concat_ws(''|'', {keys|coalesce(c.@::text, '''')})');
    ambiguous  text;
BEGIN
    IF scd2_engine.has_subquery(custom) THEN
        PERFORM scd2_engine.fail('feature_not_supported', 'scd_id_key cannot have a subquery', 'Give an expression over the key''s columns.');
    ELSIF custom IS NOT NULL THEN
        joined := format('(SELECT %s::text FROM (SELECT %s) source)', custom, scd2_engine.render(job, '{keys|c.@ AS @name}'));
    END IF;
    SELECT string_agg(format(CASE s WHEN '' THEN 'c.k%s::text COLLATE "C" = %L' ELSE 'strpos(c.k%s::text COLLATE "C", %L) > 0' END, i, s), ' OR ') INTO ambiguous
    FROM unnest(job.key) WITH ORDINALITY k (name, i), scd2_engine.field_named(job.fields, k.name) f, pg_type t, unnest(separators || '{""}') s
    WHERE t.oid = f.base AND (s = '' OR cardinality(job.key) > 1 AND t.typcategory NOT IN ('N', 'D') AND f.base <> 'uuid'::regtype);
    RETURN format('md5(coalesce(%sCASE WHEN %s THEN NULL ELSE %s COLLATE "C" END, concat(%s) COLLATE "C") || ''|'' || c.at::%s::text)',
        -- dbt derives a marker's id from that of the version that it ends.
        CASE WHEN (job.vars -> 'inherits_id')::boolean THEN 'CASE WHEN c.gone THEN c.id END, ' END, ambiguous, joined,
        scd2_engine.render(job, '{keys|''|'', coalesce(octet_length(c.@::text), -1), ''|'', c.@::text COLLATE "C"}'), job.time_type);
END $$;
-- Matches the source's columns with the target's by name, and sorts them into the groups that the stages use.
CREATE FUNCTION scd2_engine.map_columns(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    appends    boolean := job.options ->> 'on_schema_change' = 'append_new_columns';
    is_current boolean := (job.vars -> 'current')::boolean;
    tracks     boolean := (job.vars -> 'tracks')::boolean;
    spent      jsonb := job.vars -> 'spent';
    start      scd2_engine.field;
    given      scd2_engine.field;
    field      scd2_engine.field;
    slot       scd2_engine.slot;
    name       text;
    is_stored  boolean;
    is_kept    boolean;
    is_cast    boolean;
    kept       text[] := '{}'::text[];
    seen       text;
    event_at   text;
    first      text;
    held_order text;
    spelling   text := '';
    ordering   text[] := '{}'::text[];
BEGIN
    job := scd2_engine.read_form(job);
    job.grain := job.options ->> 'grain';
    start := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    job.slots := '{}';
    FOREACH name IN ARRAY job.key || ARRAY(SELECT n FROM unnest(job.source_names) n WHERE n <> ALL (job.key)) || ARRAY(
        SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (job.source_names) AND n NOT IN (SELECT value FROM jsonb_each_text(job.roles)))
    LOOP
        given := scd2_engine.field_named(job.source_fields, name);
        field := scd2_engine.field_named(job.fields, name);
        is_stored := NOT field.is_generated AND NOT spent ? name;
        -- A column that a run would add counts in a preview too.
        is_kept := coalesce(is_stored, appends AND given.name IS NOT NULL AND NOT spent ? name);
        IF NOT is_kept THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has no column "%s" for %s', job.name, name, option),
                'Add the column, or call scd2.define with the names that the target has.')
            FROM unnest('{check_cols,overwrite_cols,update_cols,partial_cols}'::text[]) option WHERE job.vars -> 'lists' -> option ? name;
        END IF;
        CONTINUE WHEN NOT is_kept AND name <> ALL (job.order_by);
        IF is_stored IS NOT TRUE THEN
            field := given;
        END IF;
        kept := kept || CASE WHEN is_stored THEN name END;
        slot := scd2_engine.slot_of(CASE WHEN name = ANY (job.key) THEN 'k' ELSE 'v' END || cardinality(job.slots) + 1, field, given, is_stored IS TRUE, ARRAY(
            SELECT g FROM (SELECT name = ANY (job.key), is_kept AND name <> ALL (job.key) AND given.name IS NOT NULL) k (is_key, is_value),
                 LATERAL (SELECT is_value AND name = ANY (job.tracked), is_value AND name = ANY (job.overwritten), is_value AND name = ANY (job.updated),
                                 is_value AND name = ANY (job.partial), is_value AND job.tracked = '{}' AND name IS DISTINCT FROM job.roles ->> 'source'
                         ) l (is_tracked, is_overwritten, is_updated, is_partial, is_any),
                 LATERAL (VALUES ('columns', true), ('keys', is_key), ('values', NOT is_key), ('written', is_stored), ('scope', name = ANY (job.scope)),
                                 ('updatable', is_stored AND NOT field.is_identity), ('identities', is_stored AND field.is_identity),
                                 ('departed', given.name IS NULL), ('present', NOT is_key AND given.name IS NOT NULL),
                                 ('dump_time', is_value AND NOT is_tracked AND name = (job.updated_at).bare), ('tracked', is_tracked), ('alike', is_tracked OR NOT tracks AND is_value AND name = ANY (job.starred)),
                                 ('overwritten', is_overwritten), ('updated', is_updated), ('not_listed', NOT (is_key OR is_overwritten OR is_updated)),
                                 ('not_updated', NOT (is_key OR is_updated)), ('partial', is_partial), ('not_partial', NOT (is_key OR is_partial)),
                                 ('inherited', is_partial AND NOT (is_overwritten OR is_updated)),
                                 ('partial_overwritten', is_partial AND is_overwritten), ('partial_updated', is_partial AND is_updated),
                                 ('full_overwritten', is_overwritten AND NOT is_partial), ('full_updated', is_updated AND NOT is_partial),
                                 ('state', is_tracked OR is_partial AND NOT (is_overwritten OR is_updated)),
                                 ('compared', is_tracked OR is_overwritten OR is_updated OR is_any),
                                 ('observed', is_tracked OR is_overwritten OR is_updated OR is_any),
                                 ('order_by', name = ANY (job.order_by)), ('ordered', name = ANY (job.order_by))) v (g, is_in)
            WHERE is_in));
        IF 'partial' = ANY (slot.groups) THEN
            slot.unchanged := coalesce(scd2_engine.unchanged_sql(slot.alias, field.base, job.options ->> 'unchanged_value'), 'false');
        END IF;
        -- Equal values may differ in their bytes, and the choice between them must not be left to chance.
        spelling := spelling || CASE WHEN field.base = 'numeric'::regtype AND field.base_typmod < 0 THEN format(', scale(%s) NULLS FIRST', slot.alias)
                                     WHEN field.base IN ('real'::regtype, 'float8'::regtype) THEN format(', (%1$s = 0 AND %1$s::text = ''-0'') NULLS FIRST', slot.alias)
                                     WHEN slot.equal <> '=' OR field.base IN ('interval'::regtype, 'jsonb'::regtype) OR field.base = 'bpchar'::regtype AND field.base_typmod < 0
                                       OR slot.plain = slot.alias AND (SELECT typcategory IN ('A', 'C', 'R') FROM pg_type WHERE oid = field.base)
                                       OR EXISTS (SELECT FROM pg_collation WHERE oid = field.collation_id AND NOT collisdeterministic)
                                     THEN format(', concat(%s) COLLATE "C"', slot.alias) ELSE '' END;
        job.slots := job.slots || slot;
    END LOOP;

    PERFORM scd2_engine.fail('feature_not_supported', 'first_valid_from cannot have a subquery', 'Give an expression over single columns, and do any lookup in a view.')
    WHERE scd2_engine.has_subquery((job.first_valid_from).sql);
    is_cast := (job.updated_at).type <> start.base OR start.base_typmod >= 0 AND (job.updated_at).typmod NOT BETWEEN 0 AND start.base_typmod;
    -- All the rows of a day are cast to its start, and a range within the day must find them.
    IF is_cast AND start.base = 'date'::regtype AND job.grain IN ('none', 'minute', 'hour') AND job.strategy <> 'periods' THEN
        job.grain := 'day';
    END IF;
    first := (job.first_valid_from).sql || '::' || (job.vars ->> 'start_type');
    seen := CASE WHEN (job.updated_at).bare = ANY (kept) THEN (job.updated_at).sql
                 ELSE coalesce(job.vars ->> 'updated_at_column', CASE WHEN (job.updated_at).columns <@ kept THEN (job.updated_at).sql END) END;
    event_at := CASE WHEN job.time_columns <@ kept THEN (job.updated_at).sql ELSE seen END || '::' || (job.vars ->> 'start_type');
    job.slots := job.slots || ARRAY(
        SELECT ROW(alias, alias, format('%s::%s', source, type), format('%s::%s', coalesce(stored, 'NULL'), type), type, alias, '=', NULL,
                   '{columns,values,present,not_listed,not_updated,not_partial}' || groups::text[])::scd2_engine.slot
        FROM (VALUES
            ('seen', (job.updated_at).sql, seen, (job.updated_at).type::text,
             CASE WHEN job.strategy = 'timestamp' THEN '{observed}' WHEN is_cast THEN '{ordered}' ELSE '{}' END, is_cast OR is_current OR job.strategy = 'periods'),
            ('loaded', (job.loaded_at).sql, CASE WHEN (job.loaded_at).bare = ANY (kept) THEN (job.loaded_at).sql END, (job.loaded_at).type::text, '{ordered}', true),
            ('first_start', first, CASE WHEN (job.first_valid_from).columns <@ kept THEN first END, job.vars ->> 'clock', '{}', true),
            ('period_end', format('(CASE WHEN %1$s::%2$s < %3$s THEN %1$s::%2$s ELSE ''infinity'' END)', (job.valid_until).sql, job.vars ->> 'start_type', job.vars ->> 'open_from'), NULL,
             job.vars ->> 'clock', '{}', job.options ? 'valid_until'),
            ('id', 'NULL', job.vars ->> 'scd_id_column', 'text', '{}', is_current AND job.roles ?& '{scd_id,is_deleted}')
        ) helpers (alias, source, stored, type, groups, is_needed) WHERE is_needed AND source IS NOT NULL);

    -- What decides among the rows of one instant. A stored row is judged only by as much of it as it holds.
    SELECT coalesce(array_agg(format(', %s%s NULLS FIRST', alias, CASE WHEN d THEN ' DESC' END) ORDER BY place), '{}'),
           string_agg(format(', %s%s NULLS FIRST', alias, CASE WHEN d THEN ' DESC' END), '' ORDER BY place) FILTER (WHERE is_held)
    INTO ordering, held_order
    FROM (SELECT *, bool_and(is_own) OVER (ORDER BY place) AS is_held FROM (
        SELECT s.alias, o.d, o.i AS place, s.name = ANY (kept) IS TRUE AS is_own
        FROM unnest(job.order_by, job.descending) WITH ORDINALITY o (n, d, i) JOIN unnest(job.slots) s ON s.name = o.n AND 'order_by' = ANY (s.groups)
        UNION ALL SELECT 'seen', false, 0, (job.updated_at).bare = ANY (kept) IS TRUE WHERE is_cast AND job.strategy <> 'periods'
        UNION ALL SELECT 'seen', false, 998, false WHERE job.strategy = 'periods'
        UNION ALL SELECT 'loaded', false, 999, (job.loaded_at).bare = ANY (kept) IS TRUE WHERE job.options ? 'loaded_at') k) o;

    job.vars := job.vars || jsonb_build_object(
        'source', CASE cardinality(job.parts) WHEN 1 THEN job.parts[1] ELSE format('(SELECT * FROM %s) source', array_to_string(job.parts, ' UNION ALL SELECT * FROM ')) END,
        'time', CASE WHEN is_cast THEN format('%s::%s', (job.updated_at).sql, job.vars ->> 'start_type') ELSE (job.updated_at).sql END,
        'has_parts', cardinality(job.parts) > 1, 'is_cast', is_cast IS TRUE, 'deleted_when', coalesce((job.deleted_when).sql, 'false'),
        'seen', CASE WHEN job.options ? 'updated_at' AND (is_cast OR is_current) THEN 'c.seen' END, 'inherits_id', is_current AND job.roles ? 'is_deleted',
        'order', array_to_string(ordering, ''), 'stored_order', coalesce(', is_source OR NOT gone' || held_order, ''),
        'tie_order', (SELECT coalesce(string_agg(format(', %s NULLS FIRST', plain), '' ORDER BY 'compared' <> ALL (groups), ordinality), '')
                      FROM unnest(job.slots) WITH ORDINALITY s WHERE alias LIKE 'v%' AND NOT groups && '{departed,order_by}'
                        AND (s.name IS DISTINCT FROM (job.updated_at).bare OR is_cast)) || spelling,
        'compared_names', (SELECT format('%L::text[]', '{""}' || array_agg(s.name)) FROM unnest(job.slots) s WHERE 'compared' = ANY (groups)),
        'partial_names', (SELECT format('%L::text[]', '{""}' || array_agg(s.name)) FROM unnest(job.slots) s WHERE 'partial' = ANY (groups)),
        -- A dump's row is just its key, its tracked values and its time, and equal ones are the same.
        'is_plain_dump', job.strategy = 'dumps' AND job.tracked <> '{}' AND spelling = '' AND cardinality(job.parts) = 1 AND job.options ->> 'on_tie' = 'error'
            AND NOT job.options ?| '{order_by,deleted_when,delete_scope}'
            AND (SELECT bool_and(plain = alias AND groups && '{keys,tracked,dump_time}') FROM unnest(job.slots)),
        'stores_first', (job.first_valid_from).columns <@ kept IS TRUE, 'first_valid_from', job.options ? 'first_valid_from', 'event_at', event_at,
        -- Current state need not hold a first version's own instant, but goes by it if it does.
        'holds_events', job.options ? 'first_valid_from' AND (event_at IS NOT NULL OR NOT is_current));
    job := scd2_engine.map_roles(job);
END $$;
-- Adds the bookkeeping columns, each with its value for a change "c", and what a change keeps of the stored row "s".
CREATE FUNCTION scd2_engine.map_roles(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    deleted text[] := scd2_engine.flag_words(job, 'is_deleted');
    is_open text[] := scd2_engine.flag_words(job, 'is_current');
    id      text := CASE WHEN job.roles ? 'scd_id' THEN scd2_engine.id_sql(job) END;
BEGIN
    job.slots := job.slots || ARRAY(
        SELECT ROW(r.role, f.name, format('(%s)::%s', r.value, format_type(f.base, CASE WHEN f.base::text LIKE 'char%' THEN -1 ELSE f.base_typmod END)), NULL, NULL, NULL, NULL, NULL,
                   CASE WHEN r.role IN ('valid_to', 'is_current', 'version_number', 'written_at') THEN '{roles,ending}' ELSE '{roles}' END::text[])::scd2_engine.slot
        FROM (VALUES
            ('valid_from', 'c.starts'),
            ('valid_to', format('CASE WHEN c.until < ''infinity'' THEN c.until%s ELSE %s END',
                                CASE WHEN job.options ? 'valid_to_offset' THEN ' - ' || scd2_engine.offset_sql(job) END,
                                CASE WHEN job.options ? 'valid_to_current' THEN job.vars ->> 'open_from' ELSE 'NULL' END)),
            ('is_deleted', format('CASE WHEN c.gone THEN %L ELSE %L END', deleted[1], deleted[2])),
            ('is_current', format('CASE c.until WHEN ''infinity'' THEN %L ELSE %L END', is_open[1], is_open[2])),
            -- Facts may hold an id, so it changes only with its event.
            ('scd_id', format('CASE WHEN c.at = c.old_at THEN c.old_id ELSE %s END', id)),
            -- A version that begins at as_of still records the source's own time, as in dbt.
            ('updated_at', format('CASE WHEN c.at = c.old_at AND NOT c.is_source THEN c.old_updated WHEN NOT c.gone AND %1$s IS NOT NULL THEN %1$s::%2$s ELSE c.at::%2$s END',
                                  coalesce(job.vars ->> 'seen', 'c.at'), (scd2_engine.field_named(job.fields, job.roles ->> 'updated_at')).base)),
            ('version_number', 'c.number'),
            ('written_at', scd2_engine.instant_sql(job.clock, 'timestamptz'))) r (role, value),
            scd2_engine.field_named(job.fields, job.roles ->> r.role) f
        WHERE job.roles ? r.role) || ARRAY(
        SELECT ROW(alias, NULL, value, stored, type, NULL, NULL, NULL, CASE WHEN stored IS NULL THEN '{old}' ELSE '{old,old_roles}' END::text[])::scd2_engine.slot
        FROM (VALUES ('place_table', 's.place_table', NULL, 'oid'), ('place', 's.place', NULL, 'tid'), ('old_at', 's.at', NULL, job.vars ->> 'clock'),
                     ('old_starts', 's.starts', NULL, job.vars ->> 'clock'), ('old_until', 's.until', NULL, job.vars ->> 'clock'),
                     ('old_number', CASE WHEN job.roles ? 'version_number' THEN 's.old_number' END, NULL, 'bigint'),
                     ('old_identities', nullif(scd2_engine.render(job, 'ROW({identities|s.@})::text'), 'ROW()::text'), NULL, 'text'),
                     ('old_id', CASE WHEN job.roles ? 'scd_id' THEN 's.old_id' END, (job.vars ->> 'scd_id_column') || '::text', 'text'),
                     ('old_updated', CASE WHEN job.roles ? 'updated_at' THEN 's.old_updated' END, job.vars ->> 'updated_at_column',
                      (scd2_engine.field_named(job.fields, job.roles ->> 'updated_at')).base::text)) o (alias, value, stored, type)
        WHERE value IS NOT NULL);
END $$;
-- A FROM item named "source" that has these columns and nothing else.
CREATE FUNCTION scd2_engine.null_row(fields scd2_engine.field[], names text[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('(SELECT %s LIMIT 0) source', string_agg(format('NULL::%s AS %I', scd2_engine.type_sql(base, base_typmod, collation_id), name), ', '))
            FROM unnest(fields) WHERE name = ANY (names));
END $$;
-- valid_to_offset as a fixed length, whatever the time zone.
CREATE FUNCTION scd2_engine.offset_sql(job scd2_engine.job) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('''%s seconds''::pg_catalog.interval', trim_scale(extract(epoch FROM coalesce((job.options ->> 'valid_to_offset')::interval, '0'))))
$$;
-- Locks and describes the source, and leaves the options that name its columns in their usual spelling.
-- Unlike a new definition, a stored one may list columns that have left the source.
CREATE FUNCTION scd2_engine.open_source(INOUT job scd2_engine.job, is_stored boolean) LANGUAGE plpgsql AS $$
DECLARE
    option     text;
    items      text[];
    names      text[];
    expression scd2_engine.expression;
    lists      jsonb := '{}'::jsonb;
    missing    jsonb := '{}'::jsonb;
    used       text[];
    spent      text[] := '{}'::text[];
BEGIN
    IF job.options ? 'source_query' THEN
        job.labels := '{source_query}';
        SELECT ARRAY[item], fields INTO job.parts, job.source_fields FROM scd2_engine.read_query(job.options ->> 'source_query', job.writes);
    ELSE
        job.labels := scd2_engine.parse_list('source', job.options ->> 'source');
        job := scd2_engine.align_sources(job);
    END IF;
    names := ARRAY(SELECT name FROM unnest(job.source_fields));
    IF job.roles ? 'source' THEN
        job.source_fields := job.source_fields || ROW(job.roles ->> 'source', 'text', -1, 'text', -1, '"default"'::regcollation, false, false, true)::scd2_engine.field;
    END IF;
    job.source_names := ARRAY(SELECT name FROM unnest(job.source_fields));
    PERFORM scd2_engine.refuse_role_names(job, names) WHERE job.roles ->> 'source' = ANY (names);

    job.key := scd2_engine.find_columns(job, 'key', scd2_engine.parse_list('key', job.options ->> 'key'));
    items := coalesce(scd2_engine.parse_list('order_by', job.options ->> 'order_by'), '{}');
    job.descending := ARRAY(SELECT i ~* '\sdesc$' FROM unnest(items) i);
    job.order_by := scd2_engine.find_columns(job, 'order_by', ARRAY(SELECT regexp_replace(i, '\s+(asc|desc)$', '', 'i') FROM unnest(items) i));
    job.options := job.options || jsonb_strip_nulls(jsonb_build_object('key', scd2_engine.name_list(job.key), 'order_by', (
        SELECT string_agg(quote_ident(n) || CASE WHEN d THEN ' DESC' ELSE '' END, ', ') FROM unnest(job.order_by, job.descending) o (n, d))));
    used := job.key || job.order_by || (job.roles ->> 'source');

    FOREACH option IN ARRAY '{updated_at,loaded_at,deleted_when,first_valid_from,valid_until}'::text[] LOOP
        CONTINUE WHEN NOT job.options ? option;
        expression := scd2_engine.read_expression(option, job.options ->> option, job.source_fields, job.source_names);
        job.options := job.options || jsonb_build_object(option, coalesce(quote_ident(expression.bare), btrim(job.options ->> option, E' \t\n\r\f')));
        used := used || expression.columns;
        IF option = 'deleted_when' THEN
            PERFORM scd2_engine.require_boolean(option, expression);
        ELSIF expression.type <> ALL ('{timestamptz,timestamp,date}'::regtype[]) THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('%s "%s" is of type %s, not timestamptz, timestamp or date', option, job.options ->> option, expression.type),
                format('Give an expression that converts it, such as %s.',
                       CASE option WHEN 'first_valid_from' THEN repeat('$', 2) || 'date ''1900-01-01''' || repeat('$', 2) ELSE 'to_timestamp(ts_ms / 1000.0)' END));
        END IF;
        CASE option
            WHEN 'updated_at' THEN job.updated_at := expression;
            WHEN 'loaded_at' THEN job.loaded_at := expression;
            WHEN 'deleted_when' THEN job.deleted_when := expression;
            WHEN 'first_valid_from' THEN job.first_valid_from := expression;
            ELSE job.valid_until := expression;
        END CASE;
    END LOOP;
    job.time_columns := (job.updated_at).columns;

    FOREACH option IN ARRAY '{ignore_cols,overwrite_cols,update_cols,check_cols,partial_cols,delete_scope}'::text[] LOOP
        items := coalesce(scd2_engine.parse_list(option, job.options ->> option), '{}');
        names := scd2_engine.find_columns(job, option, CASE WHEN option IN ('check_cols', 'partial_cols') THEN array_remove(items, '*') ELSE items END,
                                          is_stored AND option <> 'delete_scope');
        IF job.options ? option AND NOT is_stored THEN
            job.options := job.options || jsonb_build_object(option, concat_ws(', ', CASE WHEN '*' = ANY (items) THEN '*' END, nullif(scd2_engine.name_list(names), '')));
        END IF;
        lists := lists || jsonb_build_object(option, names, option || '*', '*' = ANY (items));
        missing := missing || jsonb_build_object(option, ARRAY(
            SELECT scd2_engine.parse_name(i) FROM unnest(array_remove(items, '*')) i WHERE scd2_engine.match_name(i, job.source_names) IS NULL));
    END LOOP;
    SELECT coalesce(array_agg(n) FILTER (WHERE (lists -> 'check_cols' ? n OR (lists -> 'check_cols*')::boolean AND is_starred) AND NOT lists -> 'ignore_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE is_starred), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'overwrite_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'update_cols' ? n), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'partial_cols' ? n OR (lists -> 'partial_cols*')::boolean AND (is_starred OR is_listed)), '{}'),
           coalesce(array_agg(n) FILTER (WHERE lists -> 'delete_scope' ? n), '{}')
    INTO job.tracked, job.starred, job.overwritten, job.updated, job.partial, job.scope
    FROM unnest(job.source_names) n, LATERAL (SELECT lists -> 'overwrite_cols' ? n OR lists -> 'update_cols' ? n) l (is_listed),
         LATERAL (SELECT array_position(used, n) IS NULL AND NOT lists -> 'ignore_cols' ? n AND NOT is_listed) s (is_starred);
    -- The bare columns of a period's bounds are not stored a second time.
    spent := ARRAY(SELECT n FROM unnest(ARRAY[(job.updated_at).bare, (job.valid_until).bare]) n WHERE job.strategy = 'periods' AND n <> ALL (job.key || job.tracked));
    job.stored_names := ARRAY(SELECT n FROM unnest(job.source_names) n WHERE n <> ALL (spent));
    PERFORM scd2_engine.refuse_role_names(job, array_remove(job.stored_names, job.roles ->> 'source'));
    job.vars := job.vars || jsonb_build_object('lists', lists, 'missing', missing, 'spent', spent);
END $$;
-- Vets a user's expression over some columns. It is parsed in two kinds of brackets, so it can reach out of neither.
CREATE FUNCTION scd2_engine.read_expression(option text, fragment text, fields scd2_engine.field[], names text[])
RETURNS scd2_engine.expression LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    hint   text := format('It can use: %s.', scd2_engine.name_list(names));
    item   text;
    error  jsonb;
    result scd2_engine.expression;
BEGIN
    result.bare := scd2_engine.match_name(btrim(fragment, E' \t\n\r\f'), names);
    IF result.bare IS NULL THEN
        item := scd2_engine.null_row(fields, names);
        error := scd2_engine.try(format(E'SELECT %s\nFROM %s', fragment, item));
        IF error ->> 'code' = '42P11' THEN
            error := jsonb_build_object('code', '42601', 'message', 'syntax error at or near ";"');
        END IF;
        PERFORM scd2_engine.refuse_fragment(error, option, fragment,
                                            CASE error ->> 'code' WHEN '42601' THEN 'Give a column or one SQL expression.' ELSE hint END);
        error := coalesce(scd2_engine.try(format(E'SELECT FROM %s WHERE CASE WHEN true THEN %s\nEND IS NULL', item, fragment)),
                          scd2_engine.try(format(E'SELECT FROM %s WHERE (%s\n) IS NULL', item, fragment)));
        IF error ->> 'code' IN ('42601', '42P11') THEN
            PERFORM scd2_engine.fail('syntax_error', format('%s is not one expression', option),
                                     'Give a column or one SQL expression.', 'Its text is: ' || fragment);
        END IF;
        PERFORM scd2_engine.refuse_fragment(error, option, fragment, hint);
        result.sql := format(E'(%s\n)', fragment);
        -- It uses the columns without which it cannot be parsed.
        result.columns := ARRAY(
            SELECT n FROM unnest(names) n
            WHERE CASE WHEN strpos(lower(replace(fragment, '""', '"')), lower(n)) > 0 THEN scd2_engine.try(
                format('SELECT %s FROM %s', result.sql, scd2_engine.null_row(fields, array_remove(names, n)))) IS NOT NULL END);
        result.bare := scd2_engine.match_name(
            substring(fragment FROM '(?i)^[\s(]*(?:source\.)?("(?:[^"]|"")+"|\w+)[\s)]*(?:--[^\n]*\s*)?$'), result.columns);
    END IF;
    IF result.bare IS NULL THEN
        EXECUTE format('SELECT pg_typeof((SELECT %s FROM %s))', result.sql, item) INTO result.type;
        SELECT base, base_typmod INTO result.type, result.typmod FROM scd2_engine.base_of(result.type, -1);
        RETURN result;
    END IF;
    RETURN (SELECT ROW(format('(%I)', name), base, base_typmod, name, ARRAY[name])::scd2_engine.expression
            FROM scd2_engine.field_named(fields, result.bare));
END $$;
-- Looks at the target's key and bookkeeping columns. It needs no source.
CREATE FUNCTION scd2_engine.read_form(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    at     timestamp;
    times  regtype[] := '{timestamptz,timestamp,date}'::regtype[];
    words  regtype[] := '{text,varchar,bpchar}'::regtype[];
    counts regtype[] := '{int2,int4,int8}'::regtype[];
    role   record;
    field  scd2_engine.field;
    clock  text;
    until  text;
    form   jsonb;
BEGIN
    job.fields := scd2_engine.fields_of(job.target);
    job.time_type := (scd2_engine.field_named(job.fields, job.roles ->> 'valid_from')).base;
    job.slots := '{}';
    FOR role IN
        SELECT r.*, job.roles ->> r.name AS column_name FROM (VALUES
            ('valid_from', times, 'timestamptz, timestamp or date'), ('valid_to', ARRAY[job.time_type], 'that of valid_from'),
            ('is_deleted', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('is_current', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('scd_id', words || 'uuid'::regtype, 'text or uuid'), ('updated_at', times, 'timestamptz, timestamp or date'),
            ('version_number', counts, 'an integer'), ('written_at', times, 'timestamptz, timestamp or date')) r (name, types, wanted)
        WHERE job.roles ? r.name
        UNION ALL SELECT 'the key', NULL, NULL, k FROM unnest(job.key) k
    LOOP
        field := scd2_engine.field_named(job.fields, role.column_name);
        IF field.name IS NULL OR field.is_generated THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has no column "%s" for %s', job.name, role.column_name, role.name),
                'Add the column, or call scd2.define with the names that the target has.');
        ELSIF field.base <> ALL (role.types) THEN
            PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" is of type %s', field.name, job.name, field.base),
                format('The type of %s must be %s.', role.name, role.wanted));
        ELSIF role.name = 'the key' THEN
            job.slots := job.slots || scd2_engine.slot_of('k' || cardinality(job.slots) + 1, field, NULL, true, '{keys,columns,written}');
        ELSIF role.name <> 'valid_from' THEN
            job.vars := job.vars || jsonb_build_object(role.name, true, role.name || '_name', quote_literal(field.name),
                                                       role.name || '_column', 'source.' || quote_ident(field.name));
        END IF;
    END LOOP;

    job.open_from := scd2_engine.round_to(job, 'valid_to', coalesce(
        scd2_engine.read_instant(job.options ->> 'valid_to_current', 'valid_to_current', job.time_type), 'infinity'));
    job.expired := scd2_engine.to_clock(scd2_engine.instant_of(job.state -> 'expired_before'), job.time_type);
    -- Expired time ends with the first instant that begins a bucket, and that valid_from can hold.
    IF isfinite(job.expired) THEN
        field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
        -- Where the clock skips midnight, the day begins at 01:00, and none of it has expired.
        FOREACH at IN ARRAY ARRAY[job.expired, scd2_engine.earliest_clock(scd2_engine.instant_of(job.state -> 'expired_before'), job.time_type)] LOOP
            job.expired := scd2_engine.round_to(job, 'valid_from', at - interval '1 us' + CASE WHEN field.base = 'date'::regtype THEN '1 day'
                WHEN field.base_typmod BETWEEN 0 AND 5 THEN interval '0.5 second' / 10 ^ field.base_typmod ELSE '1 us' END);
            job.expired := upper(scd2_engine.widen(job, '-infinity', job.expired));
            EXIT WHEN job.expired = at;
        END LOOP;
    END IF;
    clock := CASE job.time_type WHEN 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END;
    form := scd2_engine.form_of(job, 'source.');
    until := format('coalesce(%s::%s, ''infinity'')', CASE WHEN job.options ?| '{valid_to_current,valid_to_offset}' THEN form ->> 'valid_to'
                                                           ELSE job.vars ->> 'valid_to_column' END, clock);
    form := form || jsonb_build_object('is_sound', coalesce('(' || scd2_engine.flag_sql(job, 'is_current', 'source.') || ' IS NOT DISTINCT FROM ' || (form ->> 'is_open') || ')', 'true'));
    field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    job.vars := job.vars || form || jsonb_build_object(
        'target', scd2_engine.qualified(job.target), 'name', quote_literal(job.name), 'time_type', job.time_type, 'clock', clock, 'until', until,
        'start_type', format_type(field.base, field.base_typmod),
        'valid_from_name', quote_literal(job.roles ->> 'valid_from'), 'open_from', scd2_engine.instant_sql(job.open_from, job.time_type),
        'offset', scd2_engine.offset_sql(job), 'has_offset', job.options ? 'valid_to_offset', 'offset_text', quote_nullable(job.options ->> 'valid_to_offset'),
        'key_names', quote_literal(scd2_engine.name_list(job.key)),
        'key_text', format('scd2_engine.key_text(%L%s)', scd2_engine.name_list(job.key), scd2_engine.render(job, '{keys:, CASE WHEN num_nulls(@) = 0 THEN concat(@) END}')),
        'stored_form', format('%s::%s AS starts, %s AS until, %s AS gone, %s AS is_sound, %s AS is_unreadable, %s::bigint AS old_number, source.tableoid AS place_table, source.ctid AS place',
                              form ->> 'valid_from', clock, until, form ->> 'is_marker', form ->> 'is_sound',
                              coalesce('num_nulls(' || (job.vars ->> 'is_deleted_column') || ') < num_nulls(' || scd2_engine.flag_sql(job, 'is_deleted', 'source.') || ')', 'false'),
                              coalesce(job.vars ->> 'version_number_column', 'NULL')));
END $$;
-- The same for one over the key, which must mean the same on a source row and on a stored one.
CREATE FUNCTION scd2_engine.read_key_expression(job scd2_engine.job, option text, fragment text) RETURNS scd2_engine.expression
LANGUAGE plpgsql STABLE AS $$
DECLARE
    result scd2_engine.expression := scd2_engine.read_expression(option, fragment, job.fields, job.key);
BEGIN
    -- With a column of that name, "source" no longer stands for the row.
    IF 'source' <> ALL (job.key) AND fragment ~* '\msource\M' AND (fragment ~* '\msource\s*\.\s*\*' OR scd2_engine.try(format(
        'SELECT %s FROM %s, (SELECT 1 AS source, 2 AS source) s', result.sql, scd2_engine.null_row(job.fields, job.key))) IS NOT NULL) THEN
        PERFORM scd2_engine.fail('invalid_column_reference', format('%s refers to the whole row', option),
            format('It can use: %s.', scd2_engine.name_list(job.key)), 'Its text is: ' || fragment);
    END IF;
    RETURN result;
END $$;
-- Vets a source_query, and gives it as a FROM item with its columns.
CREATE FUNCTION scd2_engine.read_query(query text, writes boolean, OUT item text, OUT fields scd2_engine.field[]) LANGUAGE plpgsql AS $$
DECLARE
    hint  text := 'Give a single SELECT that neither writes nor locks rows.';
    bare  text := btrim(query, E' \t\n\r\f');
    error jsonb := scd2_engine.try(query);
    plan  jsonb;
    names text[];
BEGIN
    -- A semicolon ends the query if what stands before it is one.
    FOR i IN 1 .. length(query) - length(replace(query, ';', '')) LOOP
        CONTINUE WHEN array_to_string((string_to_array(query, ';'))[i + 1:], ';') !~ '^(\s|;|--[^\n]*|/\*.*\*/)*$';
        CONTINUE WHEN scd2_engine.try(array_to_string((string_to_array(query, ';'))[:i], ';')) IS NOT NULL;
        bare := btrim(array_to_string((string_to_array(query, ';'))[:i], ';'), E' \t\n\r\f');
        EXIT;
    END LOOP;
    item := format(E'(%s\n) source', bare);
    IF error IS NULL OR error ->> 'message' LIKE '%SELECT INTO%' THEN
        error := scd2_engine.try('SELECT * FROM ' || item);
        IF error IS NULL THEN
            EXECUTE 'EXPLAIN (FORMAT json) SELECT * FROM ' || item INTO plan;
        ELSIF error ->> 'code' = '42601' AND bare !~* '\minto\M' THEN
            error := '{"code": "42P11"}';
        END IF;
    END IF;
    IF error ->> 'code' = '42P11' OR plan @? '$.** ? (@."Node Type" == "LockRows")' THEN
        PERFORM scd2_engine.fail('syntax_error', 'source_query is not one read-only SELECT', hint, 'Its text is: ' || bare);
    END IF;
    PERFORM scd2_engine.refuse_fragment(error, 'source_query', bare, hint);

    EXECUTE format('SELECT ARRAY(SELECT json_object_keys(to_json(r.*))) FROM (SELECT source.* FROM (SELECT) one LEFT JOIN %s ON false) r', item) INTO names;
    PERFORM scd2_engine.fail('duplicate_column', format('source_query has two columns named "%s"', n), 'Rename one with AS.')
    FROM unnest(names) n GROUP BY n HAVING count(*) > 1;
    -- Only a relation shows lengths and precisions, and a call that reads may be on a standby.
    IF writes THEN
        BEGIN
            EXECUTE 'CREATE TEMP VIEW scd2_shape AS SELECT * FROM ' || item;
        EXCEPTION WHEN invalid_table_definition THEN
            PERFORM scd2_engine.fail(SQLSTATE, SQLERRM, 'Cast the column in the source to a type that a table can hold, or leave it out.');
        END;
        fields := scd2_engine.fields_of(to_regclass('pg_temp.scd2_shape'));
        EXECUTE 'DROP VIEW pg_temp.scd2_shape';
        RETURN;
    END IF;
    EXECUTE format('SELECT ARRAY(SELECT ROW(name, type, NULL, base, base_typmod, coalesce(to_regcollation(c)::oid, 0), false, false, false)::scd2_engine.field
                                 FROM (VALUES %s) v (name, type, c), scd2_engine.base_of(type, -1)) FROM (SELECT) one LEFT JOIN %s ON false',
                   (SELECT string_agg(format('(%1$L, pg_typeof(source.%1$I), pg_collation_for(source.%1$I::text))', n), ', ') FROM unnest(names) n), item)
        INTO fields;
END $$;
-- Restates an error from scd2_engine.try, if there is one, as one about an option.
CREATE FUNCTION scd2_engine.refuse_fragment(error jsonb, option text, fragment text, hint text) RETURNS boolean LANGUAGE sql STABLE STRICT AS $$
    SELECT scd2_engine.fail(error ->> 'code', format('%s is not valid: %s', option, error ->> 'message'),
                            coalesce(error ->> 'hint', hint), coalesce(error ->> 'detail', 'Its text is: ' || fragment))
$$;
CREATE FUNCTION scd2_engine.refuse_role_names(job scd2_engine.job, names text[]) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('duplicate_column', format('the source has a column "%s", which the target needs for bookkeeping', value),
                                    format('Choose another name with column_names => ''{"%s": "..."}''.', key))
            FROM jsonb_each_text(job.roles) WHERE value = ANY (names));
END $$;
CREATE FUNCTION scd2_engine.require_boolean(option text, expression scd2_engine.expression) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('datatype_mismatch', format('%s is of type %s, not boolean', option, expression.type),
                                    'Give a condition, such as $' || '$status = ''x''$' || '$.')
            WHERE expression.type <> 'boolean'::regtype);
END $$;
-- The clauses that give the bookkeeping times the new type of updated_at, if they have its old one.
-- Left as dates, they would keep one version a day.
CREATE FUNCTION scd2_engine.retime_sql(job scd2_engine.job, old_type regtype) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT ARRAY(SELECT scd2_engine.retype_sql(job, f.name, (job.updated_at).type, -1, 0) FROM unnest(scd2_engine.fields_of(job.target)) f
                         WHERE f.name IN (job.roles ->> 'valid_from', job.roles ->> 'valid_to', job.roles ->> 'updated_at')
                           AND f.type = old_type AND old_type <> (job.updated_at).type));
END $$;
-- The clause of ALTER TABLE that widens a column, unless a view is in the way.
CREATE FUNCTION scd2_engine.retype_sql(job scd2_engine.job, name text, type regtype, typmod int, collation_id oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM scd2_engine.fail('dependent_objects_still_exist',
        format('cannot widen column "%s" of target "%s" to %s, because view %s uses it', name, job.name, format_type(type, typmod),
               views), 'Drop the view, merge, and create it again.')
    FROM scd2_engine.views_on(job.target, name) views WHERE job.writes AND views IS NOT NULL;
    RETURN format('ALTER %I TYPE %s', name, scd2_engine.type_sql(type, typmod, collation_id));
END $$;
-- An instant as the column of a role would store it.
CREATE FUNCTION scd2_engine.round_to(job scd2_engine.job, role text, INOUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    field scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> role);
BEGIN
    IF field.base = 'date'::regtype THEN
        at := at::date;
    ELSIF field.base_typmod >= 0 THEN
        EXECUTE format('SELECT $1::timestamp(%s)', field.base_typmod) INTO at USING at;
    END IF;
END $$;
-- The column of the statement for a stored column, or for one that a run would add. "given" is the source's.
CREATE FUNCTION scd2_engine.slot_of(alias text, field scd2_engine.field, given scd2_engine.field, is_stored boolean, groups text[])
RETURNS scd2_engine.slot LANGUAGE plpgsql STABLE AS $$
DECLARE
    slot  scd2_engine.slot;
    value text := 'source.' || quote_ident(field.name);
    loose text := substring(format_type(field.base, NULL) FROM '^(character|bit)');
BEGIN
    slot := ROW(alias, field.name, value, value, scd2_engine.type_sql(field.base, field.base_typmod, field.collation_id), alias, '=', NULL, groups);
    IF NOT scd2_engine.has_order(field.base) THEN
        slot.plain := alias || '::text';
    ELSIF field.base::oid >= 16384 THEN
        -- The type's own equality need not be on the search path.
        slot.equal := coalesce((SELECT format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
                                FROM pg_opclass c JOIN pg_amop a ON (a.amopfamily, a.amoplefttype, a.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
                                JOIN pg_operator o ON o.oid = a.amopopr JOIN pg_am m ON m.oid = c.opcmethod
                                WHERE c.opcdefault AND c.opcintype = field.base AND m.amname = 'btree' AND a.amopstrategy = 3), '=');
    END IF;
    slot.stored := CASE WHEN NOT is_stored THEN 'NULL::' || slot.type WHEN field.type <> field.base THEN format('(%s::%s)', value, slot.type) ELSE value END;
    IF given.name IS NULL THEN
        slot.source := 'NULL::' || slot.type;
    ELSIF (given.type, given.typmod, given.collation_id) IS DISTINCT FROM (field.base, field.base_typmod, field.collation_id) THEN
        slot.source := format('(%s::%s)', value, slot.type);
        -- A cast would cut a long string short, where an assignment refuses it.
        IF loose IS NOT NULL AND field.base_typmod >= 0 AND NOT scd2_engine.type_holds(field, given) THEN
            loose := CASE loose WHEN 'bit' THEN 'varbit' ELSE 'bpchar' END || CASE WHEN field.base::text LIKE '%[]' THEN '[]' ELSE '' END;
            slot.source := format('(CASE WHEN CASE WHEN %1$s::%2$s <> %3$s::%2$s THEN scd2_engine.fail(''22001'', %4$L, %5$L) ELSE true END THEN %3$s END::%6$s)',
                value, loose, slot.source, 'value too long for type ' || format_type(field.base, field.base_typmod),
                format('Correct the source row, or widen the column. The target holds less than the source in: %I (%s).',
                       field.name, format_type(field.type, field.typmod)), slot.type);
        END IF;
    END IF;
    RETURN slot;
END $$;
-- Raises what on_schema_change refuses. A call that writes also adds and widens columns, and returns whether it did.
CREATE FUNCTION scd2_engine.sync_columns(job scd2_engine.job, known jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rule    text := job.options ->> 'on_schema_change';
    fields  scd2_engine.field[] := scd2_engine.fields_of(job.target);
    given   scd2_engine.field;
    field   scd2_engine.field;
    clauses text[] := '{}'::text[];
BEGIN
    FOREACH given IN ARRAY job.source_fields LOOP
        field := scd2_engine.field_named(fields, given.name);
        CONTINUE WHEN job.vars -> 'spent' ? given.name OR field.is_generated OR field.name IS NULL AND rule = 'ignore';
        IF field.name IS NULL THEN
            PERFORM scd2_engine.fail('undefined_column', format('the source has a column "%s" that target "%s" lacks', given.name, job.name),
                'on_schema_change is ''fail''. Add the column to the target, or change the option.') WHERE rule = 'fail';
            -- Stored rows get NULL, which a domain may forbid.
            clauses := clauses || format('ADD %I %s', given.name, scd2_engine.type_sql(given.base, given.base_typmod, given.collation_id));
            CONTINUE;
        END IF;
        CONTINUE WHEN scd2_engine.type_holds(field, given) OR given.typmod IS NULL AND given.base = field.base;
        CONTINUE WHEN rule = 'ignore' AND EXISTS (
            SELECT FROM pg_type a, pg_type b WHERE (a.oid, b.oid) = (given.base, field.base) AND (a.oid = b.oid OR b.typcategory = 'S' OR EXISTS (
                SELECT FROM pg_cast WHERE (castsource, casttarget) IN ((a.oid, b.oid), (a.typelem, b.typelem)) AND castcontext <> 'e')));
        IF rule <> 'append_new_columns' OR NOT scd2_engine.type_holds(given, field) THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('column "%s" is of type %s in the source, but %s in target "%s"', given.name,
                       format_type(given.type, given.typmod), format_type(field.type, field.typmod), job.name),
                CASE WHEN scd2_engine.type_holds(given, field) THEN 'Change the target with ALTER TABLE, or set on_schema_change => ''append_new_columns''.'
                     ELSE 'Cast it in a view or a source_query, or change the target with ALTER TABLE.' END);
        END IF;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" is too narrow to show the source''s values', given.name, job.name),
            'Merge once, which widens it, or widen it with ALTER TABLE.') WHERE NOT job.writes;
        clauses := clauses || scd2_engine.retype_sql(job, given.name, given.base, given.base_typmod, field.collation_id)
                           || CASE WHEN given.name = (job.updated_at).bare THEN scd2_engine.retime_sql(job, field.base) END;
    END LOOP;

    FOR field IN SELECT * FROM unnest(fields) WHERE known ? name AND name <> ALL (job.source_names) LOOP
        IF rule = 'fail' THEN
            PERFORM scd2_engine.fail('undefined_column', format('column "%s" of target "%s" has left the source', field.name, job.name),
                'on_schema_change is ''fail''. Restore the column, drop it from the target, or change the option.');
        ELSIF rule = 'append_new_columns' AND (scd2_engine.base_of(field.type, -1)).forbids_null THEN
            clauses := clauses || scd2_engine.retype_sql(job, field.name, field.base, field.base_typmod, field.collation_id);
        END IF;
    END LOOP;
    IF job.writes AND clauses <> '{}' THEN
        EXECUTE format('ALTER TABLE %s %s', job.target, array_to_string(clauses, ', '));
    END IF;
    RETURN job.writes AND clauses <> '{}';
END $$;
-- Plans one query, which locks all that it reads, and does not run it. Returns its error, or NULL.
CREATE FUNCTION scd2_engine.try(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    portal refcursor;
    detail text;
    hint   text;
BEGIN
    OPEN portal NO SCROLL FOR EXECUTE query;
    CLOSE portal;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    IF SQLSTATE = '42501' THEN
        RAISE;
    END IF;
    RETURN jsonb_build_object('code', SQLSTATE, 'message', SQLERRM, 'detail', nullif(detail, ''), 'hint', nullif(hint, ''));
END $$;
-- Whether every value of the inner column's type is one of the outer's, without loss.
CREATE FUNCTION scd2_engine.type_holds(wide scd2_engine.field, narrow scd2_engine.field) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    a       text := wide.base;
    b       text := narrow.base;
    m       int := wide.base_typmod;
    n       int := narrow.base_typmod;
    strings text[] := '{text,character varying,character,name}'::text[];
    digits  int;
    m_scale int := (((m - 4) & 2047) # 1024) - 1024;
    n_scale int := (((n - 4) & 2047) # 1024) - 1024;
BEGIN
    IF a LIKE '%[]' AND b LIKE '%[]' THEN
        a := left(a, -2);
        b := left(b, -2);
    END IF;
    digits := CASE b WHEN 'smallint' THEN 5 WHEN 'integer' THEN 10 WHEN 'bigint' THEN 19 END;
    RETURN coalesce(CASE
        WHEN a = b OR a IN ('text', 'character varying') AND b = ANY (strings) THEN
            m < 0 OR m = n OR a LIKE 'time%' AND m = 6 OR n >= 0 AND CASE a
                WHEN 'numeric' THEN m_scale >= n_scale AND ((m - 4) >> 16) - m_scale >= ((n - 4) >> 16) - n_scale
                ELSE m > n AND (a LIKE 'time%' OR a = ANY (strings) OR a = 'bit varying') END
        WHEN a = 'numeric' THEN digits > 0 AND (m < 0 OR m_scale >= 0 AND ((m - 4) >> 16) - m_scale >= digits)
        ELSE (a, b) IN (('integer', 'smallint'), ('bigint', 'smallint'), ('bigint', 'integer'), ('real', 'smallint'),
                        ('double precision', 'smallint'), ('double precision', 'integer'), ('double precision', 'real'),
                        ('timestamp without time zone', 'date')) END, false);
END $$;
-- A type with its collation, for a cast or a column.
CREATE FUNCTION scd2_engine.type_sql(type regtype, typmod int, collation_id oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format_type(type, typmod) || coalesce((SELECT ' COLLATE ' || collation_id::regcollation FROM pg_type
                                                  WHERE oid = type AND typcollation NOT IN (0, collation_id) AND collation_id <> 0), '');
END $$;
-- The condition that a value of a partial column says "as before", or NULL if its type cannot hold the placeholder.
CREATE FUNCTION scd2_engine.unchanged_sql(value text, type regtype, placeholder text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN placeholder IS NULL THEN format('(num_nulls(%s) = 1)', value)
                        ELSE '((' || CASE
                            WHEN t.typcategory = 'A' THEN format('cardinality(%s) = 1 AND ', value) || scd2_engine.unchanged_sql(
                                format('%1$s[array_lower(%1$s, 1)]', value), (scd2_engine.base_of(t.typelem, -1)).base, placeholder)
                            WHEN type = 'bytea'::regtype THEN format('%s = convert_to(%L, ''UTF8'')', value, placeholder)
                            WHEN type = 'json'::regtype THEN format('CASE json_typeof(%1$s) WHEN ''string'' THEN %1$s::jsonb = to_jsonb(%2$L::text) END', value, placeholder)
                            WHEN type = 'jsonb'::regtype THEN format('%s = to_jsonb(%L::text)', value, placeholder)
                            WHEN t.typcategory = 'S' THEN format('%s::text COLLATE "C" = %L', value, placeholder) END || ') IS TRUE)' END
            FROM pg_type t WHERE t.oid = type);
END $$;
-- The views that use a column, as a list, or NULL.
CREATE FUNCTION scd2_engine.views_on(target regclass, name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT string_agg(DISTINCT r.ev_class::regclass::text, ', ')
            FROM pg_depend d JOIN pg_rewrite r ON (d.classid, d.objid) = (r.tableoid, r.oid)
            JOIN pg_attribute a ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
            WHERE a.attrelid = target AND a.attname = name);
END $$;
-- Gives a job its options.
CREATE FUNCTION scd2_engine.with_options(INOUT job scd2_engine.job, options jsonb) LANGUAGE plpgsql STABLE AS $$
BEGIN
    job.options := options;
    job.roles := (options ->> 'column_names')::jsonb;
    job.strategy := options ->> 'strategy';
    job.grain := options ->> 'grain';
    job.key := ARRAY(SELECT scd2_engine.parse_name(k) FROM unnest(scd2_engine.parse_list('key', options ->> 'key')) k);
    job.vars := jsonb_build_object('current', job.strategy IN ('timestamp', 'check'), 'dumps', job.strategy = 'dumps', 'periods', job.strategy = 'periods',
        'tracks', options ? 'check_cols', 'new_record', options ->> 'hard_deletes' = 'new_record',
        'deletes_missing', job.strategy IN ('dumps', 'timestamp', 'check') AND options ->> 'hard_deletes' <> 'ignore');
    job.vars := job.vars || jsonb_build_object('can_delete', options ? 'deleted_when' OR job.strategy = 'periods' OR (job.vars -> 'deletes_missing')::boolean);
END $$;
CREATE FUNCTION scd2_engine.stage_applied() RETURNS text IMMUTABLE RETURN $stage$
-- Folding leaves no trace. So after a range the source's events apply as well, for as long as the key's
-- new state differs from the stored one, against which they may have folded.
scd2_old_states AS (
    SELECT *, scd2_engine.carried(gone) FILTER (WHERE NOT is_source) OVER earlier IS NOT FALSE AS old_gone,
           scd2_engine.carried(ROW({state|@plain})) FILTER (WHERE NOT is_source) OVER earlier AS old_state,
           scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE NOT is_source AND NOT gone AND {tracks}) OVER same_bucket AS stored_tracked,
           bool_or(NOT is_source) OVER same_bucket AS has_stored,
           max(CASE WHEN is_complete THEN 'infinity' WHEN is_source THEN at END) OVER same_bucket AS beaten_until
    FROM (SELECT * FROM {input} WHERE at >= {window_start} UNION ALL TABLE scd2_stored_events) events
    WINDOW earlier AS (PARTITION BY {keys} ORDER BY bucket GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
           same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
),
-- The states as they would be if every event applied.
scd2_new_states AS (
    SELECT *, CASE WHEN old_gone OR lag(gone, 1, true) OVER kept THEN old_gone <> lag(gone, 1, true) OVER kept
                   ELSE old_state <> lag(ROW({state|@plain})) OVER kept END
              AND (may_hide OR NOT lag(gone) OVER kept AND stored_tracked = lag(ROW({tracked|@plain})) OVER kept) IS TRUE AS applies
    FROM (SELECT *, CASE WHEN old_gone THEN {hides_when_gone} ELSE {hides_when_alive} END AS may_hide FROM scd2_old_states) events
    WHERE CASE WHEN is_source THEN merged OR may_hide OR has_stored ELSE NOT is_pruned AND (at <= beaten_until) IS NOT TRUE END
    WINDOW kept AS (PARTITION BY {keys} ORDER BY bucket, at)
),
scd2_applied AS (
    SELECT {columns}, at, gone, bucket, true AS merged, is_source, n, follows, tie, is_alone, is_complete, is_pruned
    FROM (SELECT *, scd2_engine.carried(merged) FILTER (WHERE merged OR is_source AND NOT applies)
                        OVER (PARTITION BY {keys} ORDER BY bucket, at ROWS UNBOUNDED PRECEDING) AS goes_on FROM scd2_new_states) walked
    WHERE is_source AND goes_on IS NOT FALSE
)
$stage$;
CREATE FUNCTION scd2_engine.stage_changes() RETURNS text IMMUTABLE RETURN $stage$
-- What each difference takes, as a step of the write.
scd2_changes AS (
    SELECT *, CASE WHEN at IS NULL THEN 'delete' WHEN place IS NULL THEN 'insert'
                   -- An identity column cannot be updated. -- if identities
                   WHEN old_identities <> ROW({identities})::text THEN 'renew' -- if identities
                   WHEN is_replaced OR starts <> old_starts THEN 'replace'
                   WHEN until = old_until AND number <> old_number THEN 'grow' -- if version_number
                   -- Rows lose a wrong flag before others gain it.
                   WHEN until < old_until OR until = old_until AND is_stale AND until < 'infinity' THEN 'shrink'
                   WHEN until = old_until AND NOT is_stale THEN 'keep' -- if lists_all
                   ELSE 'grow' END AS kind
    FROM {input}
)
$stage$;
CREATE FUNCTION scd2_engine.stage_compared() RETURNS text IMMUTABLE RETURN $stage$
-- The difference between the new chains and the stored rows.
scd2_compared AS (
    SELECT * FROM (
        SELECT {columns|CASE WHEN v.at IS NULL THEN s.@ ELSE v.@ END AS @}, v.at, coalesce(v.gone, s.gone) AS gone, v.is_source, v.until,
               v.starts, -- if not first_valid_from
               -- A first start stays if the key had versions that expired. Expired time is not taken anew, but a start may stay in it. -- if first_valid_from
               CASE WHEN v.ordinal > 1 OR v.gone OR v.at IS NULL THEN v.at -- if first_valid_from
                    WHEN NOT (v.is_source OR {stores_first}) OR bool_or(s.is_oldest AND isfinite({expired}) AND (s.gone OR s.at <= {expired} -- if first_valid_from
                             OR greatest(coalesce(s.first_start, 'infinity'), {expired}) < s.starts)) OVER same_key -- if first_valid_from
                    THEN CASE WHEN v.at = min(s.at) OVER same_key THEN min(s.starts) OVER same_key ELSE v.at END -- if first_valid_from
                    ELSE least(v.at, greatest(coalesce(v.first_start, 'infinity'), least({expired}, min(s.starts) OVER same_key))) END AS starts, -- if first_valid_from
               coalesce(max(s.first_number) OVER same_key, 1) + v.ordinal - 1 AS number, -- if version_number
               NULL::bigint AS number, -- if not version_number
               {old|@source AS @},
               CASE WHEN v.is_source OR {rewrites_stored} THEN v.at <> s.at OR v.gone <> s.gone OR ROW({written|v.@})::record *<> ROW({written|s.@})::record
                    END AS is_replaced, s.is_sound
        FROM {input} v FULL JOIN scd2_stored s USING (n) WINDOW same_key AS (PARTITION BY {keys|coalesce(v.@, s.@)})) pairs,
        LATERAL (SELECT NOT is_sound
                        OR number IS DISTINCT FROM old_number -- if version_number
        ) checked (is_stale)
    WHERE at IS NULL OR place IS NULL OR is_replaced OR starts <> old_starts OR until <> old_until OR is_stale
       OR true -- if lists_all
)
$stage$;
CREATE FUNCTION scd2_engine.stage_contest() RETURNS text IMMUTABLE RETURN $stage$
-- Stored events compete in the buckets in which the source has one, and lose a draw. The winner
-- takes the place of the bucket's stored row.
scd2_contestants AS (
    SELECT *, bool_or(is_source) OVER same_bucket AS has_source, max(n) OVER same_bucket AS bucket_n,
           lead(bucket) OVER same_bucket IS DISTINCT FROM bucket AS is_last,
           bool_or(is_complete) OVER same_bucket OR -- if dumps
           is_pruned AS yields, -- if not prunes_later and not prunes_buckets
           bool_or(is_pruned) OVER same_bucket AS yields, -- if prunes_buckets
           -- From the key's first source event on, the source is the truth. -- if prunes_later
           bool_or(is_source) OVER (PARTITION BY {keys} ORDER BY bucket) AS yields, -- if prunes_later
           max(period_end) FILTER (WHERE is_source) OVER (PARTITION BY {keys}) AS last_end, -- if guards_tail
           bool_or(period_end IS NOT NULL) OVER (PARTITION BY {keys} ORDER BY bucket) AS has_begun, -- if guards_loss and periods
           lag(NOT is_source AND NOT gone) OVER same_bucket AND lag(at) OVER same_bucket = at AS repeats_stored, -- if guards_erasure
           lag(ROW({order_by})) OVER same_bucket = ROW({order_by})::record AS is_level, -- if guards_erasure
           -- The version that such a marker ended has expired. -- if has_expired and markers
           bool_and(gone) OVER same_bucket AND bool_or(n IS NOT NULL AND at <= {expired} AND NOT follows) OVER same_bucket AS is_settled, -- if has_expired and markers
           -- order_by can put the stored version of the same instant on either side. -- if departed
           {departed:CASE at WHEN lag(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket THEN lag(@) OVER same_bucket WHEN lead(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket THEN lead(@) OVER same_bucket ELSE @ END AS stored_@, }
           bool_or(gone AND NOT is_source) OVER same_bucket AS is_known -- if counts_dumps
           false AS is_known -- if not counts_dumps
    FROM (SELECT * FROM (SELECT * FROM {input} WHERE merged UNION ALL TABLE scd2_stored_events) events
          ORDER BY {keys}, bucket, at{stored_order}, is_source) sorted
    WINDOW same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
),
scd2_contest AS (
    SELECT {keys}{present:, @}{departed:, CASE WHEN is_source THEN stored_@ ELSE @ END AS @},
           at, gone, bucket, is_source, CASE WHEN is_source THEN bucket_n ELSE n END AS n, follows, is_known
    FROM scd2_contestants
    WHERE CASE
               WHEN NOT is_source AND NOT gone AND at >= greatest(last_end, {expired}) AND last_end IS NOT NULL THEN scd2_engine.fail('object_not_in_prerequisite_state', -- if guards_tail
                   format('the run would drop the stored version of key %s that begins at %s', {key_text}, at::{time_type}), -- if guards_tail
                   'See what would change with scd2.diff. If the source is the whole truth, pass prune => true; to go ahead as it is, force => true.', -- if guards_tail
                   'The key''s last period in the source ends before that, so the source may hold only a part of its history.') -- if guards_tail
               WHEN is_settled AND has_source THEN NOT is_source -- if has_expired and markers
               WHEN NOT is_source THEN NOT yields AND (is_last OR NOT has_source)
               WHEN NOT (is_last OR yields) THEN false
               WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie)
               WHEN gone AND is_alone AND repeats_stored AND is_level THEN scd2_engine.fail('object_not_in_prerequisite_state', -- if guards_erasure
                   format('a deletion of key %s would erase its version of %s', {key_text}, at::{time_type}), -- if guards_erasure
                   'Use strategy => ''timestamp'' or ''check'', or move updated_at when a row is deleted. To erase the version, pass prune => true.', -- if guards_erasure
                   'It has that version''s own instant, and the source no longer has the version''s row. The source seems to be overwritten, and no log.') -- if guards_erasure
               ELSE true END
)
$stage$;
CREATE FUNCTION scd2_engine.stage_deleted() RETURNS text IMMUTABLE RETURN $stage$
-- How many keys the run deletes, if any, and of how many.
scd2_deleted AS (
    SELECT 'the run' AS culprit, count(*) AS deleted,
           (SELECT count(*) FROM {target} source WHERE {is_open} AND NOT {is_marker}
               AND EXISTS (SELECT FROM scd2_scopes s WHERE {scope&ARRAY[s.@] = ARRAY[@stored]}) -- if scope
           ) AS alive
    FROM (SELECT {keys} FROM scd2_stored WHERE until = 'infinity' AND next_starts = 'infinity' AND NOT gone
          EXCEPT SELECT {keys} FROM scd2_versions WHERE until = 'infinity' AND NOT gone) dying
    HAVING count(*) > 0
        OR {source_is_empty} AND EXISTS (SELECT FROM scd2_stored WHERE starts >= {expired}) -- if periods and prunes
)
$stage$;
CREATE FUNCTION scd2_engine.stage_deleted_by_dumps() RETURNS text IMMUTABLE RETURN $stage$
-- How many keys each dump deletes anew, if any, and of how many.
scd2_steps AS MATERIALIZED (
    SELECT bucket{scope:, @}, sum(was_gone::int - gone::int) AS growth, count(*) FILTER (WHERE is_source AND gone AND NOT is_known) AS deleted
    FROM scd2_folded GROUP BY bucket{scope:, @}
),
scd2_deleted AS (
    SELECT format('the dump of %s', (SELECT max(at)::{time_type} FROM scd2_deliveries WHERE bucket = d.bucket)) AS culprit, deleted,
           (SELECT sum(growth) FROM scd2_steps s WHERE s.bucket < d.bucket
               AND EXISTS (SELECT FROM scd2_deliveries e WHERE e.bucket = d.bucket AND {scope&ARRAY[e.@] = ARRAY[s.@]}) -- if scope
           ) AS alive
    FROM (SELECT bucket, sum(deleted) AS deleted FROM scd2_steps GROUP BY bucket HAVING sum(deleted) > 0 ORDER BY bucket) d
)
$stage$;
CREATE FUNCTION scd2_engine.stage_dumped() RETURNS text IMMUTABLE RETURN $stage$
-- A key that a complete dump lacks is deleted there.
scd2_dumped AS (
    SELECT DISTINCT ON ({keys}, bucket) {columns}, at, gone, bucket, merged, is_source, n, follows, tie, is_alone,
           bucket IN (SELECT bucket FROM scd2_dumps) AS is_complete, is_pruned
    FROM (SELECT *, false AS is_absent FROM {input}
          UNION ALL -- if deletes_missing
          SELECT {keys}{values:, NULL::@type}, at, true, bucket, {merged}, true, NULL, false, NULL, false, false, false, true -- if deletes_missing
          FROM (SELECT {keys} FROM {input} UNION SELECT {keys} FROM scd2_stored) k -- if deletes_missing
          CROSS JOIN scd2_dumps -- if deletes_missing and not scope
          JOIN (SELECT DISTINCT {scope|@ AS scope_@}, scd2_dumps.* FROM scd2_deliveries JOIN scd2_dumps USING (bucket)) d -- if deletes_missing and scope
              ON {scope&ARRAY[@] = ARRAY[scope_@]} -- if deletes_missing and scope
    ) events
    ORDER BY {keys}, bucket, is_absent
)
$stage$;
CREATE FUNCTION scd2_engine.stage_dumps() RETURNS text IMMUTABLE RETURN $stage$
-- The dumps, which no key_filter narrows. One is not complete if a source that has delivered before is missing from it.
scd2_deliveries AS MATERIALIZED (
    SELECT *, {bucket} AS bucket FROM ({deliveries}) instants
),
scd2_dumps AS MATERIALIZED (
    SELECT bucket, max(at) AS at FROM scd2_deliveries GROUP BY bucket
    HAVING array_agg(DISTINCT part) @> ARRAY(SELECT part FROM unnest({first_dumps}) WITH ORDINALITY f (since, part) WHERE since <= max(at)) -- if has_parts
)
$stage$;
CREATE FUNCTION scd2_engine.stage_filled() RETURNS text IMMUTABLE RETURN $stage$
-- A value that says "as before" becomes the one before it. A stored event gives its values too, but
-- where the source still has its row, only those that no source row has given, and that cannot stem from a pruned one.
scd2_filled AS (
    SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM (
        SELECT {keys}{not_partial:, @}{partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (WHERE CASE WHEN is_source THEN gone OR NOT @unchanged ELSE NOT is_repeated OR NOT (is_replaced_@ OR is_doubted) END) OVER so_far AS @},
               at, gone, bucket, merged, is_source, n, follows
        FROM (
            SELECT *{inherited:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far AS is_replaced_@}
                    {partial_overwritten:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far OR may_prune AS is_replaced_@}
                    {partial_updated:, bool_or(is_source AND (gone OR NOT @unchanged)) OVER whole_key
                        OR may_prune AND at >= max(CASE WHEN is_earlier THEN at ELSE '-infinity' END) OVER whole_key AS is_replaced_@},
                   lead(is_source, 1, false) OVER so_far AND lead(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record AS is_repeated,
                   may_prune AND at >= {window_start} AS is_doubted,
                   CASE WHEN is_source AND lag(is_source) OVER so_far AND lag(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record -- if refuses_ties
                        THEN lag(ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})) OVER so_far END AS rival -- if refuses_ties
                   NULL AS rival -- if not refuses_ties
            FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM {input}
                  UNION ALL
                  SELECT {columns}, at, gone, bucket, merged, is_source, n, follows FROM scd2_stored_events WHERE NOT ({prunes} AND merged AND at > {expired}) -- if not current
                  SELECT {columns}, '-infinity', gone, NULL, true, false, n, false FROM scd2_stored WHERE until = 'infinity' AND NOT {prunes} -- if current
            ) all_rows, LATERAL (SELECT {prunes} AND at > {expired}, NOT is_source AND at < {window_start}) place (may_prune, is_earlier)
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING),
                   whole_key AS (PARTITION BY {keys})) compared
        WHERE CASE WHEN rival <> ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})::record THEN -- if refuses_ties
            scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference( -- if refuses_ties
                to_jsonb(rival), to_jsonb(ROW(gone{partial:, @plain})), {partial_names})) ELSE true END -- if refuses_ties
        WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, is_source, gone DESC{tie_order} ROWS UNBOUNDED PRECEDING)) carried
    WHERE is_source
)
$stage$;
CREATE FUNCTION scd2_engine.stage_folded() RETURNS text IMMUTABLE RETURN $stage$
-- A source event folds if it changes nothing tracked, and so does a deletion of a key that is not alive.
scd2_folded AS (
    SELECT * FROM (
        SELECT {columns}, -- if not revises
        -- With nothing stored, overwrite_cols are those of the key's last event, and update_cols wait for the next stage. -- if revises
        SELECT {keys}{not_listed:, @}{updated:, lag(@) OVER chain AS earlier_@, last_value(@) OVER chain AS final_@} -- if revises
               {overwritten:, last_value(@) OVER chain AS @}, -- if revises and not can_delete
               {overwritten:, scd2_engine.carried(@) FILTER (WHERE NOT gone) OVER chain AS @}, -- if revises and can_delete
               at, gone, bucket, is_source, n, follows, is_known, lag(gone, 1, true) OVER chain AS was_gone,
               lag(ROW({tracked|@plain})) OVER chain AS before, lag(ROW({departed|@plain})) OVER chain AS departed_before
        FROM {input} WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) events
    WHERE CASE WHEN gone THEN NOT was_gone OR NOT (is_source OR follows)
               WHEN is_source AND NOT was_gone THEN before <> ROW({tracked|@plain})::record -- if tracks
                   OR n IS NOT NULL AND departed_before <> ROW({departed|@plain})::record -- if tracks and departed
               ELSE true END
)
$stage$;
CREATE FUNCTION scd2_engine.stage_inserts() RETURNS text IMMUTABLE RETURN $stage$
scd2_changes AS (
    SELECT {columns}, at, gone, is_source, starts, until, ordinal AS number, {old|NULL::@type AS @}, 'insert' AS kind FROM {input}
)
$stage$;
CREATE FUNCTION scd2_engine.stage_keys() RETURNS text IMMUTABLE RETURN $stage$
-- The keys that take part, unless all stored ones do.
scd2_keys AS (
    SELECT *, {null_pattern} AS null_pattern FROM (
        SELECT DISTINCT {keys} FROM {keyed} -- if not observes
        -- Most keys are as their open version has them. One with a NULL finds none here, and is looked at closely. -- if observes
        SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @} -- if observes
        FROM scd2_source_rows s {observing_join} JOIN ( -- if observes
            SELECT {columns|@stored AS @}, {valid_from} IS NOT NULL AND {is_sound} AS is_sound -- if observes
            FROM {target} source WHERE {is_open} AND NOT {is_marker} AND {key_filter} -- if observes
        ) t ON {keys&s.@ @equal t.@} -- if observes
        WHERE (t.is_sound AND NOT s.gone AND {observed&(s.@plain @equal t.@plain OR num_nonnulls(s.@, t.@) = 0)}) IS NOT TRUE -- if observes
    ) distinct_keys
)
$stage$;
CREATE FUNCTION scd2_engine.stage_lost() RETURNS text IMMUTABLE RETURN $stage$
-- The oldest stored event that is pruned with no successor, where the source may have been trimmed.
scd2_lost AS (
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
               format('%s would drop the stored event of key %s at %s', {pruning}, {key_text}, at::{time_type}),
               'See what would change with scd2.diff(..., prune => true). To go ahead, pass force => true.', {loss_reason}) AS fails
    FROM (SELECT * FROM scd2_contestants WHERE is_pruned AND at < {lost_before}
            AND NOT has_source -- if not periods
            AND NOT (gone OR has_begun) -- if periods
            AND NOT (gone AND {revoked}) -- if revokes
            -- With scopes, a dump speaks only for the keys to which it gave an event. -- if dumps and scope
            AND bucket NOT IN (SELECT bucket FROM scd2_dumps) -- if dumps and not scope
          ORDER BY at LIMIT 1) oldest
)
$stage$;
CREATE FUNCTION scd2_engine.stage_paired() RETURNS text IMMUTABLE RETURN $stage$
-- A row that would be deleted serves for an insert that overlaps it and has the same tracked values. Such
-- rows are neighbours in time, and of a stretch of them the first two pair off, then the next two.
scd2_leftovers AS (
    SELECT *, (row_number() OVER alike - max(CASE WHEN NOT meets THEN position END) OVER alike) % 2 = 1 AS is_second FROM (
        SELECT *, row_number() OVER alike AS position,
               (lag(at IS NULL) OVER alike <> (at IS NULL) AND lag(coalesce(until, old_until)) OVER alike > coalesce(starts, old_starts)) IS TRUE AS meets
        FROM scd2_compared WHERE (at IS NULL OR place IS NULL) AND EXISTS (SELECT FROM scd2_compared WHERE at IS NULL)
        WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY coalesce(starts, old_starts))) neighbours
    WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)
),
scd2_paired AS (
    SELECT {columns}, at, gone, is_source, starts, until, number, is_replaced, is_stale, {old}
    FROM scd2_compared WHERE at IS NOT NULL AND (place IS NOT NULL OR NOT EXISTS (SELECT FROM scd2_compared WHERE at IS NULL))
    UNION ALL
    SELECT {columns}, at, gone, is_source, starts, until, number, true, true, {old|coalesce(@, partner_@)}
    FROM (SELECT *, is_second OR lead(is_second, 1, false) OVER alike AS has_partner,
                 {old|CASE WHEN is_second THEN lag(@) OVER alike WHEN lead(is_second) OVER alike THEN lead(@) OVER alike END AS partner_@}
          FROM scd2_leftovers WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)) partners
    WHERE at IS NOT NULL OR NOT has_partner
)
$stage$;
CREATE FUNCTION scd2_engine.stage_periods() RETURNS text IMMUTABLE RETURN $stage$
-- Each start and end of a key's rows begins a stretch. A row stands in each one that it covers, and a deletion in the others.
scd2_periods AS MATERIALIZED (
    SELECT *, row_number() OVER () AS id FROM {input}
    WHERE CASE WHEN period_end < at AND NOT {counts_only} THEN scd2_engine.fail('data_exception',
                   format('a source row of key %s begins at %s and ends before that, at %s', {key_text}, at::{time_type}, period_end::{time_type}),
                   'Correct the row, or leave it out with a view or a source_query.')
               ELSE period_end > at END
),
scd2_edges AS MATERIALIZED (
    SELECT {keys}, id, edge, dense_rank() OVER (ORDER BY {keys}, edge) AS stretch
    FROM (SELECT {keys}, id, greatest(edge, {expired}) AS edge FROM scd2_periods, LATERAL (VALUES (at), (period_end)) bounds (edge)
          UNION ALL SELECT {keys}, NULL, {expired} FROM scd2_stored WHERE starts < {expired} -- if prunes and has_stored
    ) bounds
),
scd2_periods_cut AS (
    SELECT {keys|coalesce(p.@, e.@) AS @}{values:, p.@}, e.edge AS at, p.gone IS NOT FALSE AS gone, e.edge AS bucket, true AS merged,
           true AS is_source, NULL::bigint AS n, false AS follows
    FROM (SELECT DISTINCT ON (stretch) * FROM scd2_edges WHERE edge < 'infinity' ORDER BY stretch) e
    LEFT JOIN (SELECT *, generate_series(first, last - 1) AS stretch
               FROM scd2_periods JOIN (SELECT id, min(stretch) AS first, max(stretch) AS last FROM scd2_edges GROUP BY id) s USING (id)) p USING (stretch)
)
$stage$;
CREATE FUNCTION scd2_engine.stage_probe() RETURNS text IMMUTABLE RETURN $stage$
    SELECT t.* FROM scd2_keys k
    -- A key's last row is often all that matters. One without a start sorts last too. -- if has_start
    CROSS JOIN LATERAL (SELECT {stored_row} FROM {target} source WHERE {match} ORDER BY {keys|@stored DESC}, {valid_from} DESC LIMIT 1) last -- if has_start
    CROSS JOIN LATERAL (SELECT last.starts IS NULL OR {is_unique} AND last.starts < least({window_start}, last.until)) only_last (suffices) -- if has_start
    CROSS JOIN LATERAL (
        SELECT {stored_row} FROM {target} source WHERE {match} -- if not has_start
        SELECT last.* WHERE only_last.suffices -- if has_start
        UNION ALL SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} AND {within} -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} -- if has_start
                   AND {valid_from} < {window_start} AND {valid_from} < {until} ORDER BY {keys|@stored DESC}, {valid_from} DESC FETCH FIRST ROW WITH TIES) -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} -- if has_end
                   AND {valid_from} >= {window_end} AND {valid_from} < {until} ORDER BY {keys|@stored}, {valid_from} FETCH FIRST ROW WITH TIES) -- if has_end
    ) t WHERE k.null_pattern = {pattern}
    UNION ALL
$stage$;
CREATE FUNCTION scd2_engine.stage_problems() RETURNS text IMMUTABLE RETURN $stage$
-- What is wrong with the stored chains. "reach" is the furthest end of the rows before.
WITH irregular AS (
    SELECT * FROM (
        SELECT *, lag(starts) OVER earlier = starts AS is_duplicate, max(until) FILTER (WHERE starts < until) OVER earlier AS reach,
               lead(CASE WHEN starts < until THEN starts ELSE '-infinity' END, 1, 'infinity') OVER earlier AS next_starts,
               coalesce(first_value(old_number) OVER earlier, CASE WHEN row_number() OVER earlier = 1 THEN old_number END, 1) -- if version_number
                   + row_number() OVER earlier - 1 AS number -- if version_number
               NULL AS number -- if not version_number
        FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r
        WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) chains
    WHERE is_duplicate OR (starts < until) IS NOT TRUE OR reach <> starts OR until <> next_starts OR NOT is_sound OR is_unreadable
       OR number IS DISTINCT FROM old_number -- if version_number
), scd2_problems AS (
    SELECT {keys}, p.* FROM (
        SELECT *, scd2_engine.carried(starts) FILTER (WHERE starts < until AND (until < reach) IS NOT TRUE) OVER earlier AS furthest,
               max(until) FILTER (WHERE starts < until) OVER (PARTITION BY {keys}) AS last_until,
               bool_or(next_starts = 'infinity' AND starts < until) OVER (PARTITION BY {keys}) AS ends_here
        FROM irregular WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r,
    LATERAL (
        SELECT 'duplicate', starts, 'Another version of the key begins at the same instant.' WHERE is_duplicate
        UNION ALL SELECT 'empty_interval', starts, CASE WHEN starts IS NULL OR until = '-infinity' THEN 'It has no start, or ends at -infinity.'
                                                        ELSE format('It ends at %s.', until::{time_type}) END WHERE (starts < until) IS NOT TRUE
        UNION ALL SELECT 'multiple_open', starts, format('The version from %s is open too.', furthest::{time_type})
                  WHERE starts < until AND reach = 'infinity' AND until = 'infinity'
        UNION ALL SELECT 'overlap', furthest, format('It lasts beyond %s, where another version begins.', starts::{time_type})
                  WHERE starts < until AND reach > starts AND furthest <> starts AND least(reach, until) < 'infinity'
        UNION ALL SELECT 'gap', furthest, format('No version is valid from %s to %s.', reach::{time_type}, starts::{time_type}) -- if not can_delete
                  WHERE starts < until AND reach < starts -- if not can_delete
        UNION ALL SELECT 'gap', starts, format('No version is valid from %s on.', until::{time_type}) -- if not can_delete
                  WHERE until = last_until AND until < 'infinity' AND starts < until AND (next_starts = 'infinity' OR ends_here) -- if not can_delete
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" does not say that it is %s.', {is_current_name}, -- if is_current
                                                       CASE until WHEN 'infinity' THEN 'open' ELSE 'closed' END) WHERE NOT is_sound AND starts < until -- if is_current
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" is neither true nor false.', {is_deleted_name}) WHERE is_unreadable AND starts < until -- if is_deleted
        UNION ALL SELECT 'wrong_value', starts, format('Column "%s" should be %s.', {version_number_name}, number) -- if version_number
                  WHERE number IS DISTINCT FROM old_number -- if version_number
    ) p (problem, at, detail)
    UNION ALL -- if scd_id
    SELECT {keys|@stored}, 'duplicate_scd_id', {valid_from}, format('Another row has the id %s too.', {scd_id_column}) FROM {target} source -- if scd_id
    WHERE {scd_id_column} IN (SELECT {scd_id_column} FROM {target} source GROUP BY 1 HAVING count(*) > 1) -- if scd_id
)
$stage$;
CREATE FUNCTION scd2_engine.stage_revised() RETURNS text IMMUTABLE RETURN $stage$
-- Every version gets the overwrite_cols of the key's last event, and the update_cols of the last one that folded into it.
-- An event that is no version and would not fold has not been merged yet, and does not count. After a prune,
-- one that corrects a version's own event does count for partial columns, whose stored values may have lost their source.
scd2_revised AS (
    SELECT * FROM (
        SELECT {keys}{not_listed:, @}
               {full_overwritten:, scd2_engine.carried(@) FILTER (WHERE counts) OVER whole_key AS @}
               {full_updated:, scd2_engine.carried(@) FILTER (WHERE counts) OVER same_version AS @}
               {partial_overwritten:, scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER whole_key AS @}
               {partial_updated:, scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER same_version AS @},
               at, gone, is_source, n, until, starts, ordinal, is_version
        FROM (
            SELECT *, count(*) FILTER (WHERE is_version AND NOT gone) OVER so_far AS version_no,
                   {prunes} AND NOT is_version AND scd2_engine.carried(CASE WHEN NOT gone THEN {bucket} END) FILTER (WHERE is_version) OVER so_far = {bucket} AS corrects,
                   CASE WHEN is_version THEN NOT gone OR is_first
                        ELSE coalesce(nullif(scd2_engine.carried(until) FILTER (WHERE is_version AND NOT gone) OVER so_far, 'infinity') > at, true)
                             AND scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE is_version) OVER so_far = ROW({tracked|@plain})::record END AS counts
            FROM (SELECT {columns}, at, gone, is_source, n, until, starts, true AS is_version, ordinal, ordinal = 1 AS is_first FROM {input}
                  UNION ALL
                  SELECT {columns}, at, false, true, NULL, NULL, NULL, false, NULL, false FROM {source_events} WHERE NOT gone) events
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, is_version DESC ROWS UNBOUNDED PRECEDING)) placed
        WINDOW whole_key AS (PARTITION BY {keys} ORDER BY version_no, at, is_version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
               same_version AS (PARTITION BY {keys}, version_no ORDER BY at, is_version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ) rewritten WHERE is_version
)
$stage$;
CREATE FUNCTION scd2_engine.stage_scopes() RETURNS text IMMUTABLE RETURN $stage$
-- A missing key is deleted only if some row has its values in these columns. No key_filter narrows them.
scd2_scopes AS MATERIALIZED (SELECT DISTINCT {scope|@source AS @} FROM {source})
$stage$;
CREATE FUNCTION scd2_engine.stage_source() RETURNS text IMMUTABLE RETURN $stage$
-- The source's rows, in the target's types. Every event has these columns.
scd2_source_rows AS NOT MATERIALIZED (
    SELECT *, {source_bucket} AS bucket, {source_merged} AS merged, true AS is_source, NULL::bigint AS n, false AS follows
    FROM (SELECT {columns|@source AS @}, {time}::{clock} AS at, {deleted_when} IS TRUE AS gone
          FROM {source} WHERE {read} AND {source_filter}) typed
)
$stage$;
CREATE FUNCTION scd2_engine.stage_stored() RETURNS text IMMUTABLE RETURN $stage$
-- The stored rows of those keys: through the index for each pattern of NULLs that the survey met, else by a scan.
scd2_stored_rows AS (
    {probes}
    SELECT * FROM (SELECT {stored_row} FROM {target} source WHERE {scanned} AND {key_filter}) t
    WHERE EXISTS (SELECT FROM scd2_keys WHERE null_pattern <> ALL ({null_patterns})) -- if not all_keys
      AND EXISTS (SELECT FROM scd2_keys k WHERE null_pattern <> ALL ({null_patterns}) -- if not all_keys
                                       AND {keys&ARRAY[k.@] = ARRAY[t.@] AND (k.@ IS NULL) = (t.@ IS NULL)}) -- if not all_keys
),
-- Rows that are valid for no time are no part of a chain.
scd2_stored AS MATERIALIZED (
    SELECT *, row_number() OVER () AS n FROM (
        SELECT *, lead(starts, 1, 'infinity') OVER chain AS next_starts,
               starts AS at, -- if not holds_events
               CASE WHEN row_number() OVER chain = 1 AND event_at < until THEN greatest(starts, event_at) ELSE starts END AS at, -- if holds_events
               row_number() OVER chain = 1 AS is_oldest, -- if first_valid_from
               first_value(old_number) OVER chain AS first_number, -- if version_number
               (lag(NOT gone) OVER chain AND lag(until) OVER chain >= starts) IS TRUE AS follows -- if is_deleted
               false AS follows -- if not is_deleted
        FROM scd2_stored_rows WHERE starts < until OR starts IS NULL
        WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) chains
    WHERE CASE WHEN starts IS NULL THEN NOT {skips_duplicates} AND scd2_engine.fail('null_value_not_allowed',
                   format('cannot place a version of key %s, whose %s is null', {key_text}, {valid_from_name}),
                   'Give it a start or delete it, and call again. scd2.verify lists such rows.')
               WHEN is_unreadable THEN {skips_duplicates} OR scd2_engine.fail('data_exception', -- if is_deleted
                   format('cannot tell whether the row of key %s that begins at %s is a deletion', {key_text}, starts::{time_type}), -- if is_deleted
                   'Correct the value, or say what the column holds with flag_values.', format('Its "%s" is neither true nor false.', {is_deleted_name})) -- if is_deleted
               WHEN starts = next_starts AND NOT {skips_duplicates} THEN scd2_engine.fail('cardinality_violation',
                   format('target "%s" has two versions of key %s that begin at %s', {name}, {key_text}, starts::{time_type}),
                   'scd2.verify lists such problems, and scd2.repair mends the plain ones.')
               ELSE true END
),
-- Each row's start is an event, and so is an end that no other row follows at once.
scd2_stored_events AS NOT MATERIALIZED (
    SELECT {columns}, at, gone, {bucket} AS bucket, {merged} AS merged, false AS is_source, n, follows,
           NULL::text AS tie, false AS is_alone, false AS is_complete,
           -- A deletion goes if a source's late first dump has turned its dump into a missed one. -- if revokes
           gone AND {revoked} OR -- if revokes
           NOT {mended} AND -- if mends
           {prunes} AND {merged} AS is_pruned
    FROM (SELECT {columns}, at, gone, n, follows FROM scd2_stored
          UNION ALL
          SELECT {keys}{values:, NULL::@type}, until, true, NULL, false FROM scd2_stored WHERE until < next_starts) e
)
$stage$;
CREATE FUNCTION scd2_engine.stage_stretches() RETURNS text IMMUTABLE RETURN $stage$
-- In a first load of plain dumps most rows repeat those of the dump before, and need no sort. One aggregate
-- finds the dumps that have each distinct row, as bits, and each stretch of set bits is a version.
scd2_bits AS (
    -- The time between two dumps has no bit. A row there has come since the survey.
    SELECT array_agg(at + after ORDER BY number, after) AS edges, array_agg(is_dump::bigint << (number::int - 1) % 62 ORDER BY number, after) AS bits
    FROM unnest({instants}) WITH ORDINALITY dumps (at, number), (VALUES (interval '0', 1), ('1 us', 0)) steps (after, is_dump)
),
scd2_stretches AS (
    SELECT {keys}{tracked:, @}, 0 AS base, -- if not many_dumps
    SELECT {keys}{tracked:, @}, (width_bucket(at, {instants}) - 1) / 62 * 62 AS base, -- if many_dumps
           bit_or((SELECT bits FROM scd2_bits)[width_bucket(at, (SELECT edges FROM scd2_bits))]) AS rest, 0 AS first, 0 AS stop
    FROM {input} GROUP BY {keys}{tracked:, @}
        , base -- if many_dumps
    UNION ALL
    -- Adding the lowest set bit clears the lowest stretch, and sets the bit after it.
    SELECT {keys}{tracked:, @}, base, rest & (rest + (rest & -rest)), base + bit_count(((rest & -rest) - 1)::bit(64))::int + 1,
           base + bit_count((((rest + (rest & -rest)) & ~rest) - 1)::bit(64))::int + 1
    FROM scd2_stretches WHERE rest <> 0
),
scd2_dumped AS (
    SELECT {keys}{tracked:, @}{dump_time:, at::@type AS @}, at, gone, {bucket} AS bucket, true AS merged, true AS is_source, NULL::bigint AS n, false AS follows, tie
    FROM (SELECT *, CASE WHEN first < lag(stop) OVER chain THEN scd2_engine.first_difference(
                        to_jsonb(lag(ROW(false{tracked:, @})) OVER chain), to_jsonb(ROW(false{tracked:, @})), {compared_names}) END AS tie,
                 lead(first) OVER chain AS next_first
          FROM scd2_stretches WHERE first > 0 WINDOW chain AS (PARTITION BY {keys} ORDER BY first)) stretches,
         LATERAL (VALUES (({instants})[first], false), (CASE WHEN {deletes_missing} AND stop IS DISTINCT FROM next_first THEN ({instants})[stop] END, true)) events (at, gone)
    WHERE at IS NOT NULL
)
$stage$;
CREATE FUNCTION scd2_engine.stage_suspects() RETURNS text IMMUTABLE RETURN $stage$
-- Most keys have plain periods that are stored already. The others, and those with a NULL, are looked at closely.
scd2_suspects AS MATERIALIZED (
    SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @}
    FROM (SELECT *, lead(end_before, 1, last_end) OVER (PARTITION BY {keys} ORDER BY at) AS until FROM (
              SELECT * FROM (
                  SELECT *, lag(period_end) OVER chain AS end_before, last_value(period_end) OVER chain AS last_end,
                         NOT gone AND at < period_end AND (at < lag(period_end) OVER chain) IS NOT TRUE AS is_plain,
                         {tracked&(lag(@plain) OVER chain @equal @plain OR num_nonnulls(lag(@) OVER chain, @) = 0)} AS is_same
                  FROM scd2_source_rows WINDOW chain AS (PARTITION BY {keys} ORDER BY at ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) marked
              WHERE (is_plain AND is_same AND at = end_before) IS NOT TRUE) folded) s
    FULL JOIN (SELECT {columns|@stored AS @}, {stored_form} FROM {target} source WHERE {key_filter}) t ON {keys&s.@ @equal t.@} AND s.at = t.starts
    WHERE (s.is_plain AND t.is_sound AND NOT (t.gone OR t.is_unreadable) AND s.until = t.until AND ROW({written|s.@})::record *= ROW({written|t.@})::record) IS NOT TRUE
)
$stage$;
CREATE FUNCTION scd2_engine.stage_timed() RETURNS text IMMUTABLE RETURN $stage$
-- The event, if any, that a key's present row or its absence amounts to. It must follow the key's
-- last event, and takes the place of those that leave it no room.
scd2_timed AS MATERIALIZED (
    SELECT {columns}, CASE WHEN merged THEN at ELSE 'infinity' END AS at, gone, at AS bucket, merged, true AS is_source,
           NULL::bigint AS n, false AS follows, tie, false AS is_alone, false AS is_complete, false AS is_pruned
    FROM (
        SELECT {keys|coalesce(w.@, s.@) AS @}{values:, w.@}, w.gone IS NOT FALSE AS gone, w.tie,
               CASE WHEN w.gone IS NOT FALSE AND {prunes} THEN {expired}
                    WHEN w.gone IS NOT FALSE THEN {as_of}
                    WHEN s.times IS NULL OR {prunes} THEN greatest(w.at, {expired})
                    WHEN w.at > ALL (ARRAY(SELECT t FROM unnest(s.times) t WHERE t < {as_of})) THEN greatest(w.at, {expired})
                    ELSE {as_of} END AS at,
               CASE WHEN w.gone IS FALSE THEN s.live_at IS NULL
                                              OR s.live_tracked <> ROW({tracked|w.@plain})::record -- if tracks
                                              OR true -- if not tracks
                    WHEN {prunes} THEN s.live_at IS NOT NULL
                    WHEN s.live_at IS NULL OR w.gone IS NULL AND NOT {deletes_missing} THEN false
                    WHEN w.gone IS NULL AND NOT EXISTS (SELECT FROM scd2_scopes c WHERE {scope&ARRAY[c.@] = ARRAY[s.@]}) THEN false -- if scope
                    WHEN s.live_at < {as_of} THEN true
                    WHEN {counts_only} THEN false
                    ELSE scd2_engine.warn(format('the deletion of key %s waits for a later run', scd2_engine.key_text({key_names}{keys:, s.@::text})),
                                          format('Its open version begins at %s, which is not before as_of (%s).',
                                                 s.live_at::{time_type}, {as_of}::{time_type})) END AS merged
        FROM {input} w FULL JOIN (
            SELECT {keys}, array_agg(at) || array_agg(until) FILTER (WHERE until < next_starts) AS times,
                   max(seen) FILTER (WHERE is_live) AS live_seen, -- if by_timestamp
                   max(at) FILTER (WHERE is_live) AS live_at, scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE is_live) AS live_tracked
            FROM (SELECT *, NOT gone AND ({prunes} OR until = 'infinity' AND next_starts = 'infinity') AS is_live
                  FROM scd2_stored WHERE NOT {prunes} OR at < {expired}) r
            GROUP BY {keys}
        ) s ON {keys&ARRAY[w.@] = ARRAY[s.@] AND (w.@ IS NULL) = (s.@ IS NULL)}
        WHERE CASE WHEN w.tie IS NOT NULL THEN scd2_engine.refuse_tie(scd2_engine.key_text({key_names}{keys:, w.@::text}), {tie_time}, w.tie)
                   -- The time must have moved on, or correct one in the future. -- if by_timestamp
                   WHEN NOT w.gone AND s.live_at IS NOT NULL THEN coalesce( -- if by_timestamp
                       w.seen > s.live_seen OR w.seen < s.live_seen AND s.live_seen > {seen_as_of}, w.at > s.live_at) -- if by_timestamp
                   ELSE true END
    ) judged
    WHERE CASE WHEN merged AND at >= {open_from} THEN scd2_engine.refuse_late({key_text}, at::{time_type}::text, {open_from}::{time_type}::text) ELSE true END
)
$stage$;
CREATE FUNCTION scd2_engine.stage_too_many() RETURNS text IMMUTABLE RETURN $stage$
-- Each test names a column. The planner would check one that names none even if no key is deleted.
scd2_too_many AS (
    SELECT CASE WHEN {source_is_empty} AND deleted >= 0 THEN scd2_engine.fail('object_not_in_prerequisite_state',
                    format('the source is empty, which would delete every key of target "%s"', {name}),
                    'Check that it has been loaded. To go ahead, pass force => true.')
                WHEN deleted::float8 / greatest(alive, 1) > {max_delete_fraction}::float8 THEN scd2_engine.fail('object_not_in_prerequisite_state',
                    format('%s would delete %s of %s keys, more than max_delete_fraction (%s) allows', culprit, deleted, alive, {max_delete_fraction}),
                    'Check that the source is complete. To go ahead, pass force => true.') END AS fails
    FROM scd2_deleted
)
$stage$;
CREATE FUNCTION scd2_engine.stage_touched() RETURNS text IMMUTABLE RETURN $stage$
-- More was read than belongs to the keys that take part.
scd2_touched AS (
    SELECT * FROM {input} s WHERE EXISTS (SELECT FROM {sieve} k WHERE {keys&ARRAY[k.@] = ARRAY[s.@] AND (k.@ IS NULL) = (s.@ IS NULL)})
)
$stage$;
CREATE FUNCTION scd2_engine.stage_uncontested() RETURNS text IMMUTABLE RETURN $stage$
-- The target is empty.
scd2_contest AS (
    SELECT *, false AS is_known FROM {input}
    WHERE CASE WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie) ELSE merged END
)
$stage$;
CREATE FUNCTION scd2_engine.stage_versions() RETURNS text IMMUTABLE RETURN $stage$
-- Each event lasts until the next. A marker repeats the version before it, and other deletions leave a gap.
scd2_versions AS (
    SELECT {columns}, -- if not markers
    SELECT {columns|CASE WHEN repeats THEN before_@ ELSE @ END AS @}, -- if markers
           at, gone, is_source, n, until,
           ordinal, -- if counts_rows
           NULL::bigint AS ordinal, -- if not counts_rows
           CASE WHEN ordinal = 1 AND NOT gone THEN least(at, greatest(coalesce(first_start, 'infinity'), {expired})) ELSE at END AS starts -- if first_valid_from
           at AS starts -- if not first_valid_from
    FROM (SELECT {columns}, -- if not revises
    -- The last event that folded into a version is the one just before the next version or deletion. -- if revises
    FROM (SELECT {keys}{not_updated:, @}{updated:, lead(earlier_@, 1, final_@) OVER chain AS @}, -- if revises
                 at, gone, is_source, n, is_row, lead(at, 1, 'infinity') OVER chain AS until,
                 lead(is_source) OVER chain AS next_is_source, -- if has_offset
                 count(*) FILTER (WHERE is_row) OVER chain AS ordinal, -- if counts_rows
                 {columns:lag(@) OVER chain AS before_@, } -- if markers and not revises
                 {keys:lag(@) OVER chain AS before_@, }{not_updated:lag(@) OVER chain AS before_@, }{updated:earlier_@ AS before_@, } -- if markers and revises
                 gone AND NOT lag(gone) OVER chain AND (is_source OR NOT follows OR lag(is_source OR n IS NULL) OVER chain -- if markers
                                                        OR lag(n) OVER chain <> n - 1) AS repeats -- if markers
                 false AS repeats -- if not markers
          FROM (SELECT *, NOT gone OR CASE WHEN is_source THEN {new_record} ELSE n IS NOT NULL END AS is_row FROM {input}) events
          WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence} ROWS UNBOUNDED PRECEDING)) chains
    WHERE CASE WHEN until < 'infinity' AND until - {offset} < at AND (is_source OR next_is_source) THEN scd2_engine.fail('data_exception', -- if has_offset
                   format('key %s has events at %s and at %s, which are closer than valid_to_offset (%s)', {key_text}, at::{time_type}, until::{time_type}, {offset_text}), -- if has_offset
                   'Choose a coarser grain with an updated_at that is cut to it, or a smaller valid_to_offset.', -- if has_offset
                   'A version between them would end before it begins.') ELSE is_row END -- if has_offset
    WHERE is_row -- if not has_offset
)
$stage$;
CREATE FUNCTION scd2_engine.stage_winners() RETURNS text IMMUTABLE RETURN $stage$
-- One pass over the sorted rows drops those that neither win nor tie. Later stages keep this order, so a first load needs no other sort.
scd2_finalists AS (
    SELECT * FROM (
        SELECT at, {columns}, -- if not fills
        -- With nothing stored, a value that says "as before" is filled in here. -- if fills
        SELECT at, {keys}{not_partial:, @}{partial:, CASE WHEN NOT gone THEN @plain END AS given_@}, lag(at) OVER so_far AS at_before -- if fills
               {partial:, scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (WHERE gone OR NOT @unchanged) OVER so_far AS @}, -- if fills
               gone, bucket, merged, lead(at) OVER so_far AS next_at, lead(bucket) OVER so_far AS next_bucket
        FROM {input} WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{order}, gone DESC{tie_order}, bucket ROWS UNBOUNDED PRECEDING)) sorted
    WHERE next_bucket IS DISTINCT FROM bucket OR next_at = at
       OR at_before = at -- if fills
),
-- The last row of each bucket. Rows that tie are sorted by their values, so the first of them differs from the last if any do.
scd2_winners AS (
    SELECT {columns}, at, gone, bucket, merged, true AS is_source, NULL::bigint AS n, false AS follows,
           CASE WHEN num_nulls(rival) = 0 AND NOT gone AND rival <> ROW(gone{compared:, @plain})::record -- if refuses_ties
                THEN scd2_engine.first_difference(to_jsonb(rival), to_jsonb(ROW(gone{compared:, @plain})), {compared_names}) END AS tie, -- if refuses_ties
           NULL::text AS tie, -- if not refuses_ties
           is_alone, false AS is_complete, false AS is_pruned
    FROM (SELECT *, lag(at) OVER peers IS DISTINCT FROM at AS is_alone,
                 first_value(CASE WHEN next_at = at THEN ROW(gone{partial:, given_@}) END) OVER peers AS first_given, -- if fills
                 first_value(CASE WHEN next_at = at THEN ROW(gone{compared:, @plain}) END) OVER peers AS rival
          FROM scd2_finalists WINDOW peers AS (PARTITION BY {keys} ORDER BY at{order} RANGE CURRENT ROW)) compared
    WHERE CASE WHEN {refuses_ties} AND num_nulls(first_given) = 0 AND first_given <> ROW(gone{partial:, given_@})::record THEN -- if fills
                   scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference( -- if fills
                       to_jsonb(first_given), to_jsonb(ROW(gone{partial:, given_@})), {partial_names})) -- if fills
               ELSE next_bucket IS DISTINCT FROM bucket END -- if fills
    WHERE next_bucket IS DISTINCT FROM bucket -- if not fills
)
$stage$;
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
-- The last value, NULL included. Choose rows with FILTER, since each one that passes costs a call.
CREATE FUNCTION scd2_engine.carry(kept anyelement, value anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN value;
END $$;

CREATE AGGREGATE scd2_engine.carried(value anyelement) (STYPE = anyelement, SFUNC = scd2_engine.carry);
-- A query for the instants at which each source has rows in some ranges, with the scopes that they have there.
CREATE FUNCTION scd2_engine.deliveries_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT string_agg(format('SELECT DISTINCT %s::bigint AS part, %s::%s AS at%s FROM %s WHERE %s AND isfinite%s', i, job.vars ->> 'time', job.vars ->> 'clock',
                                     scd2_engine.render(job, '{scope:, @source AS @}'), part, scd2_engine.time_sql(job, ranges), (job.updated_at).sql), ' UNION ALL ')
            FROM unnest(job.parts) WITH ORDINALITY p (part, i));
END $$;
-- The time after a run's start that it does not merge, and in which an earlier run may have folded an event.
CREATE FUNCTION scd2_engine.holes(job scd2_engine.job) RETURNS tsmultirange LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy IN ('log', 'dumps') AND (job.options ?| '{check_cols,partial_cols}' OR (job.vars -> 'can_delete')::boolean)
                THEN scd2_engine.span(lower(job.ranges), job.horizon) - job.ranges ELSE '{}' END
$$;
-- Restates the violation of a foreign key so that it names the version, if the staged changes tell which one it is.
CREATE FUNCTION scd2_engine.name_violation(job scd2_engine.job, name text, relation regclass, detail text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    query text;
    hint  text;
BEGIN
    FOR query, hint IN
        WITH pairs AS (
            SELECT k.*, f.attname AS from_name, t.attname AS to_name, s.alias
            FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) p (from_number, to_number)
            JOIN pg_attribute f ON (f.attrelid, f.attnum) = (k.conrelid, from_number) JOIN pg_attribute t ON (t.attrelid, t.attnum) = (k.confrelid, to_number)
            LEFT JOIN unnest(job.slots) s ON s.name = f.attname AND 'written' = ANY (s.groups)
            WHERE k.conname = name_violation.name AND k.conrelid = relation AND k.contype = 'f'
              AND has_table_privilege(k.conrelid, 'SELECT') AND has_table_privilege(k.confrelid, 'SELECT'))
        SELECT format('kind IN (''insert'', ''renew'', ''replace'') AND num_nulls(%s) = 0 AND NOT EXISTS (SELECT FROM %s o WHERE %s)',
                      string_agg('c.' || alias, ', '), confrelid::regclass, string_agg(format('o.%I = c.%s', to_name, alias), ' AND ')),
               'Add the row that it refers to, or correct the source, and try again.'
        FROM pairs WHERE conrelid IN (SELECT scd2_engine.family_of(job.target)) GROUP BY confrelid HAVING bool_and(alias IS NOT NULL)
        UNION ALL
        -- A row that is updated is in the way only if a column that is referred to changes.
        SELECT format('EXISTS (SELECT FROM %s t JOIN %s o ON %s WHERE t.ctid = c.place AND t.tableoid = c.place_table AND (kind IN (''delete'', ''renew'') OR %s))',
                      job.target, relation, string_agg(format('o.%I = t.%I', from_name, to_name), ' AND '),
                      coalesce(string_agg('t.' || quote_ident(to_name) || ' IS DISTINCT FROM ' || CASE WHEN 'roles' = ANY (s.groups) THEN s.source ELSE 'c.' || s.alias END, ' OR '), 'false')),
               format('Point the rows of "%s" that refer to it to another version, or delete them, and try again.', (SELECT relname FROM pg_class WHERE oid = relation))
        FROM pairs LEFT JOIN unnest(job.slots) s ON s.name = to_name AND s.groups && '{written,roles}'
        WHERE confrelid IN (SELECT scd2_engine.family_of(job.target)) HAVING count(*) > 0
    LOOP
        EXECUTE scd2_engine.render(job, $sql$
            SELECT scd2_engine.fail('foreign_key_violation', format('cannot %s the version of key %s that begins at %s, because of foreign key "%s" on table "%s"',
                CASE WHEN kind IN ('insert', 'delete') THEN kind ELSE 'update' END, {key_text}, coalesce(old_starts, starts)::{time_type}, $1, $2), $3, $4)
            FROM pg_temp.scd2_changes c WHERE$sql$) || ' ' || query USING name, (SELECT relname FROM pg_class WHERE oid = relation), hint, detail;
    END LOOP;
END $$;
-- Which guards can refuse the run. They judge the source without key_filter: one deleted key is not all keys.
CREATE FUNCTION scd2_engine.plan_guards(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    is_periods boolean := job.strategy = 'periods';
    may_lose   boolean := NOT job.force AND NOT job.is_empty AND job.prune;
    no_rows    boolean := NOT job.force AND job.rows_read = 0 AND NOT scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(job, job.ranges));
    fraction   text := coalesce(job.options ->> 'max_delete_fraction', '1');
    limit_at   timestamp := 'infinity'::timestamp;
    reason     text := 'The source has no row for it, and may have been trimmed.';
BEGIN
    IF may_lose AND NOT job.full_refresh AND is_periods THEN
        limit_at := '-infinity';
    ELSIF may_lose AND NOT job.full_refresh AND no_rows THEN
        reason := 'The source has no row at all in the range.';
    ELSIF may_lose AND NOT job.full_refresh THEN
        limit_at := (SELECT max(scd2_engine.source_time(job, 'min', part)) FROM unnest(job.parts) part);
        reason := format('A source has no row before %s, and may have been trimmed.', scd2_engine.instant_text(limit_at, job.time_type));
    END IF;
    no_rows := no_rows AND (is_current OR is_periods);
    job.vars := job.vars || jsonb_build_object('counts_only', false,
        'guards_loss', may_lose AND lower(job.ranges) < limit_at, 'lost_before', scd2_engine.instant_sql(limit_at, job.time_type), 'loss_reason', quote_literal(reason),
        'pruning', quote_literal(CASE WHEN job.full_refresh THEN 'full_refresh' ELSE 'prune' END),
        'guards_erasure', job.strategy = 'log' AND job.options ? 'deleted_when' AND NOT (job.prune OR job.force),
        'guards_tail', is_periods AND NOT (job.prune OR job.force), 'source_is_empty', no_rows, 'max_delete_fraction', quote_literal(fraction),
        'guards_share', NOT job.force AND (fraction::float8 < 1 OR no_rows) AND (NOT job.is_empty OR job.strategy = 'dumps'),
        'counts_dumps', job.strategy = 'dumps');
END $$;
-- Which stored rows of a key matter: those that begin in the run's time and their neighbours, or all. Also how to find them.
CREATE FUNCTION scd2_engine.plan_stored(INOUT job scd2_engine.job, starts timestamp, is_whole boolean, is_wide boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    valid_to   text := job.vars ->> 'valid_to_column';
    ends       timestamp := CASE WHEN upper(job.ranges) < job.horizon AND NOT is_wide THEN upper(job.ranges) ELSE 'infinity' END;
    recent     text := CASE WHEN is_whole OR is_current OR NOT isfinite(starts) THEN 'true' ELSE format('(%1$s IS NULL OR %1$s >= %2$s)', valid_to,
        scd2_engine.instant_sql(least(starts - coalesce((job.options ->> 'valid_to_offset')::interval, '0'), job.open_from), job.time_type)) END;
    is_split   boolean := (SELECT relkind = 'p' FROM pg_class WHERE oid = job.target);
    index      regclass := CASE WHEN NOT (job.is_empty OR (job.vars -> 'all_keys')::boolean) THEN scd2_engine.find_index(job) END;
    patterns   int[] := CASE WHEN index IS NULL THEN '{}' ELSE job.null_patterns[:16] END;
BEGIN
    job.vars := job.vars || jsonb_build_object(
        'window_start', scd2_engine.instant_sql(starts, job.time_type), 'window_end', scd2_engine.instant_sql(ends, job.time_type),
        'has_start', NOT is_whole AND (isfinite(starts) OR isfinite(ends)), 'has_end', NOT is_whole AND isfinite(ends), 'null_patterns', format('%L::int[]', patterns),
        'within', scd2_engine.ranges_sql(job.vars ->> 'valid_from', job.time_type, scd2_engine.span(starts, ends)),
        'is_unique', (SELECT indnullsnotdistinct AND indnkeyatts = cardinality(job.key) + 1 FROM pg_index WHERE indexrelid = index),
        'scanned', CASE WHEN job.is_empty THEN 'false' WHEN is_split THEN recent ELSE format('(%s OR %s IS NULL)', recent, job.vars ->> 'valid_from') END,
        'stored_row', scd2_engine.render(job, $sql${columns|@stored AS @}, {stored_form}{old_roles:, @stored AS @}
            , CASE WHEN NOT {is_marker} THEN {event_at}::{clock} END AS event_at -- if holds_events$sql$));
    job.vars := job.vars || jsonb_build_object('probes', (
        SELECT coalesce(string_agg(scd2_engine.render(job, scd2_engine.stage_probe(), jsonb_build_object('pattern', pattern, 'match', (
            SELECT string_agg(CASE WHEN pattern & (1 << i::int - 1) = 0 THEN format('%s %s k.%s', stored, equal, alias) ELSE stored || ' IS NULL' END, ' AND ')
                   || CASE WHEN is_split THEN ' AND ' || recent ELSE '' END
            FROM unnest(job.slots[:cardinality(job.key)]) WITH ORDINALITY s (alias, name, source, stored, type, plain, equal, unchanged, groups, i)))), ''), '')
        FROM unnest(patterns) pattern));
END $$;
-- The WITH clause of a planned run that no guard stops. scd2_shown has each change with the row before and after it.
CREATE FUNCTION scd2_engine.preview(job scd2_engine.job) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_wide boolean := true;
BEGIN
    PERFORM scd2_engine.sync_columns(job, job.state -> 'columns');
    job.force := true;
    job := scd2_engine.plan_guards(scd2_engine.survey(job));
    IF job.ranges = '{}' THEN
        job.is_empty := true;
    END IF;
    IF scd2_engine.wide_if(job) = 'false' OR NOT job.is_empty AND scd2_engine.wide_if(job) IS NOT NULL THEN
        is_wide := scd2_engine.wide_if(job) <> 'false' AND scd2_engine.exists_row(
            '(' || scd2_engine.statement(job, false) || 'TABLE scd2_changes) c', scd2_engine.wide_if(job));
    END IF;
    RETURN scd2_engine.statement(job, is_wide) || scd2_engine.render(job, $sql$, scd2_shown AS (
        SELECT c.*, action, CASE WHEN action <> 'insert' THEN t.stored END AS stored, CASE WHEN action <> 'delete' THEN ROW({version})::{target} END AS version
        FROM scd2_changes c
        CROSS JOIN unnest(CASE WHEN kind = 'renew' THEN '{both}' WHEN kind IN ('insert', 'delete') THEN ARRAY[kind] ELSE ARRAY['update'] END) action
        LEFT JOIN LATERAL (SELECT ROW(t.*)::{target} AS stored FROM {target} t WHERE t.ctid = c.place AND t.tableoid = c.place_table OFFSET 0) t ON true
        OFFSET 0)
        $sql$, jsonb_build_object('both', '{delete,insert}', 'version', (
        SELECT string_agg(format('CASE WHEN %s THEN %s ELSE (CASE WHEN action <> ''insert'' THEN t.stored END).%I END',
                                 CASE WHEN s.alias IS NULL THEN 'false' WHEN 'ending' = ANY (s.groups) THEN 'kind <> ''keep''' ELSE 'kind IN (''insert'', ''replace'', ''renew'')' END,
                                 CASE WHEN 'roles' = ANY (s.groups) THEN s.source ELSE coalesce('c.' || s.alias, 'NULL') END, f.name), ', ' ORDER BY f.ordinality)
        FROM unnest(job.fields) WITH ORDINALITY f LEFT JOIN unnest(job.slots) s ON s.name = f.name AND s.groups && '{written,roles}')));
END $$;
CREATE FUNCTION scd2_engine.refuse_late(key text, at text, open_from text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT scd2_engine.fail('datetime_field_overflow',
        format('key %s has an event at %s, which is not before valid_to_current (%s)', key, at, open_from),
        'Correct the row, or choose a later valid_to_current.')
$$;
-- "culprit" is the column in which the rows differ, or empty if only one is a deletion.
CREATE FUNCTION scd2_engine.refuse_tie(key text, at text, culprit text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT scd2_engine.fail('cardinality_violation', concat('source rows tie for key ', key, ' at ' || at),
        'Set order_by to a column that orders them, or on_tie => ''pick''.',
        CASE culprit WHEN '' THEN 'One meets deleted_when, and the other does not.' ELSE format('They differ in column "%s".', culprit) END)
$$;
-- The WITH clause that computes a run's changes, stage by stage; the last is scd2_changes. It writes nothing.
-- A wide one also reads the source outside the run's ranges, as far as the result may depend on it.
CREATE FUNCTION scd2_engine.statement(job scd2_engine.job, is_wide boolean) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    is_periods boolean := job.strategy = 'periods';
    tracks     boolean := (job.vars -> 'tracks')::boolean;
    can_delete boolean := (job.vars -> 'can_delete')::boolean;
    lists      boolean := job.overwritten || job.updated <> '{}';
    inherits   boolean := job.partial <> '{}';
    suspects   boolean := is_periods AND NOT (job.is_empty OR job.roles ? 'version_number');
    all_keys   boolean := job.prune AND NOT suspects OR job.vars ? 'restates' OR job.strategy = 'dumps' AND (job.vars -> 'deletes_missing')::boolean;
    observes   boolean := is_current AND NOT (job.is_empty OR all_keys);
    is_sifted  boolean := NOT all_keys AND (is_wide OR observes OR suspects);
    reads_on   boolean := is_wide AND scd2_engine.holes(job) <> '{}';
    has_stored boolean := NOT job.is_empty OR reads_on;
    is_fresh   boolean := job.is_empty AND NOT is_wide;
    is_stacked boolean := job.vars ->> 'instants' IS NOT NULL AND NOT is_wide;
    -- Rows that arrived after the survey would lie beyond the horizon that is saved.
    read       tsmultirange := job.ranges * scd2_engine.span('-infinity', greatest(job.newest + interval '1 us', job.horizon));
    as_of      timestamp := greatest(scd2_engine.round_to(job, 'valid_from', scd2_engine.to_clock(job.as_of, job.time_type)), job.expired);
    stage      record;
    input      text;
    sql        text[] := '{}'::text[];
BEGIN
    IF is_wide THEN
        read := read + scd2_engine.span(CASE WHEN lists OR inherits AND job.prune THEN job.begin_at ELSE lower(job.ranges) END,
                                        greatest(job.horizon, CASE WHEN job.prune THEN lower(job.ranges) END));
    END IF;
    job.vars := job.vars || jsonb_build_object(
        'read', scd2_engine.time_sql(job, read), 'merged', scd2_engine.ranges_sql('at', job.time_type, job.ranges),
        'source_merged', CASE WHEN is_wide THEN scd2_engine.ranges_sql('at', job.time_type, job.ranges) ELSE 'true' END,
        'bucket', scd2_engine.bucket_sql(job), 'source_bucket', CASE WHEN is_current THEN '0' ELSE scd2_engine.bucket_sql(job) END,
        'sequence', CASE WHEN has_stored AND job.grain <> 'none' THEN 'bucket, at' WHEN has_stored OR job.strategy = 'dumps' THEN 'bucket' ELSE 'at' END,
        'fills', inherits AND job.is_empty, 'revises', lists AND is_fresh, 'source_events', CASE WHEN is_current THEN 'scd2_timed' ELSE 'scd2_winners' END,
        'as_of', scd2_engine.instant_sql(as_of, job.time_type), 'expired', scd2_engine.instant_sql(job.expired, job.time_type),
        'time', coalesce(job.vars ->> 'time', scd2_engine.instant_sql(as_of, job.time_type)),
        'tie_time', CASE WHEN job.options ? 'updated_at' THEN format('at::%s::text', job.time_type) ELSE 'NULL' END,
        'seen_as_of', scd2_engine.instant_sql(scd2_engine.to_clock(job.as_of, (job.updated_at).type), (job.updated_at).type),
        'by_timestamp', job.strategy = 'timestamp', 'all_keys', all_keys, 'observes', observes,
        'sieve', CASE WHEN suspects THEN 'scd2_suspects' ELSE 'scd2_keys' END,
        'keyed', CASE WHEN suspects AND job.prune THEN 'scd2_suspects' WHEN is_wide OR inherits THEN 'scd2_source_rows WHERE merged' ELSE 'scd2_winners' END,
        'observing_join', CASE WHEN (job.vars -> 'deletes_missing')::boolean THEN 'FULL' ELSE 'LEFT' END,
        'has_expired', isfinite(job.expired), 'is_empty', job.is_empty, 'has_stored', has_stored, 'prunes', job.prune, 'prunes_buckets', job.prune OR job.vars ? 'revokes', 'prunes_later', (is_current OR is_periods) AND NOT job.prune,
        'hides_when_gone', can_delete OR inherits, 'hides_when_alive', tracks OR inherits,
        'refuses_ties', job.options ->> 'on_tie' = 'error' AND NOT (job.vars -> 'counts_only')::boolean,
        'markers', job.roles ? 'is_deleted', 'rewrites_stored', lists OR job.roles ? 'is_deleted',
        'counts_rows', lists OR job.roles ? 'version_number' OR job.options ? 'first_valid_from',
        'many_dumps', regexp_count(job.vars ->> 'instants', ',') >= 62,
        'deliveries', CASE job.strategy WHEN 'dumps' THEN scd2_engine.deliveries_sql(job, read) END);
    job := scd2_engine.plan_stored(job, CASE WHEN observes THEN as_of WHEN is_current THEN '-infinity' ELSE lower(job.ranges) END,
        lists AND job.overwritten <> '{}' OR is_periods OR inherits AND is_wide OR job.roles ? 'version_number' OR job.options ? 'first_valid_from', is_wide);
    -- The planner cannot estimate a join on which NULL equals NULL, and its nested loop would be quadratic.
    PERFORM set_config('enable_nestloop', 'off', true)
    WHERE is_sifted OR is_periods OR job.scope <> '{}' OR NOT (all_keys OR job.is_empty) AND job.vars ->> 'probes' = '';
    -- Nor does it know how few distinct rows dumps have.
    PERFORM set_config('enable_sort', 'off', true) WHERE is_stacked;

    -- A stage with an output continues the flow of events. The others stand beside it.
    FOR stage IN SELECT * FROM (VALUES
        (scd2_engine.stage_source(), 'source_rows', true),
        (scd2_engine.stage_scopes(), NULL, is_current AND job.scope <> '{}'),
        (scd2_engine.stage_suspects(), NULL, suspects),
        (scd2_engine.stage_keys(), NULL, NOT all_keys AND (has_stored OR is_wide OR is_current OR job.strategy = 'dumps' AND NOT is_stacked)),
        (scd2_engine.stage_stored(), NULL, has_stored OR is_current OR job.strategy = 'dumps' AND NOT is_stacked),
        (scd2_engine.stage_touched(), 'touched', is_sifted),
        (scd2_engine.stage_periods(), 'periods_cut', is_periods),
        (scd2_engine.stage_filled(), 'filled', inherits AND NOT job.is_empty),
        (scd2_engine.stage_stretches(), 'dumped', is_stacked),
        (scd2_engine.stage_winners(), 'winners', NOT is_stacked),
        (scd2_engine.stage_dumps(), NULL, job.strategy = 'dumps'),
        (scd2_engine.stage_dumped(), 'dumped', job.strategy = 'dumps' AND NOT is_stacked),
        (scd2_engine.stage_timed(), 'timed', is_current),
        (scd2_engine.stage_applied(), 'applied', reads_on),
        (CASE WHEN has_stored THEN scd2_engine.stage_contest() ELSE scd2_engine.stage_uncontested() END, 'contest', true),
        (scd2_engine.stage_folded(), 'folded', tracks OR can_delete OR job.roles ? 'is_deleted'),
        (scd2_engine.stage_versions(), 'versions', true),
        (scd2_engine.stage_revised(), 'revised', lists AND NOT is_fresh),
        (scd2_engine.stage_lost(), NULL, (job.vars -> 'guards_loss')::boolean),
        (CASE job.strategy WHEN 'dumps' THEN scd2_engine.stage_deleted_by_dumps() ELSE scd2_engine.stage_deleted() END, NULL, (job.vars -> 'guards_share')::boolean),
        (scd2_engine.stage_too_many(), NULL, (job.vars -> 'guards_share')::boolean),
        (scd2_engine.stage_compared(), 'compared', NOT job.is_empty),
        (scd2_engine.stage_paired(), 'paired', NOT job.is_empty AND (job.strategy <> 'log' OR tracks OR can_delete OR job.prune)),
        (CASE WHEN job.is_empty THEN scd2_engine.stage_inserts() ELSE scd2_engine.stage_changes() END, 'changes', true)
    ) stages (template, output, is_needed) WHERE is_needed LOOP
        sql := sql || btrim(scd2_engine.render(job, stage.template, jsonb_build_object('input', input)), E'\n');
        input := coalesce('scd2_' || stage.output, input);
    END LOOP;
    -- RECURSIVE also lets a stage name a later one.
    RETURN E'WITH RECURSIVE\n' || array_to_string(sql, E',\n') || E'\n';
END $$;
-- The condition on a narrow statement's changes under which a wide one must take its place. Most runs
-- change nothing before the horizon, and so read nothing outside their ranges. NULL means always.
CREATE FUNCTION scd2_engine.wide_if(job scd2_engine.job) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy NOT IN ('log', 'dumps') THEN 'false'
                -- A prune must look as far the first time as it will when it is repeated.
                WHEN job.prune AND job.overwritten || job.updated || job.partial <> '{}'
                     AND (lower(job.ranges) < job.horizon OR lower(job.ranges) > job.begin_at) THEN NULL
                WHEN (lower(job.ranges) < job.horizon) IS NOT TRUE THEN 'false'
                WHEN scd2_engine.holes(job) <> '{}' THEN 'kind <> ''keep'''
                WHEN job.overwritten || job.updated <> '{}' AND lower(job.ranges) > job.begin_at THEN
                    format('kind = ''delete'' OR until <> old_until AND least(until, old_until) < %1$s OR gone AND at < %1$s AND kind <> ''keep''',
                           scd2_engine.instant_sql(job.horizon, job.time_type))
                ELSE 'false' END
$$;
-- Computes a surveyed run's changes, lets the guards refuse them, and makes them.
CREATE FUNCTION scd2_engine.write(job scd2_engine.job, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
LANGUAGE plpgsql SET enable_nestloop = on SET enable_sort = on AS $$
DECLARE
    wide_if  text := scd2_engine.wide_if(job);
    is_wide  boolean := wide_if IS NULL;
    staged   text := 'pg_temp.scd2_changes';
    passes   text;
    kinds    jsonb;
    planned  bigint;
    whole    scd2_engine.job;
    deletes  boolean;
BEGIN
    SELECT 0, 0, 0 INTO inserted, updated, deleted;
    IF job.ranges = '{}' THEN
        RETURN;
    END IF;
    job := scd2_engine.plan_guards(job);
    passes := scd2_engine.render(job, $sql$ WHERE true
        AND NOT EXISTS (SELECT FROM scd2_lost WHERE fails) -- if guards_loss
        AND NOT EXISTS (SELECT FROM scd2_too_many WHERE fails) -- if guards_share and not is_filtered$sql$);
    IF (job.vars -> 'guards_share')::boolean AND (job.vars -> 'is_filtered')::boolean THEN
        EXECUTE scd2_engine.statement(job, wide_if IS DISTINCT FROM 'false') || 'SELECT EXISTS (TABLE scd2_deleted)' || passes INTO deletes;
        IF deletes THEN
            whole := scd2_engine.with_filter(job, NULL);
            whole.vars := whole.vars || '{"counts_only": true, "guards_erasure": false, "guards_tail": false}';
            whole.newest := 'infinity';
            EXECUTE scd2_engine.statement(whole, wide_if IS DISTINCT FROM 'false') || 'SELECT fails FROM scd2_too_many';
        END IF;
    END IF;

    IF job.is_empty THEN
        EXECUTE scd2_engine.statement(job, wide_if IS DISTINCT FROM 'false') || scd2_engine.render(job,
            'INSERT INTO {target} ({written|@name}, {roles|@name}) OVERRIDING SYSTEM VALUE SELECT {written|c.@}, {roles|@source} FROM scd2_changes c') || passes;
        GET DIAGNOSTICS inserted = ROW_COUNT;
        RETURN;
    END IF;
    LOOP
        EXECUTE 'CREATE TEMP TABLE scd2_changes AS ' || scd2_engine.statement(job, is_wide) || 'SELECT * FROM scd2_changes' || passes;
        EXIT WHEN is_wide OR wide_if = 'false';
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)', staged, wide_if) INTO is_wide;
        EXIT WHEN NOT is_wide;
        EXECUTE 'DROP TABLE ' || staged;
    END LOOP;
    EXECUTE 'SELECT jsonb_object_agg(kind, true), sum(n) FROM (SELECT k, count(*) FROM ' || staged || ',
             unnest(CASE kind WHEN ''renew'' THEN ''{delete,insert}'' ELSE ARRAY[kind] END) k GROUP BY k) counts (kind, n)' INTO kinds, planned;
    IF planned > 0 THEN
        SELECT * INTO inserted, updated, deleted FROM scd2_engine.write_changes(job, kinds, planned);
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;
-- Makes the changes that are staged. The settings give a loop that fetches each row by its place, and so keeps their order.
CREATE FUNCTION scd2_engine.write_changes(job scd2_engine.job, kinds jsonb, planned bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
LANGUAGE plpgsql SET enable_nestloop = on SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off SET enable_seqscan = off
SET plan_cache_mode = auto AS $$
DECLARE
    family   oid[] := ARRAY(SELECT scd2_engine.family_of(job.target));
    may_skip boolean := EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family) AND tgtype & 3 = 3);
    -- A sequential scan would carry the penalty of the setting, beside which no other cost counts.
    changes  text := '(SELECT * FROM pg_temp.scd2_changes WHERE ctid > ''(0,0)'')';
    is_stale boolean := false;
    name     text;
    schema   text;
    relation text;
    detail   text;
BEGIN
    -- A statement passes over a row that another session has changed. Where a trigger may skip one too, the counts cannot tell.
    IF may_skip THEN
        EXECUTE format('SELECT count(*) < (SELECT count(place) FROM %1$s c) FROM (SELECT FROM %1$s c
                        JOIN %2$s t ON t.ctid = c.place AND t.tableoid = c.place_table FOR NO KEY UPDATE OF t) locked', changes, job.target) INTO is_stale;
    END IF;
    IF NOT is_stale THEN
        EXECUTE scd2_engine.render(job, scd2_engine.stage_write(), kinds || jsonb_build_object('changes', changes)) INTO inserted, updated, deleted;
    END IF;
    IF is_stale OR NOT may_skip AND inserted + updated + deleted < planned THEN
        PERFORM scd2_engine.fail('serialization_failure', format('a row of target "%s" was changed during the run', job.name), 'Nothing was written. Run it again.');
    END IF;
    -- A foreign key of the target to itself may have taken more rows along.
    IF deleted > 0 AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = ANY (family) AND confrelid = ANY (family) AND confdeltype = 'c') THEN
        EXECUTE scd2_engine.render(job, $sql$
            SELECT scd2_engine.fail('triggered_data_change_violation',
                format('cannot update the version of key %s that begins at %s, because its row is gone', {key_text}, starts::{time_type}),
                'Change it so that it leaves the other versions in place; ON DELETE SET NULL does.', 'A foreign key''s action deleted the row.')
            FROM (SELECT {keys}, starts FROM pg_temp.scd2_changes WHERE kind <> 'delete' EXCEPT SELECT {keys|@stored}, {valid_from} FROM {target} source) lost$sql$);
    END IF;
EXCEPTION WHEN foreign_key_violation THEN
    GET STACKED DIAGNOSTICS name = CONSTRAINT_NAME, schema = SCHEMA_NAME, relation = TABLE_NAME, detail = PG_EXCEPTION_DETAIL;
    PERFORM scd2_engine.name_violation(job, name, format('%I.%I', schema, relation)::regclass, detail) WHERE relation <> '';
    RAISE;
END $$;
-- Vets the rows that a target has, and gives it an index unless it has duplicates.
CREATE FUNCTION scd2_engine.adopt(INOUT job scd2_engine.job, sets_marks boolean, force boolean) LANGUAGE plpgsql AS $$
DECLARE
    oldest         timestamp;
    newest         timestamp;
    problems       bigint;
    has_duplicates boolean;
    first_problem  text;
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT scd2_engine.instant(min(at)) AS oldest, scd2_engine.instant(max(at)) AS newest FROM (
            SELECT {keys}, at, lag(at) OVER chain AS previous, lag({bucket}) OVER chain = {bucket} AS shares_bucket
            FROM (SELECT *, lead(starts, 1, 'infinity') OVER (PARTITION BY {keys} ORDER BY starts) AS next_starts
                  FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r) chains,
                 LATERAL (VALUES (starts), (CASE WHEN until < next_starts THEN until END)) e (at)
            WHERE starts < until AND at IS NOT NULL WINDOW chain AS (PARTITION BY {keys} ORDER BY at)) events
        WHERE CASE WHEN $1 THEN true
                   WHEN at >= '9000-01-01' THEN scd2_engine.fail('object_not_in_prerequisite_state',
                       format('target "%s" has a version of key %s that would count as an event at %s', {name}, {key_text}, at::{time_type}),
                       'If that value marks open versions, set valid_to_current to it. Otherwise pass force => true.')
                   WHEN shares_bucket AND at > previous THEN scd2_engine.fail('object_not_in_prerequisite_state',
                       format('target "%s" has finer versions than grain "%s" keeps', {name}, $2), 'Choose a finer grain, or pass force => true.',
                       format('Key %s has events at %s and at %s, and a run would drop one.', {key_text}, previous::{time_type}, at::{time_type}))
                   ELSE true END$sql$, jsonb_build_object('bucket', scd2_engine.bucket_sql(job)))
    INTO oldest, newest USING force, job.options ->> 'grain';

    EXECUTE scd2_engine.render(job, scd2_engine.stage_problems() || $sql$
        SELECT count(*) AS total, bool_or(problem = 'duplicate') AS has_duplicates,
               (SELECT format('One is "%s" for key %s at %s: %s', problem, {key_text}, coalesce(at::{time_type}::text, 'null'), detail) FROM scd2_problems LIMIT 1) AS first
        FROM scd2_problems$sql$) INTO problems, has_duplicates, first_problem;
    IF problems > 0 THEN
        RAISE WARNING 'the history in "%" has % problem%', job.name, problems, CASE problems WHEN 1 THEN '' ELSE 's' END
            USING DETAIL = first_problem, HINT = 'scd2.verify lists them, and scd2.repair mends the plain ones.';
    END IF;
    PERFORM scd2_engine.build_index(job) WHERE has_duplicates IS NOT TRUE;
    IF newest IS NULL OR job.strategy NOT IN ('log', 'dumps') THEN
        RETURN;
    END IF;

    job.state := scd2_engine.with_instant(job.state, greatest(scd2_engine.instant_of(job.state -> 'horizon'),
                                                              (scd2_engine.bucket(newest, job.time_type, job.grain)).ends), 'horizon');
    IF sets_marks THEN
        newest := least(scd2_engine.to_utc(newest, job.time_type), job.clock);
        job.state := scd2_engine.with_instant(job.state, newest + interval '1 us', 'caught_up') || jsonb_build_object(
            'covered', scd2_engine.ranges_json(scd2_engine.span(scd2_engine.to_utc(oldest, job.time_type), newest + interval '1 us')));
        FOR part IN 1 .. cardinality(job.parts) LOOP
            job.state := scd2_engine.with_instant(job.state, least(newest, scd2_engine.newest_load(job, part)), 'marks', job.labels[part], 'at');
        END LOOP;
    END IF;
END $$;
-- Coverage stops at the source's newest row, since more may come for the rest of a range. That rest is
-- remembered as "ahead", and counts once later rows show that none did.
CREATE FUNCTION scd2_engine.advance_coverage(INOUT job scd2_engine.job, newest timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    covered   tsmultirange := scd2_engine.ranges_of(job.state -> 'covered');
    merged    tsmultirange := scd2_engine.ranges_in_utc(job.ranges, job.time_type);
    caught_up timestamp := scd2_engine.instant_of(job.state -> 'caught_up');
    reached   timestamp := greatest(scd2_engine.to_utc(newest, job.time_type) + interval '1 us', upper(covered));
    ahead     tsmultirange;
    hole      tsrange;
BEGIN
    IF job.is_catch_up THEN
        -- A catch-up reads all that is new, so the time between its ranges has nothing to merge.
        merged := merged + scd2_engine.span(CASE WHEN isfinite(caught_up) THEN greatest(caught_up, scd2_engine.to_utc(job.begin_at, job.time_type)) ELSE lower(merged) END, reached);
        job.state := scd2_engine.with_instant(job.state, reached, 'caught_up');
    ELSIF reached < upper(merged) AND scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(
              job, scd2_engine.span(scd2_engine.to_clock(upper(merged), job.time_type), scd2_engine.to_clock(job.clock, job.time_type)))) THEN
        reached := upper(merged);
    END IF;
    covered := covered + merged * scd2_engine.span('-infinity', reached);
    -- Older ranges ahead of the source are forgotten, and show as missing.
    SELECT coalesce(range_agg(r), '{}') INTO ahead
    FROM (SELECT r FROM unnest(scd2_engine.ranges_of(job.state -> 'ahead') + merged * scd2_engine.span(reached, 'infinity')) r ORDER BY r DESC LIMIT 32) latest;
    FOR hole IN SELECT unnest(ahead * scd2_engine.span('-infinity', reached) - covered) LOOP
        covered := covered + scd2_engine.span(lower(hole), least(upper(hole), scd2_engine.to_utc(scd2_engine.source_time(job, 'min', job.vars ->> 'source', scd2_engine.time_sql(
            job, scd2_engine.span(scd2_engine.to_clock(lower(hole), job.time_type), scd2_engine.to_clock(upper(hole), job.time_type)))), job.time_type)));
    END LOOP;
    job.state := job.state || jsonb_build_object('covered', scd2_engine.ranges_json(covered), 'ahead', scd2_engine.ranges_json(ahead * scd2_engine.span(reached, 'infinity')));
END $$;
-- "loaded" has each source's newest loaded_at among the rows that are read. A range moves a mark only if it leaves no new row unread.
CREATE FUNCTION scd2_engine.advance_marks(INOUT job scd2_engine.job, loaded timestamp[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Without loaded_at, rows after the range are after any new mark too.
    unread tsmultirange := scd2_engine.span(job.begin_at, CASE WHEN job.options ? 'loaded_at' THEN 'infinity' ELSE lower(job.ranges) END) - job.ranges;
    mark   timestamp;
BEGIN
    FOR part IN 1 .. cardinality(job.parts) LOOP
        mark := scd2_engine.mark_of(job, part);
        IF job.full_refresh OR loaded[part] > mark AND (job.is_catch_up OR NOT scd2_engine.would_skip_rows(job, part, mark, loaded[part], unread)) THEN
            mark := loaded[part];
        END IF;
        job.state := scd2_engine.with_instant(job.state, mark, 'marks', job.labels[part], 'at');
        IF NOT (job.is_catch_up OR job.full_refresh) AND scd2_engine.ranges_of(job.state -> 'covered') = '{}' THEN
            job.state := scd2_engine.with_instant(job.state, scd2_engine.newest_load(job, part), 'marks', job.labels[part], 'at_first_run');
        END IF;
    END LOOP;
END $$;
-- Opens target and source, and matches their columns.
CREATE FUNCTION scd2_engine.begin_run(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    job := scd2_engine.open_source(scd2_engine.open_target(target, writes), true);
    PERFORM scd2_engine.refuse_citus(job);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    job := scd2_engine.map_columns(job);
    job.is_empty := scd2_engine.is_empty(job);
    PERFORM scd2_engine.require_visible();
    job.begin_at := greatest(job.expired, (scd2_engine.bucket(scd2_engine.read_bound(job, job.options ->> 'begin_at', 'begin_at'), job.time_type, job.grain)).starts);
    IF job.is_empty AND job.state ->> 'has_rows' = '1' THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,horizon,first_dumps}'::text[] || '{"has_rows": 0}';
    END IF;
    job.horizon := scd2_engine.instant_of(job.state -> 'horizon');
    job.vars := job.vars || '{"key_filter": "true", "source_filter": "true", "skips_duplicates": false}';
END $$;
-- Looks at columns that have left the source, before a run takes them for gone. One that was only
-- renamed would give every key a false version, and then a NULL for good.
CREATE FUNCTION scd2_engine.check_columns(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    had     text[] := ARRAY(SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE NOT coalesce(job.state -> 'departed' ? n, false));
    came    text[] := ARRAY(SELECT n FROM unnest(job.stored_names) n WHERE n <> ALL (had));
    missing jsonb := job.vars -> 'missing';
    carried jsonb := (missing -> 'overwrite_cols') || (missing -> 'update_cols');
    gone    text[];
    counted text[];
    old     text;
    new     text;
    detail  text;
    is_same boolean;
BEGIN
    gone := ARRAY(SELECT name FROM unnest(job.slots) WHERE 'departed' = ANY (groups) AND name = ANY (had) AND job.options ? 'check_cols' AND NOT (job.is_empty OR job.force));
    counted := ARRAY(SELECT n FROM unnest(gone) n
                     WHERE (missing -> 'check_cols' ? n OR (job.vars -> 'lists' -> 'check_cols*')::boolean) AND NOT (missing -> 'ignore_cols' ? n OR carried ? n));
    -- The definition may have been given the new name already.
    FOR old, new IN SELECT * FROM unnest(gone) o, unnest(came) n WHERE o = ANY (counted) OR carried ? o OR n = ANY (job.tracked || job.overwritten || job.updated) LOOP
        EXECUTE scd2_engine.render(job, $sql$
            SELECT avg(same::int) > 0.5 FROM (
                SELECT bool_or(stored AND read) AS same FROM (
                    SELECT {keys}, bool_or(is_stored) AS stored, bool_or(NOT is_stored) AS read
                    FROM (SELECT {keys|@stored AS @}, {old}::text COLLATE "C" AS value, true AS is_stored FROM {target} source WHERE {is_open} AND NOT {is_marker}
                          UNION ALL SELECT {keys|@source}, {new}::text COLLATE "C", false FROM {source}) sides
                    WHERE value IS NOT NULL GROUP BY {keys}, value) found
                GROUP BY {keys} HAVING bool_or(stored) AND bool_or(read)) compared$sql$, jsonb_build_object('old', quote_ident(old), 'new', quote_ident(new))) INTO is_same;
        detail := CASE WHEN is_same THEN format('The new column "%s" holds the same values for most keys.', new) END;
        EXIT WHEN is_same;
    END LOOP;
    IF detail IS NULL AND counted <> '{}' AND job.tracked <@ came THEN
        SELECT counted[1], CASE cardinality(came) WHEN 1 THEN came[1] ELSE 'new_name' END, 'No tracked column remains.' INTO old, new, detail;
    END IF;
    IF detail IS NOT NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" has left the source, and may have been renamed', old, job.name),
            format('If so, CALL scd2.rename_column(%L, %L, %L). If it is gone for good, pass force => true.', job.vars ->> 'target', quote_ident(old), quote_ident(new)), detail);
    END IF;
    FOR old, new IN SELECT o, jsonb_array_elements_text(missing -> o) FROM unnest('{check_cols,ignore_cols,overwrite_cols,update_cols,partial_cols}'::text[]) o LOOP
        RAISE WARNING '% of target "%" names column "%", which has left the source', old, job.name, new
            USING HINT = 'Follow a rename with scd2.rename_column, or take the column off the list with scd2.set_option.';
    END LOOP;
END $$;
-- How many versions end just so long before the next one begins, for each of some lengths, and then how many have a next one.
CREATE FUNCTION scd2_engine.count_gaps(job scd2_engine.job, lengths interval[], OUT counts bigint[]) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT ARRAY[{counts}, count(*)]
        FROM (SELECT until, lead(starts) OVER (PARTITION BY {keys} ORDER BY starts) AS next FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source) r) pairs
        WHERE isfinite(until) AND isfinite(next)$sql$, jsonb_build_object('counts', (
            SELECT string_agg(format('count(*) FILTER (WHERE next - until = $1[%s])', i), ', ') FROM generate_subscripts(lengths, 1) i)))
    INTO counts USING lengths;
END $$;
-- Counts a batch in the largest unit that divides it, whose edges it then ends on. With "skips", more
-- than twelve batches in a row without a source row are one.
CREATE FUNCTION scd2_engine.cut_batches(job scd2_engine.job, wanted tsmultirange, batch interval, skips boolean, OUT batches tsrange[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    grains   text[] := '{none,minute,hour,day,week,month,quarter,year}'::text[];
    shortest int[] := '{1,1,60,1440,10080,43200,129600,518400}'::int[];
    months   bigint := extract(year FROM nullif(batch::text, 'infinity')::interval) * 12 + extract(month FROM batch);
    minutes  bigint := months * 43200 + trunc(extract(epoch FROM batch - months * interval '1 month') / 60);
    unit     int := CASE WHEN batch = date_trunc('month', batch) THEN 8 ELSE 5 END;
    stretch  tsrange;
    starts   timestamp;
    ends     timestamp;
    next_row timestamp := '-infinity'::timestamp;
    idle     int := 0;
BEGIN
    IF batch::text ~ '-|inf' OR minutes = 0 THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('batch "%s" is out of range', batch), 'Give an interval of a minute or more, such as ''1 month''.');
    ELSIF minutes < shortest[array_position(grains, job.options ->> 'grain')] THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('batch "%s" is finer than the grain, "%s"', batch, job.options ->> 'grain'),
            format('A bucket cannot be split. Give a batch of one %s or more.', job.options ->> 'grain'));
    END IF;
    WHILE minutes % shortest[unit] <> 0 LOOP
        unit := unit - 1;
    END LOOP;
    batches := '{}';
    FOR stretch IN SELECT unnest(wanted) LOOP
        starts := lower(stretch);
        idle := 0;
        WHILE starts < upper(stretch) LOOP
            -- What is dated in the future makes one batch, however far off it is.
            ends := CASE WHEN starts > scd2_engine.to_clock(job.clock, job.time_type) THEN upper(stretch) ELSE starts END;
            FOR i IN 1 .. least(minutes / shortest[unit], 2147483647) LOOP
                EXIT WHEN ends >= upper(stretch);
                ends := (scd2_engine.bucket(ends, job.time_type, grains[unit])).ends;
            END LOOP;
            ends := upper(scd2_engine.widen(job, starts, least(ends, upper(stretch))));
            IF skips AND next_row < starts THEN
                next_row := coalesce(scd2_engine.source_time(job, 'min', job.vars ->> 'source', scd2_engine.time_sql(job, scd2_engine.span(starts, 'infinity'))), 'infinity');
            END IF;
            idle := CASE WHEN skips AND next_row >= ends THEN idle + 1 ELSE 0 END;
            IF idle > 12 THEN
                ends := greatest(ends, least(upper(stretch), (scd2_engine.bucket((scd2_engine.bucket(next_row, job.time_type, grains[unit])).starts, job.time_type, job.grain)).starts));
                starts := lower(batches[cardinality(batches) - 11]);
                batches := trim_array(batches, 12);
                idle := 0;
            END IF;
            batches := batches || tsrange(starts, ends);
            starts := ends;
            IF cardinality(batches) > 1000000 THEN
                PERFORM scd2_engine.fail('program_limit_exceeded', 'the backfill has more than 1000000 batches', 'Give a longer batch, or a range_start.');
            END IF;
        END LOOP;
    END LOOP;
END $$;
-- scd2.define, given its options as text and the caller's settings.
CREATE FUNCTION scd2_engine.define(name text, options jsonb, force boolean, caller_path text, caller_zone text) RETURNS regclass LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    parts      text[];
    job        scd2_engine.job;
    before     scd2_engine.job;
    is_created boolean;
    is_changed boolean;
    given      jsonb := options;
    routine    text[] := '{lookback,keep_undo,on_schema_change,search_path,date_order,interval_style}'::text[];
    needs_zone boolean := options ->> 'time_zone' IS NULL AND caller_zone !~* '^(etc/)?(utc|uct|gmt([-+]?0)?|zulu|universal|greenwich)$|^<\+00>';
BEGIN
    PERFORM scd2_engine.require_writable('scd2.define');
    PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.') WHERE name IS NULL;
    parts := scd2_engine.parse_relation('target', name);
    options := scd2_engine.complete_options(jsonb_strip_nulls(options));

    PERFORM set_config('search_path', caller_path, true);
    options := options || jsonb_build_object('search_path', scd2_engine.name_list(
        ARRAY(SELECT s FROM unnest(current_schemas(false)) s WHERE s !~ '^pg_(toast_)?temp_') || 'pg_temp'::name));
    IF options ? 'source' THEN
        job.labels := ARRAY(SELECT scd2_engine.qualified(scd2_engine.find_source(s)) FROM unnest(scd2_engine.parse_list('source', options ->> 'source')) s);
        PERFORM scd2_engine.fail('duplicate_object', format('source lists %s twice', l), 'List each relation once.') FROM unnest(job.labels) l GROUP BY l HAVING count(*) > 1;
        options := options || jsonb_build_object('source', array_to_string(job.labels, ', '));
    END IF;
    name := (SELECT string_agg(quote_ident(p), '.') FROM unnest(parts) p);
    IF to_regclass(name) IS NULL THEN
        PERFORM scd2_engine.fail('invalid_schema_name', format('schema "%s" does not exist', s), 'Create it first. scd2.define creates only the table.')
        FROM unnest(parts[cardinality(parts) - 1:cardinality(parts) - 1]) s WHERE s <> 'pg_temp' AND to_regnamespace(quote_ident(s)) IS NULL;
        IF cardinality(parts) = 1 AND current_schema IS NOT NULL THEN
            name := format('%I.%s', current_schema, name);
        END IF;
        -- Others who would create the table wait here. With no event trigger, this is also where dropped targets are forgotten.
        PERFORM pg_advisory_xact_lock(hashtext('scd2'), hashtext(name));
        IF current_setting('transaction_isolation') LIKE 'read %' THEN
            WITH gone AS (DELETE FROM scd2.targets t WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = t.target)
                                                       AND CASE WHEN t.target::text ~ '^[0-9]+$' THEN pg_try_advisory_xact_lock(hashtext('scd2'), 0) END RETURNING target)
            DELETE FROM scd2.runs WHERE target IN (TABLE gone);
        END IF;
    END IF;
    job.target := to_regclass(name);
    job.name := parts[cardinality(parts)];
    job.writes := true;
    is_created := job.target IS NULL;
    IF NOT is_created THEN
        before := scd2_engine.take_first_turn(job.target);
    END IF;

    PERFORM scd2_engine.set_zone(options ->> 'time_zone'), scd2_engine.enter_settings(options);
    job := scd2_engine.open_source(scd2_engine.with_options(job, options), false);
    job.clock := clock_timestamp() AT TIME ZONE 'UTC';
    -- dbt calls define on every run, so what it once accepted must pass without a word.
    is_changed := job.options - routine IS DISTINCT FROM before.options - routine;
    PERFORM scd2_engine.vet_options(job, given) WHERE is_changed;
    IF is_created THEN
        -- The room on each page lets a version be closed without touching the indexes.
        EXECUTE format('CREATE TABLE %s (%s) WITH (fillfactor = 90)', name, array_to_string(
            ARRAY(SELECT format('%I %s', f.name, scd2_engine.type_sql(f.type, f.typmod, f.collation_id)) FROM unnest(job.source_fields) f WHERE NOT job.vars -> 'spent' ? f.name)
            || ARRAY(SELECT scd2_engine.role_column_sql(job, r) FROM unnest(CASE options ->> 'layout' WHEN 'dbt'
                THEN '{scd_id,updated_at,valid_from,valid_to,is_deleted,is_current,version_number,written_at}'
                ELSE '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,version_number,written_at}' END::text[]) r WHERE job.roles ? r), ', '));
        job.target := name;
        before := scd2_engine.take_first_turn(job.target);
    ELSIF scd2_engine.qualified(job.target) = ANY (job.labels) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('"%s" cannot be both source and target', job.name),
            'The first argument names the history table, which is created if need be.');
    END IF;
    job := scd2_engine.fit_target(job, before, is_created, is_changed, force IS TRUE);
    IF needs_zone AND (job.vars -> 'current')::boolean AND job.time_type <> 'timestamptz'::regtype THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('time_zone is required, because column "%s" has no zone and the session is not in UTC', job.roles ->> 'valid_from'),
            'Give the zone of its values. dbt writes them in the session''s.');
    END IF;
    PERFORM scd2_engine.save(job);
    RETURN job.target;
END $$;
-- It is planned as if for all rows. Expecting an early match, the planner would scan a log from its start for one at its end.
CREATE FUNCTION scd2_engine.exists_row(item text, condition text DEFAULT 'true', OUT answer boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('WITH scd2_found AS MATERIALIZED (SELECT FROM %s WHERE %s) SELECT EXISTS (TABLE scd2_found)', item, condition) INTO answer;
END $$;
CREATE FUNCTION scd2_engine.finish_backfill(target regclass, options jsonb, marks jsonb) RETURNS void LANGUAGE plpgsql STRICT
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    job     scd2_engine.job := scd2_engine.begin_run(target, true);
    covered tsmultirange := scd2_engine.ranges_of(job.state -> 'covered');
BEGIN
    -- Between batches, another session may have changed the definition or emptied the target.
    IF covered <> '{}' AND job.options = options THEN
        FOR part IN 1 .. cardinality(job.labels) LOOP
            job.state := scd2_engine.with_instant(job.state, greatest(scd2_engine.mark_of(job, part), scd2_engine.instant_of(marks -> job.labels[part])),
                                                  'marks', job.labels[part], 'at');
        END LOOP;
        job.state := scd2_engine.with_instant(job.state, upper(covered), 'caught_up');
        PERFORM scd2_engine.save(job);
    END IF;
END $$;
-- Fits a table, its rows and its state to a definition. "before" has no options if the definition is new.
CREATE FUNCTION scd2_engine.fit_target(INOUT job scd2_engine.job, before scd2_engine.job, is_created boolean, is_changed boolean, force boolean) LANGUAGE plpgsql AS $$
DECLARE
    is_new      boolean := before.options IS NULL;
    is_empty    boolean := NOT scd2_engine.exists_row(job.target::text);
    new_meaning boolean := NOT is_new AND scd2_engine.vet_changes(job, before, NOT (is_empty OR force));
    names       text[] := ARRAY(SELECT name FROM unnest(scd2_engine.fields_of(job.target)));
    added       text[] := '{}'::text[];
    role        text;
    old_type    regtype;
    clauses     text[];
    index       regclass;
BEGIN
    job.state := coalesce(before.state, jsonb_build_object('columns', job.stored_names));
    IF new_meaning THEN
        job.state := job.state - '{marks,covered,ahead,caught_up,as_of,first_dumps}'::text[];
    ELSIF EXISTS (SELECT FROM unnest('{source_query,loaded_at,begin_at}'::text[]) o WHERE job.options -> o IS DISTINCT FROM before.options -> o) THEN
        job.state := job.state - 'marks';
    END IF;
    job.state := job.state || jsonb_build_object('has_rows', greatest((job.state -> 'has_rows')::int, (NOT is_empty)::int), 'marks', (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(job.state -> 'marks') WHERE key = ANY (job.labels)));

    -- The uniqueness of the old index would hinder a new key.
    index := CASE WHEN before.key <> job.key THEN scd2_engine.find_index(before) END;
    IF (SELECT indnullsnotdistinct AND indnkeyatts = cardinality(before.key) + 1 FROM pg_index
        WHERE indexrelid = index AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = index)) THEN
        PERFORM scd2_engine.fail('dependent_objects_still_exist',
            format('cannot change the key of target "%s", because the index on its old key is its replica identity', job.name),
            'Choose another identity first, with ALTER TABLE ... REPLICA IDENTITY.',
            format('Index %s would have to go, and subscribers could no longer follow updates.', scd2_engine.qualified(index)))
        FROM pg_index WHERE indexrelid = index AND indisreplident;
        EXECUTE 'DROP INDEX ' || index;
    END IF;
    IF before.key <> job.key AND NOT is_empty THEN
        RAISE WARNING 'the rows of target "%" were chained by its old key', job.name
            USING DETAIL = 'They stay as they are, and an open one stays open until a run meets it under the new key.',
                  HINT = 'Chain them anew with full_refresh => true, or correct them by hand and call scd2.verify.';
    END IF;
    -- A key column of NULLs would make one key of all the rows.
    PERFORM scd2_engine.fail('undefined_column', format('target "%s" has rows, but no column "%s" for the key', job.name, k),
                             'Add and fill the column, or give the key that the rows have.')
    FROM unnest(job.key) k WHERE is_new AND NOT is_empty AND k <> ALL (names);

    FOREACH role IN ARRAY '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,source,version_number,written_at}'::text[] LOOP
        CONTINUE WHEN NOT job.roles ? role OR job.roles ->> role = ANY (names);
        IF before.roles ->> role = ANY (names) THEN
            EXECUTE format('ALTER TABLE %s RENAME %I TO %I', job.target, before.roles ->> role, job.roles ->> role);
            names := array_remove(names, before.roles ->> role);
        ELSIF NOT is_empty AND role LIKE 'valid%' THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has rows, but no column "%s"', job.name, job.roles ->> role),
                format('Name its own column with column_names => ''{"%s": "..."}'', or set layout.', role));
        ELSE
            EXECUTE format('ALTER TABLE %s ADD %s', job.target, scd2_engine.role_column_sql(job, role));
            added := added || role;
        END IF;
    END LOOP;
    -- Stored times are converted only from dates.
    IF before.options -> 'updated_at' <> job.options -> 'updated_at' THEN
        old_type := (scd2_engine.field_named(scd2_engine.fields_of(job.target), scd2_engine.parse_name(before.options ->> 'updated_at'))).base;
        clauses := CASE WHEN is_empty OR old_type = 'date'::regtype THEN scd2_engine.retime_sql(job, old_type) END;
        IF clauses <> '{}' THEN
            EXECUTE format('ALTER TABLE %s %s', job.target, array_to_string(clauses, ', '));
        END IF;
    END IF;
    -- Later changes of the source's columns are for runs to follow.
    PERFORM scd2_engine.sync_columns(job, '[]') WHERE is_new OR new_meaning;

    job := scd2_engine.map_columns(job);
    PERFORM scd2_engine.fail('too_many_columns', format('key has %s columns', cardinality(job.key)), 'An index has room for 31 and valid_from. Join some in a view.')
    WHERE cardinality(job.key) > 31;
    PERFORM scd2_engine.vet_form(job) WHERE is_changed;
    PERFORM scd2_engine.warn_of_views(job, before) WHERE NOT is_new;
    PERFORM scd2_engine.vet_rows(job) WHERE is_new AND NOT (is_empty OR force);
    PERFORM scd2_engine.rewrite_roles(job, before, added, force) WHERE NOT is_empty;
    IF (CASE WHEN is_new THEN NOT is_created ELSE new_meaning AND NOT is_empty END) THEN
        job := scd2_engine.adopt(job, is_new, force);
    ELSIF NOT is_empty AND before.state ->> 'has_rows' = '0' THEN
        job := scd2_engine.adopt(job, false, true);
    END IF;
    PERFORM scd2_engine.restate(job, force) WHERE NOT is_empty AND (is_new OR force) AND job.options ?| '{overwrite_cols,first_valid_from}';
END $$;
-- Looks for an open version first, so as to leave old partitions unread.
CREATE FUNCTION scd2_engine.is_empty(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT NOT CASE WHEN (SELECT relkind = 'p' FROM pg_class WHERE oid = job.target) THEN scd2_engine.exists_row(job.target || ' source', job.vars ->> 'is_open') ELSE false END
               AND NOT scd2_engine.exists_row(job.target::text));
END $$;
-- Whether a row of the catalog was written for this table. That of a dropped one keeps its number, which
-- after a restore may be anybody's table. That table has neither the same owner nor the same name.
CREATE FUNCTION scd2_engine.is_sealed(portable jsonb, target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT portable ->> 'owner' = pg_get_userbyid(relowner) OR portable ->> 'name' = scd2_engine.qualified(target) FROM pg_class WHERE oid = target);
END $$;
-- Compares a value with an instant in UTC, by >= or <=. Without a value it is loaded_at, for which updated_at stands in where it is NULL.
CREATE FUNCTION scd2_engine.loaded_sql(job scd2_engine.job, comparison text, bound timestamp, value scd2_engine.expression DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF value.sql IS NOT NULL THEN
        RETURN concat_ws(' ', value.sql, comparison, scd2_engine.instant_sql(
            CASE comparison WHEN '>=' THEN scd2_engine.earliest_clock(bound, value.type) ELSE scd2_engine.to_clock(bound, value.type) END, value.type));
    ELSIF (job.loaded_at).sql IS NULL THEN
        RETURN scd2_engine.loaded_sql(job, comparison, bound, job.updated_at);
    END IF;
    RETURN format('(%s OR %s IS NULL AND %s)', scd2_engine.loaded_sql(job, comparison, bound, job.loaded_at), (job.loaded_at).sql,
                  scd2_engine.loaded_sql(job, comparison, bound, job.updated_at));
END $$;
-- Locks a target, and refuses one whose rows may not all be seen.
CREATE FUNCTION scd2_engine.lock_target(target regclass, writes boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    class record;
BEGIN
    SELECT relname, relkind INTO class FROM pg_class WHERE oid = target;
    IF class.relkind NOT IN ('r', 'p') THEN
        PERFORM scd2_engine.fail('wrong_object_type',
            format('target "%s" is %s', class.relname, CASE class.relkind WHEN 'v' THEN 'a view, not a table' ELSE 'not an ordinary table' END),
            'Drop it, or choose another name for the target.');
    ELSIF writes THEN
        EXECUTE format('LOCK TABLE %s IN ROW EXCLUSIVE MODE', target);
        -- It may have changed hands during the wait.
        PERFORM scd2_engine.require_owner(target);
    END IF;
    IF row_security_active(target) THEN
        PERFORM scd2_engine.fail('insufficient_privilege', format('row security on target "%s" applies to role "%s"', class.relname, current_user),
            'Work as the owner of a target with NO FORCE ROW LEVEL SECURITY.', 'Hidden versions would look absent.');
    END IF;
END $$;
CREATE FUNCTION scd2_engine.mark_of(job scd2_engine.job, part int, member text DEFAULT 'at') RETURNS timestamp LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.instant_of(job.state -> 'marks' -> job.labels[part] -> member)
$$;
-- The condition for the rows in some ranges that are new by a mark, those without a time included.
CREATE FUNCTION scd2_engine.new_rows_sql(job scd2_engine.job, mark timestamp, ranges tsmultirange) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat(format('(%s OR %s IS NULL)', scd2_engine.time_sql(job, ranges), (job.updated_at).sql), CASE WHEN isfinite(mark) THEN
        ' AND ' || scd2_engine.loaded_sql(job, '>=', (mark AT TIME ZONE 'UTC' - (job.options ->> 'lookback')::interval) AT TIME ZONE 'UTC') END)
$$;
-- A source's newest loaded_at that is not later than the clock, in UTC.
CREATE FUNCTION scd2_engine.newest_load(job scd2_engine.job, part int, OUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    value scd2_engine.expression := CASE WHEN job.options ? 'loaded_at' THEN job.loaded_at ELSE job.updated_at END;
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(max(%s)) FROM %s WHERE %s', value.sql, job.parts[part], scd2_engine.loaded_sql(job, '<=', job.clock, value)) INTO at;
    at := coalesce(scd2_engine.to_utc(at, value.type), '-infinity');
END $$;
-- A job for a target's owner, under the definition's settings. One that writes waits for its turn: an
-- update does what a lock cannot, and above READ COMMITTED fails the waiter whose snapshot misses the other's work.
CREATE FUNCTION scd2_engine.open_target(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.require_writable('a change to a history') WHERE writes;
    PERFORM scd2_engine.require_owner(target);
    IF writes THEN
        UPDATE scd2.targets t SET turn = turn + 1 WHERE t.target = open_target.target;
    END IF;
    job := scd2_engine.read_target(target);
    job.writes := writes;
    PERFORM scd2_engine.lock_target(target, writes), scd2_engine.enter_settings(job.options);
END $$;
-- From the arguments of scd2.merge to what a run reads. If job.ranges is set, it stands for the bounds.
CREATE FUNCTION scd2_engine.plan(INOUT job scd2_engine.job, range_start text, range_end text, prune boolean, key_filter text,
                                 as_of text, full_refresh boolean, force boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    has_bounds boolean := range_start IS NOT NULL OR range_end IS NOT NULL;
    previous   timestamp := scd2_engine.instant_of(job.state -> 'as_of');
BEGIN
    job.full_refresh := full_refresh IS TRUE;
    job.prune := prune IS TRUE OR job.full_refresh;
    job.force := force IS TRUE;
    job.is_catch_up := false;
    job.sees_nulls := job.full_refresh;
    job := scd2_engine.with_filter(job, key_filter);
    PERFORM scd2_engine.refuse_replay(job, 'a range') WHERE has_bounds;

    IF (job.vars -> 'current')::boolean THEN
        PERFORM scd2_engine.refuse_replay(job, 'prune') WHERE prune;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('full_refresh would discard the history in target "%s"', job.name),
            'To start afresh, pass force => true.', format('The source of strategy "%s" holds only the present.', job.strategy))
        WHERE job.full_refresh AND NOT job.force;
        job.ranges := scd2_engine.span(CASE WHEN job.full_refresh THEN job.expired ELSE '-infinity' END, 'infinity');
        job.as_of := coalesce(scd2_engine.read_instant(scd2_engine.require_unambiguous(as_of, 'as_of'), 'as_of', 'timestamptz'), job.clock);
        PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (VALUES
            (NOT isfinite(job.as_of), 'as_of is infinite', 'Give the time of the run, or leave it out for the clock.'),
            (job.as_of < previous AND NOT job.full_refresh,
             format('as_of (%s) is before that of the previous run (%s)', job.as_of AT TIME ZONE 'UTC', previous AT TIME ZONE 'UTC'),
             'Runs on current state must go forward in time. Give a later as_of.'),
            (job.as_of > job.clock AND NOT job.force, format('as_of (%s) is in the future', job.as_of AT TIME ZONE 'UTC'),
             'No later run can be dated before it. To go ahead, pass force => true.')) checks (fails, message, hint) WHERE fails;
    ELSIF as_of IS NOT NULL THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('as_of does not apply to strategy "%s"', job.strategy),
            CASE job.strategy WHEN 'periods' THEN 'Its rows have their own times.' ELSE 'Its events have their own times. Use range_end to stop at an instant.' END);
    ELSIF job.full_refresh AND has_bounds THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'full_refresh takes no range', 'To refresh a range, pass prune => true.');
    ELSIF has_bounds THEN
        job.ranges := scd2_engine.read_bounds(job, range_start, range_end);
    ELSIF job.full_refresh OR job.strategy = 'periods' THEN
        job.ranges := scd2_engine.span(job.begin_at, 'infinity');
    ELSIF job.ranges IS NULL THEN
        job := scd2_engine.plan_catch_up(job);
        job.ranges := job.ranges * scd2_engine.span(job.expired, 'infinity');
    END IF;
    IF job.strategy = 'dumps' AND cardinality(job.parts) > 1 THEN
        job := scd2_engine.plan_first_dumps(job);
    END IF;
END $$;
-- The batches of a backfill, and the marks to set when all are done. Those are the marks of the
-- start, since rows that arrive meanwhile may fall into batches that are done.
CREATE FUNCTION scd2_engine.plan_batches(target regclass, range_start text, range_end text, batch interval, key_filter text, only_missing boolean,
                                         writes boolean, OUT batches tsrange[], OUT marks jsonb, OUT job scd2_engine.job) LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    bounds  tsmultirange;
    wanted  tsmultirange;
    covered tsmultirange;
    first   timestamp;
    last    timestamp;
BEGIN
    PERFORM scd2_engine.fail('null_value_not_allowed', 'batch is null', 'Give an interval such as ''1 month'', or leave it out.') WHERE batch IS NULL;
    job := scd2_engine.begin_run(target, writes);
    PERFORM scd2_engine.refuse_replay(job, 'backfill'), scd2_engine.cut_batches(job, '{}', batch, false);
    bounds := scd2_engine.read_bounds(job, range_start, range_end) * scd2_engine.span(job.begin_at, 'infinity');
    job := scd2_engine.with_filter(job, key_filter);

    -- Bounds that are left out are the source's. Rows with no proper time would be outside any.
    wanted := bounds;
    IF NOT (isfinite(lower(bounds)) AND isfinite(upper(bounds))) THEN
        PERFORM scd2_engine.refuse_times(job, format('(%s OR %s AND %s IS NULL)', scd2_engine.time_sql(job, bounds - scd2_engine.span('4713-01-01 BC', '294000-01-01')),
                                                     (range_start IS NULL AND range_end IS NULL)::text, (job.updated_at).sql));
        SELECT scd2_engine.source_time(job, 'min', job.vars ->> 'source', c), scd2_engine.source_time(job, 'max', job.vars ->> 'source', c) INTO first, last
        FROM format('%s AND isfinite%s', scd2_engine.time_sql(job, bounds), (job.updated_at).sql) c;
        wanted := CASE WHEN first IS NULL THEN '{}' ELSE scd2_engine.widen(job,
            CASE WHEN range_start IS NOT NULL AND isfinite(lower(bounds)) THEN lower(bounds) ELSE first END,
            coalesce(nullif(upper(bounds), 'infinity'), last + interval '1 us')) END;
    END IF;
    IF only_missing THEN
        covered := scd2_engine.ranges_of(job.state -> 'covered');
        SELECT coalesce(range_agg(scd2_engine.widen(job, greatest(starts, lower(wanted)), least(ends, upper(wanted)))), '{}') INTO wanted
        FROM unnest(scd2_engine.ranges_in_utc(wanted, job.time_type) - covered) hole,
             scd2_engine.to_clock(lower(hole), job.time_type) starts, scd2_engine.to_clock(upper(hole), job.time_type) ends
        -- Coverage ends at the newest row, so the rest of that row's bucket is no hole by itself.
        WHERE CASE WHEN lower(hole) = upper(covered) AND upper(hole) = scd2_engine.to_utc(upper(wanted), job.time_type)
                   THEN scd2_engine.exists_row(job.vars ->> 'source', scd2_engine.time_sql(job, scd2_engine.span(starts, ends))) ELSE true END;
    END IF;
    batches := scd2_engine.cut_batches(job, wanted, batch, first IS NOT NULL);

    -- Where covered time is skipped, a mark stays behind any row there that is new by it.
    SELECT jsonb_object_agg(job.labels[part], scd2_engine.micros(CASE WHEN only_missing AND newest > safe
               AND scd2_engine.would_skip_rows(job, part, safe, newest, bounds - wanted) THEN safe ELSE newest END)) INTO marks
    FROM generate_subscripts(job.parts, 1) part, scd2_engine.newest_load(job, part) newest,
         greatest(scd2_engine.mark_of(job, part), scd2_engine.mark_of(job, part, 'at_first_run')) safe
    WHERE writes AND num_nonnulls(range_start, range_end, key_filter) = 0;
END $$;
-- The buckets of the rows that are new by the marks, and on each day those between them.
CREATE FUNCTION scd2_engine.plan_catch_up(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    everything tsmultirange := scd2_engine.span(job.begin_at, 'infinity');
    first      timestamp;
    last       timestamp;
BEGIN
    job.is_catch_up := true;
    job.sees_nulls := NOT EXISTS (SELECT FROM generate_subscripts(job.parts, 1) part WHERE isfinite(scd2_engine.mark_of(job, part)));
    job.ranges := everything;
    IF job.sees_nulls THEN
        RETURN;
    ELSIF cardinality(job.parts) = 1 AND NOT job.options ? 'loaded_at' THEN
        first := (scd2_engine.mark_of(job, 1) AT TIME ZONE 'UTC' - (job.options ->> 'lookback')::interval) AT TIME ZONE 'UTC';
        job.ranges := everything * scd2_engine.widen(job, scd2_engine.earliest_clock(first, job.time_type), 'infinity');
        RETURN;
    END IF;
    job.ranges := '{}';
    FOR part IN 1 .. cardinality(job.parts) LOOP
        FOR first, last IN EXECUTE format('SELECT scd2_engine.instant(min(%1$s)), scd2_engine.instant(max(%1$s)) FROM %2$s WHERE %3$s GROUP BY (%1$s)::date',
            job.vars ->> 'time', job.parts[part], scd2_engine.new_rows_sql(job, scd2_engine.mark_of(job, part), everything))
        LOOP
            -- Rows without a proper time go into the earliest or the latest range, whose survey refuses them.
            job.sees_nulls := job.sees_nulls OR first IS NULL;
            job.ranges := job.ranges + CASE WHEN first = 'infinity' THEN scd2_engine.span('294000-01-01', first)
                                            WHEN isfinite(first) THEN scd2_engine.widen(job, first, last + interval '1 us')
                                            ELSE scd2_engine.span('-infinity', '4713-01-01 BC') END;
        END LOOP;
    END LOOP;
    -- Beyond 64 ranges, the narrowest stretches between them are read too.
    job.ranges := job.ranges + coalesce((
        SELECT range_agg(hole) FROM (SELECT hole FROM unnest(tsmultirange(range_merge(job.ranges)) - job.ranges) hole
                                     ORDER BY scd2_engine.micros(upper(hole))::numeric - scd2_engine.micros(lower(hole)) DESC, hole DESC OFFSET 63) narrow), '{}');
END $$;
-- A dump that lacks a source is a missed one only after that source's first. The time is remembered, since a
-- staging table cannot tell. When it moves, merged dumps change their meaning, and the run merges those again.
CREATE FUNCTION scd2_engine.plan_first_dumps(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    known    jsonb := job.state -> 'first_dumps';
    firsts   timestamp[] := '{}'::timestamp[];
    missed   tsmultirange := '{}'::tsmultirange;
    complete tsmultirange := '{}'::tsmultirange;
    again    tsmultirange;
    revoked  tsmultirange;
    moved    tsmultirange;
    oldest   timestamp;
    old      timestamp;
    new      timestamp;
BEGIN
    FOR part IN 1 .. cardinality(job.parts) LOOP
        oldest := coalesce(scd2_engine.source_time(job, 'min', job.parts[part]), 'infinity');
        old := CASE WHEN known ? job.labels[part] THEN scd2_engine.instant_of(known -> job.labels[part]) ELSE 'infinity' END;
        new := CASE WHEN oldest > old AND job.prune AND job.ranges @> old THEN oldest WHEN oldest >= old THEN old
                    ELSE least(old, scd2_engine.source_time(job, 'min', job.parts[part], scd2_engine.time_sql(job, job.ranges))) END;
        firsts := firsts || least(new, oldest);
        -- With nothing merged after that dump, there will be nothing to mend when its turn comes.
        IF isfinite(oldest) AND (scd2_engine.bucket(oldest, job.time_type, job.grain)).ends >= job.horizon THEN
            new := least(new, oldest);
        END IF;
        -- Under a key_filter, the other keys are still to be mended.
        job.state := scd2_engine.with_instant(job.state, CASE WHEN known ? job.labels[part] AND (job.vars -> 'is_filtered')::boolean THEN old ELSE new END,
                                              'first_dumps', job.labels[part]);
        moved := scd2_engine.span(greatest((scd2_engine.bucket(least(old, new), job.time_type, job.grain)).ends, job.expired),
                                  least((scd2_engine.bucket(greatest(old, new), job.time_type, job.grain)).ends, job.horizon));
        IF known IS NOT NULL AND new < old THEN
            missed := missed + moved;
        ELSIF known IS NOT NULL THEN
            complete := complete + moved;
        END IF;
    END LOOP;
    job.vars := job.vars || jsonb_build_object('first_dumps', format('ARRAY[%s]', (SELECT string_agg(scd2_engine.instant_sql(f, job.time_type), ', ') FROM unnest(firsts) f)));
    IF missed + complete <> '{}' THEN
        EXECUTE scd2_engine.render(job, 'WITH ' || scd2_engine.stage_dumps() || $sql$
            SELECT coalesce(range_agg(tsrange(starts, ends)), '{empty}'), coalesce(range_agg(tsrange(starts, ends)) FILTER (WHERE NOT is_complete), '{empty}')
            FROM (SELECT scd2_engine.instant(at) AS at, bucket IN (SELECT bucket FROM scd2_dumps) AS is_complete FROM scd2_deliveries) d, scd2_engine.bucket(at, $3, $4)
            WHERE CASE WHEN is_complete THEN $2 ELSE $1 END @> at$sql$,
            jsonb_build_object('bucket', scd2_engine.bucket_sql(job), 'deliveries', scd2_engine.deliveries_sql(job, missed + complete), 'empty', '{}'))
        INTO again, revoked USING missed, complete, job.time_type, job.grain;
        job.vars := job.vars || jsonb_build_object('revokes', revoked <> '{}', 'revoked', scd2_engine.ranges_sql('at', job.time_type, revoked),
                                                   'mends', again - job.ranges <> '{}', 'mended', scd2_engine.ranges_sql('at', job.time_type, again - job.ranges));
        job.ranges := job.ranges + again;
    END IF;
END $$;
-- Reads the bounds of a range, either of which may be NULL, and widens it to bucket edges.
CREATE FUNCTION scd2_engine.read_bounds(job scd2_engine.job, range_start text, range_end text) RETURNS tsmultirange LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts timestamp := coalesce(scd2_engine.read_bound(job, range_start, 'range_start'), '-infinity');
    ends   timestamp := coalesce(scd2_engine.read_bound(job, range_end, 'range_end'), 'infinity');
BEGIN
    IF starts >= ends THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', format('range_start (%s) is not before range_end (%s)',
            scd2_engine.instant_text(starts, job.time_type), scd2_engine.instant_text(ends, job.time_type)),
            'A range leaves out its end: for one day, give that day and the next.');
    END IF;
    RETURN scd2_engine.widen(job, starts, ends) * scd2_engine.span(job.expired, 'infinity');
END $$;
-- A job for a target, with its definition. It sets the time zone, and runs none of the definition's SQL.
CREATE FUNCTION scd2_engine.read_target(target regclass, OUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    entry record;
BEGIN
    PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.') WHERE target IS NULL;
    SELECT c.relname, t.options, t.state INTO entry
    FROM pg_class c LEFT JOIN scd2.targets t ON t.target = c.oid AND t.options <> '{}' AND scd2_engine.is_sealed(t.portable, c.oid)
    WHERE c.oid = read_target.target;
    IF NOT FOUND THEN
        PERFORM scd2_engine.fail('undefined_table', format('table with OID %s does not exist', target::oid), 'It may have been dropped while this call waited.');
    ELSIF entry.options IS NULL THEN
        PERFORM scd2_engine.fail('undefined_object', format('"%s" has no definition', entry.relname),
            'Call scd2.define first. scd2.definitions lists the targets that have one.');
    END IF;
    job.target := target;
    job.name := entry.relname;
    job.state := entry.state;
    job.writes := false;
    job := scd2_engine.with_options(job, entry.options);
    PERFORM scd2_engine.set_zone(job.options ->> 'time_zone');
END $$;
-- A row of a distributed table cannot be found again by its ctid.
CREATE FUNCTION scd2_engine.refuse_citus(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM scd2.needs_extension('a target on Citus') WHERE scd2_engine.exists_row('pg_catalog.pg_dist_partition', 'logicalrelid::oid = ' || job.target::oid);
    END IF;
END $$;
-- For what needs a source whose rows are events of the past.
CREATE FUNCTION scd2_engine.refuse_replay(job scd2_engine.job, what text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('invalid_parameter_value', format('%s does not apply to strategy "%s"', what, job.strategy),
                CASE job.strategy WHEN 'periods' THEN 'A run reads the whole source, or what key_filter picks. Call scd2.merge with no range.'
                                  ELSE 'Its source holds only the present, so the past cannot be replayed. Call scd2.merge with no range.' END)
            WHERE job.strategy IN ('timestamp', 'check') OR job.strategy = 'periods' AND what <> 'against_source');
END $$;
-- Refuses a source row that meets a condition and whose time is NULL, infinite or not before valid_to_current.
CREATE FUNCTION scd2_engine.refuse_times(job scd2_engine.job, condition text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT CASE WHEN isfinite(at) THEN scd2_engine.refuse_late({key_text}, at::text, {open_from}::{time_type}::text)
                    ELSE scd2_engine.fail(CASE WHEN at IS NULL THEN 'null_value_not_allowed' ELSE 'datetime_field_overflow' END,
                        format('updated_at (%s) is %s in a source row of key %s', $1, coalesce(at::text, 'null'), {key_text}),
                        'Correct the row, or leave it out with a view or a source_query.') END
        FROM (SELECT {keys|@source AS @}, {time} AS at FROM {source}
              WHERE {condition} AND {source_filter} AND ({time} > '-infinity' AND {time} < {limit}) IS NOT TRUE LIMIT 1) r$sql$,
        jsonb_build_object('condition', condition, 'limit', CASE WHEN (job.vars -> 'current')::boolean THEN '''infinity''' ELSE job.vars ->> 'open_from' END))
    USING job.options ->> 'updated_at';
END $$;
-- The table whose row type a first argument has.
CREATE FUNCTION scd2_engine.relation_of(type regtype) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT typrelid FROM pg_type WHERE oid = type AND CASE WHEN typrelid <> 0 THEN true ELSE scd2_engine.fail('wrong_object_type',
                format('the first argument is of type %s, not a table''s row type', oid::regtype),
                'Write NULL::my_table, with its schema if a built-in type has the same name.') END);
END $$;
-- A definition's SQL is its owner's code, and PL/pgSQL cannot run that with the owner's rights alone.
CREATE FUNCTION scd2_engine.require_owner(target regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('insufficient_privilege', format('must be owner of target "%s"', relname),
                                    format('In the portable edition, only role "%s" may do this. Use SET ROLE.', pg_get_userbyid(relowner)))
            FROM pg_class WHERE oid = target AND pg_get_userbyid(relowner) <> current_user);
END $$;
-- After TRUNCATE or a rewrite, an older snapshot sees no rows, and a prune would take that for the truth.
-- This looks at all that the transaction has locked.
CREATE FUNCTION scd2_engine.require_visible() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('transaction_isolation') LIKE 'read %' THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT scd2_engine.fail('serialization_failure',
                       format('"%s" was truncated, rewritten or replaced after the snapshot was taken', (parse_ident(l.relation::regclass::text))[cardinality(parse_ident(l.relation::regclass::text))]),
                       'Run the transaction again.', 'It might look empty.')
            FROM pg_locks l
            WHERE l.pid = pg_backend_pid() AND l.relation >= 16384
              AND (pg_identify_object('pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view') AND pg_relation_filenode(l.relation) IS NOT NULL
              AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = l.relation AND c.relfilenode = pg_relation_filenode(l.relation)));
END $$;
CREATE FUNCTION scd2_engine.require_writable(what text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('read_only_sql_transaction', format('cannot execute %s in a read-only transaction', what),
                                    'Call it on the primary, in a transaction that may write. scd2.diff works here.')
            WHERE current_setting('transaction_read_only')::boolean);
END $$;
-- Applies overwrite_cols and first_valid_from to rows that were stored without them, or without force warns of those.
-- It is a run that reads no source row.
CREATE FUNCTION scd2_engine.restate(job scd2_engine.job, force boolean) RETURNS void LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
    staged text := 'pg_temp.scd2_changes';
    keys   bigint;
    total  bigint;
BEGIN
    SELECT scd2_engine.span('-infinity', 'infinity'), timestamp '-infinity', timestamp '-infinity', job.clock, false, false, true, 0::bigint, '{}'::int[]
    INTO job.ranges, job.newest, job.horizon, job.as_of, job.is_empty, job.prune, job.force, job.rows_read, job.null_patterns;
    job.vars := job.vars || '{"restates": true, "key_filter": "true", "source_filter": "false", "skips_duplicates": true, "deletes_missing": false, "has_parts": false}';
    EXECUTE 'CREATE TEMP TABLE scd2_changes AS ' || scd2_engine.statement(scd2_engine.plan_guards(job), false)
         || 'SELECT * FROM scd2_changes WHERE kind = ''replace'' AND until = old_until';
    EXECUTE scd2_engine.render(job, 'SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM ' || staged || ' GROUP BY {keys}) k') INTO keys, total;
    IF keys > 0 AND force THEN
        PERFORM scd2_engine.write_changes(job, '{"replace": true}', total);
    ELSIF keys > 0 THEN
        RAISE WARNING 'the stored versions of % key% in target "%" do not follow overwrite_cols or first_valid_from', keys, CASE keys WHEN 1 THEN '' ELSE 's' END, job.name
            USING DETAIL = 'They stay as they are until a run changes their key.', HINT = 'To rewrite them now, define it again with force => true.';
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;
-- Gives stored rows their values in bookkeeping columns that have just been added, or whose form has changed.
-- It reads them in the old form, unless they have the new one already.
CREATE FUNCTION scd2_engine.rewrite_roles(job scd2_engine.job, before scd2_engine.job, added text[], force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed text[] := ARRAY(SELECT o FROM unnest('{valid_to_current,valid_to_offset,flag_values,scd_id_key}'::text[]) o
                            WHERE before.options IS NOT NULL AND before.options -> o IS DISTINCT FROM job.options -> o
                              AND CASE o WHEN 'valid_to_current' THEN before.options ? o WHEN 'scd_id_key' THEN force ELSE true END);
    old     scd2_engine.job := job;
    roles   text[];
    counts  bigint[];
BEGIN
    old.options := jsonb_strip_nulls(job.options || coalesce((SELECT jsonb_object_agg(o, before.options -> o) FROM unnest(changed) o), '{}'));
    old := scd2_engine.read_form(old);
    IF 'valid_to_offset' = ANY (changed) THEN
        counts := scd2_engine.count_gaps(old, ARRAY['0', coalesce(job.options ->> 'valid_to_offset', '0')::interval - coalesce(old.options ->> 'valid_to_offset', '0')::interval]);
        -- If the offset grows, versions that abut in the old form would overlap in the new one.
        IF counts[2] > counts[1] AND (counts[1] = 0 OR coalesce(job.options ->> 'valid_to_offset', '0')::interval < (old.options ->> 'valid_to_offset')::interval) THEN
            RAISE WARNING 'the ends in target "%" seem to have the new valid_to_offset already, and were left as they are', job.name
                USING DETAIL = format('Read that way, %s of %s versions end just where the next one begins.', counts[2], counts[3]),
                      HINT = 'If those were true gaps, move each closed valid_to by the change of the offset with UPDATE.';
            old.options := jsonb_strip_nulls(old.options || jsonb_build_object('valid_to_offset', job.options -> 'valid_to_offset'));
            old := scd2_engine.read_form(old);
        END IF;
    END IF;
    roles := added || CASE WHEN changed && '{valid_to_current,valid_to_offset}' THEN '{valid_to}' END::text[]
                   || CASE WHEN 'flag_values' = ANY (changed) THEN '{is_deleted,is_current}' END::text[] || CASE WHEN 'scd_id_key' = ANY (changed) THEN 'scd_id' END;
    job.slots := ARRAY(SELECT CASE WHEN 'roles' = ANY (groups) AND (alias = ANY (roles) OR alias = 'written_at')
                                   THEN ROW(alias, name, CASE WHEN alias LIKE 'is%' AND alias <> ALL (added) THEN format('CASE WHEN t.%I IS NOT NULL THEN %s END', name, source) ELSE source END,
                                            stored, type, plain, equal, unchanged, ARRAY['stamped', CASE WHEN alias = ANY (roles) THEN 'rewritten' ELSE '' END])::scd2_engine.slot
                                   ELSE s END FROM unnest(job.slots) s);
    IF scd2_engine.render(job, '{rewritten}') <> '' THEN
        EXECUTE scd2_engine.render(job, $sql$
            UPDATE {target} t SET {stamped|@name = @source}
            FROM (SELECT {keys}, starts, until, gone OR is_unreadable AND is_new_marker AS gone, place, place_table, row_number() OVER chain AS number,
                         CASE WHEN NOT gone AND row_number() OVER chain = 1 AND event_at < until THEN greatest(event_at, starts) ELSE starts END AS at,
                         true AS is_source, NULL::{clock} AS old_at, NULL::{clock} AS seen, NULL::text AS id{old_roles:, NULL::@type AS @}
                  FROM (SELECT {keys|@stored AS @}, {old_form}, {own_time}::{clock} AS event_at, {is_marker} AS is_new_marker FROM {target} source) r
                  WHERE CASE WHEN until < 'infinity' AND until - {offset} < starts AND {shifts} THEN scd2_engine.fail('data_exception',
                      format('key %s has a version that is shorter than valid_to_offset (%s)', {key_text}, {offset_text}), 'Give a smaller valid_to_offset.') ELSE true END
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) c
            WHERE t.ctid = c.place AND t.tableoid = c.place_table AND ROW({rewritten|t.@name::text}) IS DISTINCT FROM ROW({rewritten|(@source)::text})$sql$,
            jsonb_build_object('old_form', old.vars -> 'stored_form', 'shifts', 'valid_to_offset' = ANY (changed) AND job.options ? 'valid_to_offset',
                               'own_time', coalesce(CASE WHEN job.options ? 'first_valid_from' THEN job.vars ->> 'event_at' END, 'NULL')));
    END IF;
END $$;
-- A bookkeeping column, for CREATE or ALTER TABLE. dbt's clock has no zone.
CREATE FUNCTION scd2_engine.role_column_sql(job scd2_engine.job, role text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%I %s', job.roles ->> role, CASE
        WHEN role IN ('scd_id', 'source') OR role = 'is_deleted' AND job.options ->> 'layout' = 'dbt' OR role LIKE 'is%' AND job.options ? 'flag_values' THEN 'text'
        WHEN role LIKE 'is%' THEN 'boolean' WHEN role = 'version_number' THEN 'integer' WHEN role = 'written_at' THEN 'timestamptz'
        ELSE coalesce((job.updated_at).type::text, CASE job.options ->> 'layout' WHEN 'dbt' THEN 'timestamp' ELSE 'timestamptz' END) END)
$$;
-- A whole run, up to its row in scd2.runs. "batch" stands for the bounds. "summary" is for a NOTICE.
CREATE FUNCTION scd2_engine.run(target regclass, range_start text, range_end text, prune boolean, key_filter text, as_of text,
                                full_refresh boolean, force boolean, batch tsmultirange, OUT result scd2.runs, OUT summary text) LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job    scd2_engine.job := scd2_engine.begin_run(target, true);
BEGIN
    job.ranges := batch;
    job := scd2_engine.plan(job, range_start, range_end, prune, key_filter, as_of, full_refresh, force);
    PERFORM scd2_engine.check_columns(job);
    -- Rows were copied in after define.
    IF NOT job.is_empty AND job.state ->> 'has_rows' = '0' THEN
        job := scd2_engine.adopt(job, false, true);
        job.horizon := scd2_engine.instant_of(job.state -> 'horizon');
    END IF;
    IF scd2_engine.sync_columns(job, job.state -> 'columns') THEN
        job := scd2_engine.map_columns(job);
    END IF;
    job := scd2_engine.survey(job);
    PERFORM scd2_engine.warn_of_voided(job) WHERE job.strategy = 'periods' AND NOT (job.prune OR job.is_empty);

    -- An index is cheaper to build afterwards, but that cannot be done while trigger events are pending.
    PERFORM scd2_engine.build_index(job) WHERE job.is_empty AND EXISTS (SELECT FROM pg_trigger WHERE tgdeferrable AND tgrelid IN (SELECT scd2_engine.family_of(target)));
    SELECT * INTO result.inserted, result.updated, result.deleted FROM scd2_engine.write(job);
    PERFORM scd2_engine.build_index(job) WHERE job.is_empty;

    job.state := job.state || jsonb_build_object(
        'has_rows', (NOT CASE WHEN result.inserted + result.deleted > 0 THEN scd2_engine.is_empty(job) ELSE job.is_empty END)::int,
        'columns', (job.state -> 'columns') || to_jsonb(ARRAY(SELECT n FROM unnest(job.stored_names) n WHERE NOT job.state -> 'columns' ? n)));
    job.state := jsonb_strip_nulls(job.state || jsonb_build_object(
        'departed', (SELECT jsonb_agg(n) FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (job.stored_names))));
    IF job.untimed > 0 THEN
        RAISE WARNING '% source % updated_at (%) is null', job.untimed,
            CASE job.untimed WHEN 1 THEN 'row was left out, because its' ELSE 'rows were left out, because their' END, job.options ->> 'updated_at'
            USING HINT = 'Give such rows a time and merge that range, or leave them out with a view or a source_query.';
    END IF;
    PERFORM scd2_engine.save(job);
    INSERT INTO scd2.runs AS r (target, range, status, rows_read, inserted, updated, deleted, started_at, duration)
    VALUES (target, CASE WHEN job.strategy IN ('log', 'dumps') THEN scd2_engine.shown_range(range_merge(scd2_engine.ranges_in_utc(job.ranges, job.time_type))) END,
            'succeeded', job.rows_read, result.inserted, result.updated, result.deleted, job.clock AT TIME ZONE 'UTC', clock_timestamp() - job.clock AT TIME ZONE 'UTC')
    RETURNING r.* INTO result;
    DELETE FROM scd2.runs r
    WHERE r.target = run.target AND (SELECT t.turn % 100 = 0 FROM scd2.targets t WHERE t.target = run.target)
      AND r.run_id <= (SELECT o.run_id FROM scd2.runs o WHERE o.target = run.target ORDER BY o.run_id DESC OFFSET 1000 LIMIT 1);

    summary := format('%s: %s read, %s inserted, %s updated, %s deleted', CASE
        WHEN job.as_of IS NOT NULL THEN format('as of %s', job.as_of AT TIME ZONE 'UTC') WHEN job.ranges = '{}' THEN 'no new rows'
        ELSE format('[%s, %s)', scd2_engine.instant_text(lower(job.ranges), job.time_type), scd2_engine.instant_text(
            CASE job.time_type WHEN 'date'::regtype THEN date_trunc('day', upper(job.ranges) + interval '23:59:59.999999') ELSE upper(job.ranges) END, job.time_type)) END,
        job.rows_read, result.inserted, result.updated, result.deleted);
END $$;
-- Stores a job's options and state, in the form that the extension reads too.
CREATE FUNCTION scd2_engine.save(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE scd2.targets t
    SET options = job.options, state = '{"marks": {}, "covered": [], "ahead": [], "has_rows": 0, "columns": []}' || job.state,
        covered = (SELECT coalesce(range_agg(scd2_engine.shown_range(r)), '{}') FROM unnest(scd2_engine.ranges_of(job.state -> 'covered')) r),
        high_water = nullif(greatest(scd2_engine.instant_of(job.state -> 'as_of'),
                                     (SELECT max(scd2_engine.instant_of(value -> 'at')) FROM jsonb_each(job.state -> 'marks'))), '-infinity') AT TIME ZONE 'UTC',
        portable = t.portable || jsonb_strip_nulls(jsonb_build_object('owner', current_user, 'name', scd2_engine.qualified(job.target),
            'tracked', CASE WHEN job.options ? 'check_cols' THEN job.tracked ELSE job.starred END, 'time_columns', job.time_columns))
    WHERE t.target = job.target;
END $$;
-- The min or max of updated_at in a FROM item, on the target's clock, or NULL. An index answers it at once.
CREATE FUNCTION scd2_engine.source_time(job scd2_engine.job, extreme text, item text, condition text DEFAULT 'true', OUT at timestamp) LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE format('SELECT scd2_engine.instant(%s(%s)::%s) FROM %s WHERE %s', extreme, (job.updated_at).sql, job.vars ->> 'start_type', item, condition) INTO at;
END $$;
-- Counts the rows of a run, and moves marks and coverage as they will stand after it. Being STABLE, it sees all
-- that in one snapshot. The run reads under a later one, and so may merge more than the marks say, but never less.
CREATE FUNCTION scd2_engine.survey(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_replay   boolean := job.strategy IN ('log', 'dumps');
    is_filtered boolean := (job.vars -> 'is_filtered')::boolean;
    condition   text := scd2_engine.time_sql(job, job.ranges);
    newest_past timestamp := '-infinity'::timestamp;
    loaded      timestamp[] := '{}'::timestamp[];
    has_patterns boolean;
    facts       scd2_engine.facts;
BEGIN
    IF (job.sees_nulls OR job.is_catch_up) AND is_replay THEN
        condition := format('(%s OR %s IS NULL)', condition, (job.updated_at).sql);
    END IF;
    job.rows_read := 0;
    job.untimed := 0;
    job.newest := '-infinity';
    job.null_patterns := '{}';
    job.vars := job.vars || jsonb_build_object('null_pattern', (
        SELECT coalesce(string_agg(format('num_nulls(k%s) * %s', i, 1 << i - 1), ' + '), '0') FROM generate_subscripts(job.key, 1) i
        WHERE NOT (scd2_engine.field_named(job.source_fields, job.key[i])).is_not_null OR NOT is_replay));
    has_patterns := NOT job.is_empty AND job.vars ->> 'null_pattern' <> '0';
    FOR part IN 1 .. cardinality(job.parts) LOOP
        loaded[part] := '-infinity';
        FOR facts.pattern, facts.rows, facts.timed, facts.instants, facts.oldest, facts.newest, facts.loaded, facts.unloaded IN EXECUTE scd2_engine.render(job, $sql$
            SELECT 0 AS pattern, sum(n)::bigint AS rows, coalesce(sum(n) FILTER (WHERE at IS NOT NULL), 0)::bigint AS timed, -- if lists_instants
                   CASE WHEN count(*) = count(DISTINCT {bucket}) THEN array_agg(at::{clock} ORDER BY at)::text END AS instants, -- if lists_instants
            SELECT {pattern} AS pattern, count(*) AS rows, count(at) AS timed, NULL::text AS instants, -- if not lists_instants
                   scd2_engine.instant(min(at)) AS oldest, scd2_engine.instant(max(at)) AS newest,
                   scd2_engine.instant(max(loaded) FILTER (WHERE is_loaded AND at IS NOT NULL)) AS loaded, -- if has_loaded
                   scd2_engine.instant(max(at) FILTER (WHERE loaded IS NULL AND at <= {now})) AS unloaded -- if has_loaded
                   NULL::timestamp AS loaded, NULL::timestamp AS unloaded -- if not has_loaded
            FROM (SELECT {at} AS at, count(*) AS n -- if lists_instants
            FROM (SELECT {keys|@source AS @}, {at} AS at -- if not lists_instants
                         , {loaded_at} AS loaded, {is_loaded} AS is_loaded -- if has_loaded
                  FROM {part} WHERE {condition} AND {source_filter}
                  GROUP BY 1 -- if lists_instants
            ) r
            GROUP BY 1 -- if has_patterns$sql$,
            jsonb_build_object('lists_instants', (job.vars -> 'is_plain_dump')::boolean AND job.is_empty AND NOT is_filtered, 'bucket', scd2_engine.bucket_sql(job),
                               'has_patterns', has_patterns, 'pattern', CASE WHEN has_patterns THEN job.vars ->> 'null_pattern' ELSE '0' END,
                               'part', job.parts[part], 'condition', condition, 'at', coalesce(job.vars ->> 'time', 'NULL::timestamp'),
                               'now', scd2_engine.instant_sql(scd2_engine.to_clock(job.clock, job.time_type), job.time_type),
                               'has_loaded', is_replay AND job.options ? 'loaded_at', 'loaded_at', (job.loaded_at).sql,
                               'is_loaded', CASE WHEN job.options ? 'loaded_at' THEN scd2_engine.loaded_sql(job, '<=', job.clock, job.loaded_at) END))
        LOOP
            CONTINUE WHEN coalesce(facts.rows, 0) = 0;
            job.vars := job.vars || jsonb_build_object('instants', quote_literal(facts.instants) || '::' || (job.vars ->> 'clock') || '[]');
            -- A later catch-up cannot place rows without a time, and only warns of them.
            IF job.is_catch_up AND NOT job.sees_nulls THEN
                job.untimed := job.untimed + facts.rows - facts.timed;
                facts.rows := facts.timed;
            END IF;
            IF job.options ? 'updated_at' AND (facts.timed < facts.rows OR facts.oldest = '-infinity' OR facts.newest >= job.open_from) THEN
                PERFORM scd2_engine.refuse_times(job, CASE WHEN job.sees_nulls THEN condition ELSE scd2_engine.time_sql(job, job.ranges) END);
            END IF;
            job.rows_read := job.rows_read + facts.rows;
            job.newest := greatest(job.newest, facts.newest);
            job.null_patterns := array_remove(job.null_patterns, facts.pattern) || facts.pattern;
            CONTINUE WHEN NOT is_replay;
            IF facts.newest > scd2_engine.to_clock(job.clock, job.time_type) THEN
                facts.newest := scd2_engine.source_time(job, 'max', job.parts[part], condition || ' AND ' || scd2_engine.time_sql(
                    job, scd2_engine.span('-infinity', scd2_engine.to_clock(job.clock, job.time_type) + interval '1 us')));
            END IF;
            newest_past := greatest(newest_past, facts.newest);
            loaded[part] := greatest(loaded[part], scd2_engine.to_utc(facts.loaded, (job.loaded_at).type),
                                     scd2_engine.to_utc(CASE WHEN job.options ? 'loaded_at' THEN facts.unloaded ELSE facts.newest END, job.time_type));
        END LOOP;
    END LOOP;

    -- Under a key_filter, a dump may have events but no row that is read.
    IF job.strategy = 'dumps' AND is_filtered THEN
        job.newest := greatest(job.newest, scd2_engine.source_time(job, 'max', job.vars ->> 'source', condition || ' AND isfinite' || (job.updated_at).sql));
    END IF;
    IF (job.vars -> 'current')::boolean THEN
        job.state := scd2_engine.with_instant(job.state, job.as_of, 'as_of');
    ELSIF is_replay AND job.writes THEN
        job.state := scd2_engine.with_instant(job.state, greatest(job.horizon, (scd2_engine.bucket(job.newest, job.time_type, job.grain)).ends), 'horizon');
        IF NOT is_filtered THEN
            job := scd2_engine.advance_coverage(scd2_engine.advance_marks(job, loaded), newest_past);
        END IF;
    END IF;
END $$;
-- Takes the turn of a table that may have no definition yet, and returns the one that it has.
CREATE FUNCTION scd2_engine.take_first_turn(relation regclass, OUT before scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    is_defined boolean;
BEGIN
    PERFORM scd2_engine.require_owner(relation);
    INSERT INTO scd2.targets AS t (target) VALUES (relation) ON CONFLICT (target) DO UPDATE SET turn = t.turn + 1
    RETURNING scd2_engine.is_sealed(t.portable, relation) INTO is_defined;
    PERFORM scd2_engine.lock_target(relation, true);
    IF is_defined THEN
        before := scd2_engine.read_target(relation);
    ELSE
        DELETE FROM scd2.runs WHERE target = relation;
    END IF;
END $$;
CREATE FUNCTION scd2_engine.time_left(started_at timestamptz, done int, total int) RETURNS text
RETURN to_char(round(extract(epoch FROM clock_timestamp() - started_at) / done * (total - done)) * interval '1 second', 'HH24:MI:SS');
-- The condition for source rows in some ranges. No index serves a cast, so the original value gets bounds too.
CREATE FUNCTION scd2_engine.time_sql(job scd2_engine.job, ranges tsmultirange) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN job.strategy NOT IN ('log', 'dumps') THEN 'true'
                ELSE format('(%s%s)', scd2_engine.ranges_sql(job.vars ->> 'time', job.time_type, ranges), CASE WHEN (job.vars -> 'is_cast')::boolean
                            THEN ' AND ' || scd2_engine.ranges_sql((job.updated_at).sql, (job.updated_at).type, ranges, '3 days') END) END
$$;
-- Names each change of a definition, and returns whether stored rows will mean something else.
CREATE FUNCTION scd2_engine.vet_changes(job scd2_engine.job, before scd2_engine.job, needs_force boolean) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    names   text;
    details text;
    notices text[];
    notice  text;
BEGIN
    SELECT string_agg(option, ', ') FILTER (WHERE matters), string_agg(change, ', ') FILTER (WHERE matters),
           -- Other SQL seldom depends on the settings, which differ between sessions for no reason.
           array_agg(change) FILTER (WHERE CASE WHEN option = 'search_path' THEN job.options ? 'source_query' ELSE old IS NOT NULL OR option NOT IN ('date_order', 'interval_style') END)
    INTO names, details, notices
    FROM unnest((SELECT proargnames FROM pg_proc WHERE oid = 'scd2.define'::text::regproc) || '{search_path,date_order,interval_style}') option,
         LATERAL (SELECT before.options ->> option, job.options ->> option) v (old, new),
         LATERAL (SELECT CASE WHEN option = 'source_query' AND old || new IS NOT NULL THEN 'source_query changes'
                              ELSE format('%s changes from %s to %s', option, coalesce(quote_literal(old), 'none'), coalesce(quote_literal(new), 'none')) END,
                         CASE option WHEN 'valid_to_current' THEN old IS NOT NULL WHEN 'hard_deletes' THEN 'new_record' IN (old, new)
                                     WHEN 'valid_to_offset' THEN old::interval IS DISTINCT FROM new::interval WHEN 'column_names' THEN NOT job.roles @> before.roles
                                     ELSE option = ANY ('{key,strategy,updated_at,grain,time_zone,deleted_when,layout,overwrite_cols,update_cols,partial_cols,
                                                          unchanged_value,first_valid_from,flag_values,valid_until}') END) c (change, matters)
    WHERE old IS DISTINCT FROM new;
    IF names IS NOT NULL AND needs_force THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('changing %s would make the rows of target "%s" mean something else', names, job.name),
            'Options that are left out return to their defaults. To go ahead, pass force => true.', details || '.');
    END IF;
    FOREACH notice IN ARRAY coalesce(notices, '{}') LOOP
        RAISE NOTICE '%: %', job.name, notice;
    END LOOP;
    RETURN names IS NOT NULL;
END $$;
-- Refuses bookkeeping columns that cannot hold all that a run would write to them.
CREATE FUNCTION scd2_engine.vet_form(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    ends   scd2_engine.field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_to');
    moved  timestamp := timestamp '2000-01-01' + (job.options ->> 'valid_to_offset')::interval;
BEGIN
    PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" %s', name, job.name, problem), hint) FROM (
        VALUES (NOT scd2_engine.type_holds(ends, starts), ends.name, format('is coarser than "%s"', starts.name),
                'Ends would be rounded, and versions would overlap. Give valid_to the precision of valid_from.'),
               (scd2_engine.round_to(job, 'valid_to', moved) <> moved, ends.name, format('is too coarse for valid_to_offset (%s)', job.options ->> 'valid_to_offset'),
                'Give a multiple of the column''s smallest step, such as ''1 day'' for a date.'),
               (ends.base = 'date'::regtype AND (job.valid_until).type <> 'date'::regtype, ends.name, 'is a date, and would lose the time of valid_until',
                'Cast valid_until to date, or updated_at and the target''s times to a timestamp.')
        UNION ALL
        SELECT f.base_typmod >= 4 AND length(word) > f.base_typmod - 4, f.name, format('is too short for "%s"', word),
               'Give its true and false with flag_values, as in flag_values => ''Y,N''.'
        FROM unnest('{is_deleted,is_current}'::text[]) role, scd2_engine.field_named(job.fields, job.roles ->> role) f, unnest(scd2_engine.flag_words(job, role)) word
    ) checks (fails, name, problem, hint) WHERE fails;
    PERFORM scd2_engine.fail('undefined_column', format('first_valid_from needs target "%s" to hold updated_at (%s)', job.name, job.options ->> 'updated_at'),
        'Add the columns that updated_at uses, or add column_names => ''{"updated_at": "..."}''.', 'A first version''s valid_from no longer says when its event was.')
    WHERE (job.vars -> 'holds_events')::boolean AND job.vars ->> 'event_at' IS NULL;
END $$;
-- Refuses, or warns of, what is doubtful in a new or changed definition.
CREATE FUNCTION scd2_engine.vet_options(job scd2_engine.job, given jsonb) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    lists   jsonb := job.vars -> 'lists';
    rules   text[] := '{check_cols,ignore_cols,overwrite_cols,update_cols}'::text[];
    mention record;
BEGIN
    PERFORM scd2_engine.require_unambiguous(given ->> o, o) FROM unnest('{begin_at,valid_to_current}'::text[]) o;
    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (
        SELECT format('column "%s" is in both %s and %s', n, a.option, b.option), 'A column follows one rule. Take it off one of the lists.'
        FROM unnest(rules) WITH ORDINALITY a (option, i) JOIN unnest(rules) WITH ORDINALITY b (option, i) ON a.i < b.i, unnest(job.source_names) n
        WHERE lists -> a.option ? n AND lists -> b.option ? n
        UNION ALL
        SELECT format('%s names column "%s", which %s uses', option, n, user_of), 'A version must keep its own value there. Give the column a second name in a view, and list that.'
        FROM unnest(rules[3:]) option, unnest(job.source_names) n,
             LATERAL (SELECT CASE WHEN n = ANY (job.key) THEN 'key' WHEN n = ANY (job.time_columns) THEN 'updated_at' WHEN n = ANY (job.order_by) THEN 'order_by'
                                  WHEN n = ANY ((job.deleted_when).columns) THEN 'deleted_when' WHEN n = ANY ((job.first_valid_from).columns) THEN 'first_valid_from' END) u (user_of)
        WHERE lists -> option ? n AND user_of IS NOT NULL
        UNION ALL
        SELECT format('partial_cols names column "%s", which is in the key', n), 'Every source row must have its whole key.' FROM unnest(job.partial) n WHERE n = ANY (job.key)
        UNION ALL
        SELECT format('partial column "%s" is not tracked, so a value for it could be lost', n), 'Add it to check_cols, update_cols or overwrite_cols, or leave it out of partial_cols.'
        FROM unnest(job.partial) n WHERE job.options ? 'check_cols' AND n <> ALL (job.tracked || job.overwritten || job.updated)
        UNION ALL
        SELECT format('delete_scope names column "%s", which is not in the key', n), format('Choose among %s, or add it to key.', scd2_engine.name_list(job.key))
        FROM unnest(job.scope) n WHERE n <> ALL (job.key)) checks (message, hint);
    FOR mention IN SELECT name, type FROM unnest(job.source_fields) WHERE job.options ? 'unchanged_value' AND lists -> 'partial_cols' ? name
                                                                      AND scd2_engine.unchanged_sql('v', base, '') IS NULL LOOP
        RAISE WARNING 'partial column "%" is of type %, which cannot hold unchanged_value', mention.name, mention.type
            USING HINT = 'Each of its values counts, NULL too. Without unchanged_value, NULL means "as before".';
    END LOOP;
    -- "*" leaves out each column that an expression mentions. A boolean, a number or a time there is nearly always a flag or a clock.
    FOR mention IN
        SELECT * FROM (
            SELECT DISTINCT ON (name) name, option, place
            FROM (VALUES (1, 'updated_at', (job.updated_at).columns), (2, 'loaded_at', (job.loaded_at).columns), (3, 'deleted_when', (job.deleted_when).columns),
                         (4, 'first_valid_from', (job.first_valid_from).columns), (5, 'valid_until', (job.valid_until).columns)) e (place, option, columns)
            JOIN unnest(job.source_fields) f ON f.name = ANY (columns) JOIN pg_type t ON t.oid = f.base
            WHERE (lists -> 'check_cols*')::boolean AND t.typcategory NOT IN ('B', 'N', 'D') AND NOT lists -> 'ignore_cols' ? name
              AND name <> ALL (job.key || job.tracked || job.order_by || job.overwritten || job.updated) AND name IS DISTINCT FROM job.roles ->> 'source'
            ORDER BY name, place) mentions ORDER BY place
    LOOP
        RAISE WARNING 'column "%" is not tracked, because % uses it', mention.name, mention.option USING DETAIL = 'A change in that column alone starts no version.',
            HINT = format('Track it with check_cols => %L, or confirm this with ignore_cols => %L.', '*, ' || quote_ident(mention.name), quote_ident(mention.name));
    END LOOP;
    PERFORM scd2_engine.vet_periods(job) WHERE job.options ? 'valid_until';
END $$;
-- Warns of a source of periods that seems to follow another convention than the definition.
CREATE FUNCTION scd2_engine.vet_periods(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    ends   text := job.options ->> 'valid_until';
    step   text;
    marked record;
BEGIN
    IF (job.valid_until).type = (job.updated_at).type THEN
        EXECUTE format('SELECT name FROM (SELECT %1$s AS ends, lead(%2$s) OVER (PARTITION BY %3$s ORDER BY %2$s) AS next FROM %4$s) periods, (%5$s) steps (name, step)
                        GROUP BY name HAVING NOT bool_or(ends = next) AND avg((ends = next - step)::int) > 0.5',
                       (job.valid_until).sql, (job.updated_at).sql, scd2_engine.name_list(job.key), job.parts[1],
                       CASE (job.valid_until).type WHEN 'date'::regtype THEN $q$VALUES ('1', 1)$q$
                            ELSE $q$SELECT format('interval %L', s), s::interval FROM unnest('{1 s,1 ms,1 us}'::text[]) s$q$ END) INTO step;
    END IF;
    IF step IS NOT NULL THEN
        RAISE WARNING 'the ends in valid_until (%) look inclusive', ends
            USING DETAIL = 'Most periods end just before the next begins, and each such gap would be a deletion.',
                  HINT = format('A period leaves out its end. Give valid_until => %L.', ends || ' + ' || step);
    END IF;
    IF NOT job.options ? 'valid_to_current' AND scd2_engine.exists_row(job.parts[1], format('%1$s >= ''9000-01-01'' AND isfinite%1$s', (job.valid_until).sql)) THEN
        RAISE WARNING 'valid_until (%) has ends from the year 9000 on', ends USING DETAIL = 'Such a version would not count as open.',
            HINT = 'If that value marks open periods, set valid_to_current to it, or turn it into NULL with nullif().';
    END IF;
    FOR marked IN SELECT label, (scd2.stored_form(d.target)).is_marker FROM unnest(job.labels) label JOIN scd2.definitions d ON scd2.qualified_name(d.target) = label
                  WHERE d.hard_deletes = 'new_record' AND NOT job.options ? 'deleted_when' LOOP
        RAISE WARNING 'source % is a history with marker rows', marked.label
            USING DETAIL = 'Each would be read as a period in which its deleted key is alive.', HINT = format('Give deleted_when => %L.', marked.is_marker);
    END LOOP;
END $$;
-- Refuses to adopt rows that seem to be in another form than the definition says.
CREATE FUNCTION scd2_engine.vet_rows(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    usual  text[] := '{0,1 day,1 second,1 ms,1 microsecond}'::text[];
    counts bigint[] := CASE WHEN NOT job.options ? 'valid_to_offset' THEN scd2_engine.count_gaps(job, usual::interval[]) END;
    role   text;
    words  text[];
    others text;
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('the ends in column "%s" of target "%s" look inclusive', job.roles ->> 'valid_to', job.name),
        format('Say so with valid_to_offset => %L. If these are true gaps, pass force => true.', usual[i]),
        format('Most versions end %s before the next one begins, and none ends just there.', usual[i]))
    FROM generate_series(2, 5) i WHERE counts[1] = 0 AND counts[i] * 2 > counts[6];

    FOREACH role IN ARRAY '{is_deleted,is_current}'::text[] LOOP
        words := scd2_engine.flag_words(job, role);
        CONTINUE WHEN words IS NULL OR (scd2_engine.field_named(job.fields, job.roles ->> role)).base = 'boolean'::regtype;
        EXECUTE format('SELECT string_agg(v, '', '') FROM (SELECT DISTINCT quote_literal(%1$I::text) FROM %2$s WHERE %3$s ORDER BY 1 LIMIT 3) others (v)', job.roles ->> role, job.target,
                       format(CASE words WHEN '{True,False}' THEN 'lower(%I::text) NOT IN (''true'', ''false'')' ELSE '%I NOT IN (%L, %L)' END, job.roles ->> role, words[1], words[2]))
            INTO others;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('column "%s" of target "%s" holds other values than a run would write', job.roles ->> role, job.name),
            'Give its true and false with flag_values, as in flag_values => ''Y,N'', or pass force => true.',
            format(CASE WHEN (scd2_engine.field_named(job.fields, job.roles ->> role)).base::text LIKE '%int%' THEN 'It holds %s, and a run writes (%s) and (%s).'
                        ELSE 'It holds %s, and a run writes %L and %L.' END, others, words[1], words[2]))
        WHERE others IS NOT NULL;
    END LOOP;
END $$;
-- Views spell out the stored form, and do not follow when it changes.
CREATE FUNCTION scd2_engine.warn_of_views(job scd2_engine.job, before scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    views text := scd2_engine.views_on(job.target, job.roles ->> 'valid_to');
BEGIN
    IF views IS NOT NULL AND (NOT job.roles @> before.roles OR job.vars -> 'new_record' <> before.vars -> 'new_record' OR EXISTS (
        SELECT FROM unnest('{valid_to_current,flag_values,valid_to_offset,time_zone}'::text[]) o WHERE job.options -> o IS DISTINCT FROM before.options -> o)) THEN
        RAISE WARNING 'views on target "%" may read its rows in their old form: %', job.name, views
            USING DETAIL = 'How an open version, an end or a deletion is stored has changed.',
                  HINT = 'Call scd2.create_views and scd2.create_timeline again, and check views of your own.';
    END IF;
END $$;
-- An empty period is skipped. If no other period of its key begins before it, its stored version stays, which will hardly be meant.
CREATE FUNCTION scd2_engine.warn_of_voided(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    periods text := scd2_engine.render(job, '(SELECT {columns|@source AS @}, {time}::{clock} AS at FROM {source} WHERE {source_filter}) periods');
    key     text;
    begins  text;
BEGIN
    IF NOT scd2_engine.exists_row(periods, 'period_end = at') THEN
        RETURN;
    END IF;
    FOR key, begins IN EXECUTE scd2_engine.render(job, $sql$
        SELECT {key_text}, min(at)::{time_type}::text FROM (
            SELECT {keys}, at FROM (SELECT *, min(at) FILTER (WHERE period_end > at) OVER (PARTITION BY {keys}) AS first FROM {periods}) s
            WHERE period_end = at AND at < coalesce(first, 'infinity') AND at >= {expired}
            INTERSECT
            SELECT {keys}, starts FROM (SELECT {keys|@stored AS @}, {stored_form} FROM {target} source WHERE {key_filter}) t WHERE NOT gone AND starts < until
        ) voided GROUP BY {keys}$sql$, jsonb_build_object('periods', periods, 'expired', scd2_engine.instant_sql(job.expired, job.time_type)))
    LOOP
        RAISE WARNING 'the version of key % that begins at % stays, though its period is now empty', key, begins
            USING HINT = 'To remove it, merge with prune => true, and a key_filter for that key.';
    END LOOP;
END $$;
-- Vets a key_filter. On both sides it judges the key as the target stores it.
CREATE FUNCTION scd2_engine.with_filter(INOUT job scd2_engine.job, key_filter text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    condition scd2_engine.expression := scd2_engine.read_key_expression(job, 'key_filter', key_filter);
BEGIN
    PERFORM scd2_engine.require_boolean('key_filter', condition);
    job.vars := job.vars || jsonb_build_object('is_filtered', key_filter IS NOT NULL, 'key_filter', coalesce(condition.sql, 'true'), 'source_filter', coalesce(
        CASE WHEN EXISTS (SELECT FROM unnest(job.slots) WHERE 'keys' = ANY (groups) AND source <> stored)
             THEN '(SELECT ' || condition.sql || scd2_engine.render(job, ' FROM (SELECT {keys|@source AS @name}) source)') END, condition.sql, 'true'));
END $$;
-- Sets an instant in an object of the state, at any depth. -infinity is left out.
CREATE FUNCTION scd2_engine.with_instant(state jsonb, at timestamp, VARIADIC path text[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    state := coalesce(state, '{}');
    RETURN CASE WHEN cardinality(path) > 1 THEN state || jsonb_build_object(path[1], scd2_engine.with_instant(state -> path[1], at, VARIADIC path[2:]))
                WHEN at > '-infinity' THEN state || jsonb_build_object(path[1], scd2_engine.micros(at)) ELSE state - path[1] END;
END $$;
-- Whether moving a mark would pass rows that are new by it, and lie in time that was not read.
CREATE FUNCTION scd2_engine.would_skip_rows(job scd2_engine.job, part int, mark timestamp, new_mark timestamp, unread tsmultirange) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.exists_row(job.parts[part], format('%s AND (%s) IS NOT FALSE', scd2_engine.new_rows_sql(job, mark, unread),
                                                          scd2_engine.loaded_sql(job, '<=', new_mark)))
$$;
CREATE OR REPLACE VIEW scd2.definitions AS
SELECT t.target, o.source, o.source_query, o.key, o.updated_at, o.strategy, o.grain, o.time_zone,
       o.order_by, o.on_tie, o.check_cols, o.ignore_cols, o.deleted_when, o.hard_deletes,
       o.max_delete_fraction, o.begin_at, o.lookback, o.loaded_at, o.valid_to_current, o.layout,
       o.column_names::jsonb AS column_names, o.scd_id_key, o.on_schema_change, o.keep_undo,
       o.search_path, o.overwrite_cols, o.update_cols, o.partial_cols, o.unchanged_value,
       o.first_valid_from, o.delete_scope, o.valid_to_offset, o.flag_values, o.valid_until,
       o.date_order, o.interval_style
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
CROSS JOIN pg_catalog.jsonb_to_record(t.options) AS o (
    source text, source_query text, key text, updated_at text, strategy text, grain text,
    time_zone text, order_by text, on_tie text, check_cols text, ignore_cols text,
    deleted_when text, hard_deletes text, max_delete_fraction float8, begin_at text,
    lookback interval, loaded_at text, valid_to_current text, layout text, column_names text,
    scd_id_key text, on_schema_change text, keep_undo int, search_path text,
    overwrite_cols text, update_cols text, partial_cols text, unchanged_value text,
    first_valid_from text, delete_scope text, valid_to_offset interval, flag_values text,
    valid_until text, date_order text, interval_style text);

CREATE OR REPLACE VIEW scd2.status AS
SELECT t.target,
       t.options OPERATOR(pg_catalog.->>) 'strategy' AS strategy,
       t.covered,
       pg_catalog.tstzmultirange(pg_catalog.range_merge(t.covered))
           OPERATOR(pg_catalog.-) t.covered AS missing,
       t.high_water,
       -- A failure that scd2.merge_all recorded has no duration, and is no run.
       (SELECT r.started_at FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target
          AND (r.status OPERATOR(pg_catalog.<>) 'failed' OR r.duration OPERATOR(pg_catalog.<>) '0')
        ORDER BY r.run_id DESC LIMIT 1) AS last_run_at,
       (SELECT CASE WHEN r.status OPERATOR(pg_catalog.=) 'failed' THEN r.started_at END FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target ORDER BY r.run_id DESC LIMIT 1) AS last_failed_at,
       timestamptz '2000-01-01 00:00+00' OPERATOR(pg_catalog.+)
           ((t.state OPERATOR(pg_catalog.->>) 'expired_before') OPERATOR(pg_catalog.||) ' us')::interval AS expired_before
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target;

-- A run shows itself in its application_name.
CREATE OR REPLACE VIEW scd2.progress AS
SELECT a.pid, c.oid::regclass AS target, parts[2] AS phase, parts[3]::bigint AS rows
FROM pg_catalog.pg_stat_activity a
CROSS JOIN pg_catalog.regexp_match(a.application_name, '^scd2 ([0-9]{1,10}): ([a-z ]+), ([0-9]{1,18}) rows$') AS parts
LEFT JOIN pg_catalog.pg_class c ON c.oid::bigint OPERATOR(pg_catalog.=) parts[1]::bigint
WHERE a.datname OPERATOR(pg_catalog.=) pg_catalog.current_database() AND parts IS NOT NULL;

COMMENT ON VIEW scd2.definitions IS 'the options of each target';
COMMENT ON VIEW scd2.status IS 'what is loaded into each target, and what is missing';
COMMENT ON VIEW scd2.progress IS 'the runs at work in this database, with their phase and its row count';

CREATE OR REPLACE FUNCTION scd2.to_timestamptz(value scd2.instant, time_zone text) RETURNS timestamptz
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' AS $$
BEGIN
    PERFORM scd2_engine.set_zone(time_zone);
    RETURN scd2_engine.read_instant(scd2_engine.require_unambiguous(value, 'value'), 'value', 'timestamptz') AT TIME ZONE 'UTC';
END $$;
COMMENT ON FUNCTION scd2.to_timestamptz IS 'the instant that a bound means in a time zone';
CREATE OR REPLACE FUNCTION scd2.amend(
    target regclass,
    options jsonb DEFAULT NULL,
    columns text[] DEFAULT NULL,
    expired_before timestamptz DEFAULT NULL
) RETURNS void

LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    job scd2_engine.job := scd2_engine.open_target(target, true);
    old text;
    new text;
BEGIN
    PERFORM scd2_engine.fail('invalid_parameter_value', format('options is not a JSON object of strings: %s', options), 'Change options with scd2.set_option.')
    WHERE jsonb_typeof(options) <> 'object' OR options @? 'strict $.* ? (@.type() != "string")';
    PERFORM scd2_engine.choose('option', o, '{key,updated_at,order_by,check_cols,ignore_cols,deleted_when,loaded_at,scd_id_key,
                                              overwrite_cols,update_cols,partial_cols,first_valid_from,delete_scope,valid_until}') FROM jsonb_object_keys(options) o;
    PERFORM scd2_engine.fail('invalid_parameter_value', 'expired_before is infinite', 'Give a date or a time.') WHERE NOT isfinite(expired_before);
    IF array_position(columns, NULL) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'null array element not allowed in this context';
    END IF;

    -- What is remembered for stored_form follows a rename: one name has left, and the target has a column in its place.
    old := (SELECT min(n) FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (columns));
    new := coalesce((SELECT min(n) FROM unnest(columns) n WHERE NOT job.state -> 'columns' ? n), old);
    SELECT array_replace(ARRAY(SELECT jsonb_array_elements_text(t.portable -> 'tracked')), old, new),
           array_replace(ARRAY(SELECT jsonb_array_elements_text(t.portable -> 'time_columns')), old, new)
    INTO job.tracked, job.time_columns FROM scd2.targets t WHERE t.target = amend.target;
    job.starred := job.tracked;
    job.options := job.options || coalesce(options, '{}');
    job.state := scd2_engine.with_instant(job.state || jsonb_strip_nulls(jsonb_build_object('columns', columns)),
        greatest(scd2_engine.instant_of(job.state -> 'expired_before'), expired_before AT TIME ZONE 'UTC'), 'expired_before');
    PERFORM scd2_engine.save(job);
END $$;

COMMENT ON FUNCTION scd2.amend IS 'internal: stores what scd2.rename_column and scd2.expire change';

CREATE OR REPLACE FUNCTION scd2.apply(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
) RETURNS scd2.runs

LANGUAGE sql AS $$
    SELECT result FROM scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of, full_refresh, force, NULL)
$$;

COMMENT ON FUNCTION scd2.apply IS 'scd2.merge as a function, which returns the run';

CREATE OR REPLACE FUNCTION scd2.as_owner(target regclass, statement text) RETURNS text

LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    result text;
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    -- Only a statement that returns rows can be opened as a cursor.
    IF statement IS NOT NULL AND scd2_engine.try(statement) IS NULL THEN
        EXECUTE statement INTO result;
    ELSIF statement IS NOT NULL THEN
        EXECUTE statement;
    END IF;
    RETURN result;
END $$;

COMMENT ON FUNCTION scd2.as_owner IS 'internal: takes a target''s turn, and runs a statement as a run would';

CREATE OR REPLACE FUNCTION scd2.audit(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false,
    checks text[] DEFAULT NULL
) RETURNS scd2.runs

LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.audit');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.audit IS 'merges and checks the result; on a failure, takes the merge back and keeps the evidence';

CREATE OR REPLACE PROCEDURE scd2.backfill(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    only_missing boolean DEFAULT false,
    force boolean DEFAULT false
)

-- A procedure that commits can have no SET clause.
LANGUAGE plpgsql AS $$
DECLARE
    planned    record;
    started_at pg_catalog.timestamptz;
    summary    pg_catalog.text;
BEGIN
    planned := scd2_engine.plan_batches(target, range_start, range_end, batch, key_filter, only_missing, true);
    -- In a transaction block this fails before anything is merged.
    COMMIT;
    started_at := pg_catalog.clock_timestamp();
    IF pg_catalog.cardinality(planned.batches) OPERATOR(pg_catalog.=) 0 THEN
        RAISE NOTICE '% has nothing to backfill', (planned.job).name;
    END IF;
    FOR i IN 1 .. pg_catalog.cardinality(planned.batches) LOOP
        summary := (scd2_engine.run(target, NULL, NULL, prune, key_filter, NULL, false, force, pg_catalog.multirange(planned.batches[i]))).summary;
        COMMIT;
        RAISE NOTICE '% batch % of % %; % left', (planned.job).name, i, pg_catalog.cardinality(planned.batches), summary,
            scd2_engine.time_left(started_at, i, pg_catalog.cardinality(planned.batches));
    END LOOP;
    PERFORM scd2_engine.finish_backfill(target, (planned.job).options, planned.marks);
END $$;

COMMENT ON PROCEDURE scd2.backfill IS 'merges a range in batches, and commits each';

CREATE OR REPLACE FUNCTION scd2.base_type(type regtype) RETURNS regtype
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN t.typtype = 'd' THEN scd2.base_type(t.typbasetype) ELSE type END
    FROM pg_type t WHERE t.oid = type
$$;

COMMENT ON FUNCTION scd2.base_type IS 'internal: the type below any domains';

CREATE OR REPLACE FUNCTION scd2.batches(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    only_missing boolean DEFAULT false
) RETURNS TABLE (range_start timestamptz, range_end timestamptz)
 STABLE ROWS 12
LANGUAGE sql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
    SELECT scd2_engine.to_utc(lower(b), (job).time_type) AT TIME ZONE 'UTC', scd2_engine.to_utc(upper(b), (job).time_type) AT TIME ZONE 'UTC'
    FROM scd2_engine.plan_batches(target, range_start, range_end, batch, NULL, only_missing, false) p,
         scd2_engine.set_zone((p.job).options ->> 'time_zone'), unnest(p.batches) b
$$;

COMMENT ON FUNCTION scd2.batches IS 'the batches that scd2.backfill would merge';

CREATE OR REPLACE FUNCTION scd2.chain(
    source anyelement,
    key text DEFAULT NULL,
    updated_at text DEFAULT NULL,
    grain text DEFAULT NULL,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    time_zone text DEFAULT NULL,
    order_by text DEFAULT NULL,
    on_tie text DEFAULT NULL,
    check_cols text DEFAULT NULL,
    ignore_cols text DEFAULT NULL,
    deleted_when text DEFAULT NULL
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
 STABLE
LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.chain');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.chain IS 'the version chains of a table or view, with no definition';

-- With no search_path of its own, since key_filter is the caller's SQL. The planner has no
-- statistics for the join of scd2.changes_sql, and would sort and compile for far too many rows.
CREATE OR REPLACE FUNCTION scd2.changes(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    key_filter text DEFAULT NULL,
    net boolean DEFAULT false
) RETURNS TABLE (action text, changed_at timestamptz, changed text[], old_version anyelement, new_version anyelement)
LANGUAGE plpgsql STABLE SET jit = off SET enable_mergejoin = off AS $$
-- The linter cannot see that a dynamic query fills the result.
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN QUERY EXECUTE scd2.changes_sql(scd2.target_of(pg_catalog.pg_typeof(target)), range_start, range_end,
                                          key_filter, net, pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.changes IS 'the inserts, updates and deletes that a history holds in a range';

-- The versions that end in the range are joined to those that begin in it: at the same instant, or
-- for net changes the first of the one to the last of the other.
CREATE OR REPLACE FUNCTION scd2.changes_sql(target regclass, range_start scd2.instant, range_end scd2.instant,
                                 key_filter text, net boolean, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form        record := scd2.stored_form(target, 'source');
    lower       record := scd2.read_bound(range_start, form.time_type, form.time_zone);
    upper       record := scd2.read_bound(range_end, form.time_type, form.time_zone);
    picked      text := scd2.key_condition(target, key_filter, path);
    -- Conditions on a version, in forms that use indexes and prune partitions.
    began_since text := 'true';
    ended_since text := 'true';
    began_by    text := 'true';
    lasts       text := form.is_open;
    key_names   text;
    same_key    text;
    columns     text;
    changed     text;
    differs     text;
    ended       text;
    began       text;
BEGIN
    PERFORM scd2.check_range(lower.at, upper.at);
    IF lower.at IS NOT NULL THEN
        began_since := format('%s OPERATOR(pg_catalog.>=) %s', form.event_at, lower.on_clock);
        ended_since := format(form.ends_after, scd2.just_before_sql(lower.on_clock, form.time_type));
    END IF;
    IF upper.at IS NOT NULL THEN
        began_by := format('%s OPERATOR(pg_catalog.<) %s', form.event_at, upper.on_clock);
        lasts := format(form.ends_after, scd2.just_before_sql(upper.on_clock, form.time_type));
    END IF;

    SELECT string_agg('column_' || a.attnum, ', '),
           string_agg(scd2.same_key_sql('old.column_' || a.attnum, 'new.column_' || a.attnum, a.atttypid), ' AND ')
    INTO key_names, same_key FROM pg_attribute a WHERE a.attrelid = target AND a.attname = ANY (form.key);
    -- Concatenation skips a NULL, so it builds no array where just one column differs.
    SELECT string_agg(format('CASE WHEN %s THEN %L::pg_catalog.text[] END', test, ARRAY[a.attname]), ' OPERATOR(pg_catalog.||) ' ORDER BY a.attnum),
           string_agg(test, ' OR ')
    INTO changed, differs
    FROM pg_attribute a, scd2.differs_sql('old.column_' || a.attnum, 'new.column_' || a.attnum, a.atttypid) test
    WHERE a.attrelid = target AND a.attname = ANY (form.tracked);
    SELECT format('%s, ROW(source.*)::%s AS version, %s AS at',
                  string_agg(format('source.%I AS column_%s', a.attname, a.attnum), ', '), scd2.qualified_name(target), form.event_at)
    INTO columns FROM pg_attribute a WHERE a.attrelid = target AND a.attname = ANY (form.key || form.tracked);

    ended := format('SELECT %s, (%s)::%s AS ends %s', columns, form.valid_to, form.time_type,
                    scd2.versions_sql(target, format('NOT (%s) AND (%s) AND %s', lasts, ended_since, picked)));
    began := format('SELECT %s, %s AS starts %s', columns, form.valid_from,
                    scd2.versions_sql(target, format('%s AND %s AND (%s) AND %s', began_since, began_by,
                                                     CASE WHEN net THEN lasts ELSE ended_since END, picked)));
    IF net THEN
        -- A key that is gone may have had further versions, and is dated at the end of its last.
        ended := format('SELECT * FROM (SELECT *, pg_catalog.max(ends) OVER (PARTITION BY %s) AS last_ends FROM (%s) ended) ended WHERE %s',
                        key_names, ended, coalesce('at OPERATOR(pg_catalog.<) ' || lower.on_clock, 'false'));
    END IF;

    RETURN format(
        $q$SELECT CASE WHEN old.ends IS NULL THEN 'insert' WHEN new.starts IS NULL THEN 'delete' ELSE 'update' END, %s,
                  CASE WHEN old.ends IS NOT NULL AND new.starts IS NOT NULL THEN coalesce(%s, '{}'::pg_catalog.text[]) END,
                  old.version, new.version
           FROM (%s) old FULL JOIN (%s) new ON %s %s$q$,
        scd2.timestamptz_sql(CASE WHEN net THEN 'coalesce(new.at, old.last_ends)' ELSE 'coalesce(new.at, old.ends)' END,
                             form.time_type, form.time_zone),
        coalesce(changed, 'NULL'), ended, began, same_key,
        CASE WHEN net THEN format('WHERE old.ends IS NULL OR new.starts IS NULL OR %s', coalesce(differs, 'false'))
             ELSE 'AND old.ends OPERATOR(pg_catalog.=) new.starts' END);
END $$;

COMMENT ON FUNCTION scd2.changes_sql IS 'internal: the query of scd2.changes';

-- "test" completes a WHERE clause that begins with the expression.
CREATE OR REPLACE FUNCTION scd2.check_expression(argument text, fragment text, advice text, relation text, test text, path text)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shape text;
BEGIN
    -- What parses in both cannot reach out of its parentheses. The newline ends a comment.
    FOREACH shape IN ARRAY ARRAY[E'CASE WHEN true THEN %s\n END IS NULL', E'(%s\n) ' || test] LOOP
        PERFORM scd2.try_fragment(argument, fragment, advice,
                                  format('SELECT 1 FROM %s source WHERE %s', relation, format(shape, fragment)), path);
    END LOOP;
    RETURN format(E'(%s\n)', fragment);
END $$;

COMMENT ON FUNCTION scd2.check_expression IS 'internal: checks that a user''s SQL is one expression over a relation without rows';

CREATE OR REPLACE FUNCTION scd2.check_range(range_start timestamptz, range_end timestamptz) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF range_start > range_end THEN
        RAISE EXCEPTION 'range_start "%" is after range_end "%"', range_start, range_end
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the earlier bound first.';
    END IF;
END $$;

COMMENT ON FUNCTION scd2.check_range IS 'internal: refuses a reversed range';

CREATE OR REPLACE FUNCTION scd2.columns_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT a.attname::text FROM pg_attribute a
                 WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)
$$;

COMMENT ON FUNCTION scd2.columns_of IS 'internal: the names of a relation''s columns';

-- With no search_path of its own, since the arguments are the caller's SQL.
CREATE OR REPLACE FUNCTION scd2.create_timeline(name text, histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL)
RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    query pg_catalog.text := scd2.timeline(histories, columns, join_on);
    parts pg_catalog.text[] := pg_catalog.parse_ident(name);
    view  pg_catalog.text;
BEGIN
    IF name IS NULL THEN
        RAISE EXCEPTION 'name is null' USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of the view.';
    END IF;
    -- The comment must reach the new view, though the path may find another of that name first.
    IF parts[2] IS NULL AND pg_catalog.current_schema() IS NOT NULL THEN
        parts := ARRAY[pg_catalog.current_schema(), parts[1]];
    END IF;
    SELECT pg_catalog.string_agg(pg_catalog.quote_ident(part), '.') INTO view FROM pg_catalog.unnest(parts) part;

    BEGIN
        EXECUTE pg_catalog.format('CREATE OR REPLACE VIEW %s WITH (security_invoker) AS %s', view, query);
    EXCEPTION WHEN invalid_table_definition OR wrong_object_type THEN
        RAISE EXCEPTION '% cannot be replaced: %', view, SQLERRM
            USING ERRCODE = SQLSTATE, HINT = 'Drop it first, or choose another name.';
    END;
    EXECUTE pg_catalog.format('COMMENT ON VIEW %s IS %L', view, pg_catalog.format('the timeline of %s', histories));
    RETURN view::pg_catalog.regclass;
END $$;

COMMENT ON FUNCTION scd2.create_timeline IS 'creates a view that puts several histories on one timeline';

CREATE OR REPLACE FUNCTION scd2.create_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form       record;
    class      pg_class;
    view_name  text;
    as_of_name text;
    types      text[] := ARRAY['timestamptz'];
    type       text;
    instant    text;
    in_the_way text;
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    END IF;
    form := scd2.stored_form(target);
    SELECT * INTO class FROM pg_class c WHERE c.oid = target;
    -- A member who does not inherit the owner's rights must become the owner. Others are refused there.
    IF NOT pg_has_role(class.relowner, 'USAGE') THEN
        PERFORM scd2.as_owner(target, format('SELECT scd2.create_views(%L)', target::oid));
        RETURN;
    END IF;
    IF octet_length(class.relname || '_current') > current_setting('max_identifier_length')::int THEN
        RAISE EXCEPTION 'the name "%_current" is too long', class.relname
            USING ERRCODE = 'name_too_long', HINT = 'Give the target a shorter name.';
    END IF;

    -- Without these, a value that has no zone would be read in the session's. A bare string picks text.
    IF form.time_type <> 'timestamptz'::regtype THEN
        types := types || '{timestamp,date,text}';
    END IF;

    view_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_current');
    as_of_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_as_of');
    -- A superuser could replace a third role's object, and would then hand it to the target's owner.
    SELECT o.name INTO in_the_way
    FROM (SELECT view_name, c.relowner FROM pg_class c WHERE c.oid = to_regclass(view_name)
          UNION ALL
          SELECT as_of_name, p.proowner FROM unnest(types) t
          JOIN pg_proc p ON p.oid = to_regprocedure(format('%s(%s)', as_of_name, t))) o (name, owner)
    WHERE NOT pg_has_role(class.relowner, o.owner, 'USAGE');
    IF FOUND THEN
        RAISE EXCEPTION '% exists, and does not belong to the owner of target "%"', in_the_way, class.relname
            USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename it, or change its owner.';
    END IF;

    EXECUTE format('CREATE OR REPLACE VIEW %s WITH (security_invoker) AS SELECT * FROM %s WHERE (%s) AND NOT (%s)',
                   view_name, target, form.is_open, form.is_marker);
    EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, format('the current versions in %s', target));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, class.relowner::regrole);

    FOREACH type IN ARRAY types LOOP
        instant := CASE
            -- As a subquery, the string is read once and not for every row.
            WHEN type = 'text' THEN format('(SELECT scd2.to_timestamptz($1, %L) AT TIME ZONE %L)',
                                           form.time_zone, scd2.zone_name(form.time_zone))
            WHEN type = 'timestamptz' AND form.time_type <> 'timestamptz'::regtype
                THEN format('($1 AT TIME ZONE %L)', scd2.zone_name(form.time_zone))
            ELSE '$1' END;
        -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION %s(%s) RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL %s AS %L',
            as_of_name, type, scd2.qualified_name(target), CASE type WHEN 'text' THEN 'UNSAFE' ELSE 'SAFE' END,
            format('SELECT * FROM %s WHERE %s OPERATOR(pg_catalog.<=) %s AND (%s) AND NOT (%s)',
                   target, form.valid_from, instant, format(form.ends_after, instant), form.is_marker));
        EXECUTE format('COMMENT ON FUNCTION %s(%s) IS %L', as_of_name, type,
                       format('the versions in %s that are valid at an instant', target));
        EXECUTE format('ALTER FUNCTION %s(%s) OWNER TO %s', as_of_name, type, class.relowner::regrole);
    END LOOP;
END $$;

COMMENT ON FUNCTION scd2.create_views IS 'creates the view <target>_current and the function <target>_as_of';

CREATE OR REPLACE FUNCTION scd2.define(
    target text,
    source text DEFAULT NULL,
    source_query text DEFAULT NULL,
    key text DEFAULT NULL,
    updated_at text DEFAULT NULL,
    strategy text DEFAULT NULL,
    grain text DEFAULT NULL,
    time_zone text DEFAULT NULL,
    order_by text DEFAULT NULL,
    on_tie text DEFAULT NULL,
    check_cols text DEFAULT NULL,
    ignore_cols text DEFAULT NULL,
    deleted_when text DEFAULT NULL,
    hard_deletes text DEFAULT NULL,
    max_delete_fraction float8 DEFAULT NULL,
    begin_at scd2.instant DEFAULT NULL,
    lookback interval DEFAULT NULL,
    loaded_at text DEFAULT NULL,
    valid_to_current scd2.instant DEFAULT NULL,
    layout text DEFAULT NULL,
    column_names jsonb DEFAULT NULL,
    scd_id_key text DEFAULT NULL,
    on_schema_change text DEFAULT NULL,
    keep_undo int DEFAULT NULL,
    force boolean DEFAULT false,
    overwrite_cols text DEFAULT NULL,
    update_cols text DEFAULT NULL,
    partial_cols text DEFAULT NULL,
    unchanged_value text DEFAULT NULL,
    first_valid_from text DEFAULT NULL,
    delete_scope text DEFAULT NULL,
    valid_to_offset interval DEFAULT NULL,
    flag_values text DEFAULT NULL,
    valid_until text DEFAULT NULL
) RETURNS regclass

LANGUAGE sql AS $$
    SELECT scd2_engine.define(target, pg_catalog.jsonb_build_object(
        'date_order', pg_catalog.right(pg_catalog.current_setting('DateStyle'), 3), 'interval_style', pg_catalog.current_setting('IntervalStyle'),
        'source', scd2_engine.as_text(source),
        'source_query', scd2_engine.as_text(source_query),
        'key', scd2_engine.as_text(key),
        'updated_at', scd2_engine.as_text(updated_at),
        'strategy', scd2_engine.as_text(strategy),
        'grain', scd2_engine.as_text(grain),
        'time_zone', scd2_engine.as_text(time_zone),
        'order_by', scd2_engine.as_text(order_by),
        'on_tie', scd2_engine.as_text(on_tie),
        'check_cols', scd2_engine.as_text(check_cols),
        'ignore_cols', scd2_engine.as_text(ignore_cols),
        'deleted_when', scd2_engine.as_text(deleted_when),
        'hard_deletes', scd2_engine.as_text(hard_deletes),
        'max_delete_fraction', scd2_engine.as_text(max_delete_fraction),
        'begin_at', scd2_engine.as_text(begin_at),
        'lookback', scd2_engine.as_text(lookback),
        'loaded_at', scd2_engine.as_text(loaded_at),
        'valid_to_current', scd2_engine.as_text(valid_to_current),
        'layout', scd2_engine.as_text(layout),
        'column_names', scd2_engine.as_text(column_names),
        'scd_id_key', scd2_engine.as_text(scd_id_key),
        'on_schema_change', scd2_engine.as_text(on_schema_change),
        'keep_undo', scd2_engine.as_text(keep_undo),
        'overwrite_cols', scd2_engine.as_text(overwrite_cols),
        'update_cols', scd2_engine.as_text(update_cols),
        'partial_cols', scd2_engine.as_text(partial_cols),
        'unchanged_value', scd2_engine.as_text(unchanged_value),
        'first_valid_from', scd2_engine.as_text(first_valid_from),
        'delete_scope', scd2_engine.as_text(delete_scope),
        'valid_to_offset', scd2_engine.as_text(valid_to_offset),
        'flag_values', scd2_engine.as_text(flag_values),
        'valid_until', scd2_engine.as_text(valid_until)
    ), force, pg_catalog.current_setting('search_path'), pg_catalog.current_setting('TimeZone'))
$$;

COMMENT ON FUNCTION scd2.define IS 'creates or adopts a history table, and stores its definition';

CREATE OR REPLACE FUNCTION scd2.define_call(target regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT scd2.define(%L%s)', scd2.qualified_name(target),
                  string_agg(format(E',\n    %I => %L', o.name, options ->> o.name), '' ORDER BY o.n))
    FROM unnest(array_append(scd2.option_names(), 'force')) WITH ORDINALITY o (name, n)
    WHERE options ->> o.name IS NOT NULL
$$;

COMMENT ON FUNCTION scd2.define_call IS 'internal: the call of scd2.define with these options';

-- The settings are always given, since the text may be run in any session.
CREATE OR REPLACE FUNCTION scd2.definition_sql(target regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options jsonb := (SELECT t.options FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
                      WHERE t.target = definition_sql.target);
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    ELSIF options IS NULL THEN
        RAISE EXCEPTION '"%" has no definition', (SELECT c.relname FROM pg_class c WHERE c.oid = target)
            USING ERRCODE = 'undefined_object',
                  HINT = 'Call scd2.define first. scd2.definitions lists the targets that have one.';
    END IF;
    RETURN format(E'SET search_path = %s;\nSET DateStyle = %L;\nSET IntervalStyle = %L;\n%s;',
                  (SELECT string_agg(quote_ident(scd2.read_name(s)), ', ') FROM unnest(scd2.list_items(options ->> 'search_path')) s),
                  coalesce(options ->> 'date_order', 'YMD'), coalesce(options ->> 'interval_style', 'postgres'),
                  scd2.define_call(target, options));
END $$;

COMMENT ON FUNCTION scd2.definition_sql IS 'the statements that give a target''s definition again';

CREATE OR REPLACE FUNCTION scd2.diff(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL
) RETURNS TABLE (action text, version anyelement, stored anyelement)
 STABLE
LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job scd2_engine.job := scd2_engine.plan(scd2_engine.begin_run(scd2_engine.relation_of(pg_typeof(target)), false),
                                            range_start, range_end, prune, key_filter, as_of, false, false);
BEGIN
    RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job,
        'SELECT action, version, stored FROM scd2_shown ORDER BY {keys}, kind = ''replace'', coalesce(old_at, at), action');
END $$;

COMMENT ON FUNCTION scd2.diff IS 'what scd2.merge would write';

CREATE OR REPLACE FUNCTION scd2.differs_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('NOT coalesce(%s, pg_catalog.num_nulls(%s, %s) OPERATOR(pg_catalog.=) 2)',
                  scd2.equals_sql(one, other, type), one, other);
END $$;

COMMENT ON FUNCTION scd2.differs_sql IS 'internal: SQL for IS DISTINCT FROM, by the comparison that runs use';

-- The search path must not choose the operator: without citext's schema, = would be that of text,
-- and the = of box compares areas.
CREATE OR REPLACE FUNCTION scd2.equals_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base     regtype := scd2.base_type(type);
    equality text;
BEGIN
    SELECT format('%s.%s', o.oprnamespace::regnamespace, o.oprname) INTO equality
    FROM pg_opclass c
    JOIN pg_am am ON am.oid = c.opcmethod
    JOIN pg_amop m ON (m.amopfamily, m.amoplefttype, m.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
    JOIN pg_operator o ON o.oid = m.amopopr
    WHERE c.opcdefault AND c.opcintype = base AND (am.amname, m.amopstrategy) IN (('btree', 3), ('hash', 1))
    ORDER BY am.amname LIMIT 1;

    IF NOT FOUND THEN
        -- Arrays and rows have an equality if their parts do, which the parser knows best.
        BEGIN
            EXECUTE format('SELECT DISTINCT NULL::%s', base);
        EXCEPTION WHEN undefined_function THEN
            RETURN format('(ROW(%s)::pg_catalog.record OPERATOR(pg_catalog.*=) ROW(%s)::pg_catalog.record)', one, other);
        END;
        -- The operators of enums do not look through a domain.
        IF base <> type AND (SELECT t.typtype = 'e' FROM pg_type t WHERE t.oid = base) THEN
            RETURN format('((%1$s)::%3$s OPERATOR(pg_catalog.=) (%2$s)::%3$s)', one, other, base);
        END IF;
    END IF;
    RETURN format('(%s OPERATOR(%s) %s)', one, coalesce(equality, 'pg_catalog.='), other);
END $$;

COMMENT ON FUNCTION scd2.equals_sql IS 'internal: SQL that compares two values by their type''s equality, or else by their bytes';

CREATE OR REPLACE PROCEDURE scd2.erase(target regclass, key_filter text DEFAULT NULL, columns text DEFAULT NULL, force boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    def       record := scd2.take_turn(target);
    -- A column that was dropped from the target may live on in the journal.
    known     text[] := scd2.columns_of(target) || def.source_columns;
    key       text[] := (scd2.stored_form(target)).key;
    names     text[];
    name      text;
    condition text;
    kept      record;
    steps     text[];
    own       record;
    due       bigint;
    rows      bigint;
BEGIN
    IF (key_filter ~ '\S') IS NOT TRUE THEN
        RAISE EXCEPTION 'key_filter is required'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Say which keys to erase, such as ''id = 42'', or ''true'' for all.';
    END IF;
    condition := scd2.as_owner(target, format(
        $q$SELECT scd2.key_condition(%L, %L, pg_catalog.current_setting('search_path'))$q$, target::oid, key_filter));

    IF columns IS NOT NULL THEN
        names := ARRAY(SELECT scd2.read_name(item, known) FROM unnest(scd2.list_items(columns)) item);
        FOREACH name IN ARRAY coalesce(nullif(names, '{}'), ARRAY[columns]) LOOP
            IF name <> ALL (known) THEN
                RAISE EXCEPTION 'target % has no column "%"', target, name
                    USING ERRCODE = 'undefined_column', HINT = 'List the columns to clear as in SQL: ''email, "Full Name"''.';
            ELSIF name = ANY (key) OR name = scd2.read_name(def.options ->> 'updated_at', known)
                  OR name IN (SELECT r.value FROM jsonb_each_text(def.roles) r) THEN
                RAISE EXCEPTION 'column "%" cannot be erased, because it places the versions of target %', name, target
                    USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out columns, to erase the keys altogether.';
            END IF;
        END LOOP;
    END IF;

    IF force IS NOT TRUE AND scd2.source_holds(target, condition, names) THEN
        RAISE EXCEPTION 'the source of target % still holds what would be erased', target
            USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = 'A later run could bring it back.',
                  HINT = 'Erase it in the source first, or pass force => true.';
    END IF;

    FOR kept IN SELECT * FROM scd2.evidence_tables() e WHERE e.target = erase.target OR e.target IS NULL ORDER BY e.evidence LOOP
        IF kept.target IS NULL THEN
            CONTINUE WHEN NOT scd2.columns_of(kept.evidence) @> key
                       OR (SELECT count(DISTINCT c.relowner) > 1 FROM pg_class c WHERE c.oid IN (target, kept.evidence));
            RAISE WARNING '% is the evidence of an audit whose target is not known, and is left as it is', kept.evidence
                USING HINT = 'Drop it and its source, if it may hold these keys.';
        ELSIF NOT scd2.columns_of(kept.evidence) @> key THEN
            RAISE EXCEPTION 'the evidence in % lacks a column of the key', kept.evidence
                USING ERRCODE = 'undefined_column', HINT = 'Drop that table.';
        ELSE
            steps := steps || (scd2.erase_sql(
                kept.evidence,
                format('EXISTS (SELECT FROM (SELECT %s) source WHERE %s)', scd2.key_sql(target, 'source.%1$I'), condition), names)).statement;
        END IF;
    END LOOP;
    steps := steps || scd2.journal_erase_sql(target, def.journal, condition, names);

    own := scd2.erase_sql(target, condition, names);
    due := scd2.as_owner(target, own.due)::bigint;
    -- One statement, so that a filter which reads the target, or a list of requests, picks the same keys everywhere.
    rows := scd2.as_owner(target, format(
        'WITH %s"erased rows" (is_gone) AS (%s) SELECT pg_catalog.count(*) FROM "erased rows" WHERE is_gone',
        (SELECT string_agg(format('"step %s" AS (%s), ', n, step), '') FROM unnest(steps) WITH ORDINALITY s (step, n) WHERE step IS NOT NULL),
        coalesce(own.statement, 'SELECT false')))::bigint;
    IF rows < due THEN
        RAISE EXCEPTION 'only % of % rows of target % could be erased', rows, due, target
            USING ERRCODE = 'triggered_action_exception', DETAIL = 'A trigger kept the others, or they were changed meanwhile.',
                  HINT = 'Disable that trigger for this transaction, and call scd2.erase again.';
    END IF;
    RAISE NOTICE '%: % %', (SELECT c.relname FROM pg_class c WHERE c.oid = target), rows,
                 CASE WHEN columns IS NULL THEN 'deleted' ELSE 'updated' END;
END $$;

COMMENT ON PROCEDURE scd2.erase IS 'removes keys, or some of their values, from a target, its undo journal and its evidence';

-- For a target, or a table of evidence. "statement" returns, for each row that it changes, whether
-- the values are gone, and "due" counts the rows that it should change. Both are NULL if the table
-- has none of the columns.
CREATE OR REPLACE FUNCTION scd2.erase_sql(relation regclass, matches text, columns text[], OUT statement text, OUT due text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name       text := scd2.qualified_name(relation);
    written_at text := (SELECT d.column_names ->> 'written_at' FROM scd2.definitions d WHERE d.target = relation);
    clearing   text;
    has_value  text;
BEGIN
    SELECT string_agg(format('%I = NULL', c), ', '), 'pg_catalog.num_nonnulls(' || string_agg(quote_ident(c), ', ') || ')::boolean'
    INTO clearing, has_value FROM unnest(scd2.columns_of(relation)) c WHERE c = ANY (columns);

    IF columns IS NULL THEN
        statement := format('DELETE FROM %s source WHERE %s RETURNING true', name, matches);
    ELSIF clearing IS NOT NULL THEN
        statement := format('UPDATE %s source SET %s%s WHERE %s AND %s RETURNING NOT %5$s', name, clearing,
                            ', ' || quote_ident(written_at) || ' = (SELECT pg_catalog.clock_timestamp())', matches, has_value);
    END IF;
    due := CASE WHEN statement IS NOT NULL
                THEN format('SELECT pg_catalog.count(*) FROM %s source WHERE %s AND %s', name, matches, coalesce(has_value, 'true')) END;
END $$;

COMMENT ON FUNCTION scd2.erase_sql IS 'internal: SQL that removes rows from a table, or clears some of their columns';

-- An audit names its evidence <target>__<run_id> and <target>__<run_id>_source, and keeps no other
-- link. The target may since have a new name, or the run have left scd2.runs, so either sign will
-- do. "target" is NULL for evidence that has neither.
CREATE OR REPLACE FUNCTION scd2.evidence_tables() RETURNS TABLE (target regclass, evidence regclass)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT best.target, c.oid
    FROM pg_class c
    LEFT JOIN scd2.targets replay ON replay.target = c.oid AND replay.state ? 'replay'
    CROSS JOIN regexp_match(c.relname, '^(.*)__([0-9]{1,18})(_source)?(?:_[0-9]+)?$') parts
    LEFT JOIN LATERAL (
        SELECT t.target
        FROM scd2.targets t JOIN pg_class tc ON tc.oid = t.target,
             LATERAL (SELECT EXISTS (SELECT FROM scd2.runs r
                                     WHERE (r.target, r.run_id, r.status) = (t.target, parts[2]::bigint, 'failed')),
                             -- A name that fills all its bytes was shortened.
                             tc.relnamespace = c.relnamespace AND
                             (tc.relname = parts[1] OR octet_length(c.relname) > 59 AND starts_with(tc.relname, parts[1]))
                     ) sign (by_run, by_name)
        -- A user's own table may be named like h__2024.
        WHERE CASE WHEN replay.target IS NULL AND parts[3] IS NULL THEN by_run AND by_name ELSE by_run OR by_name END
        ORDER BY by_run DESC, by_name DESC FETCH FIRST 1 ROW WITH TIES) best ON true
    WHERE c.relkind = 'r' AND NOT pg_is_other_temp_schema(c.relnamespace)
      AND (c.relname LIKE '%\_\_%' OR c.oid IN (SELECT t.target FROM scd2.targets t WHERE t.state ? 'replay'))
      AND (best.target IS NOT NULL OR replay.target IS NOT NULL)
$$;

COMMENT ON FUNCTION scd2.evidence_tables IS 'internal: the tables that failed audits have kept, and whose they are';

CREATE OR REPLACE PROCEDURE scd2.expire(target regclass, older_than scd2.instant, force boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
DECLARE
    def      record := scd2.take_turn(target);
    form     record := scd2.stored_form(target);
    status   scd2.status := (SELECT s FROM scd2.status s WHERE s.target = expire.target);
    cutoff   timestamptz := (scd2.read_bound(older_than, form.time_type, form.time_zone)).at;
    merged   timestamptz := upper(status.covered);
    zone     text := scd2.zone_name(form.time_zone);
    on_clock text;
    earliest text;
    expired  text;
    rows     text;
BEGIN
    IF isfinite(cutoff) IS NOT TRUE THEN
        RAISE EXCEPTION 'older_than is missing or infinite'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Give a date or a time, such as now() - interval ''7 years''.';
    END IF;
    -- Without a zone, the last minute before the clock goes back is a bucket that spans the repeated hour.
    IF def.options ->> 'grain' = 'minute' THEN
        cutoff := date_trunc('minute', cutoff, zone);
    ELSIF def.options ->> 'grain' <> 'none' THEN
        cutoff := (scd2.first_buckets(cutoff, cutoff + interval '1 us', def.options ->> 'grain', form.time_type, form.time_zone)).starts[1];
    END IF;

    -- Only logs and dumps are merged by range. Other sources are read whole, as they are at the time.
    IF status.strategy NOT IN ('log', 'dumps') THEN
        merged := greatest(merged, status.high_water);
    END IF;
    IF status.strategy = 'periods' THEN
        merged := (SELECT max(r.started_at) FROM scd2.runs r WHERE r.target = expire.target AND r.status = 'succeeded');
    END IF;
    IF (cutoff <= greatest(merged, status.expired_before)) IS NOT TRUE AND force IS NOT TRUE THEN
        RAISE EXCEPTION 'the limit % is beyond the time that is merged into target %', cutoff, target
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = coalesce('It is merged up to ' || merged || '.', 'Nothing is merged.')
                           || ' Later runs would ignore what the source has before the limit.',
                  HINT = 'Merge first, give an earlier limit, or pass force => true.';
    END IF;
    IF cutoff > coalesce(status.expired_before, '-infinity') THEN
        IF status.missing && tstzrange(status.expired_before, cutoff) THEN
            RAISE WARNING 'target % has time before the limit that was never merged, and now never will be', target
                USING DETAIL = format('It is %s.', status.missing * tstzmultirange(tstzrange(status.expired_before, cutoff)));
        END IF;
    END IF;

    on_clock := CASE WHEN form.time_type = 'timestamptz'::regtype THEN format('%L::timestamptz', cutoff)
                     ELSE format('%L::timestamp', cutoff AT TIME ZONE zone) END;
    -- A local time that the clock skips at the limit, such as a date's midnight, is not before it.
    earliest := CASE WHEN form.time_type = 'timestamptz'::regtype THEN on_clock
                     ELSE format('%L::timestamp', least(cutoff AT TIME ZONE zone, (cutoff - interval '1 us') AT TIME ZONE zone + interval '1 us')) END;
    expired := format('FROM %s WHERE NOT (%s) OR (%s) AND %s OPERATOR(pg_catalog.<) %s',
                      scd2.qualified_name(target), format(form.ends_after, on_clock), form.is_marker, form.valid_from, earliest);
    rows := scd2.as_owner(target, format('WITH gone AS (DELETE %s RETURNING 1) SELECT pg_catalog.count(*) FROM gone', expired));
    IF scd2.as_owner(target, format('SELECT 1 %s LIMIT 1', expired)) IS NOT NULL THEN
        RAISE EXCEPTION 'expired versions of target % could not be deleted', target
            USING ERRCODE = 'triggered_action_exception', DETAIL = 'A trigger kept them.',
                  HINT = 'Disable that trigger for this transaction, and call scd2.expire again.';
    END IF;
    PERFORM scd2.as_owner(target, 'DELETE FROM ' || scd2.qualified_name(def.journal));
    PERFORM scd2.amend(target, expired_before => cutoff);
    RAISE NOTICE '%: before %: % deleted', (SELECT c.relname FROM pg_class c WHERE c.oid = target), cutoff, rows;
END $$;

COMMENT ON PROCEDURE scd2.expire IS 'drops the versions that ended by a time, and settles the time before it';

-- An option may name a column without the quotes that SQL would need.
CREATE OR REPLACE FUNCTION scd2.expression_sql(option text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN name = ANY (names) THEN quote_ident(name) ELSE format(E'(%s\n)', option) END
    FROM scd2.read_name(option, names) name
$$;

COMMENT ON FUNCTION scd2.expression_sql IS 'internal: an option that is a column or an expression, as SQL';

-- Gives at most a few thousand buckets, so that memory does not grow with the range. A caller goes
-- on from "reached" until that is NULL. The edges are those of a run with this grain.
CREATE OR REPLACE FUNCTION scd2.first_buckets(
    range_start timestamptz, range_end timestamptz, grain text, time_type regtype, time_zone text,
    OUT starts timestamptz[], OUT ends timestamptz[], OUT local_ends timestamp[], OUT reached timestamptz)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    step  interval := CASE grain WHEN 'quarter' THEN '3 months' ELSE '1 ' || grain END::interval;
    edges text;
BEGIN
    IF time_type = 'timestamptz'::regtype AND grain IN ('minute', 'hour') THEN
        -- An hour that comes twice is two buckets. Where the offset changes by part of an hour,
        -- the old clock and the new one each give an edge.
        edges := $q$
            SELECT DISTINCT NULL::timestamp, t
            FROM generate_series($1 - $4, least($2, $1 + 2000 * $4) + 2 * $4, $4) n,
                 LATERAL (VALUES (date_trunc($3, n, $5)), (date_trunc($3, n, $5) + $4)) candidates (t),
                 LATERAL (VALUES (t AT TIME ZONE $5),
                                 ((t - interval '1 us') AT TIME ZONE $5 + interval '1 us')) clocks (local)
            WHERE local = date_trunc($3, local)$q$;
    ELSE
        -- The margin is for a range that ends after the clock has gone back.
        edges := format($q$
            SELECT local, %s
            FROM date_trunc($3, $1 AT TIME ZONE $5) first,
                 generate_series(first, least($2 AT TIME ZONE $5 + interval '3 hours', first + 2000 * $4) + $4, $4) local$q$,
            scd2.timestamptz_sql('local', 'timestamp', time_zone));
    END IF;

    EXECUTE format($q$
        SELECT array_agg(starts ORDER BY starts), array_agg(ends ORDER BY starts),
               array_agg(local_end ORDER BY starts), max(ends)
        FROM (SELECT at, lead(at) OVER w, lead(local) OVER w FROM (%s) edges (local, at)
              WINDOW w AS (ORDER BY at, local)) buckets (starts, ends, local_end)
        WHERE greatest(starts, $1) < least(ends, $2) AND ends IS NOT NULL$q$, edges)
        INTO starts, ends, local_ends, reached
        USING range_start, range_end, grain, step, scd2.zone_name(time_zone);
END $$;

COMMENT ON FUNCTION scd2.first_buckets IS 'internal: the earliest buckets that a range touches';

CREATE OR REPLACE FUNCTION scd2.forget(target regclass) RETURNS void

LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    PERFORM scd2_engine.open_target(target, true);
    DELETE FROM scd2.runs r WHERE r.target = forget.target;
    DELETE FROM scd2.targets t WHERE t.target = forget.target;
END $$;

COMMENT ON FUNCTION scd2.forget IS 'drops a definition, and leaves the table';

CREATE OR REPLACE FUNCTION scd2.history_list(histories text, path text, OUT targets regclass[], OUT aliases text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice CONSTANT text := 'List targets as in FROM, each with an optional alias: ''dim_account a, dim_address billing''.';
    word   CONSTANT text := '(?:"(?:[^"]|"")+"|[^\s",.;()]+)';
    item   CONSTANT text := format('\s*(%1$s(?:\.%1$s){0,2})(?:\s+(?:as\s+)?(%1$s))?\s*,', word);
    parts  text[];
    alias  text;
BEGIN
    IF (histories || ',' ~* format('^(?:%s)+$', item)) IS NOT TRUE THEN
        RAISE EXCEPTION 'histories is not a list of names: %', quote_nullable(histories)
            USING ERRCODE = 'syntax_error', HINT = advice;
    END IF;
    FOR parts IN SELECT regexp_matches(histories || ',', item, 'gi') LOOP
        targets := targets || scd2.try_fragment(
            'histories', histories, advice,
            format('SELECT %L::pg_catalog.regclass::pg_catalog.oid', parts[1]), path)::oid::regclass;
        SELECT name INTO alias FROM unnest(parse_ident(coalesce(parts[2], parts[1]))::name[]) WITH ORDINALITY p (name, n)
        ORDER BY n DESC LIMIT 1;
        IF alias = ANY (aliases) THEN
            RAISE EXCEPTION 'histories has the name "%" twice', alias USING ERRCODE = 'duplicate_alias', HINT = advice;
        END IF;
        aliases := aliases || alias;
    END LOOP;
END $$;

COMMENT ON FUNCTION scd2.history_list IS 'internal: the targets and aliases that a timeline is asked for';

-- Returns several statements, for one WITH. A packed row that holds such a key gives way to its
-- changes in the text form; see src/write/journal.h. Both images of a change are of one key.
CREATE OR REPLACE FUNCTION scd2.journal_erase_sql(target regclass, journal regclass, condition text, columns text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation text := scd2.qualified_name(journal);
    matches  text := format('EXISTS (SELECT FROM (SELECT %s) source WHERE %s)',
                            scd2.key_sql(target, 'coalesce(image.before, image.after) OPERATOR(pg_catalog.->>) %1$L'), condition);
    in_text  text := format($q$CASE WHEN image.change OPERATOR(pg_catalog.<>) ALL ('{state,settings}')
                                     AND coalesce(image.before, image.after) IS NOT NULL THEN %s END$q$, matches);
    unpacked CONSTANT text := 'scd2.journal_images(packed.columns, packed.images) image';
    in_pack  text := format('EXISTS (SELECT FROM %s WHERE %s)', unpacked, matches);
    before   text := 'image.before';
    after    text := 'image.after';
    name     text;
    steps    text[];
BEGIN
    IF journal IS NULL THEN
        RETURN NULL;
    END IF;
    FOREACH name IN ARRAY coalesce(columns, '{}') LOOP
        before := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, before, name);
        after := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, after, name);
    END LOOP;
    steps[1] := CASE WHEN columns IS NULL THEN format('DELETE FROM %s image WHERE %s', relation, in_text)
                     ELSE format('UPDATE %s image SET before = %s, after = %s WHERE %s', relation, before, after, in_text) END;

    -- A journal of 0.1.0 has no packed rows until its next run.
    IF 'images' = ANY (scd2.columns_of(journal)) THEN
        steps[2] := format('DELETE FROM %s packed WHERE %s', relation, in_pack);
        steps[3] := format(
            $q$INSERT INTO %1$s (run_id, change, position, before, after)
               SELECT packed.run_id, packed.change, packed.position OPERATOR(pg_catalog.+) image.n,
                      CASE WHEN hit.erased THEN %5$s ELSE image.before END, CASE WHEN hit.erased THEN %6$s ELSE image.after END
               FROM (SELECT * FROM %1$s packed WHERE %2$s OFFSET 0) packed, %3$s, LATERAL (SELECT %4$s OFFSET 0) hit (erased)
               WHERE %7$L OR NOT hit.erased$q$,
            relation, in_pack, unpacked, matches, before, after, columns IS NOT NULL);
    END IF;
    RETURN steps;
END $$;

COMMENT ON FUNCTION scd2.journal_erase_sql IS 'internal: SQL that erases keys, or columns of theirs, from an undo journal';

CREATE OR REPLACE FUNCTION scd2.journal_images(columns text[], images bytea) RETURNS TABLE (n int, before jsonb, after jsonb)
 STABLE STRICT SET DateStyle = 'ISO' SET extra_float_digits = 1
LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.journal_images');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.journal_images IS 'internal: the changes in a packed row of an undo journal, as text by column name';

-- An image from a run after the source's rename has both names, and its value under either. A packed
-- row then has the new name twice, which its reader expects.
CREATE OR REPLACE FUNCTION scd2.journal_rename_sql(journal regclass, old_name text, new_name text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renamed CONSTANT text := $q$%1$s = CASE WHEN %1$s OPERATOR(pg_catalog.?) %2$L
        THEN pg_catalog.jsonb_set(%1$s OPERATOR(pg_catalog.-) %2$L, ARRAY[%3$L],
                                  coalesce(pg_catalog.to_jsonb(%1$s OPERATOR(pg_catalog.->>) %3$L), %1$s OPERATOR(pg_catalog.->) %2$L))
        ELSE %1$s END$q$;
BEGIN
    RETURN format($q$UPDATE %s SET %s, %s%s WHERE change OPERATOR(pg_catalog.<>) ALL ('{state,settings}')$q$, scd2.qualified_name(journal),
                  format(renamed, 'before', old_name, new_name), format(renamed, 'after', old_name, new_name),
                  CASE WHEN 'columns' = ANY (scd2.columns_of(journal))
                       THEN format(', columns = pg_catalog.array_replace(columns, %L, %L)', old_name, new_name) END);
END $$;

COMMENT ON FUNCTION scd2.journal_rename_sql IS 'internal: SQL that renames a column in an undo journal';

-- Arithmetic on a timestamptz is not immutable, and would be done again for each row. In UTC the
-- planner does it once.
CREATE OR REPLACE FUNCTION scd2.just_before_sql(value text, time_type regtype) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE time_type
                      WHEN 'timestamptz'::regtype
                      THEN $q$((%s AT TIME ZONE 'UTC' OPERATOR(pg_catalog.-) interval '1 us') AT TIME ZONE 'UTC')$q$
                      ELSE $q$(%s OPERATOR(pg_catalog.-) interval '1 us')$q$ END, value)
$$;

COMMENT ON FUNCTION scd2.just_before_sql IS 'internal: SQL for the last instant before a time on a target''s clock';

-- The result is SQL over a row named "source", as in a run.
CREATE OR REPLACE FUNCTION scd2.key_condition(target regclass, key_filter text, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key text;
BEGIN
    IF key_filter IS NULL THEN
        RETURN 'true';
    END IF;
    SELECT string_agg(quote_ident(k), ', ') INTO key FROM unnest((scd2.stored_form(target)).key) k;
    RETURN scd2.check_expression(
        'key_filter', key_filter, format('Give one condition over the key. It can use: %s.', key),
        format('(SELECT %s FROM pg_catalog.unnest(NULL::%s[]))', key, scd2.qualified_name(target)), '', path);
END $$;

COMMENT ON FUNCTION scd2.key_condition IS 'internal: checks that a key_filter is one condition over the key, and returns it as SQL';

-- "template" gives a column's value, from its name as an identifier (%1$I) or a literal (%1$L).
CREATE OR REPLACE FUNCTION scd2.key_sql(target regclass, template text, overrides jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(format('(%s)::%s%s AS %I', coalesce(overrides ->> k, format(template, k)),
                                     format_type(scd2.base_type(a.atttypid), a.atttypmod),
                                     ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, k), ', ')
            FROM unnest((scd2.stored_form(target)).key) k JOIN pg_attribute a ON a.attrelid = target AND a.attname = k);
END $$;

COMMENT ON FUNCTION scd2.key_sql IS 'internal: a select list that gives a key the types and collations that its target has';

-- The items keep their quotes. Both 'a, "b,c"' and '{a,"b,c"}' are lists.
CREATE OR REPLACE FUNCTION scd2.list_items(list text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT btrim(item[1], E' \t\r\n')
                 FROM regexp_matches(regexp_replace(list, '^\s*\{(.*)\}\s*$', '\1'), '(?:"[^"]*"|[^,"])+|".*', 'g') item);
END $$;

COMMENT ON FUNCTION scd2.list_items IS 'internal: splits a list of names at its commas';

CREATE OR REPLACE PROCEDURE scd2.merge(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
)

LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    summary text := (scd2_engine.run(target, range_start, range_end, prune, key_filter, as_of, full_refresh, force, NULL)).summary;
BEGIN
    RAISE NOTICE '% %', (SELECT relname FROM pg_class WHERE oid = target), summary;
END $$;

COMMENT ON PROCEDURE scd2.merge IS 'merges a range of the source, or whatever is new, into the target';

-- A procedure that commits can have no search_path of its own, so every name here is qualified.
CREATE OR REPLACE PROCEDURE scd2.merge_all(pattern text DEFAULT '%')
LANGUAGE plpgsql AS $$
DECLARE
    step     record;
    unmerged pg_catalog.regclass[] := '{}'::pg_catalog.regclass[];
    failed   pg_catalog.text[];
    skipped  pg_catalog.text[];
    detail   pg_catalog.text;
    advice   pg_catalog.text;
BEGIN
    FOR step IN SELECT * FROM scd2.merge_order(coalesce(pattern, '%')) LOOP
        -- Coming first, this also refuses a transaction block before any work is done.
        COMMIT;
        IF step.upstream OPERATOR(pg_catalog.&&) unmerged THEN
            RAISE WARNING 'skipping %, because a target that it reads was not merged', step.name;
            skipped := pg_catalog.array_append(skipped, step.name);
            unmerged := pg_catalog.array_append(unmerged, step.target);
        ELSIF step.is_distributed THEN
            -- Shards commit separately, so such a run refuses a subtransaction.
            CALL scd2.merge(step.target);
        ELSE
            BEGIN
                CALL scd2.merge(step.target);
                -- A deferred constraint would otherwise fail the COMMIT, and with it the call.
                SET CONSTRAINTS ALL IMMEDIATE;
            EXCEPTION WHEN OTHERS OR assert_failure THEN
                -- One that was dropped or forgotten since the call began is no failure.
                CONTINUE WHEN NOT EXISTS (SELECT FROM scd2.definitions d WHERE d.target OPERATOR(pg_catalog.=) step.target);
                GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, advice = PG_EXCEPTION_HINT;
                RAISE WARNING 'could not merge %: %', step.name, SQLERRM
                    USING ERRCODE = SQLSTATE, DETAIL = coalesce(nullif(detail, ''), 'The target is as it was.'),
                          HINT = coalesce(nullif(advice, ''), 'scd2.merge on that target shows where the error arises.');
                PERFORM scd2.record_failure(step.target);
                failed := pg_catalog.array_append(failed, step.name);
                unmerged := pg_catalog.array_append(unmerged, step.target);
            END;
        END IF;
    END LOOP;
    COMMIT;

    IF failed IS NOT NULL THEN
        -- Schedulers store this text, so it holds no cause, which could name keys.
        RAISE EXCEPTION 'could not merge: %', pg_catalog.array_to_string(failed, ', ')
            USING ERRCODE = 'data_exception',
                  DETAIL = CASE WHEN skipped IS NULL THEN 'The others are committed.'
                                ELSE pg_catalog.format('Skipped, because they read those: %s. The others are committed.',
                                                       pg_catalog.array_to_string(skipped, ', ')) END,
                  HINT = 'The warnings before this error give each cause. They are in the server''s log too.';
    ELSIF NOT FOUND THEN
        RAISE WARNING 'no target that you may merge has a name like "%"', pattern
            USING HINT = 'The pattern is matched against schema and name, as in ''sales.%''.';
    END IF;
END $$;

COMMENT ON PROCEDURE scd2.merge_all IS 'catches up every target whose name matches, upstream ones first, and commits each';

CREATE OR REPLACE FUNCTION scd2.merge_order(pattern text)
RETURNS TABLE (target regclass, name text, upstream regclass[], is_distributed boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Only the extension can run a definition with the rights of another role.
    can_become  CONSTANT boolean := scd2.version() LIKE '%(extension)';
    membership  CONSTANT text := CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END;
    waiting     regclass[];
    readers     regclass[];  -- with "inputs", the pairs of a target and one that it reads
    inputs      regclass[];
    ready       regclass[];
    circle      regclass[];
    distributed regclass[] := '{}'::regclass[];
BEGIN
    -- Evidence has a definition only so that its run can be replayed.
    waiting := ARRAY(SELECT t.target FROM scd2.targets t
                     JOIN pg_class c ON c.oid = t.target JOIN pg_namespace n ON n.oid = c.relnamespace
                     WHERE (pg_get_userbyid(c.relowner) = current_user OR can_become AND pg_has_role(c.relowner, membership))
                       AND NOT t.state ? 'replay' AND NOT pg_is_other_temp_schema(n.oid)
                       AND (n.nspname || '.' || c.relname LIKE pattern OR format('%I.%I', n.nspname, c.relname) LIKE pattern)
                     ORDER BY n.nspname, c.relname);
    SELECT array_agg(u.target), array_agg(u.upstream) INTO readers, inputs FROM scd2.upstream_targets(waiting) u;
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT logicalrelid FROM %s)', to_regclass('pg_catalog.pg_dist_partition')) INTO distributed;
    END IF;

    WHILE waiting <> '{}' LOOP
        ready := ARRAY(SELECT w FROM unnest(waiting) w
                       WHERE w NOT IN (SELECT e.reader FROM unnest(readers, inputs) e (reader, input) WHERE e.input = ANY (waiting)));
        IF ready = '{}' THEN
            -- Each of the rest reads another of them, so following those comes round.
            circle := waiting[:1];
            WHILE array_position(circle, circle[cardinality(circle)]) = cardinality(circle) LOOP
                circle := circle || (SELECT e.input FROM unnest(readers, inputs) e (reader, input)
                                     WHERE e.reader = circle[cardinality(circle)] AND e.input = ANY (waiting)
                                     ORDER BY e.input::text LIMIT 1);
            END LOOP;
            RAISE EXCEPTION 'definitions form a circle: %',
                            array_to_string(circle[array_position(circle, circle[cardinality(circle)]):], ' reads ')
                USING ERRCODE = 'invalid_recursion', HINT = 'Change one of their sources, or give a pattern that leaves one out.';
        END IF;
        RETURN QUERY SELECT r, r::text, ARRAY(SELECT e.input FROM unnest(readers, inputs) e (reader, input) WHERE e.reader = r),
                            r = ANY (distributed)
                     FROM unnest(ready) r;
        waiting := ARRAY(SELECT w FROM unnest(waiting) w WHERE w <> ALL (ready));
    END LOOP;
END $$;

COMMENT ON FUNCTION scd2.merge_order IS 'internal: the targets of scd2.merge_all, each after those that it reads';

-- By the catalogs, since a cast fails in a schema that the caller may not use.
CREATE OR REPLACE FUNCTION scd2.named_relations(source text) RETURNS SETOF oid
LANGUAGE plpgsql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT c.oid FROM unnest(scd2.list_items(source)) item, parse_ident(item) parts
    JOIN pg_class c ON c.relname = parts[2]::name
    WHERE c.relnamespace = CASE parts[1] WHEN 'pg_temp' THEN pg_my_temp_schema() ELSE to_regnamespace(quote_ident(parts[1])) END;
END $$;

COMMENT ON FUNCTION scd2.named_relations IS 'internal: the relations of a definition''s source that exist';

CREATE OR REPLACE FUNCTION scd2.option_names() RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_remove(p.proargnames[2:], 'force') FROM pg_proc p WHERE p.oid = 'scd2.define'::text::regproc
$$;

COMMENT ON FUNCTION scd2.option_names IS 'internal: the options of scd2.define';

-- The query takes the arrays of scd2.first_buckets. It finds each version's buckets by binary
-- search, where a join would compare every version with every bucket.
CREATE OR REPLACE FUNCTION scd2.plan_states(
    target regclass, range_start scd2.instant, range_end scd2.instant, grain text, key_filter text, path text,
    OUT starts timestamptz, OUT ends timestamptz, OUT unit text, OUT time_type regtype, OUT time_zone text, OUT query text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grains CONSTANT text[] := '{minute,hour,day,week,month,quarter,year}'::text[];
    form   record := scd2.stored_form(target, 'source');
    edges  text := CASE form.time_type WHEN 'timestamptz'::regtype THEN '$2' ELSE '$3' END;
BEGIN
    time_type := form.time_type;
    time_zone := form.time_zone;
    starts := (scd2.read_bound(range_start, time_type, time_zone)).at;
    ends := (scd2.read_bound(range_end, time_type, time_zone)).at;
    IF (isfinite(starts) AND isfinite(ends)) IS NOT TRUE THEN
        RAISE EXCEPTION '% is missing or infinite', CASE WHEN isfinite(starts) THEN 'range_end' ELSE 'range_start' END
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'An open version is in force in every later bucket.',
                  HINT = 'Give both bounds, such as ''2025-01-01'' and ''2026-01-01''.';
    END IF;
    PERFORM scd2.check_range(starts, ends);

    unit := lower(btrim(coalesce(grain, 'day')) COLLATE "C");
    IF unit <> ALL (grains) THEN
        RAISE EXCEPTION 'grain "%" is not known', grain
            USING ERRCODE = 'invalid_parameter_value', HINT = format('Use one of: %s.', array_to_string(grains, ', '));
    END IF;

    query := format(
        $q$SELECT $1[pg_catalog.generate_series(pg_catalog.width_bucket(%1$s, %3$s) OPERATOR(pg_catalog.+) 1,
                                                coalesce(pg_catalog.width_bucket(%2$s, %3$s), pg_catalog.cardinality($1)))],
                  ROW(source.*)::%4$s
           %5$s AND %6$s AND %1$s OPERATOR(pg_catalog.<) %3$s[pg_catalog.cardinality($1)] AND (%7$s)$q$,
        form.valid_from, form.valid_to, edges, scd2.qualified_name(target), scd2.versions_sql(target),
        scd2.key_condition(target, key_filter, path),
        format(form.ends_after, scd2.just_before_sql(edges || '[1]', time_type)));
END $$;

COMMENT ON FUNCTION scd2.plan_states IS 'internal: checks the arguments of scd2.states, and gives its range and query';

-- Always with its schema, since a table may be named like a built-in type.
CREATE OR REPLACE FUNCTION scd2.qualified_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname) FROM pg_class c WHERE c.oid = relation
$$;

COMMENT ON FUNCTION scd2.qualified_name IS 'internal: the qualified name of a relation, and so of its row type';

-- The relations in a query's FROM clauses, the functions that it calls, and the row types that it
-- casts to. This reads the words, because only making a view would have the parser tell, and it
-- must work for a query that no longer parses.
CREATE OR REPLACE FUNCTION scd2.query_inputs(query text, path text) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STABLE STRICT ROWS 2 SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    word     CONSTANT text := '(?:"(?:[^"]|"")+"|[[:alpha:]_][\w$]*)';
    ignored  CONSTANT text := $r$--[^\n]*|/\*(?:[^*]|\*(?!/))*\*/|'[^']*'|[eE]'(?:[^'\\]|\\.|'')*'|\$\$(?:[^$]|\$(?!\$))*\$\$$r$;
    tokens   text[] := ARRAY(SELECT m[1] FROM regexp_matches(query, format('%s|(%2$s(?:\s*\.\s*%2$s)*|::|[(),[\]])', ignored, word), 'g') m
                             WHERE m[1] IS NOT NULL);
    token    text;
    previous text := '';
    clause   text := '';     -- within the innermost parentheses
    outer_clauses text[] := '{}'::text[];
    cte      text;           -- whose body the next parenthesis opens
    open_ctes text[] := '{}'::text[];
    ctes     text[] := '{}'::text[];
    relations text[] := '{}'::text[];
    functions text[] := '{}'::text[];
BEGIN
    FOR i IN 1 .. cardinality(tokens) LOOP
        token := lower(tokens[i] COLLATE "C");
        IF token IN ('(', '[') THEN
            outer_clauses := clause || outer_clauses;
            open_ctes := CASE WHEN previous IN ('as', 'materialized') AND clause = 'with' THEN cte END || open_ctes;
            -- A join may stand in parentheses.
            clause := CASE WHEN clause = 'from' AND previous IN ('from', 'join', ',', '(') THEN 'from' ELSE '' END;
        ELSIF token IN (')', ']') THEN
            -- Within its own body, a CTE's name still means the table.
            ctes := ctes || open_ctes[1];
            clause := outer_clauses[1];
            outer_clauses := outer_clauses[2:];
            open_ctes := open_ctes[2:];
        ELSIF token IN ('select', 'with') AND (token = 'select' OR previous IN ('', '(')) THEN
            clause := token;
        ELSIF token = 'table' OR token = 'from' AND clause = 'select' AND previous <> 'distinct' THEN
            clause := 'from';
        ELSIF token IN ('where', 'group', 'having', 'window', 'order', 'values') AND clause = 'from' THEN
            clause := '';
        ELSIF token IN (',', '::') THEN
            NULL;
        ELSIF clause = 'with' THEN
            cte := CASE WHEN previous IN ('with', 'recursive', ',') THEN scd2.read_name(tokens[i]) ELSE cte END;
        ELSIF tokens[i + 1] = '(' THEN
            functions := functions || tokens[i];
        ELSIF previous = '::' OR clause = 'from' AND previous IN ('from', 'join', ',', '(', 'only', 'table')
                                 AND array_position(ctes, scd2.read_name(tokens[i])) IS NULL THEN
            relations := relations || tokens[i];
        END IF;
        previous := token;
    END LOOP;

    RETURN QUERY
    SELECT found.class, found.object
    FROM (SELECT 'pg_class'::regclass, unnest(relations) UNION SELECT 'pg_proc'::regclass, unnest(functions)) named (class, name),
         parse_ident(named.name) parts,
         LATERAL (SELECT o.class, o.object
                  FROM unnest(CASE cardinality(parts) WHEN 1 THEN scd2.list_items(path)
                                   ELSE ARRAY[quote_ident(parts[cardinality(parts) - 1])] END) WITH ORDINALITY s (name, n),
                       (SELECT c.tableoid, c.oid, c.relname, c.relnamespace FROM pg_class c
                        UNION ALL
                        SELECT p.tableoid, p.oid, p.proname, p.pronamespace FROM pg_proc p) o (class, object, name, schema)
                  WHERE (o.class, o.name, o.schema) = (named.class, parts[cardinality(parts)]::name, to_regnamespace(s.name))
                  ORDER BY s.n FETCH FIRST 1 ROW WITH TIES) found;
END $body$;

COMMENT ON FUNCTION scd2.query_inputs IS 'internal: what a source_query reads';

-- "on_clock" is a literal: the earliest time on the target's clock that means "at" or a later instant.
CREATE OR REPLACE FUNCTION scd2.read_bound(value scd2.instant, time_type regtype, time_zone text,
                                OUT at timestamptz, OUT on_clock text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    zone  text := scd2.zone_name(time_zone);
    tick  CONSTANT interval := interval '1 us';
    local timestamp;
    first timestamptz;
BEGIN
    at := scd2.to_timestamptz(value, time_zone);
    IF time_type = 'timestamptz'::regtype THEN
        on_clock := quote_literal(at) || '::pg_catalog.timestamptz';
        RETURN;
    END IF;

    local := least(at AT TIME ZONE zone, (at - tick) AT TIME ZONE zone + tick);
    EXECUTE 'SELECT ' || scd2.timestamptz_sql('$1', 'timestamp', time_zone) INTO first USING local;
    -- The clock has gone back, and shows this time for the second time.
    IF first < at THEN
        IF scd2.to_timestamptz(value, 'UTC') <> scd2.to_timestamptz(value, 'Etc/GMT-1') THEN
            at := first;  -- A bound that names no zone is read as the target's own times are.
        ELSE
            EXECUTE format($q$SELECT min(t) FROM generate_series(date_trunc('minute', $1), $1 + interval '1 day', '1 minute') t
                              WHERE %s >= $2$q$, scd2.timestamptz_sql('t', 'timestamp', time_zone))
                INTO local USING local, at;
        END IF;
    END IF;
    on_clock := quote_literal(local) || '::timestamp';
END $$;

COMMENT ON FUNCTION scd2.read_bound IS 'internal: a bound as an instant, and as SQL to compare with a target''s times';

-- The name as SQL reads it, unless that is none of "names" and just one of them matches without case.
CREATE OR REPLACE FUNCTION scd2.read_name(item text, names text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bare   text := btrim(item, E' \t\r\n');
    as_sql text := CASE WHEN bare LIKE '"%"' THEN replace(substr(bare, 2, length(bare) - 2), '""', '"')
                        ELSE lower(bare COLLATE "C") END::name;
BEGIN
    IF as_sql = ANY (names) THEN
        RETURN as_sql;
    END IF;
    RETURN coalesce((SELECT min(n) FROM unnest(names) n
                     WHERE lower(lower(n COLLATE "C") COLLATE "default") = lower(lower(as_sql COLLATE "C") COLLATE "default")
                     HAVING count(DISTINCT n) = 1), as_sql);
END $$;

COMMENT ON FUNCTION scd2.read_name IS 'internal: the column that a name in a list means';

CREATE OR REPLACE FUNCTION scd2.record_failure(target regclass) RETURNS void

LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    PERFORM scd2_engine.require_owner(target), scd2_engine.read_target(target);
    INSERT INTO scd2.runs (target, status, rows_read, inserted, updated, deleted, started_at, duration) VALUES (target, 'failed', 0, 0, 0, 0, clock_timestamp(), '0');
    DELETE FROM scd2.runs r WHERE r.target = record_failure.target AND r.run_id IN (
        SELECT o.run_id FROM scd2.runs o WHERE o.target = record_failure.target AND o.status = 'failed' AND o.duration = '0' ORDER BY o.run_id DESC OFFSET 1000);
END $$;

COMMENT ON FUNCTION scd2.record_failure IS 'internal: notes in scd2.runs that a merge failed';

CREATE OR REPLACE PROCEDURE scd2.rename_column(target regclass, old_name text, new_name text, expressions jsonb DEFAULT NULL)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    def       record := scd2.take_turn(target);
    -- The columns that bound periods are not stored, and so may be named valid_from and valid_to.
    bounds    text[] := ARRAY(SELECT scd2.read_name(def.options ->> o) FROM unnest(ARRAY['updated_at', 'valid_until']) o
                              WHERE def.options ->> 'strategy' = 'periods' AND def.options ->> o ~ '^\s*("([^"]|"")+"|[\w$]+)\s*$');
    known     text[] := scd2.columns_of(target) || def.source_columns || bounds;
    -- Empty for a source_query, which may well be the one from before the rename.
    in_source text[] := ARRAY(SELECT unnest(scd2.columns_of(s.oid)) FROM scd2.named_relations(def.options ->> 'source') s (oid));
    old       text := scd2.read_name(old_name, known);
    new       text := scd2.read_name(new_name, in_source || array_remove(known, old));
    renamed   jsonb;
    option    text;
    stale     text[];
    relation  regclass;
BEGIN
    IF (old <> '' AND new <> '') IS NOT TRUE OR old = new THEN
        RAISE EXCEPTION 'old_name and new_name must be two different names'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Write them as in SQL: ''email'', ''"E-Mail"''.';
    END IF;
    FOR option IN SELECT r.value FROM jsonb_each_text(def.roles) r WHERE r.value IN (old, new) AND old <> ALL (bounds) LOOP
        RAISE EXCEPTION 'column "%" is a bookkeeping column of target %', option, target
            USING ERRCODE = 'invalid_parameter_value', HINT = 'The option column_names renames those.';
    END LOOP;
    IF old <> ALL (known) THEN
        RAISE EXCEPTION 'target % has no column "%"', target, old
            USING ERRCODE = 'undefined_column', HINT = 'Give the name that the target has first, and then the source''s new one.';
    ELSIF in_source <> '{}' AND new <> ALL (in_source) THEN
        RAISE EXCEPTION 'the source of target % has no column "%"', target, new
            USING ERRCODE = 'undefined_column', HINT = 'Rename the column in the source first.';
    ELSIF old = ANY (in_source) AND new = ANY (def.source_columns) AND new = ANY (scd2.columns_of(target)) THEN
        RAISE EXCEPTION 'source and target % both have the columns "%" and "%"', target, old, new
            USING ERRCODE = 'duplicate_column', HINT = 'Rename the column in the source first.';
    END IF;

    renamed := scd2.renamed_options(def.options, known, old, new);
    IF NOT EXISTS (SELECT FROM jsonb_each_text(def.roles) r WHERE r.value IN (old, new)) THEN
        PERFORM scd2.rename_stored_column(target, target, old, new);
        PERFORM scd2.as_owner(target, scd2.journal_rename_sql(def.journal, old, new));
    END IF;

    -- A word in an expression may be a string or a type. It is the column if the expression now fails.
    FOR option IN SELECT r.key FROM jsonb_each_text(renamed) r WHERE r.value IS NULL LOOP
        renamed := renamed || jsonb_build_object(option, coalesce(expressions ->> option, def.options ->> option));
        BEGIN
            PERFORM scd2.as_owner(target, format(
                $q$SELECT scd2.check_expression(%L, %L, 'Give one expression.', %L, 'IS NULL', pg_catalog.current_setting('search_path'))$q$,
                option, renamed ->> option, format('pg_catalog.unnest(NULL::%s[])', scd2.qualified_name(target))));
        EXCEPTION WHEN undefined_column THEN
            IF expressions ? option THEN
                RAISE;
            END IF;
            stale := stale || option;
        END;
    END LOOP;
    IF stale IS NOT NULL THEN
        RAISE EXCEPTION 'column "%" is used in an expression, which must be changed: %', old, array_to_string(stale, ', ')
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = format('Write the new name into this, and pass it: expressions => %L.',
                                (SELECT jsonb_object_agg(s, def.options -> s) FROM unnest(stale) s));
    END IF;
    IF NOT renamed @> coalesce(expressions, '{}') THEN
        RAISE EXCEPTION 'expressions may only give options whose expression uses column "%": %', old, expressions
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Change other options with scd2.set_option.';
    END IF;
    PERFORM scd2.amend(target, renamed, CASE WHEN old = ANY (def.source_columns)
                                             THEN array_replace(array_remove(def.source_columns, new), old, new) END);

    -- Evidence follows, so that scd2.erase finds the column there, and the run can still be replayed.
    FOR relation IN SELECT e.evidence FROM scd2.evidence_tables() e WHERE e.target = rename_column.target ORDER BY 1 LOOP
        PERFORM scd2.rename_stored_column(target, relation, old, new);
        PERFORM scd2.amend(relation,
                           (SELECT jsonb_object_agg(r.key, r.value) FROM jsonb_each(renamed) r WHERE t.options -> r.key = def.options -> r.key),
                           array_replace(ARRAY(SELECT jsonb_array_elements_text(t.state -> 'columns')), old, new))
        FROM scd2.targets t WHERE t.target = relation;
    END LOOP;

    -- A view keeps its own names, and scd2.create_views could no longer replace this one.
    FOR relation IN SELECT v.oid FROM pg_class c JOIN pg_class v
                        ON (v.relname, v.relnamespace, v.relowner, v.relkind) = (c.relname || '_current', c.relnamespace, c.relowner, 'v')
                    WHERE c.oid = target AND v.oid::regclass = ANY (ARRAY(
                        SELECT w.ev_class FROM pg_depend d JOIN pg_rewrite w ON (w.tableoid, w.oid) = (d.classid, d.objid)
                        WHERE (d.refclassid, d.refobjid) = (c.tableoid, c.oid)))
                      AND new = ANY (scd2.columns_of(target)) AND new <> ALL (scd2.columns_of(v.oid)) LOOP
        PERFORM scd2.rename_stored_column(target, relation, old, new);
    END LOOP;
END $$;

COMMENT ON PROCEDURE scd2.rename_column IS 'follows the rename of a column in the source';

-- A run or a scd2.define that came after the source's rename has added the new column. That gives
-- way to the old one if it is empty.
CREATE OR REPLACE FUNCTION scd2.rename_stored_column(target regclass, relation regclass, old_name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := scd2.columns_of(relation);
    name    text := scd2.qualified_name(relation);
BEGIN
    IF old_name <> ALL (columns) THEN
        RETURN;
    END IF;
    IF new_name = ANY (columns) THEN
        PERFORM scd2.as_owner(target, format('LOCK %s', name));
        IF scd2.as_owner(target, format('SELECT 1 FROM %s WHERE pg_catalog.num_nonnulls(%I)::boolean LIMIT 1', name, new_name)) IS NOT NULL THEN
            RAISE EXCEPTION '% already has values in a column "%"', name, new_name
                USING ERRCODE = 'duplicate_column',
                      HINT = format('If a run stored them after the source''s rename, move them first: '
                                    'UPDATE %1$s SET %2$I = %3$I, %3$I = NULL WHERE %3$I IS NOT NULL.', name, old_name, new_name);
        END IF;
        PERFORM scd2.as_owner(target, format('ALTER TABLE %s DROP %I', name, new_name));
    END IF;
    PERFORM scd2.as_owner(target, format('ALTER TABLE %s RENAME %I TO %I', name, old_name, new_name));
END $$;

COMMENT ON FUNCTION scd2.rename_stored_column IS 'internal: renames a column of a target, or of its evidence, if it has it';

-- The options that a rename changes, with their new text. It is NULL for an expression that has the
-- old name among its words. "names" are the columns that the options may mean.
CREATE OR REPLACE FUNCTION scd2.renamed_options(options jsonb, names text[], old_name text, new_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lists   CONSTANT text[] := '{key,order_by,check_cols,ignore_cols,overwrite_cols,update_cols,partial_cols,delete_scope}'::text[];
    singles CONSTANT text[] := '{updated_at,deleted_when,loaded_at,scd_id_key,first_valid_from,valid_until}'::text[];
    option  record;
    renamed jsonb := '{}'::jsonb;
BEGIN
    FOR option IN SELECT * FROM jsonb_each_text(options) o (name, value) WHERE o.name = ANY (lists || singles) LOOP
        IF option.name = ANY (lists) THEN
            renamed := renamed || coalesce((
                SELECT jsonb_build_object(option.name, string_agg(
                           CASE WHEN is_old THEN quote_ident(new_name) || direction ELSE item END, ', ' ORDER BY n))
                FROM unnest(scd2.list_items(option.value)) WITH ORDINALITY i (item, n),
                     coalesce(CASE option.name WHEN 'order_by' THEN substring(item FROM '(?i)\s+(?:asc|desc)$') END, '') direction,
                     LATERAL (SELECT item <> '*' AND scd2.read_name(left(item, length(item) - length(direction)), names) = old_name) o (is_old)
                HAVING bool_or(is_old)), '{}');
        ELSIF scd2.read_name(option.value, names) = old_name THEN
            renamed := renamed || jsonb_build_object(option.name, quote_ident(new_name));
        ELSIF option.value ~* scd2.word_pattern(old_name) THEN
            renamed := renamed || jsonb_build_object(option.name, NULL);
        END IF;
    END LOOP;
    RETURN renamed;
END $$;

COMMENT ON FUNCTION scd2.renamed_options IS 'internal: a definition''s lists after a column is renamed';

CREATE OR REPLACE PROCEDURE scd2.repair(target regclass)

LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.repair');
    RAISE feature_not_supported;
END $$;

COMMENT ON PROCEDURE scd2.repair IS 'drops exact duplicates and empty intervals, and closes overlaps';

-- IS NOT DISTINCT FROM cannot be hashed. The equality of arrays can, and takes NULL for a value,
-- but is slow. So for the usual types of a key, NULL is hashed as some value and then told from it.
CREATE OR REPLACE FUNCTION scd2.same_key_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base  regtype := scd2.base_type(type);
    value text := CASE WHEN base = ANY ('{int2,int4,int8,numeric,text,varchar}'::regtype[]) THEN '0'
                       WHEN base = 'uuid'::regtype THEN repeat('0', 32) END;
BEGIN
    -- Arrays need the test for NULL too: in an array, a NULL array is an empty one.
    RETURN format(CASE WHEN value IS NULL THEN 'ARRAY[%1$s] OPERATOR(pg_catalog.=) ARRAY[%2$s]'
                       ELSE 'coalesce(%1$s, %3$L::%4$s) OPERATOR(pg_catalog.=) coalesce(%2$s, %3$L::%4$s)' END
                  || ' AND pg_catalog.num_nulls(%1$s, %2$s) OPERATOR(pg_catalog.<>) 1',
                  one, other, value, (SELECT 'pg_catalog.' || t.typname FROM pg_type t WHERE t.oid = base));
END $$;

COMMENT ON FUNCTION scd2.same_key_sql IS 'internal: SQL for a join on one column of a key, in which NULL matches NULL';

-- "relations" is a FROM list without rows or tables. The types are those below any domain.
CREATE OR REPLACE FUNCTION scd2.select_list(argument text, fragment text, advice text, relations text, path text,
                                 OUT names text[], OUT types regtype[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query    text := format(E'SELECT %s\nFROM %s', fragment, relations);
    null_row text := format('(SELECT) one LEFT JOIN (%s) list', query);
BEGIN
    PERFORM scd2.try_fragment(argument, fragment, advice, query, path);
    BEGIN
        -- This locks nothing, but is refused wherever a result row is not one row of the input.
        PERFORM scd2.try_fragment(argument, fragment, advice, query || ' FOR SHARE', path);
    EXCEPTION WHEN feature_not_supported THEN
        RAISE EXCEPTION '% is not valid: it does not give one value for each row', argument
            USING ERRCODE = 'feature_not_supported', DETAIL = format('Its text is: %s', fragment),
                  HINT = 'Apply aggregates, window functions, DISTINCT and set-returning functions to the timeline itself.';
    END;

    names := ARRAY(SELECT json_object_keys(scd2.try_fragment(
        argument, fragment, advice,
        format('SELECT pg_catalog.to_json(nulls.*) FROM (SELECT list.* FROM %s ON true) nulls', null_row), path)::json));
    IF names = '{}' THEN
        RAISE EXCEPTION '% is empty', argument USING ERRCODE = 'syntax_error', HINT = advice;
    END IF;
    types := ARRAY(SELECT scd2.base_type(t) FROM unnest(scd2.try_fragment(
        argument, fragment, advice,
        (SELECT format('SELECT ARRAY[%s]::pg_catalog.oid[] FROM %s (%s) ON true',
                       string_agg(format('pg_catalog.pg_typeof(c%s)', n), ', '), null_row, string_agg('c' || n, ', '))
         FROM generate_subscripts(names, 1) n), path)::oid[]) t);
END $$;

COMMENT ON FUNCTION scd2.select_list IS 'internal: checks a select list that a user gave, and describes its columns';

-- scd2.define saves the settings in force, so under those of a run it saves the same ones again.
CREATE OR REPLACE FUNCTION scd2.set_option(target regclass, name text, value anycompatible, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
DECLARE
    option  text := lower(btrim(name) COLLATE "C");
    options jsonb := (scd2.take_turn(target)).options;
BEGIN
    IF (option = ANY (scd2.option_names())) IS NOT TRUE THEN
        RAISE EXCEPTION 'option "%" is not known', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('Use one of: %s.', array_to_string(scd2.option_names(), ', '));
    ELSIF option IN ('lookback', 'valid_to_offset') AND value::text ~ '^\s*[0-9.]*[1-9][0-9.]*\s*$' THEN
        RAISE EXCEPTION '% "%" has no unit', option, value
            USING ERRCODE = 'invalid_parameter_value', DETAIL = 'It would be read as seconds.',
                  HINT = 'Give an interval, such as ''3 days''.';
    END IF;
    -- A definition has one of the two, so neither could be changed to the other in two steps.
    IF option IN ('source', 'source_query') AND value IS NOT NULL THEN
        options := options - '{source,source_query}'::text[];
    END IF;
    options := options || jsonb_build_object(option, value::text, 'force', nullif(force, false));
    PERFORM scd2.as_owner(target, scd2.define_call(target, options));
END $$;

COMMENT ON FUNCTION scd2.set_option IS 'changes one option of a definition';

CREATE OR REPLACE FUNCTION scd2.snapshot_range(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL
) RETURNS SETOF anyelement
 STABLE
LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    job   scd2_engine.job := scd2_engine.begin_run(scd2_engine.relation_of(pg_typeof(target)), false);
    shown tsmultirange;
    sql   text;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'snapshot_range');
    -- A catch-up's range moves with each merge, and this result must not.
    shown := CASE WHEN num_nonnulls(range_start, range_end) > 0 THEN scd2_engine.read_bounds(job, range_start, range_end) ELSE scd2_engine.span(job.begin_at, 'infinity') END;
    job.ranges := shown;
    job := scd2_engine.plan(job, range_start, range_end, prune, key_filter, NULL, false, false);
    job.vars := job.vars || '{"lists_all": true}';
    sql := scd2_engine.preview(job);
    PERFORM set_config('enable_nestloop', 'off', true);
    RETURN QUERY EXECUTE sql || scd2_engine.render(job, $sql$
        SELECT (version).* FROM scd2_shown c
        WHERE action <> 'delete' AND until >= {first} AND at < {last}
          AND EXISTS (SELECT FROM scd2_source_rows s WHERE {is_shown} AND {keys&ARRAY[s.@] = ARRAY[c.@] AND (s.@ IS NULL) = (c.@ IS NULL)})
        ORDER BY {keys}, at$sql$, jsonb_build_object('is_shown', scd2_engine.ranges_sql('s.at', job.time_type, shown),
                                                     'first', scd2_engine.instant_sql(lower(shown), job.time_type),
                                                     'last', scd2_engine.instant_sql(upper(shown), job.time_type)));
END $$;

COMMENT ON FUNCTION scd2.snapshot_range IS 'the versions of a range, as they stand after merging it';

-- Does the source have a row of these keys that a run could store, or with "columns" a value in one
-- of them? Deletions bring nothing back, and neither do a log's rows in expired time.
CREATE OR REPLACE FUNCTION scd2.source_holds(target regclass, condition text, columns text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    def       scd2.definitions := (SELECT d FROM scd2.definitions d WHERE d.target = source_holds.target);
    settled   timestamptz := (SELECT s.expired_before FROM scd2.status s WHERE s.target = source_holds.target);
    has_value text := CASE WHEN def.unchanged_value IS NULL THEN 'pg_catalog.num_nonnulls(%I)::boolean'
                           ELSE '%I::pg_catalog.text OPERATOR(pg_catalog.<>) %L' END;
    part      text;
    relation  text;
    names     text[];
    overrides jsonb;
    counts    text;
BEGIN
    FOREACH part IN ARRAY coalesce(scd2.list_items(def.source), '{NULL}') LOOP
        -- A query may end in a semicolon, and comments after it.
        relation := coalesce(part, format(E'(%s\n)', regexp_replace(def.source_query, ';(\s|;|--[^\n]*|/\*[^*]*\*/)*$', '')));
        names := ARRAY(SELECT json_object_keys(scd2.as_owner(target, format(
            'SELECT pg_catalog.to_json(nulls.*) FROM (SELECT source.* FROM (SELECT) one LEFT JOIN %s source ON false) nulls',
            relation))::json));

        -- The role "source" is the part's name, and a column that only other parts have is NULL.
        SELECT coalesce(jsonb_object_agg(k, quote_nullable(CASE WHEN k = def.column_names ->> 'source' THEN part END)), '{}')
        INTO overrides FROM unnest((scd2.stored_form(target)).key) k
        WHERE k <> ALL (names) AND (k = def.column_names ->> 'source' OR cardinality(scd2.list_items(def.source)) > 1);

        counts := concat_ws(' AND ', 'true',
            scd2.expression_sql(def.deleted_when, names) || ' IS NOT TRUE',
            CASE WHEN def.strategy IN ('log', 'dumps') AND settled IS NOT NULL
                 THEN format('(%s OPERATOR(pg_catalog.<) %L::timestamptz) IS NOT TRUE', scd2.expression_sql(def.updated_at, names), settled) END,
            CASE WHEN columns IS NOT NULL
                 THEN (SELECT format('(%s)', coalesce(string_agg(format(has_value, c, def.unchanged_value), ' OR '), 'false'))
                       FROM unnest(columns) c WHERE c = ANY (names)) END);
        IF scd2.as_owner(target, format('SELECT 1 FROM (SELECT %s FROM %s source WHERE %s) source WHERE %s LIMIT 1',
                                        scd2.key_sql(target, 'source.%1$I', overrides), relation, counts, condition)) IS NOT NULL THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
    RAISE EXCEPTION 'cannot tell whether the source of target % still holds these keys: %', target, SQLERRM
        USING ERRCODE = SQLSTATE, HINT = 'Mend the source, or pass force => true.';
END $$;

COMMENT ON FUNCTION scd2.source_holds IS 'internal: whether a run could bring back what scd2.erase removes';

-- With no search_path of its own, since key_filter is the caller's SQL. The planner cannot guess
-- how many buckets a version spans, and would compile even small queries.
CREATE OR REPLACE FUNCTION scd2.states(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    grain text DEFAULT 'day',
    key_filter text DEFAULT NULL
) RETURNS TABLE (bucket_start timestamptz, version anyelement)
LANGUAGE plpgsql STABLE SET jit = off AS $$
-- The linter cannot see that a dynamic query fills the result.
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    plan    record := scd2.plan_states(scd2.target_of(pg_catalog.pg_typeof(target)), range_start, range_end,
                                       grain, key_filter, pg_catalog.current_setting('search_path'));
    buckets record;
BEGIN
    WHILE plan.starts OPERATOR(pg_catalog.<) plan.ends LOOP
        buckets := scd2.first_buckets(plan.starts, plan.ends, plan.unit, plan.time_type, plan.time_zone);
        RETURN QUERY EXECUTE plan.query USING buckets.starts, buckets.ends, buckets.local_ends;
        plan.starts := buckets.reached;
    END LOOP;
END $$;

COMMENT ON FUNCTION scd2.states IS 'the versions in force at the end of each bucket of a range';

CREATE OR REPLACE FUNCTION scd2.stored_form(
    target regclass,
    alias text DEFAULT NULL,
    OUT key text[],
    OUT tracked text[],
    OUT time_type regtype,
    OUT time_zone text,
    OUT valid_from text,
    OUT valid_to text,
    OUT event_at text,
    OUT is_open text,
    OUT is_marker text,
    OUT ends_after text
)
 STABLE
LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    job    scd2_engine.job := scd2_engine.read_form(scd2_engine.read_target(target));
    prefix text := coalesce(quote_ident(alias) || '.', '');
    form   jsonb := scd2_engine.form_of(job, prefix);
    known  jsonb := (SELECT t.portable FROM scd2.targets t WHERE t.target = stored_form.target);
    names  text[] := ARRAY(SELECT name FROM unnest(job.fields) WHERE NOT is_generated);
    held   text;
BEGIN
    key := job.key;
    tracked := ARRAY(SELECT n FROM unnest(names) n WHERE known -> 'tracked' ? n AND n <> ALL (job.key));
    time_type := job.time_type;
    time_zone := job.options ->> 'time_zone';
    valid_from := form ->> 'valid_from';
    valid_to := form ->> 'valid_to';
    is_open := form ->> 'is_open';
    is_marker := form ->> 'is_marker';
    ends_after := form ->> 'ends_after';
    -- Only a first version begins before its event, which it holds in the role or the columns of updated_at.
    held := CASE WHEN NOT job.options ?& '{first_valid_from,updated_at}' THEN NULL
                 WHEN scd2_engine.match_name(job.options ->> 'updated_at', names) IS NOT NULL THEN prefix || quote_ident(scd2_engine.match_name(job.options ->> 'updated_at', names))
                 WHEN job.roles ? 'updated_at' THEN prefix || quote_ident(job.roles ->> 'updated_at')
                 ELSE format(E'(SELECT %s\nFROM (SELECT %s) source)', job.options ->> 'updated_at', (
                     SELECT string_agg(prefix || quote_ident(n), ', ') FROM jsonb_array_elements_text(known -> 'time_columns') n)) END;
    held := held || '::' || (job.vars ->> 'start_type');
    event_at := CASE WHEN held IS NULL THEN valid_from ELSE format('(CASE WHEN NOT %1$s AND %2$s OPERATOR(pg_catalog.>) %3$s AND %4$s THEN %2$s ELSE %3$s END)',
                                                                   is_marker, held, valid_from, format(ends_after, held)) END;
END $$;

COMMENT ON FUNCTION scd2.stored_form IS 'how to read the rows of a target, as SQL expressions';

-- The row is read after the wait, so it shows the work of whoever had the turn before.
CREATE OR REPLACE FUNCTION scd2.take_turn(target regclass, OUT options jsonb, OUT source_columns text[], OUT roles jsonb, OUT journal regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2.as_owner(target, NULL);
    -- After a missed drop, the journal's OID may be anybody's table.
    SELECT t.options, ARRAY(SELECT jsonb_array_elements_text(t.state -> 'columns')), (t.options ->> 'column_names')::jsonb,
           CASE WHEN scd2.columns_of(t.journal) @> '{run_id,change,position}' THEN t.journal END
    INTO options, source_columns, roles, journal
    FROM scd2.targets t WHERE t.target = take_turn.target;
END $$;

COMMENT ON FUNCTION scd2.take_turn IS 'internal: waits until a target is this transaction''s to change, and reads its definition';

CREATE OR REPLACE FUNCTION scd2.target_of(row_type regtype) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass := (SELECT t.typrelid FROM pg_type t WHERE t.oid = row_type AND t.typrelid <> 0);
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'the first argument is of type %, which is not a table''s', row_type
            USING ERRCODE = 'wrong_object_type',
                  HINT = 'Write NULL::my_history, with its schema if a built-in type has that name.';
    END IF;
    RETURN target;
END $$;

COMMENT ON FUNCTION scd2.target_of IS 'internal: the table that NULL::target stands for';

-- With no search_path of its own, since the arguments are the caller's SQL.
CREATE OR REPLACE FUNCTION scd2.timeline(histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2.timeline_sql(histories, columns, join_on, pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.timeline IS 'a SELECT that puts several histories on one timeline';

-- A history's versions as a subquery, with the columns "key 1" and so on, "piece from", "piece to" (infinity
-- when open), and those in "carried". "as_alias" gives these their own names back.
--
-- It carries only the columns that the user's SQL may mean, because a view would keep the others
-- from being dropped or widened. Their names have a space, lest that SQL find them by accident.
CREATE OR REPLACE FUNCTION scd2.timeline_history(target regclass, alias text, place int, user_sql text, is_local boolean,
                                      OUT query text, OUT carried text[], OUT as_alias text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form    record := scd2.stored_form(target, 'source');
    clock   regtype := CASE WHEN is_local THEN 'timestamptz' ELSE form.time_type END;
    -- A star, or the alias as a whole row.
    all_of  text := format('(^|,)\s*\*|%s(?!"?\s*\.\s*[^\s*])', scd2.word_pattern(alias));
    outputs text;
BEGIN
    SELECT coalesce(array_agg(inner_name ORDER BY a.attnum), '{}'),
           string_agg(format(', source.%I AS %s', a.attname, inner_name), '' ORDER BY a.attnum),
           format(' CROSS JOIN LATERAL (SELECT %s) %I',
                  string_agg(format('%s AS %I', inner_name, a.attname), ', ' ORDER BY a.attnum), alias)
    INTO carried, outputs, as_alias
    FROM pg_attribute a, format('"column %s.%s"', place, a.attnum) inner_name
    WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped
      AND (user_sql ~* all_of OR user_sql ~* scd2.word_pattern(a.attname));

    query := format(
        $q$SELECT %s, %s AS "piece from", coalesce(%s, 'infinity') AS "piece to"%s %s$q$,
        (SELECT string_agg(format('source.%I AS "key %s"', k, n), ', ') FROM unnest(form.key) WITH ORDINALITY key (k, n)),
        scd2.timestamptz_sql(form.valid_from, clock, form.time_zone),
        scd2.timestamptz_sql(form.valid_to, clock, form.time_zone), outputs, scd2.versions_sql(target));
END $$;

COMMENT ON FUNCTION scd2.timeline_history IS 'internal: one history as a timeline reads it';

-- The result is a select list over the earlier histories, with one value for each column of the key.
CREATE OR REPLACE FUNCTION scd2.timeline_keys(targets regclass[], aliases text[], place int, join_on jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given  jsonb := join_on -> aliases[place];
    name   text;
    holder text;
    keys   text[];
BEGIN
    IF jsonb_typeof(given) = 'string' THEN
        RETURN given #>> '{}';
    ELSIF given IS NOT NULL THEN
        RAISE EXCEPTION 'join_on for "%" is not a string: %', aliases[place], given
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the values of its key in order: "a.country, a.zip".';
    END IF;

    FOREACH name IN ARRAY (scd2.stored_form(targets[place])).key LOOP
        SELECT aliases[n] INTO holder
        FROM generate_series(1, place - 1) n JOIN pg_attribute a ON a.attrelid = targets[n]
        WHERE a.attname = name AND a.attnum > 0 ORDER BY n LIMIT 1;
        IF NOT FOUND THEN
            RAISE EXCEPTION 'key column "%" of "%" is in no history before it', name, aliases[place]
                USING ERRCODE = 'undefined_column',
                      HINT = format('Say where its key is: join_on => %L.',
                                    jsonb_build_object(aliases[place], quote_ident(aliases[1]) || '.some_column'));
        END IF;
        keys := keys || format('%I.%I', holder, name);
    END LOOP;
    RETURN array_to_string(keys, ', ');
END $$;

COMMENT ON FUNCTION scd2.timeline_keys IS 'internal: the values by which a history joins a timeline';

-- IS NOT DISTINCT FROM can use neither an index nor a hash table. So a history is joined twice: as
-- "plain key" by =, and as "null key" for just its keys that hold a NULL. No row matches both.
-- The values of the other side are "the values"."key 1" and so on, with these types.
CREATE OR REPLACE FUNCTION scd2.timeline_match(target regclass, alias text, types regtype[], OUT plain text, OUT nulls text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      text[] := (scd2.stored_form(target)).key;
    part     record;
    common   regtype;
    wanted   text;
    stored   text;
    has_null text[];
BEGIN
    IF cardinality(types) <> cardinality(key) THEN
        RAISE EXCEPTION 'join_on for "%" does not give one value for each column of its key', alias
            USING ERRCODE = 'invalid_parameter_value', HINT = format('Give them in this order: %s.', array_to_string(key, ', '));
    END IF;

    FOR part IN
        SELECT k.n::int, k.name, a.atttypid::regtype AS type, t.oid::regtype AS base, t.typcategory, a.attcollation
        FROM unnest(key) WITH ORDINALITY k (name, n)
        JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name
        JOIN pg_type t ON t.oid = scd2.base_type(a.atttypid)
        ORDER BY k.n
    LOOP
        BEGIN
            EXECUTE format('SELECT pg_typeof(coalesce(NULL::%s, NULL::%s))', part.base, types[part.n]) INTO common;
        EXCEPTION WHEN datatype_mismatch OR cannot_coerce THEN
            RAISE EXCEPTION 'key column "%" of "%" is of type %, but is joined to a value of type %',
                            part.name, alias, part.type, types[part.n]
                USING ERRCODE = 'datatype_mismatch', HINT = 'Cast the value in join_on.';
        END;

        -- The key's own type and collation say which strings are equal.
        wanted := format('"the values"."key %s"', part.n);
        IF part.typcategory = 'S' THEN
            common := part.base;
            wanted := format('%s::%s', wanted, format_type(common, -1));
        END IF;
        IF part.attcollation <> 0 THEN
            wanted := format('(%s COLLATE %s)', wanted, part.attcollation::regcollation);
        END IF;

        stored := format('"null key"."key %s"', part.n);
        plain := concat_ws(' AND ', plain, scd2.equals_sql(format('"plain key"."key %s"', part.n), wanted, part.type));
        has_null := has_null || (stored || ' IS NULL');
        nulls := concat_ws(' AND ', nulls, CASE
            WHEN cardinality(key) = 1 THEN format('(%s IS NULL) OPERATOR(pg_catalog.=) (%s IS NULL)', stored, wanted)
            -- An index can serve the first condition, and a hash table the second.
            ELSE format('(%1$s OR %2$s IS NULL AND %3$s IS NULL) AND ARRAY[%2$s::%4$s] OPERATOR(pg_catalog.=) ARRAY[%3$s::%4$s]',
                        scd2.equals_sql(stored, wanted, part.type), stored, wanted, format_type(common, -1)) END);
    END LOOP;
    nulls := format('(%s) AND %s', array_to_string(has_null, ' OR '), nulls);
END $$;

COMMENT ON FUNCTION scd2.timeline_match IS 'internal: the conditions on the key by which a history joins a timeline';

-- The first history's versions are the pieces. Each further history cuts them: a piece is joined
-- to the versions that overlap it, and the time that none covers is filled in. Equal neighbours
-- then fuse. Every window is partitioned by the first key, so a condition on it is pushed down.
CREATE OR REPLACE FUNCTION scd2.timeline_sql(histories text, columns text, join_on jsonb, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice   CONSTANT text := 'Give a select list. Put the alias of its history before a column that several have.';
    list     record := scd2.history_list(histories, path);
    first    record := scd2.stored_form(list.targets[1]);
    wanted   text[];  -- for each history, the values of its key
    empty    text[];  -- for each history, a FROM item without rows
    is_local boolean;
    user_sql text;
    outputs  record;
    history  record;
    joined   record;
    match    record;
    name     text;
    key      text;
    carried  text;
    aliases  text;
    pieces   text;
BEGIN
    IF jsonb_typeof(join_on) <> 'object' THEN
        RAISE EXCEPTION 'join_on is not a JSON object: %', join_on
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Map aliases to keys: ''{"billing": "a.billing_id"}''.';
    END IF;
    FOR name IN SELECT jsonb_object_keys(join_on - list.aliases[2:]) LOOP
        RAISE EXCEPTION 'join_on names "%", which is not a joined history', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('It can name: %s.', coalesce(nullif(array_to_string(list.aliases[2:], ', '), ''), 'none'));
    END LOOP;

    -- Histories that share a local clock stay on it until the end, which saves most conversions.
    SELECT bool_and(f.time_type <> 'timestamptz'::regtype AND f.time_zone = first.time_zone),
           coalesce(columns, string_agg((SELECT string_agg(format('%I.%I', h.alias, c), ', ') FROM unnest(f.tracked) c), ', ' ORDER BY n), ''),
           array_agg(CASE WHEN n > 1 THEN scd2.timeline_keys(list.targets, list.aliases, n::int, join_on) END ORDER BY n),
           array_agg(format('pg_catalog.unnest(NULL::%s[]) %I', scd2.qualified_name(h.target), h.alias) ORDER BY n)
    INTO is_local, columns, wanted, empty
    FROM unnest(list.targets, list.aliases) WITH ORDINALITY h (target, alias, n), scd2.stored_form(h.target) f;

    outputs := scd2.select_list('columns', columns, advice, array_to_string(empty, ', '), path);
    FOR name IN SELECT c FROM unnest(first.key || outputs.names || '{valid_from,valid_to}') c GROUP BY c HAVING count(*) > 1 ORDER BY c LOOP
        RAISE EXCEPTION 'the timeline would have two columns named "%"', name
            USING ERRCODE = 'duplicate_column', DETAIL = 'It has the first history''s key, then columns, then valid_from and valid_to.',
                  HINT = 'Leave one out of columns, or rename it with AS.';
    END LOOP;

    user_sql := array_to_string(columns || wanted, ', ');
    history := scd2.timeline_history(list.targets[1], list.aliases[1], 1, user_sql, is_local);
    SELECT string_agg(format('"the pieces"."key %s"', n), ', ') INTO key FROM generate_subscripts(first.key, 1) n;
    pieces := history.query;
    carried := array_to_string(key || history.carried, ', ');
    aliases := history.as_alias;

    FOR place IN 2 .. cardinality(list.targets) LOOP
        history := scd2.timeline_history(list.targets[place], list.aliases[place], place, user_sql, is_local);
        joined := scd2.select_list(format('join_on for "%s"', list.aliases[place]), wanted[place],
                                   'Give the values of its key in order, from the histories before it.',
                                   array_to_string(empty[:place - 1], ', '), path);
        match := scd2.timeline_match(list.targets[place], list.aliases[place], joined.types);

        -- An overlap is part 1 of up to three. Part 0 is the gap before it, and part 2 the rest of
        -- the piece, if no further overlap follows.
        pieces := format($q$
SELECT %1$s%2$s,
       CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN starts WHEN part OPERATOR(pg_catalog.=) 0 THEN gap_starts ELSE ends END AS "piece from",
       CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN ends WHEN part OPERATOR(pg_catalog.=) 0 THEN starts ELSE "piece to" END AS "piece to"
FROM (SELECT *, greatest("piece from", pg_catalog.lag(ends) OVER w) AS gap_starts,
             pg_catalog.lead(starts, 1, "piece to") OVER w OPERATOR(pg_catalog.>=) "piece to" AS is_last
FROM (SELECT %1$s%3$s, "the pieces"."piece from", "the pieces"."piece to",
             greatest("the pieces"."piece from", "plain key"."piece from", "null key"."piece from") AS starts, least("the pieces"."piece to", "plain key"."piece to", "null key"."piece to") AS ends
FROM (%4$s) "the pieces"%5$s CROSS JOIN LATERAL (SELECT %6$s
) "the values" (%7$s)
LEFT JOIN (%8$s) "plain key"
    ON %9$s AND "plain key"."piece from" OPERATOR(pg_catalog.<) "the pieces"."piece to" AND "plain key"."piece to" OPERATOR(pg_catalog.>) "the pieces"."piece from"
LEFT JOIN (%8$s) "null key"
    ON %10$s AND "null key"."piece from" OPERATOR(pg_catalog.<) "the pieces"."piece to" AND "null key"."piece to" OPERATOR(pg_catalog.>) "the pieces"."piece from"
) "the pieces" WINDOW w AS (PARTITION BY %11$s ORDER BY starts)) "the pieces"
JOIN (VALUES (0), (1), (2)) parts (part)
    ON CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN true WHEN part OPERATOR(pg_catalog.=) 0 THEN gap_starts OPERATOR(pg_catalog.<) starts
            ELSE is_last AND ends OPERATOR(pg_catalog.<) "piece to" END$q$,
            carried,
            (SELECT string_agg(format(', CASE WHEN part OPERATOR(pg_catalog.=) 1 THEN %1$s END AS %1$s', c), '') FROM unnest(history.carried) c),
            (SELECT string_agg(format(', coalesce("plain key".%1$s, "null key".%1$s) AS %1$s', c), '') FROM unnest(history.carried) c),
            pieces, aliases, wanted[place],
            (SELECT string_agg(format('"key %s"', n), ', ') FROM generate_subscripts(joined.types, 1) n),
            history.query, match.plain, match.nulls, key);
        carried := array_to_string(carried || history.carried, ', ');
        aliases := aliases || history.as_alias;
    END LOOP;

    -- Only the first piece of a run is kept. It ends where the piece before the next such one does.
    RETURN format($q$SELECT %1$s, %2$s AS valid_from, CASE WHEN "piece to" OPERATOR(pg_catalog.<) 'infinity' THEN %3$s END AS valid_to
FROM (SELECT *, pg_catalog.lead(previous_ends, 1, key_ends) OVER (PARTITION BY %4$s ORDER BY "piece from") AS "piece to"
FROM (SELECT %4$s, "the values".*, "piece from", pg_catalog.lag("piece to") OVER w AS previous_ends, pg_catalog.last_value("piece to") OVER w AS key_ends,
             %5$s AS differs
FROM (%6$s) "the pieces"%7$s CROSS JOIN LATERAL (SELECT %8$s
) "the values" (%9$s)
WINDOW w AS (PARTITION BY %4$s ORDER BY "piece from" ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) "the pieces"
WHERE differs OR (previous_ends OPERATOR(pg_catalog.=) "piece from") IS NOT TRUE) "the pieces"$q$,
        (SELECT string_agg(format('"key %s" AS %I', n, c), ', ') FROM unnest(first.key) WITH ORDINALITY k (c, n))
        || (SELECT string_agg(format(', "value %s" AS %I', n, c), '') FROM unnest(outputs.names) WITH ORDINALITY o (c, n)),
        scd2.timestamptz_sql('"piece from"', CASE WHEN is_local THEN first.time_type ELSE 'timestamptz' END, first.time_zone),
        scd2.timestamptz_sql('"piece to"', CASE WHEN is_local THEN first.time_type ELSE 'timestamptz' END, first.time_zone),
        key,
        (SELECT string_agg(scd2.differs_sql(format('"value %s"', n), format('pg_catalog.lag("value %s") OVER w', n), t), ' OR ')
         FROM unnest(outputs.types) WITH ORDINALITY o (t, n)),
        pieces, aliases, columns,
        (SELECT string_agg(format('"value %s"', n), ', ') FROM generate_subscripts(outputs.names, 1) n));
END $$;

COMMENT ON FUNCTION scd2.timeline_sql IS 'internal: builds the query of scd2.timeline';

-- A local time means the first instant at which the clock shows it or a later one, as in a run.
-- AT TIME ZONE would take the second of two midnights, and put a skipped 02:30 after 03:00.
-- The text calls nothing in this schema, so that a view made of it outlives the extension.
CREATE OR REPLACE FUNCTION scd2.timestamptz_sql(value text, time_type regtype, time_zone text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    zone      text := scd2.zone_name(time_zone);
    local     text := format('(%s)::timestamp', value);
    plain     text := format('(%s AT TIME ZONE %L)', local, zone);
    -- By the offset of the day before.
    unchanged text := format($q$((%s OPERATOR(pg_catalog.-) interval '1 day') AT TIME ZONE %L
                                 OPERATOR(pg_catalog.+) interval '24 hours')$q$, local, zone);
BEGIN
    RETURN CASE
        WHEN time_type = 'timestamptz'::regtype THEN value
        WHEN zone = 'UTC' THEN plain
        ELSE format($q$CASE WHEN %1$s AT TIME ZONE %4$L OPERATOR(pg_catalog.=) %3$s THEN %1$s
                            WHEN %2$s AT TIME ZONE %4$L OPERATOR(pg_catalog.=) %3$s THEN %2$s
                            ELSE pg_catalog.date_trunc('hour', %3$s) AT TIME ZONE %4$L END$q$,
                    unchanged, plain, local, zone)
    END;
END $$;

COMMENT ON FUNCTION scd2.timestamptz_sql IS 'internal: SQL for the instant that a time on a target''s clock means';

-- Runs a query that holds a user's SQL, under the user's search path, and restates the parser's
-- errors as errors of that argument. A cursor refuses a second statement before it runs the first.
CREATE OR REPLACE FUNCTION scd2.try_fragment(argument text, fragment text, advice text, query text, path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rows   refcursor;
    result text;
BEGIN
    PERFORM set_config('search_path', path, true);
    OPEN rows NO SCROLL FOR EXECUTE query;
    FETCH rows INTO result;
    CLOSE rows;
    RETURN result;
EXCEPTION
    WHEN invalid_cursor_definition THEN
        RAISE EXCEPTION '% is not valid: it holds a statement of its own', argument
            USING ERRCODE = 'syntax_error', DETAIL = format('Its text is: %s', fragment), HINT = advice;
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception THEN
        RAISE EXCEPTION '% is not valid: %', argument, SQLERRM
            USING ERRCODE = SQLSTATE, DETAIL = format('Its text is: %s', fragment), HINT = advice;
END $$;

COMMENT ON FUNCTION scd2.try_fragment IS 'internal: tries a piece of SQL that a user gave, and returns the query''s first value';

CREATE OR REPLACE PROCEDURE scd2.undo(target regclass)

LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.undo');
    RAISE feature_not_supported;
END $$;

COMMENT ON PROCEDURE scd2.undo IS 'takes back the latest run that wrote';

-- It looks through views and functions, as far as PostgreSQL records what they use. A materialized
-- view hides its tables, since merging them does not change it.
CREATE OR REPLACE FUNCTION scd2.upstream_targets(targets regclass[]) RETURNS TABLE (target regclass, upstream regclass)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reads (target, class, object) AS (
        SELECT t.target, input.*
        FROM scd2.targets t,
             LATERAL (SELECT 'pg_class'::regclass::oid, scd2.named_relations(t.options ->> 'source')
                      UNION ALL
                      SELECT * FROM scd2.query_inputs(t.options ->> 'source_query', t.options ->> 'search_path')) input
        WHERE t.target = ANY (targets)
        UNION
        SELECT r.target, used.*
        FROM reads r,
             LATERAL (SELECT d.refclassid, d.refobjid
                      FROM pg_class c JOIN pg_rewrite w ON w.ev_class = c.oid
                      JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, w.oid)
                      WHERE (r.class, r.object, c.relkind) = ('pg_class'::regclass, c.oid, 'v')
                      UNION ALL
                      SELECT d.refclassid, d.refobjid FROM pg_depend d
                      WHERE (d.classid, d.objid) = (r.class, r.object) AND r.class = 'pg_proc'::regclass
                      UNION ALL
                      -- As in scd2.changes(NULL::target), and the result of <target>_as_of.
                      SELECT 'pg_class'::regclass, y.typrelid FROM pg_type y
                      WHERE (r.class, r.object) = ('pg_type'::regclass, y.oid)
                      UNION ALL
                      SELECT r.class, i.inhparent FROM pg_inherits i
                      WHERE (r.class, r.object) = ('pg_class'::regclass, i.inhrelid) OFFSET 0) used
    )
    SELECT r.target, r.object FROM reads r
    WHERE r.class = 'pg_class'::regclass AND r.object = ANY (targets) AND r.object <> r.target
$$;

COMMENT ON FUNCTION scd2.upstream_targets IS 'internal: which of these targets read which others';

CREATE OR REPLACE FUNCTION scd2.verify(
    target regclass,
    against_source boolean DEFAULT false
) RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
 STABLE ROWS 10
LANGUAGE plpgsql
-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan
AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    job   scd2_engine.job := scd2_engine.read_target(target);
    shown text := $sql$
        SELECT problem, (SELECT to_jsonb(k.*) FROM (SELECT {keys|p.@ AS @name}) k),
               scd2_engine.to_utc(scd2_engine.instant(at), pg_typeof(at)) AT TIME ZONE 'UTC', detail FROM scd2_problems p$sql$;
BEGIN
    PERFORM scd2_engine.refuse_replay(job, 'against_source') WHERE against_source;
    PERFORM scd2_engine.lock_target(target, false);
    RETURN QUERY EXECUTE scd2_engine.render(scd2_engine.read_form(job), scd2_engine.stage_problems() || shown);
    IF against_source THEN
        -- The differences are what a full refresh would write.
        job := scd2_engine.plan(scd2_engine.begin_run(target, false), NULL, NULL, true, NULL, NULL, true, false);
        job.vars := job.vars || jsonb_build_object('skips_duplicates', true, 'has_rows', NOT job.is_empty);
        RETURN QUERY EXECUTE scd2_engine.preview(job) || scd2_engine.render(job, $sql$, scd2_problems AS (
            SELECT {keys}, CASE kind WHEN 'insert' THEN 'missing' WHEN 'delete' THEN 'extra' ELSE 'different' END AS problem, coalesce(old_starts, starts) AS at,
                   CASE WHEN kind = 'insert' THEN 'The source has this version, and the target does not.'
                        WHEN kind = 'delete' THEN 'The target has this version, and the source does not.'
                        WHEN starts <> old_starts THEN format('By the source it begins at %s.', starts::{time_type})
                        {written:WHEN ROW((version).@name)::record *<> ROW((stored).@name)::record THEN 'The source has another value in column "' || @label || '".' }
                        WHEN until = old_until AND number <> old_number THEN format('By the source its number is %s.', number) -- if version_number
                        WHEN until = old_until THEN 'The source differs on whether it is a deletion.'
                        WHEN until = 'infinity' THEN 'By the source it is open.'
                        ELSE format('By the source it ends at %s.', until::{time_type}) END AS detail
            FROM scd2_shown WHERE NOT (kind IN ('shrink', 'grow') AND until = old_until
                                       AND number = old_number -- if version_number
                                       OR kind = 'renew' AND action = 'delete')
              AND NOT EXISTS (SELECT FROM scd2_stored s WHERE starts = next_starts AND {keys&ARRAY[s.@] = ARRAY[scd2_shown.@]}) -- if has_rows
            ORDER BY {keys}, kind = 'replace', 3)$sql$ || shown);
    END IF;
END $$;

COMMENT ON FUNCTION scd2.verify IS 'lists what is wrong with a history';

CREATE OR REPLACE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE
RETURN (SELECT pg_catalog.concat(e.extversion, ' (extension)') FROM pg_catalog.pg_extension e
        WHERE e.extname OPERATOR(pg_catalog.=) 'scd2');

COMMENT ON FUNCTION scd2.version IS 'the release and the edition: "0.2.0 (extension)" or "0.2.0 (portable)"';

CREATE OR REPLACE FUNCTION scd2.versions(
    chain anyarray,
    updated_at text,
    time_zone text DEFAULT 'UTC'
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
 IMMUTABLE STRICT PARALLEL SAFE ROWS 20
LANGUAGE plpgsql AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    PERFORM scd2.needs_extension('scd2.versions');
    RAISE feature_not_supported;
END $$;

COMMENT ON FUNCTION scd2.versions IS 'the versions in an array from scd2.chain_agg';

-- dbt can leave rows that end as they begin. The test for them is an equality, because the planner
-- would take any other comparison to drop most rows.
CREATE OR REPLACE FUNCTION scd2.versions_sql(target regclass, condition text DEFAULT 'true') RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(target, 'source');
BEGIN
    RETURN format('FROM %s source WHERE %s AND NOT (%s) AND ((%s) OPERATOR(pg_catalog.=) %s) IS NOT TRUE',
                  scd2.qualified_name(target), condition, form.is_marker, form.valid_to, form.valid_from);
END $$;

COMMENT ON FUNCTION scd2.versions_sql IS 'internal: FROM and WHERE for the rows of a target that meet a condition, and are ever in force';

CREATE OR REPLACE FUNCTION scd2.word_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('(?<![\w$])%s(?![\w$])', regexp_replace(replace(name, '"', '""'), '([ -/:-@[-^`{-~])', '\\\1', 'g'))
$$;

COMMENT ON FUNCTION scd2.word_pattern IS 'internal: a regular expression that finds a name in SQL, with or without quotes';

-- AT TIME ZONE reads CET as an abbreviation, which has no summer time. A colon asks for the zone.
CREATE OR REPLACE FUNCTION scd2.zone_name(time_zone text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN time_zone IN ('UTC', 'Etc/UTC', 'GMT') THEN 'UTC'
                WHEN time_zone ~ '^[A-Za-z]+$' THEN ':' || time_zone
                ELSE time_zone END
$$;

COMMENT ON FUNCTION scd2.zone_name IS 'internal: a definition''s time_zone, as AT TIME ZONE must be given it';

CREATE OR REPLACE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE RETURN '0.2.0 (portable)';

-- These have no shared declaration that could be given a body that refuses.
CREATE OR REPLACE VIEW scd2.progress AS
SELECT NULL::int AS pid, NULL::regclass AS target, NULL::text AS phase, NULL::bigint AS rows
WHERE scd2.needs_extension('scd2.progress');

DO $do$
DECLARE
    options text;
BEGIN
    FOREACH options IN ARRAY ARRAY['', ', grain text', ', grain text, time_zone text'] LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION scd2.chain_agg_step(anyarray, anyelement, timestamptz %1$s) RETURNS anyarray
                LANGUAGE sql AS 'SELECT $1 WHERE scd2.needs_extension(''scd2.chain_agg'')';
            CREATE OR REPLACE AGGREGATE scd2.chain_agg(value anyelement, updated_at timestamptz %1$s) (
                STYPE = anyarray, SFUNC = scd2.chain_agg_step);
            COMMENT ON FUNCTION scd2.chain_agg_step(anyarray, anyelement, timestamptz %1$s) IS 'internal: part of scd2.chain_agg';
            COMMENT ON AGGREGATE scd2.chain_agg(anyelement, timestamptz %1$s) IS 'needs the extension'$$, options);
    END LOOP;
END $do$;
-- A plain role cannot make a type that takes both a string and a date, so each routine with bounds
-- gets overloads for typed ones. They pass the value on in ISO 8601, and so lose nothing.
--
-- A parameter without a default cannot follow one that has it. So a typed value that is given by
-- name alone has an overload in which it has changed places with the first optional parameter. A
-- call by position never picks that one, since the three types match other overloads exactly.
DO $do$
DECLARE
    time_type text;
    routine   record;
    form      record;
    call      text;
BEGIN
    FOREACH time_type IN ARRAY '{date,timestamp,timestamptz}'::text[] LOOP
        EXECUTE format($$
            CREATE OR REPLACE FUNCTION scd2.instant_from(%1$s) RETURNS scd2.typed_instant
                IMMUTABLE STRICT PARALLEL SAFE SET TimeZone = 'UTC' RETURN ROW(to_json($1) #>> '{}')::scd2.typed_instant;
            COMMENT ON FUNCTION scd2.instant_from(%1$s) IS 'cast to scd2.typed_instant'$$, time_type);
        IF NOT EXISTS (SELECT FROM pg_cast WHERE (castsource, casttarget) = (time_type::regtype, 'scd2.typed_instant'::regtype)) THEN
            EXECUTE format('CREATE CAST (%1$s AS scd2.typed_instant) WITH FUNCTION scd2.instant_from(%1$s) AS IMPLICIT', time_type);
        END IF;
    END LOOP;

    FOR routine IN
        SELECT p.*, p.proargnames[:p.pronargs] AS names, p.pronargs - p.pronargdefaults AS required,
               ARRAY(SELECT p.proargnames[i] FROM generate_series(1, p.pronargs) i
                     WHERE p.proargtypes[i - 1] = 'scd2.instant'::regtype) AS bounds
        FROM pg_proc p
        WHERE p.pronamespace = 'scd2'::regnamespace AND p.proname NOT LIKE '% typed' AND p.proname <> 'define'
          AND 'scd2.instant'::regtype = ANY (p.proargtypes) AND obj_description(p.oid, 'pg_proc') NOT LIKE 'internal:%'
    LOOP
        FOR form IN
            WITH forms (typed, type, moves) AS (
                SELECT '{range_start}'::text[], t, false FROM unnest('{date,timestamp,timestamptz}'::text[]) t
                UNION ALL SELECT t::text[], 'scd2.typed_instant', false FROM unnest(ARRAY['{range_end}', '{range_start,range_end}']) t
                UNION ALL SELECT ARRAY[b], 'scd2.typed_instant', array_position(routine.names, b) > routine.required
                          FROM unnest(routine.bounds) b
                          WHERE b <> 'range_start' AND (b <> 'range_end' OR array_position(routine.names, b) > routine.required)
            ), placed AS (
                SELECT f.*, i, name, name = ANY (typed) AS is_typed,
                       CASE WHEN NOT moves THEN i
                            WHEN name = ANY (typed) THEN routine.required + array_position(typed, name)
                            ELSE coalesce(array_position(routine.names, typed[i - routine.required]), i) END AS place,
                       -- Otherwise a call that names both bounds would match two overloads.
                       moves AND typed = '{range_end}' AND name = 'range_start' AS is_unused
                FROM forms f, unnest(routine.names) WITH ORDINALITY n (name, i) WHERE typed <@ routine.bounds
            ), declared AS (
                SELECT *, CASE WHEN is_unused THEN 'unused' ELSE name END AS label,
                       CASE WHEN is_typed THEN type WHEN is_unused THEN 'boolean'
                            ELSE routine.proargtypes[i - 1]::regtype::text END AS declared_type,
                       CASE WHEN place <= max(place) FILTER (WHERE is_typed) OVER (PARTITION BY typed, type, moves) THEN NULL
                            WHEN is_unused THEN 'NULL' ELSE pg_get_function_arg_default(routine.oid, i::int) END AS default_value
                FROM placed
            )
            SELECT string_agg(concat(quote_ident(label), ' ', declared_type, ' DEFAULT ' || default_value), ', ' ORDER BY place) AS parameters,
                   string_agg(declared_type, ', ' ORDER BY place) AS types,
                   string_agg(format(CASE WHEN is_typed THEN '%I => ($%s::scd2.typed_instant).value::scd2.instant' ELSE '%I => $%s' END, name, place),
                              ', ' ORDER BY i) FILTER (WHERE NOT is_unused) AS arguments
            FROM declared GROUP BY typed, type, moves ORDER BY typed, type, moves
        LOOP
            IF to_regprocedure(format('scd2.%I(%s)', routine.proname || ' typed', form.types)) IS NOT NULL THEN
                EXECUTE format('ALTER ROUTINE scd2.%I(%s) RENAME TO %I', routine.proname || ' typed', form.types, routine.proname);
            END IF;
            call := format('scd2.%I(%s)', routine.proname, form.arguments);
            EXECUTE CASE routine.prokind
                WHEN 'p' THEN format('CREATE OR REPLACE PROCEDURE scd2.%I(%s) LANGUAGE plpgsql AS %L',
                                     routine.proname, form.parameters, format(E'-- @plpgsql_check_options: extra_warnings = off\nBEGIN CALL %s; END', call))
                ELSE format('CREATE OR REPLACE FUNCTION scd2.%I(%s) RETURNS %s LANGUAGE sql %s AS %L',
                            routine.proname, form.parameters, pg_get_function_result(routine.oid),
                            CASE routine.provolatile WHEN 'v' THEN 'VOLATILE' ELSE 'STABLE' END, 'SELECT * FROM ' || call) END;
            EXECUTE format('COMMENT ON ROUTINE scd2.%I(%s) IS ''the same, for a date, timestamp or timestamptz''', routine.proname, form.types);
        END LOOP;
    END LOOP;
END $do$;
-- Default privileges must not let anyone write a definition for another's table.
DO $$
DECLARE
    revocation text;
BEGIN
    FOR revocation IN
        SELECT DISTINCT pg_catalog.format('REVOKE ALL ON %s FROM %s', c.oid::regclass,
                   CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
        WHERE c.relnamespace OPERATOR(pg_catalog.=) 'scd2'::regnamespace
          AND a.grantee OPERATOR(pg_catalog.<>) c.relowner
    LOOP
        EXECUTE revocation;
    END LOOP;
END $$;

-- pg_dump reads the tables and the sequence as whoever runs it.
GRANT USAGE ON SCHEMA scd2 TO PUBLIC;
GRANT SELECT ON scd2.targets, scd2.runs, scd2.definitions, scd2.status, scd2.progress TO PUBLIC;
GRANT SELECT ON SEQUENCE scd2.runs_run_id_seq TO PUBLIC;

-- What stored_form needs to know of the source, and whose table the row was written for.
ALTER TABLE scd2.targets ADD IF NOT EXISTS portable jsonb NOT NULL DEFAULT '{}';

-- Runs write the catalog with their own rights, so its policies keep each role to its own tables.
DO $$
DECLARE
    catalog regclass;
    owns    text := 'EXISTS (SELECT FROM pg_class c WHERE c.oid = target AND pg_get_userbyid(c.relowner) = current_user)';
    routine regprocedure;
BEGIN
    FOREACH catalog IN ARRAY '{scd2.targets,scd2.runs}'::regclass[] LOOP
        EXECUTE format($sql$
            ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY;
            DROP POLICY IF EXISTS reading ON %1$s;
            DROP POLICY IF EXISTS owning ON %1$s;
            DROP POLICY IF EXISTS sweeping ON %1$s;
            CREATE POLICY reading ON %1$s FOR SELECT USING (true);
            CREATE POLICY owning ON %1$s USING (%2$s);
            -- Only a table that is gone is shown by its number.
            CREATE POLICY sweeping ON %1$s FOR DELETE USING (target::text ~ '^[0-9]+$');
            GRANT INSERT, UPDATE, DELETE ON %1$s TO PUBLIC$sql$, catalog, owns);
    END LOOP;
    FOR routine IN SELECT oid FROM pg_proc WHERE pronamespace = 'scd2_engine'::regnamespace LOOP
        EXECUTE format('COMMENT ON ROUTINE %s IS ''internal: part of the portable engine''', routine);
    END LOOP;
END $$;

-- A value that the views could not read would break them for everyone.
ALTER TABLE scd2.targets DROP CONSTRAINT IF EXISTS readable, ADD CONSTRAINT readable CHECK (
    jsonb_typeof(options) = 'object'
    AND num_nulls((options ->> 'max_delete_fraction')::float8, (options ->> 'lookback')::interval, (options ->> 'keep_undo')::int,
                  (options ->> 'valid_to_offset')::interval, (options ->> 'column_names')::jsonb,
                  (state ->> 'expired_before')::bigint) >= 0);

GRANT USAGE ON SCHEMA scd2_engine TO PUBLIC;
GRANT USAGE ON SEQUENCE scd2.runs_run_id_seq TO PUBLIC;
$script$;
PERFORM set_config(name, value, true) FROM unnest(names, before) setting (name, value);
EXCEPTION WHEN OTHERS THEN
    -- The error's context would be this whole file.
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM, DETAIL = pg_catalog.concat_ws(' ', nullif(detail, ''), 'Nothing was changed.'),
                HINT = coalesce(nullif(hint, ''), 'The file needs PostgreSQL 15 or later, and CREATE on the database.');
END $install$;

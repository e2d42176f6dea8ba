\echo Use "ALTER EXTENSION scd2 UPDATE" to load this file. \quit

CREATE FUNCTION scd2.stored_form(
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
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_stored_form';

COMMENT ON FUNCTION scd2.stored_form IS 'how to read the rows of a target, as SQL expressions';

ALTER ROUTINE scd2.define RENAME TO define_0_1_0;
CREATE FUNCTION scd2.define(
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
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_define';

COMMENT ON FUNCTION scd2.define IS 'creates or adopts a history table, and stores its definition';
-- Gives a routine the owner and privileges of the one that it replaces, and drops that one unless
-- a user's object depends on it. This procedure exists only during an update.
CREATE PROCEDURE scd2.supersede(old_routine regprocedure, new_routine regprocedure)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command    text;
    dependents text;
BEGIN
    EXECUTE format('ALTER ROUTINE %s OWNER TO %s', new_routine,
                   (SELECT proowner::regrole FROM pg_proc WHERE oid = old_routine));

    IF (SELECT proacl FROM pg_proc WHERE oid = old_routine)
        IS DISTINCT FROM (SELECT proacl FROM pg_proc WHERE oid = new_routine)
    THEN
        FOR command IN
            SELECT format(CASE WHEN p.oid = new_routine THEN 'REVOKE ALL ON ROUTINE %s FROM %s'
                               WHEN a.is_grantable THEN 'GRANT ALL ON ROUTINE %s TO %s WITH GRANT OPTION'
                               ELSE 'GRANT ALL ON ROUTINE %s TO %s' END,
                          new_routine, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) WITH ORDINALITY a
            WHERE p.oid IN (old_routine, new_routine)
            ORDER BY p.oid = old_routine, a.ordinality
        LOOP
            EXECUTE command;
        END LOOP;

        -- PostgreSQL has just recorded these privileges as the extension's own, so pg_dump would
        -- leave them out. No command takes that record back.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = new_routine;
        DELETE FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND classid = 'pg_proc'::regclass AND objid = new_routine AND deptype = 'i';
    END IF;

    SELECT string_agg(DISTINCT pg_describe_object(classid, objid, objsubid), ', ') INTO dependents
    FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = old_routine;
    IF dependents IS NULL THEN
        EXECUTE format('DROP ROUTINE %s', old_routine);
        RETURN;
    END IF;

    -- A member of the extension would be missing from a dump, which could then not restore them.
    EXECUTE format('ALTER EXTENSION scd2 DROP ROUTINE %s', old_routine);
    EXECUTE format('ALTER ROUTINE %s DEPENDS ON EXTENSION scd2', old_routine);
    EXECUTE format('COMMENT ON ROUTINE %s IS %L', old_routine,
                   format('an earlier form of %s, kept for the objects that use it', new_routine::regproc));
    RAISE WARNING 'the earlier form of % is kept as %', new_routine::regproc, old_routine::regproc
        USING ERRCODE = '01P01', -- deprecated_feature
              DETAIL = format('These objects depend on it: %s.', dependents),
              HINT = format('They keep working. Once they call %s, you can drop %s.',
                            new_routine::regproc, old_routine::regproc);
END $$;
CALL scd2.supersede('scd2.define_0_1_0'::regproc, 'scd2.define'::regproc);
DROP PROCEDURE scd2.supersede;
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

ALTER TABLE scd2.targets ALTER COLUMN covered SET STORAGE EXTERNAL;

CREATE FUNCTION scd2.version() RETURNS text LANGUAGE sql STABLE
RETURN (SELECT pg_catalog.concat(e.extversion, ' (extension)') FROM pg_catalog.pg_extension e
        WHERE e.extname OPERATOR(pg_catalog.=) 'scd2');

COMMENT ON FUNCTION scd2.version IS 'the release and the edition: "0.2.0 (extension)" or "0.2.0 (portable)"';

CREATE FUNCTION scd2.as_owner(target regclass, statement text) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_as_owner';

COMMENT ON FUNCTION scd2.as_owner IS 'internal: takes a target''s turn, and runs a statement as a run would';
CREATE FUNCTION scd2.amend(
    target regclass,
    options jsonb DEFAULT NULL,
    columns text[] DEFAULT NULL,
    expired_before timestamptz DEFAULT NULL
) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_amend';

COMMENT ON FUNCTION scd2.amend IS 'internal: stores what scd2.rename_column and scd2.expire change';
CREATE FUNCTION scd2.record_failure(target regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_record_failure';

COMMENT ON FUNCTION scd2.record_failure IS 'internal: notes in scd2.runs that a merge failed';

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
-- The items keep their quotes. Both 'a, "b,c"' and '{a,"b,c"}' are lists.
CREATE FUNCTION scd2.list_items(list text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT btrim(item[1], E' \t\r\n')
                 FROM regexp_matches(regexp_replace(list, '^\s*\{(.*)\}\s*$', '\1'), '(?:"[^"]*"|[^,"])+|".*', 'g') item);
END $$;

COMMENT ON FUNCTION scd2.list_items IS 'internal: splits a list of names at its commas';
-- The name as SQL reads it, unless that is none of "names" and just one of them matches without case.
CREATE FUNCTION scd2.read_name(item text, names text[] DEFAULT '{}') RETURNS text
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
CREATE FUNCTION scd2.columns_of(relation regclass) RETURNS text[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT a.attname::text FROM pg_attribute a
                 WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)
$$;

COMMENT ON FUNCTION scd2.columns_of IS 'internal: the names of a relation''s columns';
-- An option may name a column without the quotes that SQL would need.
CREATE FUNCTION scd2.expression_sql(option text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN name = ANY (names) THEN quote_ident(name) ELSE format(E'(%s\n)', option) END
    FROM scd2.read_name(option, names) name
$$;

COMMENT ON FUNCTION scd2.expression_sql IS 'internal: an option that is a column or an expression, as SQL';
-- The row is read after the wait, so it shows the work of whoever had the turn before.
CREATE FUNCTION scd2.take_turn(target regclass, OUT options jsonb, OUT source_columns text[], OUT roles jsonb, OUT journal regclass)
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
CREATE FUNCTION scd2.option_names() RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_remove(p.proargnames[2:], 'force') FROM pg_proc p WHERE p.oid = 'scd2.define'::text::regproc
$$;

COMMENT ON FUNCTION scd2.option_names IS 'internal: the options of scd2.define';
CREATE FUNCTION scd2.define_call(target regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT scd2.define(%L%s)', scd2.qualified_name(target),
                  string_agg(format(E',\n    %I => %L', o.name, options ->> o.name), '' ORDER BY o.n))
    FROM unnest(array_append(scd2.option_names(), 'force')) WITH ORDINALITY o (name, n)
    WHERE options ->> o.name IS NOT NULL
$$;

COMMENT ON FUNCTION scd2.define_call IS 'internal: the call of scd2.define with these options';
-- The settings are always given, since the text may be run in any session.
CREATE FUNCTION scd2.definition_sql(target regclass) RETURNS text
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
-- scd2.define saves the settings in force, so under those of a run it saves the same ones again.
CREATE FUNCTION scd2.set_option(target regclass, name text, value anycompatible, force boolean DEFAULT false)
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
-- An audit names its evidence <target>__<run_id> and <target>__<run_id>_source, and keeps no other
-- link. The target may since have a new name, or the run have left scd2.runs, so either sign will
-- do. "target" is NULL for evidence that has neither.
CREATE FUNCTION scd2.evidence_tables() RETURNS TABLE (target regclass, evidence regclass)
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
-- "template" gives a column's value, from its name as an identifier (%1$I) or a literal (%1$L).
CREATE FUNCTION scd2.key_sql(target regclass, template text, overrides jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(format('(%s)::%s%s AS %I', coalesce(overrides ->> k, format(template, k)),
                                     format_type(scd2.base_type(a.atttypid), a.atttypmod),
                                     ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, k), ', ')
            FROM unnest((scd2.stored_form(target)).key) k JOIN pg_attribute a ON a.attrelid = target AND a.attname = k);
END $$;

COMMENT ON FUNCTION scd2.key_sql IS 'internal: a select list that gives a key the types and collations that its target has';
-- Does the source have a row of these keys that a run could store, or with "columns" a value in one
-- of them? Deletions bring nothing back, and neither do a log's rows in expired time.
CREATE FUNCTION scd2.source_holds(target regclass, condition text, columns text[]) RETURNS boolean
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
-- For a target, or a table of evidence. "statement" returns, for each row that it changes, whether
-- the values are gone, and "due" counts the rows that it should change. Both are NULL if the table
-- has none of the columns.
CREATE FUNCTION scd2.erase_sql(relation regclass, matches text, columns text[], OUT statement text, OUT due text)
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
-- Returns several statements, for one WITH. A packed row that holds such a key gives way to its
-- changes in the text form; see src/write/journal.h. Both images of a change are of one key.
CREATE FUNCTION scd2.journal_erase_sql(target regclass, journal regclass, condition text, columns text[]) RETURNS text[]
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
CREATE PROCEDURE scd2.erase(target regclass, key_filter text DEFAULT NULL, columns text DEFAULT NULL, force boolean DEFAULT false)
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
CREATE PROCEDURE scd2.expire(target regclass, older_than scd2.instant, force boolean DEFAULT false)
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
-- By the catalogs, since a cast fails in a schema that the caller may not use.
CREATE FUNCTION scd2.named_relations(source text) RETURNS SETOF oid
LANGUAGE plpgsql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT c.oid FROM unnest(scd2.list_items(source)) item, parse_ident(item) parts
    JOIN pg_class c ON c.relname = parts[2]::name
    WHERE c.relnamespace = CASE parts[1] WHEN 'pg_temp' THEN pg_my_temp_schema() ELSE to_regnamespace(quote_ident(parts[1])) END;
END $$;

COMMENT ON FUNCTION scd2.named_relations IS 'internal: the relations of a definition''s source that exist';
-- The options that a rename changes, with their new text. It is NULL for an expression that has the
-- old name among its words. "names" are the columns that the options may mean.
CREATE FUNCTION scd2.renamed_options(options jsonb, names text[], old_name text, new_name text) RETURNS jsonb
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
-- A run or a scd2.define that came after the source's rename has added the new column. That gives
-- way to the old one if it is empty.
CREATE FUNCTION scd2.rename_stored_column(target regclass, relation regclass, old_name text, new_name text) RETURNS void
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
-- An image from a run after the source's rename has both names, and its value under either. A packed
-- row then has the new name twice, which its reader expects.
CREATE FUNCTION scd2.journal_rename_sql(journal regclass, old_name text, new_name text) RETURNS text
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
CREATE PROCEDURE scd2.rename_column(target regclass, old_name text, new_name text, expressions jsonb DEFAULT NULL)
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
-- The relations in a query's FROM clauses, the functions that it calls, and the row types that it
-- casts to. This reads the words, because only making a view would have the parser tell, and it
-- must work for a query that no longer parses.
CREATE FUNCTION scd2.query_inputs(query text, path text) RETURNS TABLE (class oid, object oid)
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
-- It looks through views and functions, as far as PostgreSQL records what they use. A materialized
-- view hides its tables, since merging them does not change it.
CREATE FUNCTION scd2.upstream_targets(targets regclass[]) RETURNS TABLE (target regclass, upstream regclass)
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
CREATE FUNCTION scd2.merge_order(pattern text)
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
-- A procedure that commits can have no search_path of its own, so every name here is qualified.
CREATE PROCEDURE scd2.merge_all(pattern text DEFAULT '%')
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

CREATE FUNCTION scd2.base_type(type regtype) RETURNS regtype
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN t.typtype = 'd' THEN scd2.base_type(t.typbasetype) ELSE type END
    FROM pg_type t WHERE t.oid = type
$$;

COMMENT ON FUNCTION scd2.base_type IS 'internal: the type below any domains';
-- The search path must not choose the operator: without citext's schema, = would be that of text,
-- and the = of box compares areas.
CREATE FUNCTION scd2.equals_sql(one text, other text, type regtype) RETURNS text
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
CREATE FUNCTION scd2.differs_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('NOT coalesce(%s, pg_catalog.num_nulls(%s, %s) OPERATOR(pg_catalog.=) 2)',
                  scd2.equals_sql(one, other, type), one, other);
END $$;

COMMENT ON FUNCTION scd2.differs_sql IS 'internal: SQL for IS DISTINCT FROM, by the comparison that runs use';
-- AT TIME ZONE reads CET as an abbreviation, which has no summer time. A colon asks for the zone.
CREATE FUNCTION scd2.zone_name(time_zone text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN time_zone IN ('UTC', 'Etc/UTC', 'GMT') THEN 'UTC'
                WHEN time_zone ~ '^[A-Za-z]+$' THEN ':' || time_zone
                ELSE time_zone END
$$;

COMMENT ON FUNCTION scd2.zone_name IS 'internal: a definition''s time_zone, as AT TIME ZONE must be given it';
-- A local time means the first instant at which the clock shows it or a later one, as in a run.
-- AT TIME ZONE would take the second of two midnights, and put a skipped 02:30 after 03:00.
-- The text calls nothing in this schema, so that a view made of it outlives the extension.
CREATE FUNCTION scd2.timestamptz_sql(value text, time_type regtype, time_zone text) RETURNS text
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
-- "on_clock" is a literal: the earliest time on the target's clock that means "at" or a later instant.
CREATE FUNCTION scd2.read_bound(value scd2.instant, time_type regtype, time_zone text,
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
CREATE FUNCTION scd2.check_range(range_start timestamptz, range_end timestamptz) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF range_start > range_end THEN
        RAISE EXCEPTION 'range_start "%" is after range_end "%"', range_start, range_end
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the earlier bound first.';
    END IF;
END $$;

COMMENT ON FUNCTION scd2.check_range IS 'internal: refuses a reversed range';
-- Gives at most a few thousand buckets, so that memory does not grow with the range. A caller goes
-- on from "reached" until that is NULL. The edges are those of a run with this grain.
CREATE FUNCTION scd2.first_buckets(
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
-- Always with its schema, since a table may be named like a built-in type.
CREATE FUNCTION scd2.qualified_name(relation regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname) FROM pg_class c WHERE c.oid = relation
$$;

COMMENT ON FUNCTION scd2.qualified_name IS 'internal: the qualified name of a relation, and so of its row type';
CREATE FUNCTION scd2.word_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('(?<![\w$])%s(?![\w$])', regexp_replace(replace(name, '"', '""'), '([ -/:-@[-^`{-~])', '\\\1', 'g'))
$$;

COMMENT ON FUNCTION scd2.word_pattern IS 'internal: a regular expression that finds a name in SQL, with or without quotes';
-- Runs a query that holds a user's SQL, under the user's search path, and restates the parser's
-- errors as errors of that argument. A cursor refuses a second statement before it runs the first.
CREATE FUNCTION scd2.try_fragment(argument text, fragment text, advice text, query text, path text) RETURNS text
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
-- "test" completes a WHERE clause that begins with the expression.
CREATE FUNCTION scd2.check_expression(argument text, fragment text, advice text, relation text, test text, path text)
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
-- The result is SQL over a row named "source", as in a run.
CREATE FUNCTION scd2.key_condition(target regclass, key_filter text, path text) RETURNS text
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
CREATE FUNCTION scd2.target_of(row_type regtype) RETURNS regclass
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
-- dbt can leave rows that end as they begin. The test for them is an equality, because the planner
-- would take any other comparison to drop most rows.
CREATE FUNCTION scd2.versions_sql(target regclass, condition text DEFAULT 'true') RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form record := scd2.stored_form(target, 'source');
BEGIN
    RETURN format('FROM %s source WHERE %s AND NOT (%s) AND ((%s) OPERATOR(pg_catalog.=) %s) IS NOT TRUE',
                  scd2.qualified_name(target), condition, form.is_marker, form.valid_to, form.valid_from);
END $$;

COMMENT ON FUNCTION scd2.versions_sql IS 'internal: FROM and WHERE for the rows of a target that meet a condition, and are ever in force';
-- Arithmetic on a timestamptz is not immutable, and would be done again for each row. In UTC the
-- planner does it once.
CREATE FUNCTION scd2.just_before_sql(value text, time_type regtype) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE time_type
                      WHEN 'timestamptz'::regtype
                      THEN $q$((%s AT TIME ZONE 'UTC' OPERATOR(pg_catalog.-) interval '1 us') AT TIME ZONE 'UTC')$q$
                      ELSE $q$(%s OPERATOR(pg_catalog.-) interval '1 us')$q$ END, value)
$$;

COMMENT ON FUNCTION scd2.just_before_sql IS 'internal: SQL for the last instant before a time on a target''s clock';
-- IS NOT DISTINCT FROM cannot be hashed. The equality of arrays can, and takes NULL for a value,
-- but is slow. So for the usual types of a key, NULL is hashed as some value and then told from it.
CREATE FUNCTION scd2.same_key_sql(one text, other text, type regtype) RETURNS text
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
-- The versions that end in the range are joined to those that begin in it: at the same instant, or
-- for net changes the first of the one to the last of the other.
CREATE FUNCTION scd2.changes_sql(target regclass, range_start scd2.instant, range_end scd2.instant,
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
-- With no search_path of its own, since key_filter is the caller's SQL. The planner has no
-- statistics for the join of scd2.changes_sql, and would sort and compile for far too many rows.
CREATE FUNCTION scd2.changes(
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
-- The query takes the arrays of scd2.first_buckets. It finds each version's buckets by binary
-- search, where a join would compare every version with every bucket.
CREATE FUNCTION scd2.plan_states(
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
-- With no search_path of its own, since key_filter is the caller's SQL. The planner cannot guess
-- how many buckets a version spans, and would compile even small queries.
CREATE FUNCTION scd2.states(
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
-- "relations" is a FROM list without rows or tables. The types are those below any domain.
CREATE FUNCTION scd2.select_list(argument text, fragment text, advice text, relations text, path text,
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
CREATE FUNCTION scd2.history_list(histories text, path text, OUT targets regclass[], OUT aliases text[])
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
-- The result is a select list over the earlier histories, with one value for each column of the key.
CREATE FUNCTION scd2.timeline_keys(targets regclass[], aliases text[], place int, join_on jsonb) RETURNS text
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
CREATE FUNCTION scd2.timeline_match(target regclass, alias text, types regtype[], OUT plain text, OUT nulls text)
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
-- A history's versions as a subquery, with the columns "key 1" and so on, "piece from", "piece to" (infinity
-- when open), and those in "carried". "as_alias" gives these their own names back.
--
-- It carries only the columns that the user's SQL may mean, because a view would keep the others
-- from being dropped or widened. Their names have a space, lest that SQL find them by accident.
CREATE FUNCTION scd2.timeline_history(target regclass, alias text, place int, user_sql text, is_local boolean,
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
-- The first history's versions are the pieces. Each further history cuts them: a piece is joined
-- to the versions that overlap it, and the time that none covers is filled in. Equal neighbours
-- then fuse. Every window is partitioned by the first key, so a condition on it is pushed down.
CREATE FUNCTION scd2.timeline_sql(histories text, columns text, join_on jsonb, path text) RETURNS text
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
-- With no search_path of its own, since the arguments are the caller's SQL.
CREATE FUNCTION scd2.timeline(histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2.timeline_sql(histories, columns, join_on, pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.timeline IS 'a SELECT that puts several histories on one timeline';
-- With no search_path of its own, since the arguments are the caller's SQL.
CREATE FUNCTION scd2.create_timeline(name text, histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL)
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

CREATE FUNCTION scd2.journal_images(columns text[], images bytea) RETURNS TABLE (n int, before jsonb, after jsonb)
LANGUAGE c STABLE STRICT SET DateStyle = 'ISO' SET extra_float_digits = 1 AS 'MODULE_PATHNAME', 'scd2_journal_images';

COMMENT ON FUNCTION scd2.journal_images IS 'internal: the changes in a packed row of an undo journal, as text by column name';

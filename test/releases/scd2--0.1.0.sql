\echo Use "CREATE EXTENSION scd2" to load this file. \quit

-- The script runs with this schema on its search path, and what is already there might stand in
-- for what it means.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
            FROM pg_catalog.pg_namespace n
            JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) n.nspowner
            WHERE n.nspname OPERATOR(pg_catalog.=) 'scd2') THEN
        RAISE EXCEPTION 'schema "scd2" belongs to a role that is not a superuser'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename it. CREATE EXTENSION makes the schema itself.';
    END IF;
END $$;

CREATE TYPE scd2.instant;

CREATE FUNCTION scd2.instant_in(cstring) RETURNS scd2.instant
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textin';
CREATE FUNCTION scd2.instant_out(scd2.instant) RETURNS cstring
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textout';
CREATE FUNCTION scd2.instant_recv(internal) RETURNS scd2.instant
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textrecv';
CREATE FUNCTION scd2.instant_send(scd2.instant) RETURNS bytea
LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textsend';

CREATE TYPE scd2.instant (
    INPUT = scd2.instant_in, OUTPUT = scd2.instant_out,
    RECEIVE = scd2.instant_recv, SEND = scd2.instant_send,
    LIKE = pg_catalog.text
);

CREATE FUNCTION scd2.instant_from(date) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_date';
CREATE FUNCTION scd2.instant_from(timestamp) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_timestamp';
CREATE FUNCTION scd2.instant_from(timestamptz) RETURNS scd2.instant
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_instant_from_timestamptz';

CREATE CAST (date AS scd2.instant) WITH FUNCTION scd2.instant_from(date) AS IMPLICIT;
CREATE CAST (timestamp AS scd2.instant) WITH FUNCTION scd2.instant_from(timestamp) AS IMPLICIT;
CREATE CAST (timestamptz AS scd2.instant) WITH FUNCTION scd2.instant_from(timestamptz) AS IMPLICIT;
CREATE CAST (text AS scd2.instant) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (varchar AS scd2.instant) WITHOUT FUNCTION AS IMPLICIT;

CREATE FUNCTION scd2.to_timestamptz(value scd2.instant, time_zone text) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'scd2_to_timestamptz';

COMMENT ON TYPE scd2.instant IS 'a date or time as written; one without a zone is read in the definition''s';
COMMENT ON FUNCTION scd2.instant_in(cstring) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2.instant_out(scd2.instant) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2.instant_recv(internal) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2.instant_send(scd2.instant) IS 'I/O of scd2.instant';
COMMENT ON FUNCTION scd2.instant_from(date) IS 'cast to scd2.instant';
COMMENT ON FUNCTION scd2.instant_from(timestamp) IS 'cast to scd2.instant';
COMMENT ON FUNCTION scd2.instant_from(timestamptz) IS 'cast to scd2.instant';
COMMENT ON FUNCTION scd2.to_timestamptz(scd2.instant, text) IS 'the instant that a bound means in a time zone';

CREATE TABLE scd2.targets (
    target     regclass PRIMARY KEY,
    options    jsonb NOT NULL DEFAULT '{}',
    state      jsonb NOT NULL DEFAULT '{}',
    journal    regclass,
    turn       bigint NOT NULL DEFAULT 0,
    -- These repeat parts of the state, for scd2.status.
    covered    tstzmultirange NOT NULL DEFAULT '{}',
    high_water timestamptz
);

CREATE TABLE scd2.runs (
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
    PERFORM pg_catalog.pg_extension_config_dump('scd2.targets', restorable);
    PERFORM pg_catalog.pg_extension_config_dump('scd2.runs', restorable);
END $$;
SELECT pg_catalog.pg_extension_config_dump('scd2.runs_run_id_seq', '');

COMMENT ON TABLE scd2.targets IS 'internal: the definitions and their state; read scd2.definitions and scd2.status';
COMMENT ON TABLE scd2.runs IS 'the latest committed runs of each target';
COMMENT ON SEQUENCE scd2.runs_run_id_seq IS 'internal: numbers the runs';

CREATE VIEW scd2.definitions AS
SELECT t.target, o.source, o.source_query, o.key, o.updated_at, o.strategy, o.grain, o.time_zone,
       o.order_by, o.on_tie, o.check_cols, o.ignore_cols, o.deleted_when, o.hard_deletes,
       o.max_delete_fraction, o.begin_at, o.lookback, o.loaded_at, o.valid_to_current, o.layout,
       o.column_names::jsonb AS column_names, o.scd_id_key, o.on_schema_change, o.keep_undo,
       o.search_path
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
CROSS JOIN pg_catalog.jsonb_to_record(t.options) AS o (
    source text, source_query text, key text, updated_at text, strategy text, grain text,
    time_zone text, order_by text, on_tie text, check_cols text, ignore_cols text,
    deleted_when text, hard_deletes text, max_delete_fraction float8, begin_at text,
    lookback interval, loaded_at text, valid_to_current text, layout text, column_names text,
    scd_id_key text, on_schema_change text, keep_undo int, search_path text);

CREATE VIEW scd2.status AS
SELECT t.target,
       t.options OPERATOR(pg_catalog.->>) 'strategy' AS strategy,
       t.covered,
       pg_catalog.tstzmultirange(pg_catalog.range_merge(t.covered))
           OPERATOR(pg_catalog.-) t.covered AS missing,
       t.high_water,
       (SELECT r.started_at FROM scd2.runs r
        WHERE r.target OPERATOR(pg_catalog.=) t.target ORDER BY r.run_id DESC LIMIT 1) AS last_run_at
FROM scd2.targets t
JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target;

-- A run shows itself in its application_name.
CREATE VIEW scd2.progress AS
SELECT a.pid, c.oid::regclass AS target, parts[2] AS phase, parts[3]::bigint AS rows
FROM pg_catalog.pg_stat_activity a
CROSS JOIN pg_catalog.regexp_match(a.application_name, '^scd2 ([0-9]{1,10}): ([a-z ]+), ([0-9]{1,18}) rows$') AS parts
LEFT JOIN pg_catalog.pg_class c ON c.oid::bigint OPERATOR(pg_catalog.=) parts[1]::bigint
WHERE a.datname OPERATOR(pg_catalog.=) pg_catalog.current_database() AND parts IS NOT NULL;

COMMENT ON VIEW scd2.definitions IS 'the options of each target';
COMMENT ON VIEW scd2.status IS 'what is loaded into each target, and what is missing';
COMMENT ON VIEW scd2.progress IS 'the runs at work in this database, with their phase and its row count';

CREATE FUNCTION scd2.apply(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
) RETURNS scd2.runs
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_apply';

COMMENT ON FUNCTION scd2.apply IS 'scd2.merge as a function, which returns the run';

CREATE FUNCTION scd2.audit(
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
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_audit';

COMMENT ON FUNCTION scd2.audit IS 'merges and checks the result; on a failure, takes the merge back and keeps the evidence';

CREATE PROCEDURE scd2.backfill(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    only_missing boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_backfill';

COMMENT ON PROCEDURE scd2.backfill IS 'merges a range in batches, and commits each';

CREATE FUNCTION scd2.batches(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    batch interval DEFAULT '1 month',
    only_missing boolean DEFAULT false
) RETURNS TABLE (range_start timestamptz, range_end timestamptz)
LANGUAGE c STABLE ROWS 12 AS 'MODULE_PATHNAME', 'scd2_batches';

COMMENT ON FUNCTION scd2.batches IS 'the batches that scd2.backfill would merge';

CREATE FUNCTION scd2.chain_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_chain_support';

COMMENT ON FUNCTION scd2.chain_support IS 'internal: estimates the rows of scd2.chain';

CREATE FUNCTION scd2.chain(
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
LANGUAGE c STABLE SUPPORT scd2.chain_support AS 'MODULE_PATHNAME', 'scd2_chain';

COMMENT ON FUNCTION scd2.chain IS 'the version chains of a table or view, with no definition';

CREATE FUNCTION scd2.chain_agg_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_combine';
CREATE FUNCTION scd2.chain_agg_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_serialize';
CREATE FUNCTION scd2.chain_agg_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_deserialize';

COMMENT ON FUNCTION scd2.chain_agg_combine IS 'internal: part of scd2.chain_agg';
COMMENT ON FUNCTION scd2.chain_agg_serialize IS 'internal: part of scd2.chain_agg';
COMMENT ON FUNCTION scd2.chain_agg_deserialize IS 'internal: part of scd2.chain_agg';

-- Aggregates take no defaults, so each number of arguments and each type of time needs its own.
DO $do$
DECLARE
    options   text;
    time_type text;
BEGIN
    FOREACH options IN ARRAY ARRAY['', ', grain text', ', grain text, time_zone text'] LOOP
        EXECUTE pg_catalog.format($$
            CREATE FUNCTION scd2.chain_agg_step(internal, anyelement, "any" %1$s) RETURNS internal
            LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_step';
            CREATE FUNCTION scd2.chain_agg_final(internal, anyelement, "any" %1$s) RETURNS anyarray
            LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'scd2_chain_agg_final';
            COMMENT ON FUNCTION scd2.chain_agg_step(internal, anyelement, "any" %1$s)
                IS 'internal: part of scd2.chain_agg';
            COMMENT ON FUNCTION scd2.chain_agg_final(internal, anyelement, "any" %1$s)
                IS 'internal: part of scd2.chain_agg'$$, options);

        FOREACH time_type IN ARRAY ARRAY['timestamptz', 'timestamp', 'date'] LOOP
            EXECUTE pg_catalog.format($$
                CREATE AGGREGATE scd2.chain_agg(value anyelement, updated_at %2$s %1$s) (
                    STYPE = internal, SSPACE = 1024, PARALLEL = SAFE,
                    SFUNC = scd2.chain_agg_step,
                    FINALFUNC = scd2.chain_agg_final, FINALFUNC_EXTRA,
                    COMBINEFUNC = scd2.chain_agg_combine,
                    SERIALFUNC = scd2.chain_agg_serialize,
                    DESERIALFUNC = scd2.chain_agg_deserialize);
                COMMENT ON AGGREGATE scd2.chain_agg(anyelement, %2$s %1$s)
                    IS 'the latest value of each bucket, in time order'$$, options, time_type);
        END LOOP;
    END LOOP;
END $do$;

CREATE FUNCTION scd2.create_views(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    def        scd2.definitions;
    class      pg_class;
    valid_from text;
    valid_to   text;
    has_zone   boolean;
    open_from  text := 'infinity';
    instant    text := '$1';
    is_live    text := 'true';
    view_name  text;
    as_of_name text;
    in_the_way text;
BEGIN
    IF target IS NULL THEN
        RAISE EXCEPTION 'target is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of a history table.';
    END IF;
    SELECT * INTO def FROM scd2.definitions d WHERE d.target = create_views.target;
    IF NOT FOUND THEN
        RAISE EXCEPTION '"%" has no definition', target
            USING ERRCODE = 'undefined_object', HINT = 'Call scd2.define first.';
    END IF;
    SELECT * INTO class FROM pg_class c WHERE c.oid = target;
    IF NOT pg_has_role(class.relowner, 'MEMBER') THEN
        RAISE EXCEPTION 'must be owner of target "%"', class.relname
            USING ERRCODE = 'insufficient_privilege',
                  HINT = format('Only a role that can SET ROLE to %s may change it.', class.relowner::regrole);
    END IF;
    IF octet_length(class.relname || '_current') > current_setting('max_identifier_length')::int THEN
        RAISE EXCEPTION 'the name "%_current" is too long', class.relname
            USING ERRCODE = 'name_too_long', HINT = 'Give the target a shorter name.';
    END IF;

    view_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_current');
    as_of_name := format('%s.%I', class.relnamespace::regnamespace, class.relname || '_as_of');
    -- A superuser could replace a third role's object, and would then hand it to the target's owner.
    SELECT o.name INTO in_the_way
    FROM (SELECT view_name, c.relowner FROM pg_class c WHERE c.oid = to_regclass(view_name)
          UNION ALL
          SELECT as_of_name, p.proowner FROM pg_proc p
          WHERE p.oid = to_regprocedure(as_of_name || '(timestamptz)')) o (name, owner)
    WHERE NOT pg_has_role(class.relowner, o.owner, 'USAGE');
    IF FOUND THEN
        RAISE EXCEPTION '% exists, and does not belong to the owner of target "%"', in_the_way, class.relname
            USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename it, or change its owner.';
    END IF;

    valid_from := quote_ident(def.column_names ->> 'valid_from');
    valid_to := quote_ident(def.column_names ->> 'valid_to');
    IF def.column_names ? 'is_deleted' THEN
        is_live := format('%I::boolean IS NOT TRUE', def.column_names ->> 'is_deleted');
    END IF;

    -- A domain, however deeply nested, has the output function of its base type.
    SELECT t.typoutput = 'timestamptz_out'::regproc INTO has_zone
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = target AND a.attname = def.column_names ->> 'valid_from';
    IF has_zone THEN
        open_from := coalesce(scd2.to_timestamptz(def.valid_to_current, def.time_zone)::text, open_from);
    ELSE
        open_from := coalesce(def.valid_to_current, open_from);
        instant := format('($1 AT TIME ZONE %L)', def.time_zone);
    END IF;

    EXECUTE format(
        'CREATE OR REPLACE VIEW %1$s WITH (security_invoker) AS
         SELECT * FROM %2$s WHERE (%3$s IS NULL OR %3$s >= %4$L) AND %5$s',
        view_name, target, valid_to, open_from, is_live);
    -- The planner inlines only a plain SQL function that is not strict and has no SET clause.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION %s(timestamptz) RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL SAFE AS %L',
        as_of_name, target,
        format('SELECT * FROM %1$s WHERE %2$s OPERATOR(pg_catalog.<=) %4$s'
               ' AND (%3$s IS NULL OR %3$s OPERATOR(pg_catalog.>) %4$s OR %3$s OPERATOR(pg_catalog.>=) %5$L) AND %6$s',
               target, valid_from, valid_to, instant, open_from, is_live));

    EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, format('the current versions in %s', target));
    EXECUTE format('COMMENT ON FUNCTION %s(timestamptz) IS %L', as_of_name,
                   format('the versions in %s that are valid at an instant', target));
    EXECUTE format('ALTER VIEW %s OWNER TO %s', view_name, class.relowner::regrole);
    EXECUTE format('ALTER FUNCTION %s(timestamptz) OWNER TO %s', as_of_name, class.relowner::regrole);
END $$;

COMMENT ON FUNCTION scd2.create_views IS 'creates the view <target>_current and the function <target>_as_of';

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
    force boolean DEFAULT false
) RETURNS regclass
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_define';

COMMENT ON FUNCTION scd2.define IS 'creates or adopts a history table, and stores its definition';

CREATE FUNCTION scd2.diff(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL
) RETURNS TABLE (action text, version anyelement, stored anyelement)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_diff';

COMMENT ON FUNCTION scd2.diff IS 'what scd2.merge would write';

CREATE FUNCTION scd2.forget(target regclass) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_forget';

COMMENT ON FUNCTION scd2.forget IS 'drops a definition, and leaves the table';

CREATE FUNCTION scd2.forget_dropped() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped  oid[];
    journals regclass[];
    orphan   regclass;
BEGIN
    SELECT array_agg(objid) INTO dropped FROM pg_event_trigger_dropped_objects()
    WHERE classid = 'pg_class'::regclass AND objsubid = 0 AND object_type = 'table';
    -- The second case is a DROP OWNED or DROP SCHEMA that takes the extension's tables too.
    IF dropped IS NULL OR to_regclass('scd2.targets') IS NULL THEN
        RETURN;
    END IF;

    -- An earlier drop may have been missed, and that OID may now be anybody's table.
    SELECT array_agg(t.journal) INTO journals FROM scd2.targets t
    WHERE target = ANY (dropped)
      AND ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.journal) @> '{run_id,change,position}';

    -- A run that holds a row here is waiting for the dropped table, so waiting for it would
    -- deadlock. Such a row is hidden by the views, and removed by a later scd2.define.
    WITH gone AS (
        DELETE FROM scd2.targets
        WHERE target IN (SELECT target FROM scd2.targets WHERE target = ANY (dropped) FOR UPDATE SKIP LOCKED)
        RETURNING target
    )
    DELETE FROM scd2.runs WHERE target IN (SELECT target FROM gone);

    -- A dump could not restore the name of a journal that is gone.
    UPDATE scd2.targets t SET journal = NULL
    WHERE t.journal = ANY (dropped) AND EXISTS (SELECT FROM pg_class c WHERE c.oid = t.target);

    FOREACH orphan IN ARRAY coalesce(journals, '{}') LOOP
        EXECUTE format('DROP TABLE %s', orphan);
    END LOOP;
END $$;

CREATE EVENT TRIGGER scd2_forget_dropped ON sql_drop EXECUTE FUNCTION scd2.forget_dropped();
ALTER EVENT TRIGGER scd2_forget_dropped ENABLE ALWAYS;

COMMENT ON FUNCTION scd2.forget_dropped IS 'internal: drops the definition and the journal of a dropped target';
COMMENT ON EVENT TRIGGER scd2_forget_dropped IS 'drops the definition and the journal of a dropped target';

CREATE PROCEDURE scd2.merge(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL,
    as_of scd2.instant DEFAULT NULL,
    full_refresh boolean DEFAULT false,
    force boolean DEFAULT false
)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_merge';

COMMENT ON PROCEDURE scd2.merge IS 'merges a range of the source, or whatever is new, into the target';

CREATE PROCEDURE scd2.repair(target regclass)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_repair';

COMMENT ON PROCEDURE scd2.repair IS 'drops exact duplicates and empty intervals, and closes overlaps';

CREATE FUNCTION scd2.row_image(record) RETURNS jsonb
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'scd2_row_image';

COMMENT ON FUNCTION scd2.row_image IS 'internal: a row as an undo journal keeps it';

CREATE FUNCTION scd2.run_on_shard(task text, target regclass, sources regclass[], job jsonb)
RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scd2_run_on_shard';

COMMENT ON FUNCTION scd2.run_on_shard IS 'internal: the part of a call that one Citus shard does';

CREATE FUNCTION scd2.snapshot_range(
    target anyelement,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    prune boolean DEFAULT false,
    key_filter text DEFAULT NULL
) RETURNS SETOF anyelement
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_snapshot_range';

COMMENT ON FUNCTION scd2.snapshot_range IS 'the versions of a range, as they stand after merging it';

CREATE PROCEDURE scd2.undo(target regclass)
LANGUAGE c AS 'MODULE_PATHNAME', 'scd2_undo';

COMMENT ON PROCEDURE scd2.undo IS 'takes back the latest run that wrote';

CREATE FUNCTION scd2.verify(
    target regclass,
    against_source boolean DEFAULT false
) RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'scd2_verify';

COMMENT ON FUNCTION scd2.verify IS 'lists what is wrong with a history';

CREATE FUNCTION scd2.versions(
    chain anyarray,
    updated_at text,
    time_zone text DEFAULT 'UTC'
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'scd2_versions';

COMMENT ON FUNCTION scd2.versions IS 'the versions in an array from scd2.chain_agg';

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

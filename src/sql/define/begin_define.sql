-- The rules of scd2.define are in this folder, once for both editions. An edition's scd2_engine.define calls these
-- steps, and between them does what needs its engine or its catalog:
--
--   begin_define     as the caller: completes the options, and finds the target
--       the edition takes the target's turn, becomes its owner, and opens the source
--   vet_definition   checks the options against the source, and creates the target if need be
--   fit_columns      judges each change of an option, and adds or renames bookkeeping columns
--       the edition follows the source's columns, and saves the definition
--   fit_rows         checks the stored rows, and rewrites their ends and flags
--       the edition fills new bookkeeping columns, adopts and restates the rows, and saves the state
CREATE FUNCTION scd2_engine.begin_define(target text, given jsonb, force boolean, session jsonb,
                                         OUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    utc     CONSTANT text := '^(etc/)?(utc|uct|gmt([-+]?0)?|zulu|universal|greenwich)$|^<[+]00>';
    parts   text[];
    schemas name[];
    labels  text[];
    schema  text;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        PERFORM scd2_engine.fail('read_only_sql_transaction', 'cannot execute scd2.define in a read-only transaction',
                                 'Call it on the primary, in a transaction that may write. scd2.diff works here.');
    ELSIF NOT has_function_privilege('scd2.define'::text::regproc, 'EXECUTE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for function define';
    ELSIF target IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.');
    END IF;
    parts := scd2_engine.parse_relation('target', target);
    draft.name := parts[cardinality(parts)];
    draft.force := force IS TRUE;
    draft.is_whole := (given ->> 'is_whole')::boolean;
    -- The option takes no bare offset, but the session's is in force, and keeps its meaning in the full POSIX form.
    draft.session_zone := CASE WHEN session ->> 'time_zone' ~* utc THEN 'UTC'
                               ELSE regexp_replace(session ->> 'time_zone', '^[A-Za-z]*(?=[-+0-9:]+$)',
                                                   '<fixed-offset>') END;
    draft.target := scd2_engine.find_relation(parts, session ->> 'search_path');
    SELECT nullif(t.options, '{}'), t.state ->> 'has_rows' = '1' INTO draft.before, draft.had_rows
    FROM scd2.targets t WHERE t.target = draft.target;

    draft.given := jsonb_strip_nulls(given) - 'is_whole';
    IF draft.given ? 'source' THEN
        labels := ARRAY(SELECT scd2_engine.qualified(scd2_engine.find_source(item, session ->> 'search_path'))
                        FROM unnest(scd2_engine.parse_list('source', given ->> 'source')) item);
        PERFORM scd2_engine.fail('duplicate_object', format('source lists %s twice', label), 'List each relation once.')
        FROM unnest(labels) label GROUP BY label HAVING count(*) > 1;
        draft.given := draft.given || jsonb_build_object('source', array_to_string(labels, ', '));
    END IF;
    draft.options := scd2_engine.complete_options(draft, draft.before);
    PERFORM scd2_engine.end_capture(draft.target) WHERE draft.before ? 'context' AND NOT draft.options ? 'context';

    -- The path is saved with $user resolved, and with pg_temp last, where it can hide nothing.
    schemas := scd2_engine.value_under(session ->> 'search_path',
                                       'SELECT pg_catalog.current_schemas(false)')::name[];
    draft.options := draft.options || session - 'time_zone' || jsonb_build_object('search_path', scd2_engine.name_list(
        ARRAY(SELECT s FROM unnest(schemas) s WHERE s !~ '^pg_(toast_)?temp_') || 'pg_temp'::name));

    IF draft.target IS NOT NULL THEN
        RETURN;
    END IF;
    schema := coalesce(parts[cardinality(parts) - 1], scd2_engine.value_under(session ->> 'search_path',
                                                                              'SELECT pg_catalog.current_schema()'));
    IF schema IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = 'no schema has been selected to create in';
    ELSIF schema <> 'pg_temp' AND to_regnamespace(quote_ident(schema)) IS NULL THEN
        PERFORM scd2_engine.fail('invalid_schema_name', format('schema "%s" does not exist', schema),
                                 'Create it first. scd2.define creates only the table.');
    END IF;
    draft.new_name := format('%I.%I', schema, draft.name);
END $$;

COMMENT ON FUNCTION scd2_engine.begin_define IS 'internal: the first step of scd2.define';

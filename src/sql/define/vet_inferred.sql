-- Whether each part of a source is known to hold at most one row for each key.
CREATE FUNCTION scd2_engine.has_one_row_per_key(draft scd2_engine.draft) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source scd2_engine.source_outline := draft.source;
    plan   jsonb;
BEGIN
    IF (SELECT bool_and(EXISTS (SELECT FROM scd2_engine.unique_columns(relation) u WHERE u.names <@ source.key))
        FROM scd2_engine.named_relations(draft.options ->> 'source') relation) THEN
        RETURN true;
    ELSIF cardinality(source.labels) > 1 OR scd2_engine.roles_of(draft.options) ? 'source' THEN
        RETURN false;
    END IF;
    -- Citus passes a plain join on to the shards, whose planner drops it as below.
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        plan := scd2_engine.value_under(draft.options ->> 'search_path', format(
            'EXPLAIN (COSTS OFF, FORMAT JSON) SELECT 1 FROM (SELECT %1$s FROM %2$s) keys LEFT JOIN %2$s USING (%1$s)',
            scd2_engine.name_list(source.key), source.first_part))::jsonb;
        IF plan @? '$.**."Distributed Query"' THEN
            RETURN NOT plan @? '$.**."Join Type"' AND plan @? '$.**."Relation Name"';
        END IF;
    END IF;
    -- The planner sees through views and queries: it drops a left join whose columns are not used only if no key can
    -- have two rows. A query that reads no table says nothing about the rows to come.
    plan := scd2_engine.value_under(draft.options ->> 'search_path', format(
        'EXPLAIN (COSTS OFF, FORMAT JSON) WITH scd2_keys AS MATERIALIZED (SELECT %1$s FROM %2$s) '
        'SELECT FROM scd2_keys LEFT JOIN %2$s USING (%1$s)', scd2_engine.name_list(source.key), source.first_part)
    )::jsonb;
    RETURN plan #>> '{0,Plan,Node Type}' = 'CTE Scan' AND plan @? '$.**."Relation Name"';
END $$;

-- Refuses to take an overwritten table for a log, and names what was inferred.
CREATE FUNCTION scd2_engine.vet_inferred(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    inferred jsonb := scd2_engine.options_of_origin(draft.options, 'inferred');
    is_known boolean := draft.had_rows AND draft.before @> jsonb_build_object('strategy', 'log',
                                                                              'key', draft.options -> 'key');
    news     text;
BEGIN
    IF inferred ->> 'strategy' = 'log' AND is_known IS NOT TRUE THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'the source has one row for each key, so it is no log',
            CASE WHEN inferred ? 'key'
                 THEN format('If %s only numbers its rows, give key. Otherwise give ', draft.options ->> 'key')
                 ELSE 'Give ' END
            || 'strategy => ''timestamp'' if updated_at moves with each change, ''check'' to compare the columns, '
               '''capture'' to record each change by triggers, '
               '''dumps'' if the source is refilled with a full copy for each run, or ''log'' if with new changes.',
            'Read as a log, it would show no deletions.')
        WHERE scd2_engine.has_one_row_per_key(draft);
    END IF;

    SELECT string_agg(format('%s => %L', o.name, inferred ->> o.name), ', ' ORDER BY o.ordinality) INTO news
    FROM scd2_engine.options() WITH ORDINALITY o
    WHERE inferred ? o.name AND draft.before -> o.name IS DISTINCT FROM inferred -> o.name;
    IF news IS NOT NULL THEN
        RAISE NOTICE '%: inferred %', draft.name, news;
    END IF;
END $$;

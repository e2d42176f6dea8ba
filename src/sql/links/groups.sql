-- Which facts are looked up, and how.

-- Readies the planner for the join of facts to versions. The caller takes both settings back.
CREATE FUNCTION scd2_engine.enter_join() RETURNS text LANGUAGE sql STABLE AS $$
    -- Statistics from before a look-up could suggest a loop, which is quadratic.
    SELECT set_config('enable_nestloop', 'off', true)
        -- A join in batches would write the facts out of their order. PostgreSQL checks a foreign key with this memory.
        || set_config('work_mem', greatest(
               pg_size_bytes(current_setting('work_mem')),
               pg_size_bytes(current_setting('maintenance_work_mem')) / current_setting('hash_mem_multiplier')::float8
           )::bigint / 1024 || 'kB', true)
$$;

-- Runs a link's SQL, and returns its first value if "is_query". A run's settings for the planner do not suit it, and
-- an error's context would quote it.
CREATE FUNCTION scd2_engine.run_for_link(plan scd2_engine.link_plan, statement text, is_query boolean,
                                         joins boolean DEFAULT false, OUT value text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = ISO SET IntervalStyle = postgres
SET standard_conforming_strings = on SET array_nulls = on SET transform_null_equals = off SET jit = off
SET enable_seqscan = on SET enable_hashjoin = on SET enable_mergejoin = on SET enable_nestloop = on
SET enable_material = on AS $$
DECLARE
    detail text;
    hint   text;
    memory text := current_setting('work_mem');
BEGIN
    PERFORM scd2_engine.enter_join() WHERE joins;
    PERFORM scd2_engine.enter_link(plan.settings);
    IF is_query THEN
        EXECUTE statement INTO value;
    ELSE
        EXECUTE statement;
    END IF;
    PERFORM pg_catalog.set_config('work_mem', memory, true) WHERE joins;
EXCEPTION WHEN integrity_constraint_violation OR data_exception OR syntax_error_or_access_rule_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    PERFORM scd2_engine.fail(SQLSTATE,
        format('cannot look up the facts in table "%s": %s', scd2_engine.table_name(plan.facts), SQLERRM),
        CASE WHEN hint <> '' THEN hint
             WHEN SQLSTATE IN ('23502', '23503')
             THEN 'A fact without a version gets NULL, or the link''s "unknown", which the table must allow.'
             ELSE 'scd2.links shows the table''s links, and scd2.unlink removes one.' END,
        nullif(detail, ''));
END $$;

-- Whether a join is the better way to look up some facts. It reads the whole target, and compares each fact with all
-- versions of its key, but is the faster where the facts are many and the versions few.
CREATE FUNCTION scd2_engine.join_is_better(plan scd2_engine.link_plan, facts scd2_engine.fact_group) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- About one fact for every four versions.
    many bigint := (SELECT greatest(1000, sum(pg_relation_size(p)) / 400)
                    FROM unnest(scd2_engine.parts_of(plan.target)) p);
BEGIN
    IF scd2_engine.run_for_link(plan, format('SELECT 1 FROM %s, %s WHERE %s OFFSET %s LIMIT 1',
                                             plan.fact_item, facts.keys, facts.picks, many), true) IS NULL THEN
        RETURN false;
    END IF;
    RETURN scd2_engine.run_for_link(plan, format(
        'SELECT 1 FROM %s GROUP BY %s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 100 LIMIT 1',
        scd2_engine.qualified_name(plan.target), scd2_engine.name_list(plan.key_names)), true) IS NULL;
END $$;

-- The facts that "filter" picks, whose key has NULLs where "nulls" says. "keys" is as for fact_groups.
CREATE FUNCTION scd2_engine.fact_group(plan scd2_engine.link_plan, nulls boolean[], keys text, filter text,
                                       OUT facts scd2_engine.fact_group)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A probe that goes by the written key cannot be planned before the join that picks the facts.
    sought text[] := CASE WHEN keys IS NULL THEN plan.sought_keys ELSE plan.written END;
    stored text;
BEGIN
    facts.keys := coalesce(keys, '(SELECT) "scd2 written"');
    facts.picks := filter;
    FOR i IN 1 .. cardinality(nulls) LOOP
        stored := format('"scd2 key %s"', i);
        -- IS NULL would also take a row whose fields are NULL.
        facts.picks := concat_ws(' AND ', facts.picks, CASE
            WHEN nulls[i] THEN plan.fact_keys[i] || ' IS NOT DISTINCT FROM NULL'
            WHEN keys IS NULL THEN plan.fact_keys[i] || ' IS DISTINCT FROM NULL'
            ELSE scd2_engine.equals_sql(plan.fact_keys[i], plan.picking[i], plan.key_types[i]) END,
            CASE WHEN nulls[i] AND keys IS NOT NULL THEN format('"scd2 written %s" IS NULL', i) END);
        facts.same_key := concat_ws(' AND ', facts.same_key, CASE
            WHEN nulls[i] THEN stored || ' IS NOT DISTINCT FROM NULL'
            ELSE scd2_engine.equals_sql(stored, sought[i], plan.key_types[i]) END);
        facts.ordering := concat(facts.ordering, CASE WHEN nulls[i] THEN stored || ' DESC, ' END);
    END LOOP;
END $$;

-- The facts that a condition picks, in groups. Unless "keys" is NULL, they are only those of the keys in that FROM
-- item, which has the columns "scd2 written N".
CREATE FUNCTION scd2_engine.fact_groups(plan scd2_engine.link_plan, keys text, filter text)
RETURNS SETOF scd2_engine.fact_group
LANGUAGE plpgsql ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tests    text[] := ARRAY(SELECT k || ' IS NOT DISTINCT FROM NULL'
                             FROM unnest(CASE WHEN keys IS NULL THEN plan.fact_keys ELSE plan.written END) k);
    survey   text := 'SELECT pg_catalog.array_agg(DISTINCT ARRAY[%s]) FROM %s WHERE %s';
    may_join boolean := true;
    is_blank boolean := false;
    patterns boolean[];
    nulls    boolean[];
    facts    scd2_engine.fact_group;
BEGIN
    IF keys IS NULL THEN
        -- Facts that were just loaded mostly have whole keys and no values, which one scan shows.
        is_blank := scd2_engine.run_for_link(plan, format('SELECT 1 FROM %s WHERE %s AND (%s OR %s) LIMIT 1',
            plan.fact_item, filter, plan.is_known, array_to_string(tests, ' OR ')), true) IS NULL;
        IF NOT is_blank THEN
            patterns := scd2_engine.run_for_link(plan, format(survey, array_to_string(tests, ', '), plan.fact_item,
                format('%s AND (%s)', filter, array_to_string(tests, ' OR '))), true)::boolean[];
        END IF;
        patterns := patterns || array_fill(false, ARRAY[1, cardinality(tests)]);
    ELSE
        patterns := scd2_engine.run_for_link(plan, format(survey, array_to_string(tests, ', '), keys, 'true'),
                                             true)::boolean[];
        -- For a few keys it does not pay to count their facts.
        may_join := scd2_engine.run_for_link(plan, format('SELECT 1 FROM %s OFFSET 100', keys), true) IS NOT NULL;
    END IF;
    IF patterns IS NULL THEN
        RETURN;
    END IF;

    FOREACH nulls SLICE 1 IN ARRAY patterns LOOP
        facts := scd2_engine.fact_group(plan, nulls, keys, filter);
        facts.is_blank := is_blank;
        facts.joins := NOT plan.has_index
                       OR may_join AND false = ANY (nulls) AND scd2_engine.join_is_better(plan, facts);
        RETURN NEXT facts;
    END LOOP;
END $$;

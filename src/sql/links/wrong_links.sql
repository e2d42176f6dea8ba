-- The rows of scd2.verify for a target's links: one for each link and key with wrong facts.

-- Those of one group of facts.
CREATE FUNCTION scd2_engine.wrong_facts(plan scd2_engine.link_plan, facts scd2_engine.fact_group)
RETURNS TABLE (key jsonb, earliest timestamptz, wrong bigint)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = ISO SET IntervalStyle = postgres
SET jit = off SET enable_nestloop = on AS $$
-- @plpgsql_check_options: extra_warnings = off
DECLARE
    query text := format($sql$
        SELECT pg_catalog.jsonb_build_object(%s), pg_catalog.min(%s)::pg_catalog.timestamptz, pg_catalog.count(*)
        %s GROUP BY 1 ORDER BY 1$sql$,
        (SELECT string_agg(format('%L, %s', name, value), ', ')
         FROM unnest(plan.key_names, plan.fact_keys) k (name, value)),
        plan.instant, scd2_engine.wrong_facts_sql(plan, facts));
BEGIN
    PERFORM set_config('enable_nestloop', 'off', true) WHERE facts.joins;
    PERFORM scd2_engine.enter_link(plan.settings);
    RETURN QUERY EXECUTE query;
END $$;

-- A link's SQL is the code of the two owners, so no other role runs it unasked.
CREATE FUNCTION scd2_engine.wrong_links(target regclass)
RETURNS TABLE (problem text, key jsonb, valid_from timestamptz, detail text)
LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(c.relowner) FROM pg_class c WHERE c.oid = target);
    link  scd2_engine.link;
    plan  scd2_engine.link_plan;
    cause text;
BEGIN
    FOREACH link IN ARRAY scd2_engine.links_of(target) LOOP
        CONTINUE WHEN scd2_engine.facts_of(link) IS NULL;
        IF current_user NOT IN (owner, link.owner) THEN
            RAISE NOTICE 'the link from table "%" is not checked', link.table_name
                USING HINT = format('Call scd2.verify as role "%s" for that.', owner);
            CONTINUE;
        END IF;
        BEGIN
            PERFORM scd2_engine.require_updatable(link) WHERE current_user = owner;
            plan := scd2_engine.plan_link(target, link);
            RETURN QUERY
                SELECT 'wrong_link', w.key, w.earliest,
                       format('%s of table "%s" %s the wrong %s.',
                              CASE w.wrong WHEN 1 THEN 'One row' ELSE w.wrong || ' rows' END, link.table_name,
                              CASE w.wrong WHEN 1 THEN 'has' ELSE 'have' END, plan.columns) COLLATE "default"
                FROM scd2_engine.fact_groups(plan, NULL, 'true') g, scd2_engine.wrong_facts(plan, g) w;
        EXCEPTION WHEN syntax_error_or_access_rule_violation OR object_not_in_prerequisite_state OR data_exception THEN
            GET STACKED DIAGNOSTICS cause = PG_EXCEPTION_DETAIL;
            RETURN QUERY SELECT 'wrong_link', NULL::jsonb, NULL::timestamptz,
                                rtrim(format('%s%s. %s', upper(left(SQLERRM, 1)), substr(SQLERRM, 2), cause));
        END;
    END LOOP;
END $$;

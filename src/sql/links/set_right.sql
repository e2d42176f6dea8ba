-- Finds the facts that are wrong, and sets them right.

-- A FROM item for a fact's version, or for a row of NULLs if it has none. It costs one probe of the target's index.
CREATE FUNCTION scd2_engine.probed_version_sql(plan scd2_engine.link_plan, facts scd2_engine.fact_group) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        (SELECT) "scd2 one"
        LEFT JOIN (SELECT * FROM (%1$s) "scd2 versions"
                   WHERE %2$s AND "scd2 from" OPERATOR(pg_catalog.<=) %3$s
                   ORDER BY %4$s"scd2 from" DESC LIMIT 1) "scd2 version"
        ON ("scd2 until" OPERATOR(pg_catalog.>) %3$s) IS NOT FALSE$sql$,
        plan.versions, facts.same_key, plan.instant, facts.ordering)
$$;

-- A FROM item for all versions, and the condition that one is a fact's.
CREATE FUNCTION scd2_engine.joined_version_sql(plan scd2_engine.link_plan, facts scd2_engine.fact_group,
                                               OUT item text, OUT matches text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('(%s) "scd2 version"', plan.versions),
           format('%1$s AND "scd2 from" OPERATOR(pg_catalog.<=) %2$s '
                  'AND ("scd2 until" OPERATOR(pg_catalog.>) %2$s) IS NOT FALSE', facts.same_key, plan.instant)
$$;

-- FROM and WHERE for the wrong facts of a group.
CREATE FUNCTION scd2_engine.wrong_facts_sql(plan scd2_engine.link_plan, facts scd2_engine.fact_group) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    joined record := scd2_engine.joined_version_sql(plan, facts);
BEGIN
    IF facts.joins THEN
        RETURN format('FROM %s CROSS JOIN %s LEFT JOIN %s ON %s WHERE %s AND (%s)',
                      plan.fact_item, facts.keys, joined.item, joined.matches, facts.picks, plan.is_wrong);
    END IF;
    RETURN format('FROM %s, %s WHERE %s AND (SELECT %s FROM %s)', plan.fact_item, facts.keys, facts.picks,
                  plan.is_wrong, scd2_engine.probed_version_sql(plan, facts));
END $$;

-- The statements that set a group right. None joins the facts to themselves, so a row that another session has just
-- changed is judged as it is now.
CREATE FUNCTION scd2_engine.set_right_sql(plan scd2_engine.link_plan, facts scd2_engine.fact_group) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    head   text := format('UPDATE %s SET (%s) =', plan.fact_item, plan.columns);
    joined record := scd2_engine.joined_version_sql(plan, facts);
BEGIN
    IF facts.joins THEN
        RETURN CASE WHEN NOT facts.is_blank THEN ARRAY[
            format('%s ROW(%s) FROM %s WHERE %s AND (%s) AND NOT EXISTS (SELECT FROM %s WHERE %s)',
                   head, plan.unknowns, facts.keys, facts.picks, plan.is_known, joined.item, joined.matches)] END
            || format('%s ROW(%s) FROM %s, %s WHERE %s AND %s AND (%s)',
                      head, plan.wanted, facts.keys, joined.item, facts.picks, joined.matches, plan.is_wrong);
    END IF;
    RETURN ARRAY[format('%s (SELECT %s FROM %s) FROM %s WHERE %s AND (SELECT %s FROM %3$s)', head, plan.wanted,
                        scd2_engine.probed_version_sql(plan, facts), facts.keys, facts.picks, plan.is_wrong)];
END $$;

-- Sets the facts of a link right. "keys" and "filter" are as for fact_groups.
CREATE FUNCTION scd2_engine.set_right(plan scd2_engine.link_plan, keys text, filter text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts     oid[] := scd2_engine.parts_of(plan.facts);
    may_skip  boolean := row_security_active(plan.facts)
                         OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (parts) AND tgtype & 19 = 19)
                         OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = plan.facts AND ev_type = '2');
    facts     scd2_engine.fact_group;
    statement text;
BEGIN
    FOR facts IN SELECT * FROM scd2_engine.fact_groups(plan, keys, filter) LOOP
        FOREACH statement IN ARRAY scd2_engine.set_right_sql(plan, facts) LOOP
            PERFORM scd2_engine.run_for_link(plan, statement, false, facts.joins);
        END LOOP;
        IF may_skip AND scd2_engine.run_for_link(
            plan, format('SELECT 1 %s LIMIT 1', scd2_engine.wrong_facts_sql(plan, facts)), true,
            facts.joins) IS NOT NULL
        THEN
            PERFORM scd2_engine.fail('triggered_action_exception',
                format('facts in table "%s" could not be set right', scd2_engine.table_name(plan.facts)),
                'Have it let the linked columns change, or call scd2.unlink.',
                'A trigger, a rule or a policy kept them as they were.');
        END IF;
    END LOOP;
END $$;

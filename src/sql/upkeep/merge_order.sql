-- The targets whose names match a pattern of scd2.merge_all, in the order of their names.
CREATE FUNCTION scd2_engine.targets_like(pattern text) RETURNS TABLE (target regclass, owner regrole)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.target, c.relowner
    FROM scd2.targets t JOIN pg_class c ON c.oid = t.target JOIN pg_namespace n ON n.oid = c.relnamespace
    -- Evidence has a definition only so that its run can be replayed.
    WHERE NOT t.state ? 'replay' AND NOT pg_is_other_temp_schema(n.oid)
      AND (n.nspname || '.' || c.relname LIKE pattern OR format('%I.%I', n.nspname, c.relname) LIKE pattern)
    ORDER BY n.nspname, c.relname
$$;

-- Fails a call of scd2.merge_all that had to pass over targets which its caller would expect it to merge: those of the
-- roles that it can become. Only the portable edition has any, since the owner's SQL could take back a SET ROLE.
CREATE FUNCTION scd2_engine.refuse_passed_over(pattern text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('insufficient_privilege',
        format('could not merge the targets of other roles: %s', string_agg(t.target::text, ', ')),
        format('Call scd2.merge_all as each owner (%s). To leave their targets to them, pass own_only => true.',
               string_agg(DISTINCT t.owner::text, ', ')),
        'In the portable edition, only its owner may merge a target. Your own are committed.')
    FROM scd2_engine.targets_like(pattern) t
    WHERE scd2_engine.may_become(t.owner) AND NOT scd2_engine.may_act_as(t.owner)
    HAVING count(*) > 0;
END $$;

-- The targets of scd2.merge_all, each after those that it reads.
CREATE FUNCTION scd2_engine.merge_order(pattern text, own_only boolean DEFAULT false)
RETURNS TABLE (target regclass, name text, upstream regclass[], is_distributed boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    waiting     regclass[];
    readers     regclass[];  -- with "inputs", the pairs of a target and one that it reads
    inputs      regclass[];
    ready       regclass[];
    circle      regclass[];
    distributed regclass[] := '{}'::regclass[];
BEGIN
    waiting := ARRAY(SELECT t.target FROM scd2_engine.targets_like(pattern) t
                     WHERE CASE WHEN own_only THEN pg_get_userbyid(t.owner) = current_user
                                ELSE scd2_engine.may_act_as(t.owner) END);
    SELECT array_agg(u.target), array_agg(u.upstream) INTO readers, inputs FROM scd2_engine.upstream_targets(waiting) u;
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT logicalrelid FROM %s)', to_regclass('pg_catalog.pg_dist_partition'))
            INTO distributed;
    END IF;

    WHILE waiting <> '{}' LOOP
        ready := ARRAY(SELECT w FROM unnest(waiting) w
                       WHERE w NOT IN (SELECT e.reader FROM unnest(readers, inputs) e (reader, input)
                                       WHERE e.input = ANY (waiting)));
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
                USING ERRCODE = 'invalid_recursion',
                      HINT = 'Change one of their sources, or give a pattern that leaves one out.';
        END IF;
        RETURN QUERY
            SELECT r, r::text,
                   ARRAY(SELECT e.input FROM unnest(readers, inputs) e (reader, input) WHERE e.reader = r),
                   r = ANY (distributed)
            FROM unnest(ready) r;
        waiting := ARRAY(SELECT w FROM unnest(waiting) w WHERE w <> ALL (ready));
    END LOOP;
END $$;

-- How facts follow whatever writes their target.
--
-- A writer calls lock_links before it writes, and follow_links afterwards, both as the target's owner. The second call
-- belongs in the writing statement, so that it comes before the checks of foreign keys. Deferring those is no way,
-- since that is an error in a call by another role than the owner.

-- Takes all of some locks, and never waits for one while it holds another. A load may hold them in any order.
CREATE FUNCTION scd2_engine.lock_together(commands text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    awaited text := commands[1];
    command text;
BEGIN
    LOOP
        command := NULL;
        BEGIN
            EXECUTE awaited;
            FOREACH command IN ARRAY commands LOOP
                EXECUTE command || ' NOWAIT';
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            -- That was lock_timeout.
            IF command IS NULL THEN
                RAISE;
            END IF;
            awaited := command;
        END;
    END LOOP;
END $$;

-- Waits for the loads of a target's facts, and keeps new ones out until the transaction ends. So a run sees the facts
-- of a load, or that load's look-up sees the run. A lock that only scd2.look_up took would deadlock with a load that
-- has already changed a fact.
CREATE FUNCTION scd2_engine.lock_links(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link   scd2_engine.link;
    tables regclass[];
BEGIN
    FOREACH link IN ARRAY scd2_engine.links_of(target) LOOP
        CONTINUE WHEN scd2_engine.facts_of(link) IS NULL;
        PERFORM scd2_engine.require_agreed(target, link), scd2_engine.require_updatable(link),
                scd2_engine.require_fresh_snapshots(link.table_name);
        tables := tables || scd2_engine.facts_of(link);
    END LOOP;
    IF tables IS NOT NULL THEN
        -- A partition that the owner may not lock by its name is locked through its table.
        PERFORM scd2_engine.lock_together(ARRAY(
            SELECT format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', item)
            FROM (SELECT 1, 'ONLY ' || c.oid::regclass
                  FROM unnest(tables) t, pg_class c
                  WHERE c.oid = ANY (scd2_engine.parts_of(t)) AND c.relkind IN ('r', 'p')
                    AND has_table_privilege(c.oid, 'UPDATE') AND has_schema_privilege(c.relnamespace, 'USAGE')
                  UNION SELECT 2, t::text FROM unnest(tables) t) locks (step, item)
            ORDER BY step, item));
    END IF;
EXCEPTION WHEN undefined_table THEN
    -- It was dropped during the wait.
    PERFORM scd2_engine.lock_links(target);
END $$;

-- A query for a FROM item that lists the keys which another query gives. The planner then knows their number, and they
-- outlast their rows. Its result is NULL if they are so many that all facts may as well be read.
CREATE FUNCTION scd2_engine.listed_keys_sql(keys text, width int) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        SELECT pg_catalog.format(%L, %s)
        FROM (SELECT DISTINCT %s FROM (%s) given (%s) LIMIT 100001) listed
        HAVING pg_catalog.count(*) OPERATOR(pg_catalog.<=) 100000$sql$,
        format('ROWS FROM (%s) "scd2 written" (%s)', string_agg('pg_catalog.unnest(%L::pg_catalog.text[])', ', '),
               string_agg(format('"scd2 written %s"', n), ', ')),
        string_agg(format('pg_catalog.array_agg(k%s)', n), ', '),
        string_agg(format('k%s::pg_catalog.text COLLATE pg_catalog."C"', n), ', '),
        keys, string_agg('k' || n, ', '))
    FROM generate_series(1, width) n
$$;

-- Sets the facts of some keys right. "keys" is a query for the columns of the key, or NULL for all keys. It returns
-- true, so that it can be a condition of the writing statement.
CREATE FUNCTION scd2_engine.follow_links(target regclass, keys text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    links  scd2_engine.link[] := scd2_engine.links_of(target);
    link   scd2_engine.link;
    listed text;
BEGIN
    IF cardinality(links) > 0 AND keys IS NOT NULL THEN
        EXECUTE scd2_engine.listed_keys_sql(keys, cardinality((scd2.stored_form(target)).key)) INTO listed;
    END IF;
    FOREACH link IN ARRAY links LOOP
        IF scd2_engine.facts_of(link) IS NULL THEN
            RAISE NOTICE 'the linked table "%" does not exist', link.table_name
                USING HINT = format('Call scd2.look_up when it is back. If it is renamed or gone for good, '
                                    'CALL scd2.unlink(%L).', format('%I.%I', link.schema_name, link.table_name));
        ELSE
            PERFORM scd2_engine.require_updatable(link);
            PERFORM scd2_engine.set_right(scd2_engine.plan_link(target, link), listed, 'true');
        END IF;
    END LOOP;
    RETURN true;
END $$;

-- For a writer that goes through as_owner, and whose statement ends with an aggregate over the rows that it wrote.
-- Locks the facts, notes the keys of a query, and returns the clause to append, which is empty without links.
CREATE FUNCTION scd2_engine.follow_clause(target regclass, keys text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cardinality(scd2_engine.links_of(target)) = 0 THEN
        RETURN '';
    END IF;
    PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.lock_links(%L)', target::oid));
    RETURN format(' HAVING scd2_engine.follow_links(%L, %L)', target::oid, 'SELECT * FROM ' || scd2_engine.as_owner(
        target, scd2_engine.listed_keys_sql(keys, cardinality((scd2.stored_form(target)).key))));
END $$;

-- What must hold for a link to be made, and each time that it is used.

-- Refuses a link that no longer fits its tables.
CREATE FUNCTION scd2_engine.refuse_link(target regclass, link scd2_engine.link, code text, detail text) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail(code,
        format('the link from table "%s" to target "%s" cannot be followed', link.table_name,
               scd2_engine.table_name(target)),
        format('Put that right, call scd2.link again, or CALL scd2.unlink(%L, %L).',
               format('%I.%I', link.schema_name, link.table_name), scd2_engine.name_list(link.columns)),
        detail)
$$;

-- Whether the table of a link's name is one that both owners have agreed to. Any other role could make a table of
-- that name, and have the target's owner run its triggers.
CREATE FUNCTION scd2_engine.is_agreed(target regclass, link scd2_engine.link) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT pg_get_userbyid(f.relowner) = link.owner OR f.relowner = t.relowner
            FROM pg_class f, pg_class t WHERE f.oid = scd2_engine.facts_of(link) AND t.oid = target);
END $$;

-- Refuses a table that is not.
CREATE FUNCTION scd2_engine.require_agreed(target regclass, link scd2_engine.link) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.refuse_link(target, link, 'insufficient_privilege',
        format('The table belonged to role "%s" when it was linked, and has another owner.', link.owner))
    WHERE NOT scd2_engine.is_agreed(target, link);
END $$;

-- Refuses a role that could not set all of a link's facts right.
CREATE FUNCTION scd2_engine.require_updatable(link scd2_engine.link) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    facts regclass := scd2_engine.facts_of(link);
BEGIN
    IF NOT (has_table_privilege(facts, 'SELECT') AND has_table_privilege(facts, 'UPDATE')
            AND has_schema_privilege(link.schema_name, 'USAGE')) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('role "%s" may not update the linked table "%s"', current_user, link.table_name),
            format('GRANT SELECT, UPDATE ON %s TO %I, with USAGE on its schema.', facts, current_user),
            'The owner of a target keeps its facts right.');
    ELSIF row_security_active(facts) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('row security on the linked table "%s" applies to role "%s"', link.table_name, current_user),
            'Give both tables one owner, with NO FORCE ROW LEVEL SECURITY, or give that role BYPASSRLS.',
            'Hidden facts would stay wrong.');
    END IF;
END $$;

-- A run and a load wait for each other, and the second must then see the work of the first.
CREATE FUNCTION scd2_engine.require_fresh_snapshots(table_name text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        PERFORM scd2_engine.fail('invalid_transaction_state',
            format('the linked table "%s" cannot be kept right above READ COMMITTED', table_name),
            'Begin the transaction with ISOLATION LEVEL READ COMMITTED.',
            'Facts or versions that were committed after the transaction began would be missed.');
    END IF;
END $$;

-- Each shard of a run commits by itself, so facts could not follow in the same transaction.
CREATE FUNCTION scd2_engine.require_undistributed(tables regclass[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listing     regclass := to_regclass('pg_catalog.pg_dist_partition');
    distributed regclass;
BEGIN
    IF listing IS NOT NULL THEN
        EXECUTE format('SELECT logicalrelid FROM %s WHERE logicalrelid = ANY ($1)', listing)
        INTO distributed USING tables;
    END IF;
    IF distributed IS NOT NULL THEN
        PERFORM scd2_engine.fail('feature_not_supported',
            format('a link cannot have the Citus table "%s"', scd2_engine.table_name(distributed)),
            'Join the facts by key and time. scd2.unlink removes a link that was made before.');
    END IF;
END $$;

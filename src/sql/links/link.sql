-- Refuses facts that cannot be linked, and a caller who lacks the rights of either owner.
CREATE FUNCTION scd2_engine.vet_linked_tables(facts regclass, target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    class pg_class := (SELECT c FROM pg_class c WHERE c.oid = facts);
BEGIN
    IF (class.relkind IN ('r', 'p') AND class.relpersistence <> 't') IS NOT TRUE THEN
        PERFORM scd2_engine.fail('wrong_object_type', format('"%s" is not a lasting table', class.relname),
            'Link a table that is not temporary. A view can join the history by key and time.');
    ELSIF NOT pg_has_role(class.relowner, 'USAGE') THEN
        PERFORM scd2_engine.fail('insufficient_privilege', format('must be owner of table "%s"', class.relname),
            format('A link needs the rights of both owners. Call it as a member of role "%s" too.',
                   pg_get_userbyid(class.relowner)));
    END IF;
    PERFORM scd2_engine.require_undistributed(ARRAY[target, facts]), scd2_engine.require_fresh_snapshots(class.relname);
    -- For its refusal.
    PERFORM scd2_engine.as_owner(target, NULL) FROM pg_class c
    WHERE c.oid = target AND NOT scd2_engine.may_act_as(c.relowner);
END $$;

-- Stores a link in place of those that keep any of its columns.
CREATE FUNCTION scd2_engine.put_link(target regclass, link scd2_engine.link) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old record;
BEGIN
    PERFORM scd2_engine.as_owner(target, NULL);
    -- Two links of one table take turns too.
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', scd2_engine.facts_of(link));
    FOR old IN SELECT * FROM scd2_engine.links_from(link.schema_name, link.table_name) f
               WHERE (f.link).columns && link.columns
                 AND (f.target = put_link.target OR scd2_engine.is_agreed(f.target, f.link)
                      OR scd2_engine.may_act_as((SELECT c.relowner FROM pg_class c WHERE c.oid = f.target)))
    LOOP
        PERFORM scd2_engine.drop_link(old.target, old.link);
        IF NOT (old.link).columns <@ link.columns THEN
            RAISE NOTICE 'this replaces the link of %', scd2_engine.name_list((old.link).columns);
        END IF;
    END LOOP;
    PERFORM scd2_engine.vet_linked_columns(link, ARRAY(
        SELECT f.link FROM scd2_engine.links_from(link.schema_name, link.table_name) f
        WHERE scd2_engine.is_agreed(f.target, f.link)));
    PERFORM scd2_engine.store_links(target, scd2_engine.links_json(scd2_engine.links_of(target) || link));
END $$;

-- Without an index on their key, each run would read all facts.
CREATE FUNCTION scd2_engine.suggest_index(link scd2_engine.link) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    facts regclass := scd2_engine.facts_of(link);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
                   WHERE i.indrelid = facts AND i.indisvalid AND i.indpred IS NULL AND a.attname = ANY (link.key)) THEN
        RAISE NOTICE 'table "%" has no index on its key, so each run that writes will read all of it', link.table_name
            USING HINT = format('CREATE INDEX ON %s (%s).', facts, scd2_engine.name_list(link.key));
    END IF;
END $$;

-- scd2.link, with the caller's search path.
CREATE FUNCTION scd2_engine.make_link(facts regclass, target regclass, key text, at text, columns text, unknown text,
                                      schemas name[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link     scd2_engine.link;
    commands text[];
    command  text;
BEGIN
    IF num_nulls(facts, target, at, columns) > 0 THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'a link needs facts, target, at and columns',
            'For example: CALL scd2.link(''orders'', ''dim_customer'', at => ''ordered_at'', columns => ''sk'').');
    END IF;
    PERFORM scd2_engine.vet_linked_tables(facts, target);
    link := scd2_engine.read_link(facts, target, key, at, columns, unknown, schemas);

    -- A load that only repeats its link must not wait for the turn, since the run that has it may wait for that load.
    IF link = ANY (scd2_engine.links_of(target)) THEN
        EXECUTE format('LOCK TABLE %s IN ROW EXCLUSIVE MODE', facts);
    ELSE
        PERFORM scd2_engine.put_link(target, link);
        PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.require_updatable(%L)', link));
    END IF;

    commands := scd2_engine.drop_acting_keys(target, link);
    PERFORM scd2_engine.set_right(scd2_engine.plan_link(target, link), NULL, 'true');
    FOREACH command IN ARRAY commands LOOP
        EXECUTE command;
    END LOOP;
    PERFORM scd2_engine.suggest_index(link);
END $$;

-- With no settings of its own, since it reads the caller's search path.
CREATE PROCEDURE scd2.link(
    facts regclass,
    target regclass,
    key text DEFAULT NULL,
    at text DEFAULT NULL,
    columns text DEFAULT NULL,
    unknown text DEFAULT NULL
)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.make_link(facts, target, key, at, columns, unknown, pg_catalog.current_schemas(false));
END $$;

COMMENT ON PROCEDURE scd2.link IS 'keeps columns of a table of facts equal to those of the version in force';

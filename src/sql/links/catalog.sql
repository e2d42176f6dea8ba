-- The links that are stored with a target. Each edition has its own scd2_engine.store_links, which alone writes them.

-- The links in a stored member "links".
CREATE FUNCTION scd2_engine.links_in(stored jsonb) RETURNS SETOF scd2_engine.link
LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
    SELECT l.* FROM jsonb_populate_recordset(NULL::scd2_engine.link, stored -> 'list') l
$$;

-- The inverse of links_in.
CREATE FUNCTION scd2_engine.links_json(links scd2_engine.link[]) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN cardinality(links) > 0 THEN jsonb_build_object('list', links) ELSE '{}' END
$$;

-- A target's links.
CREATE FUNCTION scd2_engine.links_of(target regclass) RETURNS scd2_engine.link[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT l FROM scd2.targets t, scd2_engine.links_in(t.state -> 'links') l
                 WHERE t.target = links_of.target AND t.state ? 'links');
END $$;

-- The links of the facts of some name, to the targets that the caller may see.
CREATE FUNCTION scd2_engine.links_from(schema_name text, table_name text)
RETURNS TABLE (target regclass, link scd2_engine.link)
LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.target, l FROM scd2.targets t JOIN pg_class c ON c.oid = t.target,
                            scd2_engine.links_in(t.state -> 'links') l
    WHERE t.state ? 'links' AND (l.schema_name, l.table_name) = ($1, $2) AND scd2_engine.may_see(t.target)
    ORDER BY t.target, l.columns
$$;

-- The table that has a link's name, or NULL.
CREATE FUNCTION scd2_engine.facts_of(link scd2_engine.link) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE (n.nspname, c.relname) = (link.schema_name::name, link.table_name::name) AND c.relkind IN ('r', 'p'));
END $$;

-- Whoever calls scd2.look_up runs a link's "at", trusting the owner of the facts as they would for a trigger. So a
-- link can be stored only with that owner's rights. Its names for the target's columns may change without them.
CREATE FUNCTION scd2_engine.vet_links(before jsonb, after jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('insufficient_privilege', format('must be owner of table "%s"', a.table_name),
                             'Make a link with scd2.link.')
    FROM scd2_engine.links_in(after) a
    WHERE NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = a.owner AND pg_has_role(r.oid, 'USAGE'))
      AND NOT EXISTS (SELECT FROM scd2_engine.links_in(before) b
                      WHERE to_jsonb(a) - '{target_key,target_columns}'::text[]
                          = to_jsonb(b) - '{target_key,target_columns}'::text[]);
END $$;

-- Has a target's links follow the rename of one of its columns.
CREATE FUNCTION scd2_engine.rename_linked(target regclass, old_name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link    scd2_engine.link;
    renamed scd2_engine.link[];
BEGIN
    FOREACH link IN ARRAY scd2_engine.links_of(target) LOOP
        link.target_key := array_replace(link.target_key, old_name, new_name);
        link.target_columns := array_replace(link.target_columns, old_name, new_name);
        renamed := renamed || link;
    END LOOP;
    PERFORM scd2_engine.store_links(target, scd2_engine.links_json(renamed)) WHERE renamed <> '{}';
END $$;

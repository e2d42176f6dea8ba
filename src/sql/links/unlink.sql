-- Removes one link of a target.
CREATE FUNCTION scd2_engine.drop_link(target regclass, link scd2_engine.link) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.as_owner(target, NULL);
    PERFORM scd2_engine.store_links(target, scd2_engine.links_json(array_remove(scd2_engine.links_of(target), link)));
END $$;

-- Removes the links of the facts that have a name, or those that keep any of some columns. "schemas" is the caller's
-- search path. The name may be that of a table which is gone.
CREATE FUNCTION scd2_engine.drop_links(facts text, columns text, schemas name[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[];
    name  text;
    place text;
    old   record;
BEGIN
    IF facts IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'facts is null', 'Give the name of a linked table.');
    END IF;
    parts := scd2_engine.parse_relation('facts', facts);
    name := parts[cardinality(parts)];
    place := coalesce(parts[cardinality(parts) - 1], (
        SELECT s FROM unnest(schemas) WITH ORDINALITY p (s, n)
        WHERE EXISTS (SELECT FROM scd2_engine.links_from(s, name)) OR to_regclass(format('%I.%I', s, name)) IS NOT NULL
        ORDER BY n LIMIT 1));

    FOR old IN SELECT * FROM scd2_engine.links_from(place, name) f
               WHERE CASE WHEN columns IS NULL THEN true
                          ELSE EXISTS (SELECT FROM scd2_engine.column_pairs(columns) p
                                       WHERE scd2_engine.read_name(p.kept, (f.link).columns) = ANY ((f.link).columns))
                     END
    LOOP
        PERFORM scd2_engine.drop_link(old.target, old.link);
    END LOOP;
    IF NOT FOUND THEN
        PERFORM scd2_engine.fail('undefined_object', concat(format('table "%s" has no link', name), ' of ' || columns),
                                 'scd2.links lists the links to the targets that you may read.');
    END IF;
END $$;

-- A bare string picks this one, so the table need not exist. It has no settings of its own, since it reads the
-- caller's search path.
CREATE PROCEDURE scd2.unlink(facts text, columns text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2_engine.drop_links(facts, columns, pg_catalog.current_schemas(false));
END $$;

CREATE PROCEDURE scd2.unlink(facts regclass, columns text DEFAULT NULL)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.drop_links(scd2_engine.qualified_name(facts), columns, '{}');
END $$;

COMMENT ON PROCEDURE scd2.unlink(text, text) IS 'removes links of a table of facts, and leaves its values';
COMMENT ON PROCEDURE scd2.unlink(regclass, text) IS 'removes links of a table of facts, and leaves its values';

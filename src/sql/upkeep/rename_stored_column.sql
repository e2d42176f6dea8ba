-- Renames a column of a target, or of its evidence, if it has it. A run or a scd2.define that came after the source's
-- rename has added the new column. That gives way to the old one if it is empty.
CREATE FUNCTION scd2_engine.rename_stored_column(target regclass, relation regclass, old_name text, new_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := scd2_engine.columns_of(relation);
    name    text := scd2_engine.qualified_name(relation);
    filled  text := format('SELECT 1 FROM %s WHERE pg_catalog.num_nonnulls(%I)::boolean LIMIT 1', name, new_name);
BEGIN
    IF old_name <> ALL (columns) THEN
        RETURN;
    END IF;
    IF new_name = ANY (columns) THEN
        PERFORM scd2_engine.as_owner(target, format('LOCK %s', name));
        IF scd2_engine.as_owner(target, filled) IS NOT NULL THEN
            RAISE EXCEPTION '% already has values in a column "%"', name, new_name
                USING ERRCODE = 'duplicate_column',
                      HINT = format('If a run stored them after the source''s rename, move them first: '
                                    'UPDATE %1$s SET %2$I = %3$I, %3$I = NULL WHERE %3$I IS NOT NULL.',
                                    name, old_name, new_name);
        END IF;
        PERFORM scd2_engine.as_owner(target, format('SELECT scd2_engine.release_column(%L, %L)', target::oid, new_name))
        WHERE relation = target;
        PERFORM scd2_engine.as_owner(target, format('ALTER TABLE %s DROP %I', name, new_name));
    END IF;
    PERFORM scd2_engine.as_owner(target, format('ALTER TABLE %s RENAME %I TO %I', name, old_name, new_name));
END $$;

-- What foreign keys from and to the target have to do with a write.

-- A foreign key of the target to itself may have taken more rows along than were to be deleted.
CREATE FUNCTION scd2_engine.require_survivors(job scd2_engine.job, family oid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_constraint
               WHERE conrelid = ANY (family) AND confrelid = ANY (family) AND confdeltype = 'c')
    THEN
        EXECUTE scd2_engine.render(job.slots, $sql$
            SELECT scd2_engine.refuse_vanished({key_text}, starts::{time_type}::text)
            FROM (SELECT {keys}, starts FROM pg_temp.scd2_changes WHERE kind <> 'delete'
                  EXCEPT
                  SELECT {keys|@stored}, {valid_from} FROM {target} source) lost$sql$,
            'key_text', (job.form).key_text, 'time_type', job.time_type::text,
            'valid_from', (job.form).valid_from, 'target', (job.form).target);
    END IF;
END $$;

-- The columns of a foreign key. The two of a pair may differ in collation, and that of the referenced one decides.
CREATE FUNCTION scd2_engine.foreign_key_pairs(foreign_key pg_constraint)
RETURNS TABLE (from_name name, to_name name, collate_clause text) LANGUAGE sql STABLE AS $$
    SELECT f.attname, t.attname, coalesce(' COLLATE ' || nullif(t.attcollation, 0)::regcollation, '')
    FROM unnest(foreign_key.conkey, foreign_key.confkey) p (from_number, to_number)
    JOIN pg_attribute f ON (f.attrelid, f.attnum) = (foreign_key.conrelid, p.from_number)
    JOIN pg_attribute t ON (t.attrelid, t.attnum) = (foreign_key.confrelid, p.to_number)
$$;

-- The condition that a change "c" refers to a row that does not exist. NULL unless the run writes all those columns.
CREATE FUNCTION scd2_engine.dangles_sql(job scd2_engine.job, foreign_key pg_constraint) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT format($sql$kind IN ('insert', 'renew', 'replace') AND num_nulls(%s) = 0
                           AND NOT EXISTS (SELECT FROM %s o WHERE %s)$sql$,
                      string_agg('c.' || s.alias, ', '), foreign_key.confrelid::regclass,
                      string_agg(format('o.%I%s = c.%s', p.to_name, p.collate_clause, s.alias), ' AND '))
        FROM scd2_engine.foreign_key_pairs(foreign_key) p
        LEFT JOIN unnest(job.slots) s ON s.name = p.from_name AND 'written' = ANY (s.groups)
        HAVING bool_and(s.alias IS NOT NULL));
END $$;

-- The condition that a change "c" takes away a row that is referred to. An update does so only if it changes a column
-- that is referred to.
CREATE FUNCTION scd2_engine.is_held_sql(job scd2_engine.job, foreign_key pg_constraint) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT format($sql$EXISTS (SELECT FROM %s t JOIN %s o ON %s
                                   WHERE t.ctid = c.place AND t.tableoid = c.place_table
                                     AND (kind IN ('delete', 'renew') OR %s))$sql$,
                      job.target, foreign_key.conrelid::regclass,
                      string_agg(format('o.%I = t.%I%s', p.from_name, p.to_name, p.collate_clause), ' AND '),
                      coalesce(string_agg(format('t.%I IS DISTINCT FROM ', p.to_name) || scd2_engine.new_value_sql(s),
                                          ' OR '), 'false'))
        FROM scd2_engine.foreign_key_pairs(foreign_key) p
        LEFT JOIN unnest(job.slots) s ON s.name = p.to_name AND s.groups && '{written,roles}');
END $$;

-- Restates the violation of a foreign key so that it names the version, if the staged changes tell which one it is.
CREATE FUNCTION scd2_engine.name_violation(job scd2_engine.job, error scd2_engine.error) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    family      oid[] := ARRAY(SELECT scd2_engine.family_of(job.target));
    foreign_key pg_constraint;
    is_culprit  text;
    query       text := scd2_engine.render(job.slots, $sql$
        SELECT scd2_engine.refuse_violation(
            kind, {key_text}, coalesce(old_starts, starts)::{time_type}::text, $1, $2, $3, $4)
        FROM pg_temp.scd2_changes c
        WHERE $sql$,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text);
BEGIN
    SELECT * INTO foreign_key FROM pg_constraint k
    WHERE k.conname = error.constraint_name AND k.contype = 'f'
      AND k.conrelid = format('%I.%I', error.schema_name, error.table_name)::regclass
      AND has_table_privilege(k.conrelid, 'SELECT') AND has_table_privilege(k.confrelid, 'SELECT');

    is_culprit := CASE WHEN foreign_key.conrelid = ANY (family) THEN scd2_engine.dangles_sql(job, foreign_key) END;
    IF is_culprit IS NOT NULL THEN
        EXECUTE query || is_culprit USING error.constraint_name, error.table_name,
            'Add the row that it refers to, or correct the source, and try again.', error.detail;
    END IF;
    IF foreign_key.confrelid = ANY (family) THEN
        EXECUTE query || scd2_engine.is_held_sql(job, foreign_key) USING error.constraint_name, error.table_name,
            format('Point the rows of "%s" that refer to it to another version, or delete them, and try again.',
                   error.table_name), error.detail;
    END IF;
END $$;

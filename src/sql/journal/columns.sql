-- How a journal follows the columns of its target, whether a run has changed them or a user.

-- Which column has which number. A rename keeps the number, and a restore may not; "stamp" tells the two apart.
CREATE FUNCTION scd2_engine.column_facts(target regclass) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT jsonb_build_object(
                       'stamp', min(format('%s/%s', a.attrelid, a.xmin)) FILTER (WHERE a.attnum = -1),
                       'columns', jsonb_object_agg(a.attnum, a.attname) FILTER (WHERE a.attnum > 0))
            FROM pg_attribute a WHERE a.attrelid = target AND NOT a.attisdropped);
END $$;

-- A target's columns in their order, and where a journal has each. "facts" are those of the journal's run 0.
--
--   kept_as     the journal's column, or NULL if it has none yet
--   converted   if that has another type or collation, a cast of %s to this one
--   filler      the value of the rows from before the column was added
--   generated   the expression of a generated column
CREATE FUNCTION scd2_engine.journal_columns(target regclass, journal regclass, facts jsonb)
RETURNS TABLE (name text, type text, base_type text, collation_sql text, kept_as text, converted text, filler text,
               generated text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    by_number boolean := facts ->> 'stamp' = scd2_engine.column_facts(target) ->> 'stamp';
BEGIN
    RETURN QUERY
    SELECT a.attname::text COLLATE "default", format_type(a.atttypid, a.atttypmod), format_type(b.base, b.base_typmod),
           coalesce(' COLLATE ' || nullif(a.attcollation, 0)::regcollation, ''), j.attname::text COLLATE "default",
           CASE WHEN (j.atttypid, j.atttypmod, j.attcollation) <> (b.base, b.base_typmod, a.attcollation) THEN
               concat('%s', CASE WHEN j.atttypid <> b.base AND NOT EXISTS (
                                     SELECT FROM pg_cast c WHERE (c.castsource, c.casttarget) = (j.atttypid, b.base))
                                 THEN '::pg_catalog.text' END,
                      '::', replace(format_type(b.base, -1), '%', '%%')) END,
           quote_nullable(CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END) COLLATE "default",
           (SELECT pg_get_expr(d.adbin, d.adrelid) FROM pg_attrdef d
            WHERE a.attgenerated <> '' AND (d.adrelid, d.adnum) = (a.attrelid, a.attnum)) COLLATE "default"
    FROM pg_attribute a
    CROSS JOIN scd2_engine.base_of(a.atttypid, a.atttypmod) b
    LEFT JOIN pg_attribute j
           ON j.attrelid = journal AND a.attgenerated = ''
          AND j.attname = CASE WHEN by_number THEN (facts -> 'columns' ->> a.attnum::text)::name ELSE a.attname END
    WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum;
END $$;

-- The head of a journal's run 0. "relation" is the journal, or its view for readers.
CREATE FUNCTION scd2_engine.journal_start(relation regclass, OUT known_from timestamptz, OUT facts jsonb)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$SELECT scd2_written_at, scd2_facts FROM %s WHERE scd2_action = 'run' AND scd2_run = 0$sql$,
                   relation)
    INTO known_from, facts;
END $$;

-- Gives a journal's column the type that it has in the target.
CREATE FUNCTION scd2_engine.retype_journal_column(target regclass, journal regclass, name text, type text, value text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s USING %s', journal, name, type, value);
EXCEPTION WHEN data_exception THEN
    PERFORM scd2_engine.fail(SQLSTATE,
        format('column "%s" of target "%s" no longer takes a value that its journal holds',
               name, scd2_engine.table_name(target)),
        format('Give the column its old type, or convert the journal as you did the target: '
               'ALTER TABLE %s ALTER %I TYPE %s USING ...', journal, name, type),
        format('Converting it gives: %s.', SQLERRM));
END $$;

-- Drops, renames, retypes and adds a journal's columns, so that they are the target's.
CREATE FUNCTION scd2_engine.follow_journal_columns(target regclass, journal regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    facts    jsonb := (scd2_engine.journal_start(journal)).facts;
    current  jsonb := scd2_engine.column_facts(target);
    has_view boolean;
    commands text[];
    command  text;
    retyped  record;
BEGIN
    IF facts @> current AND facts -> 'columns' = current -> 'columns' AND NOT EXISTS (
           SELECT FROM scd2_engine.journal_columns(target, journal, facts) c
           WHERE c.converted IS NOT NULL OR c.kept_as IS NULL AND c.generated IS NULL) THEN
        RETURN;
    END IF;
    has_view := scd2_engine.drop_readers_view(journal);

    -- Columns may have swapped their names, so each takes a passing one first.
    WITH columns AS (SELECT * FROM scd2_engine.journal_columns(target, journal, facts) WITH ORDINALITY
                     WHERE generated IS NULL)
    SELECT array_agg(s.clause ORDER BY s.step, s.place) INTO commands
    FROM (SELECT 1, 0, format('DROP %I', n) FROM unnest((scd2_engine.columns_of(journal))[7:]) n
          WHERE NOT EXISTS (SELECT FROM columns WHERE kept_as = n)
          UNION ALL
          SELECT 2, 0, format('RENAME %I TO "scd2 %s"', kept_as, ordinality) FROM columns WHERE kept_as <> name
          UNION ALL
          SELECT 3, 0, format('RENAME "scd2 %s" TO %I', ordinality, name) FROM columns WHERE kept_as <> name
          UNION ALL
          SELECT 4, ordinality, format('ADD %I %s%s DEFAULT %s', name, base_type, collation_sql, filler)
          FROM columns WHERE kept_as IS NULL
          UNION ALL
          SELECT 5, 0, format('ALTER %I DROP DEFAULT', name) FROM columns WHERE kept_as IS NULL
         ) s (step, place, clause);
    FOREACH command IN ARRAY coalesce(commands, '{}') LOOP
        EXECUTE format('ALTER TABLE %s %s', journal, command);
    END LOOP;
    FOR retyped IN SELECT * FROM scd2_engine.journal_columns(target, journal, NULL) c WHERE c.converted IS NOT NULL LOOP
        PERFORM scd2_engine.retype_journal_column(target, journal, retyped.name,
                                                  retyped.base_type || retyped.collation_sql,
                                                  format(retyped.converted, quote_ident(retyped.name)));
    END LOOP;

    EXECUTE format($sql$UPDATE %s SET scd2_facts = scd2_facts || $1 WHERE scd2_action = 'run' AND scd2_run = 0$sql$,
                   journal) USING current;
    PERFORM scd2_engine.fit_readers_view(journal, has_view);
END $$;

-- Comes before scd2.rename_column. A run after the source's rename has stored the values under the new name, whose
-- column is about to give way.
CREATE FUNCTION scd2_engine.join_journal_columns(target regclass, old_name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    journal regclass := scd2_engine.reopen_journal(target);
BEGIN
    IF scd2_engine.columns_of(journal) @> ARRAY[old_name, new_name] THEN
        PERFORM scd2_engine.as_owner(target, format(
            'UPDATE %s SET %I = %3$I::pg_catalog.text::%4$s WHERE pg_catalog.num_nonnulls(%3$I)::boolean',
            journal, old_name, new_name, c.base_type))
        FROM scd2_engine.journal_columns(target, journal, NULL) c WHERE c.name = old_name;
    END IF;
END $$;

-- A query for the entries in "item", which has a journal's columns as they are. It gives scd2_run, scd2_position,
-- scd2_action, scd2_place and then the target's columns as they are, below their domains.
CREATE FUNCTION scd2_engine.entries_sql(target regclass, journal regclass, facts jsonb, item text, place text)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        SELECT format($sql$
            SELECT scd2_run, scd2_position, scd2_action, scd2_place, %s
            FROM (SELECT scd2_run, scd2_position, scd2_action, %s AS scd2_place, %s
                  FROM %s entry WHERE scd2_action OPERATOR(pg_catalog.<>) 'run') entry$sql$,
            string_agg(coalesce('(' || c.generated || ')::' || c.base_type || c.collation_sql || ' AS ', '')
                       || quote_ident(c.name), ', ' ORDER BY c.ordinality),
            place,
            string_agg(CASE WHEN c.kept_as IS NOT NULL AND c.converted IS NULL THEN quote_ident(c.kept_as)
                            ELSE concat(coalesce(format(c.converted, quote_ident(c.kept_as)), c.filler), '::',
                                        c.base_type, c.collation_sql) END || ' AS ' || quote_ident(c.name), ', ')
                FILTER (WHERE c.generated IS NULL),
            item)
        FROM scd2_engine.journal_columns(target, journal, facts) WITH ORDINALITY c);
END $$;

-- A target's columns in their order. "template" gives each from its name (%1$I) and its type (%2$s).
CREATE FUNCTION scd2_engine.column_list(target regclass, template text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(format(template, a.attname, format_type(a.atttypid, a.atttypmod)), ', ' ORDER BY a.attnum)
            FROM pg_attribute a WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped);
END $$;

-- A query for one image of each change in a journal. Both images of a change are of one key, so either will do.
CREATE FUNCTION scd2_engine.journal_images_sql(journal regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($q$SELECT coalesce(before, after) FROM %s
                     WHERE change OPERATOR(pg_catalog.<>) ALL ('{state,settings}')
                       AND coalesce(before, after) IS NOT NULL$q$, name)
           -- A journal of 0.1.0 has no packed rows until its next run.
           || CASE WHEN 'images' <> ALL (scd2_engine.columns_of(journal)) THEN '' ELSE format(
                  $q$ UNION ALL SELECT coalesce(image.before, image.after)
                      FROM %s packed, scd2_engine.journal_images(packed.columns, packed.images) image$q$, name) END
    FROM scd2_engine.qualified_name(journal) name
$$;

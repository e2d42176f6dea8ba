-- SQL that erases keys, or columns of theirs, from an undo journal: several statements, for one WITH. A packed row
-- that holds such a key gives way to its changes in the text form; see src/journal/journal.h. Both images of a change
-- are of one key.
CREATE FUNCTION scd2_engine.journal_erase_sql(target regclass, journal regclass, condition text, columns text[])
RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation text := scd2_engine.qualified_name(journal);
    matches  text := scd2_engine.picks_sql(target, 'coalesce(image.before, image.after) OPERATOR(pg_catalog.->>) %1$L',
                                           condition);
    in_text  text := format($q$CASE WHEN image.change OPERATOR(pg_catalog.<>) ALL ('{state,settings}')
                                     AND coalesce(image.before, image.after) IS NOT NULL THEN %s END$q$, matches);
    unpacked CONSTANT text := 'scd2_engine.journal_images(packed.columns, packed.images) image';
    in_pack  text := format('EXISTS (SELECT FROM %s WHERE %s)', unpacked, matches);
    before   text := 'image.before';
    after    text := 'image.after';
    name     text;
    steps    text[];
BEGIN
    FOREACH name IN ARRAY coalesce(columns, '{}') LOOP
        before := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, before, name);
        after := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, after, name);
    END LOOP;
    IF columns IS NULL THEN
        steps[1] := format('DELETE FROM %s image WHERE %s', relation, in_text);
    ELSE
        steps[1] := format('UPDATE %s image SET before = %s, after = %s WHERE %s', relation, before, after, in_text);
    END IF;

    -- A journal of 0.1.0 has no packed rows until its next run.
    IF 'images' = ANY (scd2_engine.columns_of(journal)) THEN
        steps[2] := format('DELETE FROM %s packed WHERE %s', relation, in_pack);
        steps[3] := format($q$
            INSERT INTO %1$s (run_id, change, position, before, after)
            SELECT packed.run_id, packed.change, packed.position OPERATOR(pg_catalog.+) image.n,
                   CASE WHEN hit.erased THEN %5$s ELSE image.before END,
                   CASE WHEN hit.erased THEN %6$s ELSE image.after END
            FROM (SELECT * FROM %1$s packed WHERE %2$s OFFSET 0) packed,
                 %3$s,
                 LATERAL (SELECT %4$s OFFSET 0) hit (erased)
            WHERE %7$L OR NOT hit.erased$q$,
            relation, in_pack, unpacked, matches, before, after, columns IS NOT NULL);
    END IF;
    RETURN steps;
END $$;

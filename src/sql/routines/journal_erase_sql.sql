-- Both images of a change are of one key. The row that holds a run's state has none.
CREATE FUNCTION scd2.journal_erase_sql(target regclass, journal regclass, condition text, columns text[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    matches text := format(
        $q$CASE WHEN change OPERATOR(pg_catalog.<>) 'state' THEN EXISTS (SELECT FROM (SELECT %s) source WHERE %s) END$q$,
        scd2.key_sql(target, 'coalesce(journal.before, journal.after) OPERATOR(pg_catalog.->>) %1$L'), condition);
    before  text := 'before';
    after   text := 'after';
    name    text;
BEGIN
    IF journal IS NULL THEN
        RETURN NULL;
    ELSIF columns IS NULL THEN
        RETURN format('DELETE FROM %s journal WHERE %s', scd2.qualified_name(journal), matches);
    END IF;
    FOREACH name IN ARRAY columns LOOP
        before := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, before, name);
        after := format($q$pg_catalog.jsonb_set(%s, ARRAY[%L], 'null', false)$q$, after, name);
    END LOOP;
    RETURN format('UPDATE %s journal SET before = %s, after = %s WHERE %s', scd2.qualified_name(journal), before, after, matches);
END $$;

COMMENT ON FUNCTION scd2.journal_erase_sql IS 'internal: SQL that erases keys, or columns of theirs, from an undo journal';

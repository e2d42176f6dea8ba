-- Whether a copy may hold some columns under other names. Nothing records where a query's column comes from, so this
-- errs on the safe side. It is true if the copy has a column that no table behind it has, and its source_query, or a
-- view with such a column, uses one of "columns".
CREATE FUNCTION scd2_engine.may_rename(copy regclass, columns text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry  record;
    behind regclass[];
    known  text[];
BEGIN
    IF columns IS NULL THEN
        RETURN false;
    END IF;
    SELECT t.options, t.state, c.relowner INTO entry
    FROM scd2.targets t JOIN pg_class c ON c.oid = t.target WHERE t.target = copy;
    behind := ARRAY(SELECT r.relation FROM scd2_engine.relations_behind(entry.options, entry.relowner) r);
    known := ARRAY(SELECT unnest(scd2_engine.columns_of(c.oid)) FROM pg_class c
                   WHERE c.oid = ANY (behind) AND c.relkind IN ('r', 'p', 'f'));
    IF entry.state -> 'columns' <@ to_jsonb(known) THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM unnest(columns) c WHERE entry.options ->> 'source_query' ~* scd2_engine.word_pattern(c))
        OR EXISTS (SELECT FROM pg_rewrite w
                   JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (w.tableoid, w.oid, 'pg_class'::regclass)
                   JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
                   WHERE w.ev_class = ANY (behind) AND a.attname = ANY (columns)
                     AND NOT scd2_engine.columns_of(w.ev_class) <@ known);
END $$;

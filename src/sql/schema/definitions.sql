-- scd2.definitions has a column for each option and setting in the table of options. They are stored as text.
DO $do$
DECLARE
    columns text;
BEGIN
    SELECT string_agg(format('(t.options OPERATOR(pg_catalog.->>) %L)::%s AS %1$I', o.name,
                             replace(o.type, 'scd2.instant', 'text')), ', ' ORDER BY o.ordinality)
    INTO columns FROM scd2_engine.options() WITH ORDINALITY o WHERE o.kind <> 'argument';

    EXECUTE format($q$CREATE OR REPLACE VIEW scd2.definitions WITH (security_barrier) AS
                      SELECT t.target, %s
                      FROM scd2.targets t JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target
                      WHERE scd2_engine.may_see(t.target)$q$, columns);
END $do$;

COMMENT ON VIEW scd2.definitions IS 'the options of each target';

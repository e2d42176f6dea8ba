-- Types, casts, aggregates and users' views depend on these internal routines, so they move and are not made anew.
DO $$
DECLARE
    routine pg_catalog.regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid FROM pg_catalog.pg_proc p
        WHERE p.pronamespace OPERATOR(pg_catalog.=) 'scd2'::pg_catalog.regnamespace
          AND p.proname OPERATOR(pg_catalog.~) '^(instant_|chain_agg_|chain_support$|forget_dropped$|needs_extension$)'
    LOOP
        EXECUTE pg_catalog.format('ALTER FUNCTION %s SET SCHEMA scd2_engine', routine);
    END LOOP;
END $$;

-- The routines by which a call enters the engine. Each fixes the settings that change how SQL is read, planned or
-- printed, and so gives the caller's back when it ends. scd2_engine.open_target then sets the definition's own.
DO $$
DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN
        SELECT p.oid FROM pg_proc p
        WHERE p.pronamespace::regnamespace || '.' || p.proname IN (
            'scd2.batches', 'scd2.diff', 'scd2.forget', 'scd2.snapshot_range', 'scd2.stored_form', 'scd2.verify',
            'scd2_engine.amend', 'scd2_engine.as_owner', 'scd2_engine.define', 'scd2_engine.finish_backfill',
            'scd2_engine.begin_audit', 'scd2_engine.keep_evidence',
            'scd2_engine.note_undone', 'scd2_engine.plan_batches', 'scd2_engine.record_failure', 'scd2_engine.run')
    LOOP
        EXECUTE format($sql$
            ALTER FUNCTION %s
            SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD'
            SET IntervalStyle = postgres SET extra_float_digits = 1 SET bytea_output = hex
            SET standard_conforming_strings = on SET array_nulls = on SET transform_null_equals = off
            SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on SET enable_sort = on
            SET plan_cache_mode = force_generic_plan$sql$, entry);
    END LOOP;
END $$;

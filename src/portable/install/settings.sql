-- What changes how SQL is read, planned or printed. scd2_engine.open_target sets the definition's own.
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
SET extra_float_digits = 1 SET bytea_output = hex SET standard_conforming_strings = on SET array_nulls = on
SET transform_null_equals = off SET quote_all_identifiers = off SET jit = off SET enable_nestloop = on
SET enable_sort = on SET plan_cache_mode = force_generic_plan

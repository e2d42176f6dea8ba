-- Whether an index on some columns can be unique: it must hold every column by which any level is partitioned.
CREATE FUNCTION scd2_engine.may_be_unique(target regclass, names text[]) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM pg_partitioned_table p
        CROSS JOIN unnest(p.partattrs, p.partcollation) u (attnum, collation_id)
        LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.partrelid, u.attnum)
        WHERE p.partrelid IN (SELECT t.relid FROM pg_partition_tree(target) t)
          AND (a.attname = ANY (names) AND a.attcollation = u.collation_id) IS NOT TRUE);
END $$;

-- Gives a target its index, if it has none.
CREATE FUNCTION scd2_engine.build_index(target regclass, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key            text[] := scd2_engine.key_of(options);
    valid_from     text := scd2_engine.roles_of(options) ->> 'valid_from';
    columns        text := scd2_engine.name_list(key || valid_from);
    -- dbt, which must be able to continue a snapshot, repeats valid_from for a revived key.
    repeats_starts boolean := options ->> 'layout' = 'dbt' AND options ->> 'strategy' IN ('timestamp', 'check');
BEGIN
    IF scd2_engine.chain_index(target, key, valid_from) IS NOT NULL THEN
        RETURN;
    ELSIF NOT repeats_starts AND scd2_engine.may_be_unique(target, key || valid_from) THEN
        EXECUTE format('CREATE UNIQUE INDEX ON %s (%s) NULLS NOT DISTINCT', target, columns);
    ELSE
        EXECUTE format('CREATE INDEX ON %s (%s)', target, columns);
    END IF;
-- TimescaleDB has the same rule for a hypertable, and knows by which columns it partitions.
EXCEPTION WHEN SQLSTATE 'TS103' THEN
    EXECUTE format('CREATE INDEX ON %s (%s)', target, columns);
END $$;

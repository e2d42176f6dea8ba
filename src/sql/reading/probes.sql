-- The parts of a probe, which finds a key's versions near an instant by the index on the key and valid_from. A join on
-- the key alone would compare each row with all of its key's versions.

-- Whether a join may probe a target. Without the index each probe would be a scan, but an empty target gets its index
-- with its first rows. Citus cannot run a subquery for each row of a distributed table.
CREATE FUNCTION scd2_engine.may_probe(target regclass) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN to_regclass('pg_catalog.pg_dist_partition') IS NULL
           AND (scd2_engine.probed_index(target) IS NOT NULL
                OR (SELECT sum(pg_relation_size(part)) = 0 FROM unnest(scd2_engine.parts_of(target)) part));
END $$;

-- The index that probes use, or NULL.
CREATE FUNCTION scd2_engine.probed_index(target regclass) RETURNS regclass
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.chain_index(target, form.key, (parse_ident(form.valid_from))[1])
    FROM scd2.stored_form(target) form
$$;

-- The types in which a key's values are sought. Any integer or string will do, whatever the width of the column.
CREATE FUNCTION scd2_engine.sought_types(target regclass) RETURNS regtype[]
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(CASE WHEN t.oid IN ('int2'::regtype, 'int4'::regtype) THEN 'int8'::regtype
                          WHEN t.typcategory = 'S' THEN 'text'::regtype
                          ELSE t.oid::regtype END ORDER BY k.n)
    FROM unnest((scd2.stored_form(target)).key) WITH ORDINALITY k (name, n)
    JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name
    JOIN pg_type t ON t.oid = scd2_engine.base_type(a.atttypid)
$$;

-- SQL that compares a column of a key with a value of some type, in a way that the index can serve. The key's own type
-- and collation say which strings are equal.
CREATE FUNCTION scd2_engine.seek_sql(key_column pg_attribute, stored text, wanted text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base regtype := scd2_engine.base_type(key_column.atttypid);
BEGIN
    IF (SELECT t.typcategory = 'S' FROM pg_type t WHERE t.oid = base) THEN
        wanted := format('%s::%s', wanted, format_type(base, -1));
    ELSIF base IN ('int2', 'int4', 'int8') AND type IN ('numeric', 'float4', 'float8') THEN
        -- The comparison would convert the column. A number that is no bigint equals no key.
        wanted := format($q$CASE WHEN %1$s OPERATOR(pg_catalog.=) pg_catalog.trunc(%1$s)
                                  AND %1$s OPERATOR(pg_catalog.>=) -9223372036854775808
                                  AND %1$s OPERATOR(pg_catalog.<) 9223372036854775808 THEN %1$s::bigint END$q$, wanted);
    END IF;
    IF key_column.attcollation <> 0 THEN
        wanted := format('(%s COLLATE %s)', wanted, key_column.attcollation::regcollation);
    END IF;
    RETURN scd2_engine.equals_sql(stored, wanted, key_column.atttypid);
END $$;

-- The conditions that find a key, of which one at most can hold. "stored" is SQL for the key's columns, and "wanted"
-- for the values, which have these types.
--
-- No index serves IS NOT DISTINCT FROM. So each pattern of NULLs has a condition, beginning with that of none, and the
-- executor skips those that the values do not have. The columns from the fourth on count as one, to keep them few.
CREATE FUNCTION scd2_engine.key_probes(target regclass, stored text[], wanted text[], types regtype[]) RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    width     int := least(cardinality(stored), 4);
    if_value  text[];
    if_null   text[];
    if_either text[];
BEGIN
    SELECT array_agg(equal ORDER BY k.n), array_agg(both_null ORDER BY k.n),
           array_agg(format('(%s OR %s)', equal, both_null) ORDER BY k.n)
    INTO if_value, if_null, if_either
    FROM unnest((scd2.stored_form(target)).key, stored, wanted, types) WITH ORDINALITY k (name, one, other, type, n)
    JOIN pg_attribute a ON a.attrelid = target AND a.attname = k.name,
    scd2_engine.seek_sql(a, k.one, k.other, k.type) equal,
    format('%s IS NULL AND pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 1', k.one, k.other) both_null;

    IF cardinality(stored) > width THEN
        if_value[width] := array_to_string(if_value[width:], ' AND ');
        if_null[width] := format('pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0 AND %s',
                                 array_to_string(wanted[width:], ', '), array_to_string(if_either[width:], ' AND '));
    END IF;
    RETURN ARRAY(
        SELECT string_agg(CASE pattern >> (n - 1) & 1 WHEN 0 THEN if_value[n] ELSE if_null[n] END, ' AND ' ORDER BY n)
        FROM generate_series(0, (1 << width) - 1) pattern, generate_series(1, width) n
        GROUP BY pattern ORDER BY pattern);
END $$;

-- An ORDER BY list that puts a key's latest version first, and that the index can give. It has the key's columns,
-- because the planner does not see that one which IS NULL has a single value.
CREATE FUNCTION scd2_engine.latest_first_sql(target regclass, stored text[], starts text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key    text[] := (scd2.stored_form(target)).key;
    probed regclass := scd2_engine.probed_index(target);
BEGIN
    IF probed IS NULL THEN
        RETURN array_to_string(stored || starts, ' DESC, ') || ' DESC';
    END IF;
    -- The bits of indoption stand for DESC and NULLS FIRST. A backward scan inverts both.
    RETURN (
        SELECT string_agg(coalesce(stored[array_position(key, a.attname::text COLLATE "default")], starts)
                          || (ARRAY[' ASC', ' DESC NULLS LAST', ' ASC NULLS FIRST', ' DESC'])[1 + bits],
                          ', ' ORDER BY place)
        FROM pg_index i
        CROSS JOIN generate_series(0, cardinality(key)) place
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[place]),
        LATERAL (SELECT i.indoption[place] # CASE i.indoption[cardinality(key)] & 1 WHEN 0 THEN 3 ELSE 0 END) o (bits)
        WHERE i.indexrelid = probed);
END $$;

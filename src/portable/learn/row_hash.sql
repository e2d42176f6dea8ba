-- A hash of a source row's values. Any change here needs a new hash_name.
--
-- Most types' own hash functions will not do: they agree for values that a history tells apart, such as 1.0 and 1.00,
-- and those for 64 bits fold them to 32 first. So most values are hashed as they are printed, under the settings that
-- the engine and the definition fix. Each column is hashed with its name, and a NULL adds nothing, so neither the
-- order of the columns nor a new empty one matters.

-- SQL for the hash of one value, which is 0 for a NULL.
CREATE FUNCTION scd2_engine.value_hash_sql(name text, value text, base regtype) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('coalesce(' || CASE
        WHEN base IN ('smallint'::regtype, 'integer'::regtype) THEN 'hashint4extended(%1$s, %2$s)'
        -- The seed takes in the upper half. A number that an integer could hold gets the hash that it would have there.
        WHEN base = 'bigint'::regtype THEN 'hashint8extended(%1$s, %2$s # (%1$s >> 31) # (%1$s >> 63))'
        WHEN base = 'boolean'::regtype THEN 'hashint4extended(%1$s::boolean::int, %2$s)'
        WHEN base = 'uuid'::regtype THEN 'uuid_hash_extended(%1$s, %2$s)'
        WHEN base IN ('text'::regtype, 'varchar'::regtype) THEN 'hashtextextended(%1$s COLLATE "C", %2$s)'
        -- The seconds lose the last digits of a far time, which the type's own hash has.
        WHEN base IN ('timestamptz'::regtype, 'timestamp'::regtype, 'date'::regtype) THEN $sql$
            hashfloat8extended(date_part('epoch', %1$s),
                               CASE WHEN %1$s BETWEEN '1700-01-01 00:00+00' AND '2240-01-01 00:00+00' THEN %2$s
                                    ELSE hash_array_extended(ARRAY[%1$s], %2$s) END)$sql$
        -- The type's own hash has all the bits, but for the sign of a zero.
        WHEN base IN ('real'::regtype, 'float8'::regtype) THEN $sql$
            CASE WHEN %1$s = 0 THEN hashtextextended(%1$s::text COLLATE "C", %2$s)
                 ELSE hashfloat8extended(%1$s, %2$s) END$sql$
        -- How it is printed depends on lc_monetary.
        WHEN base = 'money'::regtype THEN 'hashtextextended(cash_send(%1$s)::text COLLATE "C", %2$s)'
        -- A cast to text may drop something, as that of character drops spaces.
        ELSE 'CASE num_nulls(%1$s) WHEN 0 THEN hashtextextended(concat(%1$s) COLLATE "C", %2$s) END' END || ', 0)',
        value, format('%L::bigint', hashtextextended(name COLLATE "C", 0)));
END $$;

-- SQL for a row's hash, of 48 bits. Columns that the target ignores count only if a run reads them.
CREATE FUNCTION scd2_engine.row_hash_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    source  scd2_engine.source := job.source;
    ignores boolean := job.options ->> 'on_schema_change' = 'ignore';
    read    text[] := ARRAY(SELECT s.name FROM unnest(job.slots) s WHERE 'columns' = ANY (s.groups))
                      || source.time_columns || (source.first_valid_from).columns;
    hashes  text[];
BEGIN
    hashes := ARRAY(SELECT scd2_engine.value_hash_sql(f.name, 'source.' || quote_ident(f.name), f.base)
                    FROM unnest(source.fields) f WHERE NOT ignores OR f.name = ANY (read));
    -- No column can have an empty name.
    IF job.options ? 'deleted_when' THEN
        hashes := hashes || scd2_engine.value_hash_sql('', format('(%s IS TRUE)', (source.deleted_when).sql), 'bool');
    END IF;
    IF job.options ? 'truncated_when' THEN
        hashes := hashes || scd2_engine.value_hash_sql(' truncated_when', scd2_engine.is_truncation_sql(job), 'bool');
    END IF;
    -- Rows' hashes are added up. Without a last mixing, that would hide values that trade rows.
    RETURN format('(hashint4extended(0, %s) & 281474976710655)', array_to_string(hashes, ' # '));
END $$;

-- The column of the statement for a stored column, or for one that a run would add. "given" is the source's.
CREATE FUNCTION scd2_engine.slot_of(alias text, field scd2_engine.field, given scd2_engine.field, is_stored boolean, groups text[])
RETURNS scd2_engine.slot LANGUAGE plpgsql STABLE AS $$
DECLARE
    slot  scd2_engine.slot;
    value text := 'source.' || quote_ident(field.name);
BEGIN
    slot := ROW(alias, field.name, value, value, scd2_engine.type_sql(field.base, field.base_typmod, field.collation_id), alias, '=', NULL, groups);
    IF NOT scd2_engine.has_order(field.base) THEN
        slot.plain := alias || '::text';
    ELSIF field.base::oid >= 16384 THEN
        -- The type's own equality need not be on the search path.
        slot.equal := coalesce((SELECT format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
                                FROM pg_opclass c JOIN pg_amop a ON (a.amopfamily, a.amoplefttype, a.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
                                JOIN pg_operator o ON o.oid = a.amopopr JOIN pg_am m ON m.oid = c.opcmethod
                                WHERE c.opcdefault AND c.opcintype = field.base AND m.amname = 'btree' AND a.amopstrategy = 3), '=');
    END IF;
    slot.stored := CASE WHEN NOT is_stored THEN 'NULL::' || slot.type WHEN field.type <> field.base THEN format('(%s::%s)', value, slot.type) ELSE value END;
    IF given.name IS NULL THEN
        slot.source := 'NULL::' || slot.type;
    ELSIF (given.type, given.typmod, given.collation_id) IS DISTINCT FROM (field.base, field.base_typmod, field.collation_id) THEN
        IF NOT scd2_engine.type_holds(field, given) THEN
            value := scd2_engine.exact_value_sql(field.name, given.type, given.typmod, field.type, field.typmod);
        END IF;
        -- A cast keeps its input's collation, so the target's is named even if it is the default.
        slot.source := format('(%s::%s%s)', value, format_type(field.base, field.base_typmod),
                              ' COLLATE ' || nullif(field.collation_id, 0)::regcollation);
    END IF;
    RETURN slot;
END $$;

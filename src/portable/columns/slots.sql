-- The slots for the source's columns, and for those that have left it.

-- The slot for a stored column, or for one that a run would add. "given" is the source's.
CREATE FUNCTION scd2_engine.slot_of(
    alias text, field scd2_engine.field, given scd2_engine.field, is_stored boolean, groups text[]
) RETURNS scd2_engine.slot LANGUAGE plpgsql STABLE AS $$
DECLARE
    value text := 'source.' || quote_ident(field.name);
    type  text := scd2_engine.type_sql(field.base, field.base_typmod, field.collation_id);
    slot  scd2_engine.slot := ROW(alias, field.name, value, value, type, alias, '=', NULL, groups)::scd2_engine.slot;
BEGIN
    IF NOT scd2_engine.has_order(field.base) THEN
        slot.plain := alias || '::text';
    ELSIF field.base::oid >= 16384 THEN
        slot.equal := scd2_engine.equality_of(field.base);
    END IF;

    IF NOT is_stored THEN
        slot.stored := 'NULL::' || type;
    ELSIF field.type <> field.base THEN
        slot.stored := format('(%s::%s)', value, type);
    END IF;

    IF given.name IS NULL THEN
        slot.source := 'NULL::' || type;
    ELSIF (given.type, given.typmod, given.collation_id)
          IS DISTINCT FROM (field.base, field.base_typmod, field.collation_id) THEN
        IF NOT scd2_engine.type_holds(field, given) THEN
            value := scd2_engine.exact_value_sql(field.name, given.type, given.typmod, field.type, field.typmod);
        END IF;
        -- A cast keeps its input's collation, so the target's is named even if it is the default.
        slot.source := format('(%s::%s%s)', value, format_type(field.base, field.base_typmod),
                              ' COLLATE ' || nullif(field.collation_id, 0)::regcollation);
    END IF;
    RETURN slot;
END $$;

-- The groups of a column; slot_groups explains them. One that is not kept serves only order_by.
CREATE FUNCTION scd2_engine.groups_of(job scd2_engine.job, field scd2_engine.field, is_stored boolean, is_kept boolean)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    source         scd2_engine.source := job.source;
    name           text := field.name;
    is_key         boolean := name = ANY (job.key);
    is_present     boolean := name = ANY (source.names);
    is_value       boolean := is_kept AND is_present AND NOT is_key;
    is_tracked     boolean := is_value AND name = ANY (source.tracked);
    is_overwritten boolean := is_value AND name = ANY (source.overwritten);
    is_updated     boolean := is_value AND name = ANY (source.updated);
    is_partial     boolean := is_value AND name = ANY (source.partial);
    is_listed      boolean := is_overwritten OR is_updated;
    is_signing     boolean := is_value AND source.lists -> 'ignore_cols' ? name
                              AND job.options ?| '{deleted_when,truncated_when}'
                              AND job.options ->> 'hard_deletes' = 'new_record';
    -- Where nothing is tracked, every value counts but the source's label.
    is_compared    boolean := is_tracked OR is_listed
                              OR is_value AND source.tracked = '{}' AND name IS DISTINCT FROM job.roles ->> 'source';
BEGIN
    RETURN array_remove(ARRAY[
        'columns',
        CASE WHEN is_key THEN 'keys' ELSE 'values' END,
        CASE WHEN NOT is_present THEN 'departed' WHEN NOT is_key THEN 'present' END,
        CASE WHEN is_stored THEN 'written' END,
        CASE WHEN is_stored AND field.is_identity THEN 'identities' WHEN is_stored THEN 'updatable' END,
        CASE WHEN is_tracked THEN 'tracked' END,
        CASE WHEN is_overwritten THEN 'overwritten' END,
        CASE WHEN is_updated THEN 'updated' WHEN NOT is_key THEN 'not_updated' END,
        CASE WHEN NOT is_key AND NOT is_listed THEN 'not_listed' END,
        CASE WHEN is_partial THEN 'partial' WHEN NOT is_key THEN 'not_partial' END,
        CASE WHEN is_partial AND NOT is_listed THEN 'inherited' END,
        CASE WHEN is_overwritten AND is_partial THEN 'partial_overwritten'
             WHEN is_overwritten THEN 'full_overwritten' END,
        CASE WHEN is_updated AND is_partial THEN 'partial_updated' WHEN is_updated THEN 'full_updated' END,
        CASE WHEN is_tracked OR is_partial AND NOT is_listed THEN 'state' END,
        CASE WHEN is_signing THEN 'signing' WHEN NOT is_key THEN 'not_signing' END,
        CASE WHEN is_compared THEN 'compared' END,
        CASE WHEN is_compared THEN 'observed' END,
        CASE WHEN is_tracked OR NOT job.tracks AND is_value AND name = ANY (source.starred) THEN 'alike' END,
        CASE WHEN name = ANY (source.scope) THEN 'scope' END,
        CASE WHEN name = ANY (source.sequence || source.order_by) THEN 'order_by' END,
        CASE WHEN name = ANY (source.sequence || source.order_by) THEN 'ordered' END,
        CASE WHEN is_value AND NOT is_tracked AND name = (source.updated_at).bare THEN 'dump_time' END], NULL);
END $$;

-- Items for ORDER BY that sort equal values whose bytes differ, so that the choice between them is not left to chance.
CREATE FUNCTION scd2_engine.spelling_sql(slot scd2_engine.slot, field scd2_engine.field) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF field.base = 'numeric'::regtype AND field.base_typmod < 0 THEN
        RETURN format(', scale(%s) NULLS FIRST', slot.alias);
    ELSIF field.base IN ('real'::regtype, 'float8'::regtype) THEN
        RETURN format(', (%1$s = 0 AND %1$s::text = ''-0'') NULLS FIRST', slot.alias);
    ELSIF slot.equal <> '='
       OR field.base IN ('interval'::regtype, 'jsonb'::regtype)
       OR field.base = 'bpchar'::regtype AND field.base_typmod < 0
       OR slot.plain = slot.alias AND (SELECT typcategory IN ('A', 'C', 'R') FROM pg_type WHERE oid = field.base)
       OR EXISTS (SELECT FROM pg_collation WHERE oid = field.collation_id AND NOT collisdeterministic) THEN
        RETURN format(', concat(%s) COLLATE "C"', slot.alias);
    END IF;
    RETURN '';
END $$;

-- Matches the source's columns with the target's by name. The key's slots come first. "held" has the names of the
-- columns that the target stores, and "spelling" the spelling_sql of all slots.
CREATE FUNCTION scd2_engine.column_slots(
    job scd2_engine.job, OUT slots scd2_engine.slot[], OUT held text[], OUT spelling text
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    source    scd2_engine.source := job.source;
    fields    scd2_engine.field[] := (job.form).fields;
    -- A column that a run would add counts in a preview too.
    appends   boolean := job.options ->> 'on_schema_change' = 'append_new_columns';
    others    text[] := ARRAY(SELECT n FROM unnest(source.names) n WHERE n <> ALL (job.key));
    departed  text[] := ARRAY(SELECT n FROM jsonb_array_elements_text(job.state -> 'columns') n
                              WHERE n <> ALL (source.names)
                                AND n NOT IN (SELECT value FROM jsonb_each_text(job.roles)));
    name      text;
    given     scd2_engine.field;
    field     scd2_engine.field;
    slot      scd2_engine.slot;
    is_spent  boolean;
    is_stored boolean;
    is_kept   boolean;
BEGIN
    slots := '{}';
    held := '{}';
    spelling := '';
    FOREACH name IN ARRAY job.key || others || departed LOOP
        given := scd2_engine.field_named(source.fields, name);
        field := scd2_engine.field_named(fields, name);
        is_spent := given.name IS NOT NULL AND name <> ALL (source.stored_names || source.context);
        is_stored := field.name IS NOT NULL AND NOT field.is_generated AND NOT is_spent;
        is_kept := is_stored OR appends AND field.name IS NULL AND given.name IS NOT NULL AND NOT is_spent;
        IF NOT is_kept THEN
            PERFORM scd2_engine.refuse_no_column(job.name, name, option)
            FROM unnest('{check_cols,overwrite_cols,update_cols,partial_cols}'::text[]) option
            WHERE source.lists -> option ? name;
            PERFORM scd2_engine.refuse_no_column(job.name, name, 'sequence_by') WHERE name = ANY (source.sequence);
            CONTINUE WHEN name <> ALL (source.order_by);
        END IF;
        IF is_stored THEN
            held := held || name;
        ELSE
            field := given;
        END IF;

        slot := scd2_engine.slot_of(CASE WHEN name = ANY (job.key) THEN 'k' ELSE 'v' END || cardinality(slots) + 1,
            field, given, is_stored, scd2_engine.groups_of(job, field, is_stored, is_kept));
        IF 'partial' = ANY (slot.groups) THEN
            slot.unchanged := coalesce(
                scd2_engine.unchanged_sql(slot.alias, field.base, job.options ->> 'unchanged_value'), 'false');
        END IF;
        slots := slots || slot;
        spelling := spelling || scd2_engine.spelling_sql(slot, field);
    END LOOP;
END $$;

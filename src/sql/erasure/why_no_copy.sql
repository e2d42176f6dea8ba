-- Why an erasure cannot reach a target that reads one of "erased", as the end of a sentence, or NULL. In a copy, each
-- row holds values of one key only, and carries that key unchanged. Otherwise the filter would pick other people's
-- rows, or miss some that hold the erased values. "inputs" are the relations that give the reader its rows.
CREATE FUNCTION scd2_engine.why_no_copy(reader regclass, inputs regclass[], erased regclass[], columns text[])
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key    text[] := (scd2.stored_form(erased[1])).key;
    others regclass[] := array_remove(erased, reader);
    owner  regrole := (SELECT c.relowner FROM pg_class c WHERE c.oid = reader);
    input  regclass := (SELECT i FROM unnest(inputs) i WHERE i <> ALL (erased || reader) ORDER BY i::text LIMIT 1);
    name   text;
    tree   jsonb;
    traced record;
BEGIN
    IF NOT scd2_engine.may_act_as(owner) THEN
        RETURN 'belongs to a role that you cannot act as';
    ELSIF cardinality(inputs) = 0 THEN
        RETURN 'has a source that cannot be read';
    ELSIF input IS NOT NULL THEN
        RETURN format('takes rows from %s', input);
    END IF;
    FOR name IN SELECT k FROM unnest(key) k WHERE k <> ALL ((scd2.stored_form(reader)).key) LOOP
        RETURN format('has no column "%s" in its key', name);
    END LOOP;

    FOR tree IN SELECT scd2_engine.source_trees(t.options, owner) FROM scd2.targets t WHERE t.target = reader LOOP
        IF scd2_engine.count_reads(tree, erased) > 1 THEN
            RETURN 'reads the target or its copies more than once';
        END IF;
        FOREACH name IN ARRAY key LOOP
            traced := scd2_engine.trace_column(tree, name);
            IF (traced.origin = name AND (traced.relation = ANY (others)
                                          OR pg_partition_root(traced.relation) = ANY (others))) IS NOT TRUE THEN
                RETURN format('does not take "%s" straight from the target''s key', name);
            ELSIF traced.is_mixed THEN
                RETURN format('has a window or grouping sets that span values of "%s"', name);
            END IF;
        END LOOP;
    END LOOP;
    RETURN CASE WHEN scd2_engine.may_rename(reader, columns) THEN 'may hold an erased column under another name' END;
END $$;

-- Refuses a run of periods, with no deleted_when, on a history that has marker rows. scd2.define refuses that too, but
-- a definition may be from an earlier release, or older than its source's markers.
CREATE FUNCTION scd2_engine.refuse_marker_rows(target regclass, source text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('source %s is a history with marker rows', t.target),
        format('Call scd2.set_option(%L, ''deleted_when'', %L::text, force => true). '
               'To keep the markers as versions, give ''false'' there.',
               refuse_marker_rows.target, (scd2.stored_form(t.target)).is_marker),
        'Each would be read as a period in which its deleted key is alive.')
    FROM scd2_engine.named_relations(source) relation JOIN scd2.targets t ON t.target = relation::regclass
    WHERE t.options ->> 'hard_deletes' = 'new_record';
END $$;

-- The same for a column that partial_cols names, and whose type cannot hold unchanged_value.
CREATE FUNCTION scd2_engine.refuse_no_placeholder(target regclass, name text, type regtype) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('datatype_mismatch',
        format('partial column "%s" is of type %s, which cannot hold unchanged_value', name, type),
        format('If the source always sends this column, take it off the list with '
               'scd2.set_option(%L, ''partial_cols'', ..., force => true). '
               'If NULL means "as before", take unchanged_value back.', target),
        'Each of its values would be stored, NULL too.');
END $$;

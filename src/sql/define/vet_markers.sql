-- The listed sources that are histories with marker rows, each with the condition that picks those.
CREATE FUNCTION scd2_engine.marked_sources(draft scd2_engine.draft) RETURNS TABLE (label text, is_marker text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT label, (scd2.stored_form(d.target)).is_marker
    FROM unnest((draft.source).labels) label JOIN scd2.definitions d ON scd2_engine.qualified(d.target) = label
    WHERE d.hard_deletes = 'new_record'
$$;

-- Refuses to read the marker rows of another history as periods. One that does so already is left to its runs.
CREATE FUNCTION scd2_engine.vet_markers(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT draft.options ? 'valid_until' OR draft.options ? 'deleted_when'
       OR draft.before ? 'valid_until' AND NOT draft.before ? 'deleted_when'
          AND draft.before -> 'source' = draft.options -> 'source' THEN
        RETURN;
    END IF;
    PERFORM scd2_engine.fail('invalid_parameter_value', format('source %s is a history with marker rows', label),
        format('Give deleted_when => %L. To keep the markers as versions, give deleted_when => ''false''.', is_marker),
        'Each would be read as a period in which its deleted key is alive.')
    FROM scd2_engine.marked_sources(draft);
END $$;

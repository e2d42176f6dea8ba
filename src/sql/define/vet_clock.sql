-- Refuses to begin a history of a log or of periods in columns that would put its rows in another order: local times,
-- in a zone whose clocks go back. The session is in the definition's zone.
CREATE FUNCTION scd2_engine.vet_clock(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('datatype_mismatch',
        format('column "%s" of target "%s" has no zone, and would reorder the hour that repeats in %s',
               starts.name, draft.name, draft.options ->> 'time_zone'),
        format('Give the bookkeeping columns the type timestamptz, or set time_zone to ''UTC''. If no key changes '
               'twice in that hour, give updated_at => %L.', format('(%s)::timestamp', draft.options ->> 'updated_at')),
        'A key could be left with the earlier of two rows.')
    FROM scd2_engine.role_column(draft, 'valid_from') starts
    WHERE draft.options ->> 'strategy' IN ('log', 'periods') AND starts.type = 'timestamp'::regtype
      AND (draft.source).updated_at_type = 'timestamptz'::regtype
      AND (SELECT count(DISTINCT extract(timezone FROM now() - make_interval(months => n))) > 1
           FROM generate_series(0, 12) n);
END $$;

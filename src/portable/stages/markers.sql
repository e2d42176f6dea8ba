-- A marker takes the deleting row's ignore_cols where they are not NULL, so it says who deleted.
--
-- It comes here with the values of the version before it. If a late row has changed that version, a stored marker must
-- keep what the deleting row gave it, and follow in the rest. A stored value that differs from the old version's was
-- given. Of one that is the same, only the source can tell, and a run with such a late row is wide.
CREATE FUNCTION scd2_engine.stage_signed(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored_markers text := '';
BEGIN
    IF shape.has_stored THEN
        stored_markers := scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT * FROM (
                SELECT {columns}, at, gone, false, n, until, NULL::bigint, starts, 'stored'::text
                       {signing:, NOT follows OR ROW(@)::record *<> ROW(lag(@) OVER chain)::record}
                FROM scd2_stored
                WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) stored
            WHERE gone$sql$);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_signers AS (
            SELECT {columns}, at, gone, is_source, n, until, ordinal, starts, 'version'::text AS part
                   {signing:, false AS is_given_@}
            FROM {input}
            UNION ALL
            SELECT {columns}, at, gone, true, NULL, NULL, NULL, NULL, 'deletion'{signing:, num_nulls(@) = 0}
            FROM {source_events} WHERE gone
            {stored_markers}
        ),
        scd2_signed AS (
            SELECT * FROM (
                SELECT {keys}{not_signing:, @}
                       {signing:,
                       coalesce(CASE WHEN gone AND is_source
                                     THEN scd2_engine.carried(@) FILTER (WHERE part = 'deletion') OVER same_instant
                                     WHEN gone AND bool_or(is_given_@) OVER same_instant
                                     THEN scd2_engine.carried(@) FILTER (WHERE part = 'stored') OVER same_instant END,
                                @) AS @},
                       at, gone, is_source, n, until, ordinal, starts, part
                FROM scd2_signers
                WINDOW same_instant AS (PARTITION BY {keys}, at)) signed
            WHERE part = 'version'
        )$sql$,
        'input', input, 'stored_markers', stored_markers,
        'source_events', CASE WHEN job.on_current THEN 'scd2_timed' ELSE 'scd2_winners' END);
END $$;

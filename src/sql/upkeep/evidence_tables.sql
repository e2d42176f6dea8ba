-- The tables that failed audits have kept, and whose they are. An audit names its evidence <target>__<run_id> and
-- <target>__<run_id>_source, and keeps no other link. The target may since have a new name, or the run have left
-- scd2.runs, so either sign will do. "target" is NULL for evidence that has neither. Evidence may belong to a former
-- owner, so this reads the whole catalog. It gives away only names.
CREATE FUNCTION scd2_engine.evidence_tables() RETURNS TABLE (target regclass, evidence regclass)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT best.target, c.oid
    FROM pg_class c
    LEFT JOIN scd2.targets replay ON replay.target = c.oid AND replay.state ? 'replay'
    CROSS JOIN regexp_match(c.relname, '^(.*)__([0-9]{1,18})(_source)?(?:_[0-9]+)?$') parts
    LEFT JOIN LATERAL (
        SELECT t.target
        FROM scd2.targets t JOIN pg_class tc ON tc.oid = t.target,
             LATERAL (SELECT EXISTS (SELECT FROM scd2.runs r
                                     WHERE (r.target, r.run_id, r.status) = (t.target, parts[2]::bigint, 'failed')),
                             -- A name that fills all its bytes was shortened.
                             tc.relnamespace = c.relnamespace AND
                             (tc.relname = parts[1]
                              OR octet_length(c.relname) > 59 AND starts_with(tc.relname, parts[1]))
                     ) sign (by_run, by_name)
        -- A user's own table may be named like h__2024.
        WHERE CASE WHEN replay.target IS NULL AND parts[3] IS NULL THEN by_run AND by_name ELSE by_run OR by_name END
        ORDER BY by_run DESC, by_name DESC FETCH FIRST 1 ROW WITH TIES) best ON true
    WHERE c.relkind = 'r' AND NOT pg_is_other_temp_schema(c.relnamespace)
      AND (c.relname LIKE E'%\\_\\_%' OR c.oid IN (SELECT t.target FROM scd2.targets t WHERE t.state ? 'replay'))
      AND (best.target IS NOT NULL OR replay.target IS NOT NULL)
$$;

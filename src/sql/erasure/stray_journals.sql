-- The journals that have a target's name and belong to no target, as after the restore of a dump that left the
-- target out. A user's table may have such a name, so the columns must be a journal's too. This reads the whole
-- catalog, since a renamed target keeps its journal's name. It gives away only names.
CREATE FUNCTION scd2_engine.stray_journals(target regclass) RETURNS TABLE (journal regclass, has_same_owner boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT c.oid, c.relowner = tc.relowner
    FROM pg_class tc JOIN pg_class c ON c.relnamespace = tc.relnamespace,
         substring(c.relname FROM '^(.*)__(?:journal|undo)(?:_[0-9]+)?$') stem
    WHERE tc.oid = target AND c.relkind = 'r' AND strpos(c.relname, '__') > 0
      -- A name that fills all its bytes was shortened.
      AND (tc.relname = stem OR octet_length(c.relname) > 59 AND starts_with(tc.relname, stem))
      AND NOT EXISTS (SELECT FROM scd2.targets t WHERE c.oid IN (t.target, t.journal))
      AND (SELECT string_agg(format('%s %s', a.attname, a.atttypid::regtype), ', ' ORDER BY a.attnum)
           FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped)
          ~ ('^scd2_run bigint, scd2_position bigint, scd2_action text, '
             '|^run_id bigint, change text, position bigint, before jsonb, after jsonb'
             '(, columns text[[][]], images bytea)?$')
    ORDER BY c.relname
$$;

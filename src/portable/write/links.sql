-- Has linked facts follow the staged changes; see src/sql/links/follow.sql.

-- Locks the facts, and returns the call that sets them right, or NULL if the target has no links.
CREATE FUNCTION scd2_engine.begin_following(job scd2_engine.job) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(scd2_engine.links_of(job.target)) = 0 THEN
        RETURN NULL;
    END IF;
    PERFORM scd2_engine.lock_links(job.target);
    -- The facts of a target that was empty may still hold what it once had.
    RETURN format('scd2_engine.follow_links(%L, %L)', job.target::oid, CASE WHEN job.is_empty IS NOT TRUE THEN
        scd2_engine.render(job.slots, 'SELECT {keys} FROM pg_temp.scd2_changes') END);
END $$;

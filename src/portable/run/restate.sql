-- Applies overwrite_cols and first_valid_from to rows that were stored without them, or without force warns of those.
-- It is a run that reads no source row.
CREATE FUNCTION scd2_engine.restate(job scd2_engine.job, force boolean) RETURNS void LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
    staged text := 'pg_temp.scd2_changes';
    keys   bigint;
    total  bigint;
BEGIN
    SELECT scd2_engine.span('-infinity', 'infinity'), timestamp '-infinity', timestamp '-infinity', job.clock, false, false, true, 0::bigint, '{}'::int[]
    INTO job.ranges, job.newest, job.horizon, job.as_of, job.is_empty, job.prune, job.force, job.rows_read, job.null_patterns;
    job.vars := job.vars || '{"restates": true, "key_filter": "true", "source_filter": "false", "skips_duplicates": true, "deletes_missing": false, "has_parts": false}';
    EXECUTE 'CREATE TEMP TABLE scd2_changes AS ' || scd2_engine.statement(scd2_engine.plan_guards(job), false)
         || 'SELECT * FROM scd2_changes WHERE kind = ''replace'' AND until = old_until';
    EXECUTE scd2_engine.render(job, 'SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM ' || staged || ' GROUP BY {keys}) k') INTO keys, total;
    IF keys > 0 AND force THEN
        PERFORM scd2_engine.write_changes(job, '{"replace": true}', total);
    ELSIF keys > 0 THEN
        RAISE WARNING 'the stored versions of % key% in target "%" do not follow overwrite_cols or first_valid_from', keys, CASE keys WHEN 1 THEN '' ELSE 's' END, job.name
            USING DETAIL = 'They stay as they are until a run changes their key.', HINT = 'To rewrite them now, define it again with force => true.';
    END IF;
    EXECUTE 'DROP TABLE ' || staged;
END $$;

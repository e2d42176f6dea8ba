-- Refuses, or warns of, what is doubtful in a new or changed definition.
CREATE FUNCTION scd2_engine.vet_options(job scd2_engine.job, given jsonb) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    lists   jsonb := job.vars -> 'lists';
    mention record;
BEGIN
    PERFORM scd2_engine.require_unambiguous(given ->> o, o) FROM unnest('{begin_at,valid_to_current}'::text[]) o;
    -- "*" leaves out each column that an expression mentions. A boolean, a number or a time there is nearly always a flag or a clock.
    FOR mention IN
        SELECT * FROM (
            SELECT DISTINCT ON (name) name, option, place
            FROM (VALUES (1, 'updated_at', (job.updated_at).columns), (2, 'loaded_at', (job.loaded_at).columns), (3, 'deleted_when', (job.deleted_when).columns),
                         (4, 'first_valid_from', (job.first_valid_from).columns), (5, 'valid_until', (job.valid_until).columns)) e (place, option, columns)
            JOIN unnest(job.source_fields) f ON f.name = ANY (columns) JOIN pg_type t ON t.oid = f.base
            WHERE (lists -> 'check_cols*')::boolean AND t.typcategory NOT IN ('B', 'N', 'D') AND NOT lists -> 'ignore_cols' ? name
              AND name <> ALL (job.key || job.tracked || job.order_by) AND name IS DISTINCT FROM job.roles ->> 'source'
            ORDER BY name, place) mentions ORDER BY place
    LOOP
        RAISE WARNING 'column "%" is not tracked, because % uses it', mention.name, mention.option USING DETAIL = 'A change in that column alone starts no version.',
            HINT = format('Track it with check_cols => %L, or confirm this with ignore_cols => %L.', '*, ' || quote_ident(mention.name), quote_ident(mention.name));
    END LOOP;
END $$;

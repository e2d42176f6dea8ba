-- Refuses, or warns of, what is doubtful in a new or changed definition.
CREATE FUNCTION scd2_engine.vet_options(job scd2_engine.job, given jsonb) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    lists   jsonb := job.vars -> 'lists';
    rules   text[] := '{check_cols,ignore_cols,overwrite_cols,update_cols}'::text[];
    mention record;
BEGIN
    PERFORM scd2_engine.require_unambiguous(given ->> o, o) FROM unnest('{begin_at,valid_to_current}'::text[]) o;
    PERFORM scd2_engine.fail('invalid_parameter_value', message, hint) FROM (
        SELECT format('column "%s" is in both %s and %s', n, a.option, b.option), 'A column follows one rule. Take it off one of the lists.'
        FROM unnest(rules) WITH ORDINALITY a (option, i) JOIN unnest(rules) WITH ORDINALITY b (option, i) ON a.i < b.i, unnest(job.source_names) n
        WHERE lists -> a.option ? n AND lists -> b.option ? n
        UNION ALL
        SELECT format('%s names column "%s", which %s uses', option, n, user_of), 'A version must keep its own value there. Give the column a second name in a view, and list that.'
        FROM unnest(rules[3:]) option, unnest(job.source_names) n,
             LATERAL (SELECT CASE WHEN n = ANY (job.key) THEN 'key' WHEN n = ANY (job.time_columns) THEN 'updated_at' WHEN n = ANY (job.order_by) THEN 'order_by'
                                  WHEN n = ANY ((job.deleted_when).columns) THEN 'deleted_when' WHEN n = ANY ((job.first_valid_from).columns) THEN 'first_valid_from' END) u (user_of)
        WHERE lists -> option ? n AND user_of IS NOT NULL
        UNION ALL
        SELECT format('partial_cols names column "%s", which is in the key', n), 'Every source row must have its whole key.' FROM unnest(job.partial) n WHERE n = ANY (job.key)
        UNION ALL
        SELECT format('partial column "%s" is not tracked, so a value for it could be lost', n), 'Add it to check_cols, update_cols or overwrite_cols, or leave it out of partial_cols.'
        FROM unnest(job.partial) n WHERE job.options ? 'check_cols' AND n <> ALL (job.tracked || job.overwritten || job.updated)
        UNION ALL
        SELECT format('delete_scope names column "%s", which is not in the key', n), format('Choose among %s, or add it to key.', scd2_engine.name_list(job.key))
        FROM unnest(job.scope) n WHERE n <> ALL (job.key)) checks (message, hint);
    FOR mention IN SELECT name, type FROM unnest(job.source_fields) WHERE job.options ? 'unchanged_value' AND lists -> 'partial_cols' ? name
                                                                      AND scd2_engine.unchanged_sql('v', base, job.options ->> 'unchanged_value') IS NULL LOOP
        RAISE WARNING 'partial column "%" is of type %, which cannot hold unchanged_value', mention.name, mention.type
            USING HINT = 'Each of its values counts, NULL too. Without unchanged_value, NULL means "as before".';
    END LOOP;
    -- "*" leaves out each column that an expression mentions. A boolean, a number or a time there is nearly always a flag or a clock.
    FOR mention IN
        SELECT * FROM (
            SELECT DISTINCT ON (name) name, option, place
            FROM (VALUES (1, 'updated_at', (job.updated_at).columns), (2, 'loaded_at', (job.loaded_at).columns), (3, 'deleted_when', (job.deleted_when).columns),
                         (4, 'first_valid_from', (job.first_valid_from).columns), (5, 'valid_until', (job.valid_until).columns)) e (place, option, columns)
            JOIN unnest(job.source_fields) f ON f.name = ANY (columns) JOIN pg_type t ON t.oid = f.base
            WHERE (lists -> 'check_cols*')::boolean AND t.typcategory NOT IN ('B', 'N', 'D') AND NOT lists -> 'ignore_cols' ? name
              AND name <> ALL (job.key || job.tracked || job.order_by || job.overwritten || job.updated) AND name IS DISTINCT FROM job.roles ->> 'source'
            ORDER BY name, place) mentions ORDER BY place
    LOOP
        RAISE WARNING 'column "%" is not tracked, because % uses it', mention.name, mention.option USING DETAIL = 'A change in that column alone starts no version.',
            HINT = format('Track it with check_cols => %L, or confirm this with ignore_cols => %L.', '*, ' || quote_ident(mention.name), quote_ident(mention.name));
    END LOOP;
    PERFORM scd2_engine.vet_periods(job) WHERE job.options ? 'valid_until';
END $$;

-- Whether a call of scd2.define changes one of some options.
CREATE FUNCTION scd2_engine.changes_any(draft scd2_engine.draft, names text[]) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN draft.before IS NOT NULL
           AND EXISTS (SELECT FROM unnest(names) n WHERE draft.before -> n IS DISTINCT FROM draft.options -> n);
END $$;

-- Whether it changes how an open version, an end or a deletion is stored.
CREATE FUNCTION scd2_engine.changes_form(draft scd2_engine.draft) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN scd2_engine.changes_any(draft, '{valid_to_current,flag_values,time_zone}')
           OR draft.before IS NOT NULL AND EXISTS (
               SELECT FROM scd2_engine.options() o
               WHERE o.name IN ('column_names', 'hard_deletes', 'valid_to_offset')
                 AND scd2_engine.outdates_rows(o, draft.before, draft.options));
END $$;

-- Whether it may change what the target's views are to be. One that does not, as dbt makes on every run, must not lock
-- them. A table without a definition may have views from an earlier one.
CREATE FUNCTION scd2_engine.changes_views(draft scd2_engine.draft) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN draft.before IS NULL AND draft.new_name IS NULL OR scd2_engine.changes_any(draft, ARRAY(
        SELECT o.name FROM scd2_engine.options() o
        WHERE o.outdates = 'rows' OR o.name IN ('check_cols', 'ignore_cols')));
END $$;

-- The part of scd2.define that concerns views, once the new definition is saved.
CREATE FUNCTION scd2_engine.follow_definition(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF scd2_engine.changes_views(draft) THEN
        PERFORM scd2_engine.vet_other_views(draft) WHERE scd2_engine.changes_form(draft);
        PERFORM scd2_engine.follow_target(draft.target, scd2_engine.changes_form(draft)
                                                        OR scd2_engine.changes_any(draft, '{key,strategy,updated_at}'));
    END IF;
END $$;

-- A user's view that tests valid_to or a flag would pick other rows than it did, with no error. One that only shows
-- such a column picks the same rows, but its readers may do the test.
CREATE FUNCTION scd2_engine.vet_other_views(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    detail  CONSTANT text := 'How an open version, an end or a deletion is stored has changed.';
    views   text;
    testers text;
BEGIN
    -- The server prints each item of a select list on a line of its own.
    SELECT string_agg(DISTINCT v::text, ', '),
           string_agg(DISTINCT v::text, ', ') FILTER (
               WHERE pg_get_viewdef(v) ~ (scd2_engine.word_pattern(r.name) || E'(?!"?(,?\n|;| AS ))'))
    INTO views, testers
    FROM jsonb_each_text(scd2_engine.roles_of(draft.options)) r (role, name),
         scd2_engine.views_using(draft.target, r.name) v
    WHERE (r.role = 'valid_to'
           OR r.role IN ('is_current', 'is_deleted') AND scd2_engine.changes_any(draft, '{flag_values}'))
      AND v NOT IN (SELECT m.view FROM scd2_engine.made_views(draft.target) m);

    IF testers IS NOT NULL AND NOT draft.force THEN
        PERFORM scd2_engine.fail('dependent_objects_still_exist',
            format('views on target "%s" would read its rows in their old form: %s', draft.name, testers),
            'Pass force => true, and change those views in the same transaction.', detail);
    ELSIF views IS NOT NULL THEN
        RAISE WARNING 'views on target "%" may read its rows in their old form: %', draft.name, views
            USING DETAIL = detail, HINT = 'Check these views, and the queries that read them.';
    END IF;
END $$;

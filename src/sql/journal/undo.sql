-- scd2.undo. A run's changes are taken back in the opposite order, so versions never overlap here either.

-- The columns that scd2 writes, and so compares and puts back. The others belong to users and their triggers.
CREATE FUNCTION scd2_engine.undone_columns(target regclass) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        SELECT a.attname::text FROM scd2.targets t, scd2_engine.roles_of(t.options) roles, pg_attribute a
        WHERE t.target = undone_columns.target AND a.attrelid = t.target AND a.attnum > 0 AND NOT a.attisdropped
          AND a.attgenerated = '' AND a.attname IS DISTINCT FROM roles ->> 'written_at'
          AND (t.state -> 'columns' ? a.attname OR a.attname IN (SELECT r.value FROM jsonb_each_text(roles) r))
        ORDER BY a.attnum);
END $$;

-- The changes that take a run back, in their order. Each has a stored row that goes ("tables", "places"), an entry
-- that comes back ("entries"), or both. Text decides whether a row is as the run left it, since not all types have =.
CREATE FUNCTION scd2_engine.plan_undo(
    past scd2_engine.past, run_id bigint, loaded bigint, OUT tables oid[], OUT places tid[], OUT entries tid[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
DECLARE
    keys    int := cardinality(past.place) - 1;
    changed text;
    count   bigint;
BEGIN
    EXECUTE format($sql$
        WITH net AS (%1$s),
        written AS (
            SELECT *, row_number() OVER (PARTITION BY scd2_image) AS scd2_twin
            FROM (SELECT scd2_change, %2$s, ROW(%3$s)::text COLLATE "C" AS scd2_image
                  FROM net WHERE scd2_is_new) images
        ),
        stored AS (
            SELECT *, row_number() OVER (PARTITION BY scd2_image ORDER BY scd2_place DESC) AS scd2_twin
            FROM (SELECT tableoid AS scd2_table, ctid AS scd2_place, ROW(%3$s)::text COLLATE "C" AS scd2_image
                  FROM %4$s t WHERE EXISTS (SELECT FROM written w WHERE %5$s)) images
        )
        SELECT array_agg(scd2_table), array_agg(scd2_place), array_agg(scd2_entry), min(scd2_changed), count(*)
        FROM (SELECT s.scd2_table, s.scd2_place, old.scd2_entry,
                     CASE WHEN w.scd2_twin IS NOT NULL AND s.scd2_place IS NULL
                          THEN format('the version of key %%s that begins at %%s',
                                      %6$s, coalesce(%7$I::text, 'null')) END AS scd2_changed
              FROM written w LEFT JOIN stored s USING (scd2_image, scd2_twin)
              FULL JOIN (SELECT scd2_change, scd2_place AS scd2_entry FROM net WHERE NOT scd2_is_new) old
                   USING (scd2_change)
              ORDER BY scd2_change DESC) changes$sql$,
        CASE WHEN loaded IS NULL THEN scd2_engine.net_entries_sql(past, 'scd2_run = ' || run_id)
             ELSE format('SELECT 0 AS scd2_change, true AS scd2_is_new, NULL::tid AS scd2_place, * FROM (%s) loaded',
                         scd2_engine.past_rows_sql(past, run_id, 'true')) END,
        scd2_engine.name_list(past.place), scd2_engine.name_list(scd2_engine.undone_columns(past.target)), past.target,
        scd2_engine.same_columns_sql(past, past.place, 't', 'w'),
        scd2_engine.key_text_sql(past.place[:keys]), past.place[keys + 1])
    INTO tables, places, entries, changed, count;

    -- A first load has no entries to compare with, but it must not take rows along that it did not write.
    IF changed IS NOT NULL OR count > loaded THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('cannot undo run %s, because rows that it wrote have changed since', run_id),
            'Take that change back first, or correct the range with scd2.merge or scd2.retract.',
            coalesce('One is ' || changed || '.',
                     format('The target has %s rows, of which it loaded %s.', count, loaded)));
    END IF;
END $$;

-- The DELETE, UPDATE and INSERT that make those changes, which the FROM item "changes" lists as c. Each ends in its
-- WHERE clause.
CREATE FUNCTION scd2_engine.undo_steps(target regclass, journal regclass, changes text) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_row  CONSTANT text := 't.ctid = c.place AND t.tableoid = c.tab';
    stamp   text := (SELECT scd2_engine.roles_of(t.options) ->> 'written_at' FROM scd2.targets t
                     WHERE t.target = undo_steps.target);
    undone  text[] := scd2_engine.undone_columns(target) || stamp;
    sets    text;
    names   text;
    values  text;
BEGIN
    -- A deleted row comes back with all its columns. One that was added since, and takes no NULL, gets its default.
    SELECT string_agg(format('%I = %s', a.attname, v.value), ', ')
               FILTER (WHERE a.attname = ANY (undone) AND a.attidentity <> 'a'),
           string_agg(quote_ident(a.attname), ', '),
           string_agg(CASE WHEN a.attnotnull AND v.otherwise IS NOT NULL
                           THEN format('coalesce(%s, (%s)::%s)', v.value, v.otherwise, format_type(a.atttypid, -1))
                           ELSE v.value END, ', ')
    INTO sets, names, values
    FROM pg_attribute a
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum),
    LATERAL (SELECT CASE a.attname WHEN stamp THEN format('%L::timestamptz', clock_timestamp())
                                   ELSE format('j.%I', a.attname) END,
                    CASE WHEN a.attidentity = '' THEN pg_get_expr(d.adbin, d.adrelid)
                         ELSE format('nextval(%L)', pg_get_serial_sequence(target::text, a.attname)) END
            ) v (value, otherwise)
    WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '';

    RETURN ARRAY[
        format('DELETE FROM %s t USING %s WHERE %s AND c.entry IS NULL', target, changes, is_row),
        format('UPDATE %s t SET %s FROM %s, %s j WHERE %s AND j.ctid = c.entry',
               target, sets, changes, journal, is_row),
        format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s, %s j
                WHERE j.ctid = c.entry AND c.place IS NULL', target, names, values, changes, journal)];
END $$;

-- How many versions begin with or within another. "keys" is a query for the keys to look at, or NULL for all.
-- scd2.verify would tell too, but it reads all keys and their linked facts.
CREATE FUNCTION scd2_engine.count_overlaps(past scd2_engine.past, keys text, OUT problems bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
DECLARE
    form record := scd2.stored_form(past.target, 'source');
BEGIN
    EXECUTE format($sql$
        SELECT count(*) FILTER (WHERE scd2_from = scd2_previous OR scd2_from < least(scd2_until, scd2_reach))
        FROM (SELECT scd2_from, scd2_until, lag(scd2_from) OVER earlier AS scd2_previous,
                     coalesce(max(scd2_until) OVER earlier, '-infinity') AS scd2_reach
              FROM (SELECT %1$s, %2$s AS scd2_from, coalesce(%3$s, 'infinity') AS scd2_until
                    FROM %4$s source WHERE %5$s) versions
              WINDOW earlier AS (PARTITION BY %1$s ORDER BY scd2_from
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) neighbours$sql$,
        scd2_engine.name_list(form.key), form.valid_from, form.valid_to, past.target,
        CASE WHEN keys IS NULL THEN 'true'
             ELSE format('EXISTS (SELECT FROM (%s) k WHERE %s)',
                         keys, scd2_engine.same_columns_sql(past, form.key, 'source', 'k')) END)
    INTO problems;
END $$;

-- The state after an undo. The columns stay, and a horizon that is too late only costs reading.
CREATE FUNCTION scd2_engine.undone_state(before jsonb, present jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    staying CONSTANT text[] := '{columns,horizon,replay,closed_by}'::text[];
BEGIN
    -- A change of the definition has taken the marks out of the journal, and outdates the sums too.
    IF NOT before ? 'marks' AND present ? 'slices' THEN
        before := before || jsonb_build_object('slices', jsonb_strip_nulls(
            jsonb_build_object('unfollowed', present #> '{slices,unfollowed}')));
    END IF;
    RETURN before - staying
        || (SELECT coalesce(jsonb_object_agg(s.key, s.value), '{}') FROM jsonb_each(present) s
            WHERE s.key = ANY (staying));
END $$;

-- Takes back the latest run that can be, as the target's owner. Returns the rows deleted, updated and inserted.
CREATE FUNCTION scd2_engine.take_back(target regclass) RETURNS bigint[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    clashes  CONSTANT text[] := '{overlap,multiple_open,duplicate}'::text[];
    past     scd2_engine.past := scd2_engine.open_past(target);
    run_id   bigint;
    loaded   bigint;
    before   jsonb;
    changes  record;
    listed   text;
    problems bigint;
    keys     text;
    counts   bigint[];
BEGIN
    IF past.relation IS NOT NULL THEN
        EXECUTE format($sql$SELECT scd2_run, scd2_facts ->> 'loaded', scd2_state FROM %s
                            WHERE scd2_state IS NOT NULL ORDER BY scd2_run DESC LIMIT 1$sql$, past.relation)
        INTO run_id, loaded, before;
    END IF;
    IF run_id IS NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('target "%s" has no run to undo', scd2_engine.table_name(t.target)),
            'Only so many of the latest runs that wrote, made after keep_undo was set, can be taken back.',
            format('keep_undo is %s.', t.options ->> 'keep_undo'))
        FROM scd2.targets t WHERE t.target = take_back.target;
    END IF;

    changes := scd2_engine.plan_undo(past, run_id, loaded);
    IF loaded IS NULL THEN
        keys := format('SELECT %s FROM (%s) entries WHERE scd2_run = %s',
                       scd2_engine.name_list(past.place[:cardinality(past.place) - 1]), past.entries, run_id);
    END IF;
    problems := scd2_engine.count_overlaps(past, keys);
    listed := format('unnest(%L::oid[], %L::tid[], %L::tid[]) c (tab, place, entry)',
                     changes.tables, changes.places, changes.entries);
    counts := scd2_engine.write_steps(target, keys,
        format('(tableoid, ctid) IN (SELECT c.tab, c.place FROM %s WHERE c.entry IS NULL)', listed),
        scd2_engine.undo_steps(target, past.relation, listed));
    IF counts[1] + counts[2] + counts[3] < cardinality(changes.places) THEN
        PERFORM scd2_engine.fail('triggered_data_change_violation',
            format('cannot undo run %s, because only %s of its %s changes could be taken back',
                   run_id, counts[1] + counts[2] + counts[3], cardinality(changes.places)),
            'Disable that trigger or rule for this transaction, and call scd2.undo again.',
            'A trigger or a rule kept the others, or their rows were changed meanwhile.');
    END IF;

    -- A row that was added by hand since the run may be in the way.
    IF scd2_engine.count_overlaps(past, keys) > problems THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('cannot undo run %s, because versions would overlap', run_id),
            'Remove any row that was added since, or correct the range with scd2.merge or scd2.retract.',
            (scd2_engine.count_problems(target, clashes)).example);
    END IF;

    EXECUTE format('UPDATE %s SET scd2_state = NULL WHERE scd2_state IS NOT NULL AND scd2_run = $1', past.relation)
    USING run_id;
    before := (SELECT scd2_engine.undone_state(before, t.state) FROM scd2.targets t WHERE t.target = take_back.target);
    PERFORM scd2_engine.note_undone(target, run_id, before);
    RETURN counts;
END $$;

CREATE PROCEDURE scd2.undo(target regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run    scd2.runs := scd2_engine.open_run(target, 'undo');
    counts bigint[];
BEGIN
    counts := scd2_engine.as_owner(target, format('SELECT scd2_engine.take_back(%L)', target::oid))::bigint[];
    PERFORM scd2_engine.close_run(run, counts[3], counts[2], counts[1]);
    RAISE NOTICE '% is as before its latest run: % inserted, % updated, % deleted',
                 scd2_engine.table_name(target), counts[3], counts[2], counts[1];
END $$;

COMMENT ON PROCEDURE scd2.undo IS 'takes back the latest merge or retraction that wrote';

-- Makes the staged changes.

-- What a change "c" writes into the column of a slot.
CREATE FUNCTION scd2_engine.new_value_sql(slot scd2_engine.slot) RETURNS text IMMUTABLE
RETURN CASE WHEN 'roles' = ANY (slot.groups) THEN slot.source ELSE 'c.' || slot.alias END;

-- The INSERT of changes "c", up to its FROM.
CREATE FUNCTION scd2_engine.insert_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        INSERT INTO {target} ({written|@name}, {roles|@name}) OVERRIDING SYSTEM VALUE
        SELECT {written|c.@}, {roles|@source}$sql$,
        'target', (job.form).target);
END $$;

-- The statement that makes the changes of one kind, once the condition "is_next" has been evaluated.
CREATE FUNCTION scd2_engine.step_sql(job scd2_engine.job, kind text, changes text, is_next text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    template text;
BEGIN
    CASE kind
    WHEN 'insert' THEN
        RETURN scd2_engine.insert_sql(job) || scd2_engine.render(job.slots, $sql$
            FROM {changes} c
            WHERE c.kind IN ('insert', 'renew') AND {is_next}
            ORDER BY {keys|c.@}, c.at$sql$,
            'changes', changes, 'is_next', is_next);
    WHEN 'delete' THEN
        template := $sql$
            DELETE FROM {target} t USING {changes} c
            WHERE c.kind IN ('delete', 'renew') AND {is_row} AND {is_next}$sql$;
    WHEN 'shrink' THEN
        template := $sql$
            UPDATE {target} t SET {ending|@name = @source}
            FROM {changes} c
            WHERE c.kind = 'shrink' AND {is_row} AND {is_next}$sql$;
    WHEN 'replace' THEN
        -- A row gives up its old time before a neighbour takes it: first those that start later, from the newest back.
        template := $sql$
            UPDATE {target} t SET {updatable:@name = c.@, }{roles|@name = @source}
            FROM (SELECT * FROM {changes} c WHERE kind = 'replace'
                  ORDER BY starts <= old_starts, CASE WHEN starts > old_starts THEN starts END DESC, starts) c
            WHERE {is_row} AND {is_next}$sql$;
    WHEN 'grow' THEN
        -- Numbers make room for each other: those that rise from the highest down.
        IF job.roles ? 'version_number' THEN
            changes := format(
                '(SELECT * FROM %s c ORDER BY CASE WHEN number > old_number THEN -number ELSE number END)',
                              changes);
        END IF;
        template := $sql$
            UPDATE {target} t SET {ending|@name = @source}
            FROM {changes} c
            WHERE c.kind = 'grow' AND {is_row} AND {is_next}$sql$;
    END CASE;
    RETURN scd2_engine.render(job.slots, template, 'target', (job.form).target, 'changes', changes,
        'is_row', 't.ctid = c.place AND t.tableoid = c.place_table', 'is_next', is_next);
END $$;

-- One statement for all kinds, so that no foreign key's action or AFTER trigger moves a row between two steps. Each
-- step waits for the one before it: then versions never overlap, and a constraint across keys sees old ones closed
-- first. It returns the numbers of inserted, updated and deleted rows.
CREATE FUNCTION scd2_engine.steps_sql(job scd2_engine.job, kinds text[], changes text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    steps   text[] := '{}'::text[];
    is_next text := 'true';
    kind    text;
BEGIN
    FOREACH kind IN ARRAY '{delete,shrink,replace,grow,insert}'::text[] LOOP
        IF kind = ANY (kinds) THEN
            steps := steps || format('%s_step AS (%s RETURNING 1)',
                                     kind, scd2_engine.step_sql(job, kind, changes, is_next));
        ELSE
            steps := steps || format('%s_step AS (SELECT WHERE NOT %s)', kind, is_next);
        END IF;
        is_next := format('(SELECT count(*) FROM %s_step) >= 0', kind);
    END LOOP;
    RETURN format($sql$
        WITH %s
        SELECT (SELECT count(*) FROM insert_step),
               (SELECT count(*) FROM shrink_step) + (SELECT count(*) FROM replace_step)
                   + (SELECT count(*) FROM grow_step),
               (SELECT count(*) FROM delete_step)$sql$,
        array_to_string(steps, E',\n'));
END $$;

-- Locks the rows that the changes are for, and tells whether all are still in their places.
CREATE FUNCTION scd2_engine.lock_places(target regclass, changes text, OUT has_all boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        SELECT count(*) >= (SELECT count(place) FROM %1$s c)
        FROM (SELECT FROM %1$s c JOIN %2$s t ON t.ctid = c.place AND t.tableoid = c.place_table
              FOR NO KEY UPDATE OF t) locked$sql$, changes, target)
    INTO has_all;
END $$;

-- Fails a run that another session has got in the way of.
CREATE FUNCTION scd2_engine.refuse_stale(target text) RETURNS boolean STABLE
RETURN scd2_engine.fail('serialization_failure', format('a row of target "%s" was changed during the run', target),
    'Nothing was written. Run it again.');

-- Writes "planned" changes of some kinds. The settings give a loop that fetches each row by its place, and so keeps
-- their order.
CREATE FUNCTION scd2_engine.write_changes(
    job scd2_engine.job, kinds text[], planned bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint
) LANGUAGE plpgsql
SET enable_nestloop = on SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off
SET enable_seqscan = off SET plan_cache_mode = auto AS $$
DECLARE
    family   oid[] := ARRAY(SELECT scd2_engine.family_of(job.target));
    may_skip boolean := EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family) AND tgtype & 3 = 3);
    -- A sequential scan would carry the penalty of the setting, beside which no other cost counts.
    changes  text := '(SELECT * FROM pg_temp.scd2_changes WHERE ctid > ''(0,0)'')';
    follow   text := scd2_engine.begin_following(job);
    moves    boolean;
    moved    bigint;
    counts   jsonb;
    error    scd2_engine.error;
BEGIN
    -- A statement passes over a row that another session has changed. Where a trigger may skip one too, the counts
    -- cannot tell.
    IF may_skip AND NOT scd2_engine.lock_places(job.target, changes) THEN
        PERFORM scd2_engine.refuse_stale(job.name);
    END IF;
    moves := cardinality(family) > 1 AND scd2_engine.stage_moves(job);
    IF moves THEN
        kinds := kinds || 'delete'::text;
    END IF;
    -- To a key that leads to one partition, an update that moves the row out is a deletion.
    IF 'delete' = ANY (kinds) OR cardinality(family) > 1 THEN
        counts := scd2_engine.watch_cascades(job.target, format($sql$
            (tableoid, ctid) IN (
                SELECT place_table, place FROM %s c
                WHERE kind IN ('delete', 'renew') OR place_table <> %s AND place_table IN (
                    SELECT referenced FROM scd2_engine.cascade_keys(%2$s::oid)))$sql$, changes, job.target::oid));
    END IF;

    -- Facts follow within the statement, before their foreign key is checked.
    EXECUTE concat(scd2_engine.steps_sql(job, kinds, changes), CASE WHEN NOT moves THEN
                   ' WHERE CASE WHEN (SELECT count(*) FROM insert_step) >= 0 THEN ' || follow || ' END' END)
    INTO inserted, updated, deleted;

    PERFORM scd2_engine.refuse_cascaded(job.target, counts);
    IF NOT may_skip AND inserted + updated + deleted < planned THEN
        PERFORM scd2_engine.refuse_stale(job.name);
    END IF;
    IF moves THEN
        moved := scd2_engine.finish_moves(job.target);
        updated := updated + moved;
        deleted := deleted - moved;
        EXECUTE concat('SELECT ', follow);
    END IF;
    IF deleted > 0 THEN
        PERFORM scd2_engine.require_survivors(job, family);
    END IF;
EXCEPTION WHEN foreign_key_violation THEN
    GET STACKED DIAGNOSTICS error.detail = PG_EXCEPTION_DETAIL, error.schema_name = SCHEMA_NAME,
        error.table_name = TABLE_NAME, error.constraint_name = CONSTRAINT_NAME;
    PERFORM scd2_engine.name_violation(job, error) WHERE error.table_name <> '';
    RAISE;
END $$;

-- Makes the changes that are staged. The settings give a loop that fetches each row by its place, and so keeps their order.
CREATE FUNCTION scd2_engine.write_changes(job scd2_engine.job, kinds jsonb, planned bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
LANGUAGE plpgsql SET enable_nestloop = on SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off SET enable_seqscan = off
SET plan_cache_mode = auto AS $$
DECLARE
    family   oid[] := ARRAY(SELECT scd2_engine.family_of(job.target));
    may_skip boolean := EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family) AND tgtype & 3 = 3);
    -- A sequential scan would carry the penalty of the setting, beside which no other cost counts.
    changes  text := '(SELECT * FROM pg_temp.scd2_changes WHERE ctid > ''(0,0)'')';
    is_stale boolean := false;
    counts   jsonb;
    moves    boolean := false;
    moved    bigint;
    name     text;
    schema   text;
    relation text;
    detail   text;
BEGIN
    -- A statement passes over a row that another session has changed. Where a trigger may skip one too, the counts cannot tell.
    IF may_skip THEN
        EXECUTE format('SELECT count(*) < (SELECT count(place) FROM %1$s c) FROM (SELECT FROM %1$s c
                        JOIN %2$s t ON t.ctid = c.place AND t.tableoid = c.place_table FOR NO KEY UPDATE OF t) locked', changes, job.target) INTO is_stale;
    END IF;
    IF NOT is_stale THEN
        IF cardinality(family) > 1 AND scd2_engine.stage_moves(job) THEN
            moves := true;
            kinds := kinds || '{"delete": true}';
        END IF;
        -- To a key that leads to one partition, an update that moves the row out is a deletion.
        IF kinds ? 'delete' OR cardinality(family) > 1 THEN
            counts := scd2_engine.watch_cascades(job.target, format($sql$
                (tableoid, ctid) IN (
                    SELECT place_table, place FROM %s c
                    WHERE kind IN ('delete', 'renew') OR place_table <> %s AND place_table IN (
                        SELECT referenced FROM scd2_engine.cascade_keys(%2$s::oid)))$sql$, changes, job.target::oid));
        END IF;
        EXECUTE scd2_engine.render(job, scd2_engine.stage_write(), kinds || jsonb_build_object('changes', changes)) INTO inserted, updated, deleted;
        PERFORM scd2_engine.refuse_cascaded(job.target, counts);
    END IF;
    IF is_stale OR NOT may_skip AND inserted + updated + deleted < planned THEN
        PERFORM scd2_engine.fail('serialization_failure', format('a row of target "%s" was changed during the run', job.name), 'Nothing was written. Run it again.');
    END IF;
    IF moves THEN
        moved := scd2_engine.finish_moves(job);
        updated := updated + moved;
        deleted := deleted - moved;
    END IF;
    -- A foreign key of the target to itself may have taken more rows along.
    IF deleted > 0 AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = ANY (family) AND confrelid = ANY (family) AND confdeltype = 'c') THEN
        EXECUTE scd2_engine.render(job, $sql$
            SELECT scd2_engine.fail('triggered_data_change_violation',
                format('cannot update the version of key %s that begins at %s, because its row is gone', {key_text}, starts::{time_type}),
                'Change it so that it leaves the other versions in place; ON DELETE SET NULL does.', 'A foreign key''s action deleted the row.')
            FROM (SELECT {keys}, starts FROM pg_temp.scd2_changes WHERE kind <> 'delete' EXCEPT SELECT {keys|@stored}, {valid_from} FROM {target} source) lost$sql$);
    END IF;
EXCEPTION WHEN foreign_key_violation THEN
    GET STACKED DIAGNOSTICS name = CONSTRAINT_NAME, schema = SCHEMA_NAME, relation = TABLE_NAME, detail = PG_EXCEPTION_DETAIL;
    PERFORM scd2_engine.name_violation(job, name, format('%I.%I', schema, relation)::regclass, detail) WHERE relation <> '';
    RAISE;
END $$;

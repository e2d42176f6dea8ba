-- The statement that computes a run's changes, from the stages that its options need.

-- The stages that read both tables. They hand on source events, in the item "output".
CREATE FUNCTION scd2_engine.reading_stages(
    job scd2_engine.job, shape scd2_engine.shape, OUT stages text[], OUT output text
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    reads_target boolean := shape.has_stored OR job.on_current OR job.strategy = 'dumps' AND NOT shape.is_stacked;
BEGIN
    stages := ARRAY[scd2_engine.stage_source_rows(job, shape)];
    output := 'scd2_source_rows';
    IF job.on_current AND (job.source).scope <> '{}' THEN
        stages := stages || scd2_engine.stage_scopes(job);
    END IF;
    IF shape.has_suspects THEN
        stages := stages || scd2_engine.stage_suspects(job);
    END IF;
    IF NOT shape.all_keys AND (reads_target OR shape.is_wide) THEN
        stages := stages || scd2_engine.stage_keys(job, shape);
    END IF;
    IF reads_target THEN
        stages := stages || scd2_engine.stage_stored_rows(job, shape) || scd2_engine.stage_stored(job, shape)
                         || scd2_engine.stage_stored_events(job, shape);
    END IF;
    IF shape.is_sifted THEN
        stages := stages || scd2_engine.stage_touched(job, shape, output);
        output := 'scd2_touched';
    END IF;
    IF scd2_engine.reads_truncations(job, shape) THEN
        stages := stages || scd2_engine.stage_truncated(job, shape, output);
        output := 'scd2_truncated';
    END IF;
    IF scd2_engine.is_sequenced(job) THEN
        stages := stages || scd2_engine.stage_sequenced(job, shape, output);
        output := 'scd2_counting';
        IF reads_target THEN
            stages := stages || scd2_engine.stage_sifted_events(job);
        END IF;
    END IF;
    IF scd2_engine.reads_truncations(job, shape) THEN
        stages := stages || scd2_engine.stage_spared(job, shape, output);
        output := 'scd2_spared';
    END IF;
END $$;

-- The stages that leave one source event for each key and bucket, by the strategy's rules.
CREATE FUNCTION scd2_engine.event_stages(
    job scd2_engine.job, shape scd2_engine.shape, input text, is_crowded boolean, OUT stages text[], OUT output text
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF shape.is_stacked THEN
        stages := ARRAY[scd2_engine.stage_stretches(job, shape, input), scd2_engine.stage_dumps(job, shape.read)]
                  || scd2_engine.gone_dump_stages(job, shape, 'scd2_dumped');
        output := 'scd2_dumped';
        RETURN;
    END IF;

    IF is_crowded THEN
        stages := stages || scd2_engine.stage_hopefuls(job, input);
        input := 'scd2_hopefuls';
    ELSIF job.strategy = 'periods' THEN
        stages := stages || scd2_engine.stage_periods(job, shape, input) || scd2_engine.stage_covers(job);
        input := 'scd2_periods_cut';
    END IF;
    IF scd2_engine.inherits(job) THEN
        stages := stages || scd2_engine.stage_combined(job, input);
        input := 'scd2_combined';
    END IF;
    IF shape.is_wide AND (scd2_engine.has_lists(job) OR scd2_engine.inherits(job))
       AND lower(shape.read) < job.expired_before THEN
        stages := stages || scd2_engine.stage_recalled(job, shape, input);
        input := 'scd2_recalled';
    END IF;
    IF scd2_engine.inherits(job) AND NOT job.is_empty THEN
        stages := stages || scd2_engine.stage_givers(job, shape, input) || scd2_engine.stage_filled(job, shape);
        input := 'scd2_filled';
    END IF;

    stages := stages || scd2_engine.stage_finalists(job, input) || scd2_engine.stage_winners(job, shape);
    output := 'scd2_winners';
    IF job.strategy = 'dumps' THEN
        stages := stages || scd2_engine.stage_dumps(job, shape.read);
        IF job.deletes_missing THEN
            stages := stages || scd2_engine.stage_absences(job, shape, output);
        END IF;
        stages := stages || scd2_engine.stage_dumped(job, shape, output)
                         || scd2_engine.gone_dump_stages(job, shape, 'scd2_dumped');
        output := 'scd2_with_gone';
    ELSIF job.on_current THEN
        stages := stages || scd2_engine.stage_timed(job, shape, output);
        output := 'scd2_timed';
    END IF;
END $$;

-- The stages that make each key's new chain from those events and the stored ones.
CREATE FUNCTION scd2_engine.chain_stages(
    job scd2_engine.job, shape scd2_engine.shape, input text, OUT stages text[], OUT output text
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF shape.reads_on THEN
        stages := stages || scd2_engine.stage_applied(job, shape, input);
        input := 'scd2_applied';
    END IF;
    IF shape.has_stored THEN
        stages := stages || scd2_engine.stage_contestants(job, shape, input) || scd2_engine.stage_contest(job, shape);
    ELSE
        stages := stages || scd2_engine.stage_uncontested(job, shape, input);
    END IF;
    input := 'scd2_contest';
    IF scd2_engine.can_fold(job) OR job.roles ? 'is_deleted' THEN
        stages := stages || scd2_engine.stage_folded(job, shape, input);
        input := 'scd2_folded';
    END IF;

    stages := stages || scd2_engine.stage_versions(job, shape, input);
    output := 'scd2_versions';
    IF scd2_engine.has_slots(job.slots, 'signing') THEN
        stages := stages || scd2_engine.stage_signed(job, shape, output);
        output := 'scd2_signed';
    END IF;
    IF scd2_engine.has_lists(job) AND NOT shape.revises_early THEN
        stages := stages || scd2_engine.stage_revised(job, shape, output);
        output := 'scd2_revised';
    END IF;
END $$;

-- The stages of the guards. They cost nothing unless the query reads them, as passes_guards_sql has it do.
CREATE FUNCTION scd2_engine.guard_stages(job scd2_engine.job, shape scd2_engine.shape, OUT stages text[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (job.guards).unsourced THEN
        stages := stages || scd2_engine.stage_unsourced(job, shape);
    END IF;
    IF (job.guards).loss THEN
        stages := stages || scd2_engine.stage_lost(job, shape);
    END IF;
    IF scd2_engine.may_lack_values(job) THEN
        stages := stages || scd2_engine.lost_value_stages(job, shape);
    END IF;
    IF (job.guards).share AND job.strategy = 'dumps' THEN
        stages := stages || scd2_engine.stage_deleted_by_dumps(job) || scd2_engine.stage_too_many(job);
    ELSIF (job.guards).share THEN
        stages := stages || scd2_engine.stage_deleted(job, shape) || scd2_engine.stage_too_many(job);
    END IF;
END $$;

-- The condition that lets those guards judge. Under a key_filter, guard_filtered_share sees to the share.
CREATE FUNCTION scd2_engine.passes_guards_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN concat_ws(' AND ', 'true',
        CASE WHEN (job.guards).unsourced THEN 'NOT EXISTS (SELECT FROM scd2_unsourced WHERE fails)' END,
        CASE job.strategy WHEN 'dumps' THEN 'NOT EXISTS (SELECT FROM scd2_doubts WHERE fails)' END,
        CASE WHEN scd2_engine.may_lack_values(job) THEN 'NOT EXISTS (SELECT FROM scd2_lost_values WHERE fails)' END,
        CASE WHEN (job.guards).loss THEN 'NOT EXISTS (SELECT FROM scd2_lost WHERE fails)' END,
        CASE WHEN (job.guards).share AND NOT (job.plan).is_filtered
             THEN 'NOT EXISTS (SELECT FROM scd2_too_many WHERE fails)' END);
END $$;

-- The stages that compare the new chains with the stored rows. The last is scd2_changes.
CREATE FUNCTION scd2_engine.change_stages(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.is_empty THEN
        RETURN ARRAY[scd2_engine.stage_inserts(job, input)];
    ELSIF job.strategy = 'log' AND NOT (scd2_engine.can_fold(job) OR (job.plan).prune OR scd2_engine.is_sequenced(job))
    THEN
        -- No row is deleted, so none can serve for an insert.
        RETURN ARRAY[scd2_engine.stage_compared(job, shape, input), scd2_engine.stage_changes(job, 'scd2_compared')];
    END IF;
    RETURN ARRAY[scd2_engine.stage_compared(job, shape, input), scd2_engine.stage_paired(job),
                 scd2_engine.stage_changes(job, 'scd2_paired')];
END $$;

-- Keeps the planner from what it would choose for lack of estimates. The caller's SET clause undoes it.
CREATE FUNCTION scd2_engine.steer_planner(job scd2_engine.job, shape scd2_engine.shape, is_crowded boolean) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    scans_for_keys boolean := NOT shape.all_keys AND NOT job.is_empty
                              AND (shape.probed_index IS NULL OR (job.survey).null_patterns = '{}');
BEGIN
    -- It cannot estimate a join on which NULL equals NULL, and its nested loop would be quadratic.
    IF shape.is_sifted OR scans_for_keys OR job.strategy = 'periods' OR (job.source).scope <> '{}'
       OR scd2_engine.is_sequenced(job) OR is_crowded THEN
        PERFORM set_config('enable_nestloop', 'off', true);
    END IF;
    -- Nor does it know how few distinct rows dumps have.
    IF shape.is_stacked THEN
        PERFORM set_config('enable_sort', 'off', true);
    END IF;
END $$;

-- The WITH clause that computes a run's changes. It writes nothing.
CREATE FUNCTION scd2_engine.statement(job scd2_engine.job, is_wide boolean) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    shape   scd2_engine.shape := scd2_engine.shape_of(job, is_wide);
    reading record := scd2_engine.reading_stages(job, shape);
    -- Only the source's own rows can be read twice without being kept.
    crowded boolean := reading.output = 'scd2_source_rows' AND scd2_engine.has_crowded_buckets(job, shape);
    events  record := scd2_engine.event_stages(job, shape, reading.output, crowded);
    chains  record := scd2_engine.chain_stages(job, shape, events.output);
    stages  text[] := reading.stages || events.stages || chains.stages || scd2_engine.guard_stages(job, shape)
                      || scd2_engine.change_stages(job, shape, chains.output);
BEGIN
    PERFORM scd2_engine.steer_planner(job, shape, crowded);
    -- RECURSIVE also lets a stage name a later one.
    RETURN 'WITH RECURSIVE' || array_to_string(stages, ',') || E'\n';
END $$;

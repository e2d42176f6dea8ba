-- The stages that turn a key's events into its chain of versions.

-- A source event folds if it changes nothing tracked, and so does a deletion of a key that is not alive.
CREATE FUNCTION scd2_engine.stage_folded(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    carried text := '{columns}';
    stays   text := 'true';
BEGIN
    -- With nothing stored, overwrite_cols are those of the key's last event, and update_cols wait for the next stage.
    IF shape.revises_early THEN
        carried := '{keys}{not_listed:, @}'
                   '{updated:, lag(@) OVER chain AS earlier_@, last_value(@) OVER chain AS final_@}' || CASE
            WHEN job.can_delete THEN '{overwritten:, scd2_engine.carried(@) FILTER (WHERE NOT gone) OVER chain AS @}'
            ELSE '{overwritten:, last_value(@) OVER chain AS @}' END;
    END IF;
    IF job.tracks THEN
        stays := 'before <> ROW({tracked|@plain})::record';
        IF scd2_engine.has_slots(job.slots, 'departed') THEN
            stays := stays || ' OR n IS NOT NULL AND departed_before <> ROW({departed|@plain})::record';
        END IF;
        -- A stored version that already repeats the one before it stays, since facts may point to it.
        IF shape.holds_apart THEN
            stays := stays || ' OR n IS NOT NULL AND n IN (SELECT n FROM scd2_stored WHERE repeats_before)';
        END IF;
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_folded AS (
            SELECT * FROM (
                SELECT {carried}, at, gone, bucket, is_source, n, follows, is_known,
                       lag(gone, 1, true) OVER chain AS was_gone,
                       lag(ROW({tracked|@plain})) OVER chain AS before,
                       lag(ROW({departed|@plain})) OVER chain AS departed_before
                FROM {input}
                WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence}
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) events
            WHERE CASE WHEN gone THEN NOT was_gone OR NOT (is_source OR follows)
                       WHEN is_source AND NOT was_gone THEN {stays}
                       ELSE true END
        )$sql$,
        'input', input, 'sequence', shape.sequence,
        'carried', scd2_engine.render(job.slots, carried), 'stays', scd2_engine.render(job.slots, stays));
END $$;

-- Each event lasts until the next. A marker repeats the version before it, and other deletions leave a gap.
CREATE FUNCTION scd2_engine.stage_versions(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    carried text := '{columns}';
    before  text := '{columns:, lag(@) OVER chain AS before_@}';
    shown   text := '{columns}';
    extras  text := '';
    ordinal text := 'NULL::bigint';
    starts  text := 'at';
    is_kept text := 'is_row';
BEGIN
    -- The last event that folded into a version is the one just before the next version or deletion.
    IF shape.revises_early THEN
        carried := '{keys}{not_updated:, @}{updated:, lead(earlier_@, 1, final_@) OVER chain AS @}';
        before := '{keys:, lag(@) OVER chain AS before_@}{not_updated:, lag(@) OVER chain AS before_@}'
                  '{updated:, earlier_@ AS before_@}';
    END IF;
    IF job.roles ? 'is_deleted' THEN
        shown := '{columns|CASE WHEN repeats THEN before_@ ELSE @ END AS @}';
        extras := scd2_engine.render(job.slots, before) || $sql$,
            gone AND NOT lag(gone) OVER chain AND (is_source OR NOT follows OR lag(is_source OR n IS NULL) OVER chain
                                                   OR lag(n) OVER chain <> n - 1) AS repeats$sql$;
    END IF;
    IF scd2_engine.has_lists(job) OR job.roles ? 'version_number' OR job.options ? 'first_valid_from' THEN
        ordinal := 'count(*) FILTER (WHERE is_row) OVER chain';
    END IF;
    IF job.options ? 'first_valid_from' THEN
        starts := format($sql$
            CASE WHEN ordinal = 1 AND NOT gone THEN least(at, greatest(coalesce(first_start, 'infinity'), %s))
                 ELSE at END$sql$,
            shape.expired_before);
    END IF;
    IF job.options ? 'valid_to_offset' THEN
        extras := extras || ', lead(is_source) OVER chain AS next_is_source';
        is_kept := scd2_engine.render(job.slots, $sql$
            CASE WHEN until < 'infinity' AND until - {offset} < at AND (is_source OR next_is_source)
                 THEN scd2_engine.refuse_close_events(
                          {key_text}, at::{time_type}::text, until::{time_type}::text, {gap})
                 ELSE is_row END$sql$,
            'offset', scd2_engine.offset_sql(job), 'key_text', (job.form).key_text, 'time_type', job.time_type::text,
            'gap', quote_literal(job.options ->> 'valid_to_offset'));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_versions AS (
            SELECT {shown}, at, gone, is_source, n, until, ordinal, {starts} AS starts
            FROM (SELECT {carried}, at, gone, is_source, n, is_row,
                         lead(at, 1, 'infinity') OVER chain AS until, {ordinal} AS ordinal{extras}
                  FROM (SELECT *, NOT gone OR CASE WHEN is_source THEN {new_record} ELSE n IS NOT NULL END AS is_row
                        FROM {input}) events
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY {sequence} ROWS UNBOUNDED PRECEDING)) chains
            WHERE {is_kept}
        )$sql$,
        'shown', scd2_engine.render(job.slots, shown), 'carried', scd2_engine.render(job.slots, carried),
        'input', input, 'extras', extras, 'ordinal', ordinal, 'starts', starts, 'is_kept', is_kept,
        'sequence', shape.sequence, 'new_record', (job.options ->> 'hard_deletes' = 'new_record')::text);
END $$;

-- Every version gets the overwrite_cols of the key's last event, and the update_cols of the last one that folded into
-- it. An event that is no version and would not fold has not been merged yet, and does not count. After a prune, one
-- that corrects a version's own event does count for partial columns, whose stored values may have lost their source.
CREATE FUNCTION scd2_engine.stage_revised(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_placed AS (
            SELECT *, count(*) FILTER (WHERE is_version AND NOT gone) OVER so_far AS version_no,
                   {prunes} AND NOT is_version
                       AND scd2_engine.carried(CASE WHEN NOT gone THEN {bucket} END) FILTER (WHERE is_version)
                           OVER so_far = {bucket} AS corrects,
                   CASE WHEN is_version THEN NOT gone OR is_first
                        ELSE coalesce(nullif(scd2_engine.carried(until) FILTER (WHERE is_version AND NOT gone)
                                             OVER so_far, 'infinity') > at, true)
                             AND scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE is_version) OVER so_far
                                 = ROW({tracked|@plain})::record END AS counts
            FROM (SELECT {columns}, at, gone, is_source, n, until, starts, true AS is_version, ordinal,
                         ordinal = 1 AS is_first
                  FROM {input}
                  UNION ALL
                  SELECT {columns}, at, false, true, NULL, NULL, NULL, false, NULL, false
                  FROM {source_events} WHERE NOT gone) events
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, is_version DESC ROWS UNBOUNDED PRECEDING)
        ),
        scd2_revised AS (
            SELECT * FROM (
                SELECT {keys}{not_listed:, @}
                       {full_overwritten:, scd2_engine.carried(@) FILTER (WHERE counts) OVER whole_key AS @}
                       {full_updated:, scd2_engine.carried(@) FILTER (WHERE counts) OVER same_version AS @}
                       {partial_overwritten:,
                       scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER whole_key AS @}
                       {partial_updated:,
                       scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER same_version AS @},
                       at, gone, is_source, n, until, starts, ordinal, is_version
                FROM scd2_placed
                WINDOW whole_key AS (PARTITION BY {keys} ORDER BY version_no, at, is_version DESC
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
                       same_version AS (PARTITION BY {keys}, version_no ORDER BY at, is_version DESC
                                        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) rewritten
            WHERE is_version
        )$sql$,
        'input', input, 'prunes', (job.plan).prune::text, 'bucket', shape.bucket,
        'source_events', CASE WHEN job.on_current THEN 'scd2_timed'
                              WHEN job.strategy = 'dumps' THEN 'scd2_with_gone'
                              ELSE 'scd2_winners' END);
END $$;

-- The stages that read the source, and find the keys that take part.
--
-- A stage is a routine that gives one or more items of a WITH clause; engine/statement.sql puts them in order. Most
-- take the events of the item "input" and hand them on. Besides the group "columns", an event has:
--
--   at          its instant                   is_source   it comes from the source, not from the target
--   gone        it is a deletion              n           the number of the stored row that it stands for
--   bucket      the bucket of its instant     follows     that row follows a version without a gap
--   merged      it lies in the run's ranges

-- The last value, NULL included. Choose rows with FILTER, since each one that passes costs a call.
CREATE FUNCTION scd2_engine.carry(kept anyelement, value anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN value;
END $$;

CREATE AGGREGATE scd2_engine.carried(value anyelement) (STYPE = anyelement, SFUNC = scd2_engine.carry);

-- The time of the source rows that a statement selects. Under sequence_by, any earlier row can void one that it reads.
CREATE FUNCTION scd2_engine.source_time_of(job scd2_engine.job, shape scd2_engine.shape) RETURNS tsmultirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF scd2_engine.is_sequenced(job) AND shape.read <> '{}' THEN
        RETURN scd2_engine.span('-infinity', upper(shape.read));
    END IF;
    RETURN shape.read;
END $$;

-- The source's rows as events, in the target's types.
CREATE FUNCTION scd2_engine.stage_source_rows(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_source_rows AS NOT MATERIALIZED (
            SELECT *, {bucket} AS bucket, {merged} AS merged, true AS is_source, NULL::bigint AS n, false AS follows
            FROM (SELECT {columns|@source AS @}, {time}::{clock} AS at, {deleted_when} IS TRUE AS gone
                  FROM {source}
                  WHERE {is_read} AND {source_filter} AND NOT {is_truncation}) typed
        )$sql$,
        'bucket', CASE WHEN job.on_current THEN '0' ELSE shape.bucket END,
        'merged', CASE WHEN shape.is_wide THEN shape.merged ELSE 'true' END,
        'time', coalesce((job.mapping).event_time, scd2_engine.instant_sql(shape.as_of, job.time_type)),
        'clock', (job.form).clock,
        'deleted_when', coalesce((job.source).deleted_when.sql, 'false'),
        'source', (job.source).item,
        'is_read', scd2_engine.time_sql(job, scd2_engine.source_time_of(job, shape)),
        'is_truncation', scd2_engine.is_truncation_sql(job),
        'source_filter', (job.plan).source_filter);
END $$;

-- A missing key is deleted only if some row has its values in delete_scope. No key_filter narrows them.
CREATE FUNCTION scd2_engine.stage_scopes(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_scopes AS MATERIALIZED (
            SELECT DISTINCT {scope|@source AS @} FROM {source}
        )$sql$,
        'source', (job.source).item);
END $$;

-- Most keys have plain periods that are stored already. The others, and those with a NULL, are looked at closely.
CREATE FUNCTION scd2_engine.stage_suspects(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_suspects AS MATERIALIZED (
            SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @}
            FROM (
                SELECT *, lead(end_before, 1, last_end) OVER (PARTITION BY {keys} ORDER BY at) AS until
                FROM (
                    SELECT *, lag(period_end) OVER chain AS end_before, last_value(period_end) OVER chain AS last_end,
                           NOT gone AND at < period_end AND (at < lag(period_end) OVER chain) IS NOT TRUE AS is_plain,
                           {tracked&(lag(@plain) OVER chain @equal @plain
                                     OR num_nonnulls(lag(@) OVER chain, @) = 0)} AS is_same
                    FROM scd2_source_rows
                    WINDOW chain AS (PARTITION BY {keys} ORDER BY at
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) marked
                WHERE (is_plain AND is_same AND at = end_before) IS NOT TRUE) s
            FULL JOIN (SELECT {columns|@stored AS @}, {bookkeeping} FROM {target} source WHERE {key_filter}) t
                ON {keys&s.@ @equal t.@} AND s.at = t.starts
            WHERE (s.is_plain AND t.is_sound AND NOT (t.gone OR t.is_unreadable) AND s.until = t.until
                   AND ROW({written|s.@})::record *= ROW({written|t.@})::record) IS NOT TRUE
        )$sql$,
        'bookkeeping', (job.form).bookkeeping, 'target', (job.form).target, 'key_filter', (job.plan).key_filter);
END $$;

-- A query for the keys that are not as their open version has them. One with a NULL finds none, and so is among them.
CREATE FUNCTION scd2_engine.changed_keys_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    form scd2_engine.form := job.form;
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @}
        FROM scd2_source_rows s
        {side} JOIN (SELECT {columns|@stored AS @}, {valid_from} IS NOT NULL AND {is_sound} AS is_sound
                     FROM {target} source
                     WHERE {is_open} AND NOT {is_marker} AND {key_filter}) t ON {keys&s.@ @equal t.@}
        WHERE (t.is_sound AND NOT s.gone
               AND {observed&(s.@plain @equal t.@plain OR num_nonnulls(s.@, t.@) = 0)}) IS NOT TRUE$sql$,
        'side', CASE WHEN job.deletes_missing THEN 'FULL' ELSE 'LEFT' END,
        'valid_from', form.valid_from, 'is_sound', form.is_sound, 'target', form.target, 'is_open', form.is_open,
        'is_marker', form.is_marker, 'key_filter', (job.plan).key_filter);
END $$;

-- The keys that take part, unless all stored ones do.
CREATE FUNCTION scd2_engine.stage_keys(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    query text;
BEGIN
    IF shape.observes THEN
        query := scd2_engine.changed_keys_sql(job);
    ELSE
        query := scd2_engine.render(job.slots, 'SELECT DISTINCT {keys} FROM {rows}', 'rows', CASE
            WHEN shape.has_suspects AND ((job.plan).prune OR (job.guards).unsourced) THEN 'scd2_suspects'
            WHEN shape.is_wide THEN 'scd2_source_rows WHERE ' || shape.asked
            WHEN scd2_engine.inherits(job) THEN 'scd2_source_rows'
            ELSE 'scd2_winners' END);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_keys AS (
            SELECT *, {null_pattern} AS null_pattern FROM ({query}) distinct_keys
        )$sql$,
        'null_pattern', (job.survey).null_pattern, 'query', query);
END $$;

-- Drops what was read beyond the keys that take part.
CREATE FUNCTION scd2_engine.stage_touched(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_touched AS (
            SELECT * FROM {input} s
            WHERE EXISTS (SELECT FROM {sieve} k WHERE {keys&ARRAY[k.@] = ARRAY[s.@] AND (k.@ IS NULL) = (s.@ IS NULL)})
        )$sql$,
        'input', input, 'sieve', CASE WHEN shape.has_suspects THEN 'scd2_suspects' ELSE 'scd2_keys' END);
END $$;

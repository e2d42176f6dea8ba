-- scd2.retract, which takes the events of a range out of a history. Each row of a key has one of these parts:
--
--                        range_start          range_end
--   ---earlier---|---before---:--|--inside--|---:--after---|---later---      as stored
--   ---earlier---|---before-------------------->|--after---|---later---      afterwards
--
-- The row "after" is fused into the row "before" if a run would have folded it.

-- Refuses to retract from a key whose rows near the range are no chain.
CREATE FUNCTION scd2_engine.refuse_broken_chain(key text, starts text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN scd2_engine.fail('object_not_in_prerequisite_state',
        format('the version of key %s that begins at %s overlaps the next one', key, starts),
        'Call scd2.repair first.');
END $$;

-- The condition that a run would fold the row "version" into the row "earlier". With no tracked columns, a new
-- updated_at is enough for a new version, so the next run would part two that were fused in spite of it.
CREATE FUNCTION scd2_engine.would_fold_sql(chains scd2_engine.chains) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tracked text[] := (scd2.stored_form(chains.target)).tracked;
BEGIN
    RETURN (
        SELECT coalesce(string_agg('NOT ' || scd2_engine.differs_sql(
                   format('(version).%I', a.attname), format('(earlier).%I', a.attname), a.atttypid), ' AND '), 'true')
        FROM pg_attribute a
        WHERE a.attrelid = chains.target AND a.attnum > 0 AND NOT a.attisdropped
          AND (a.attname = ANY (tracked)
               OR NOT chains.options ? 'check_cols'
                  AND (scd2_engine.has_word(chains.options ->> 'updated_at', a.attname)
                       OR a.attname = chains.roles ->> 'updated_at')));
END $$;

-- SQL for the image of the row "version", in which some columns have another value. That is a template for format().
CREATE FUNCTION scd2_engine.changed_image_sql(target regclass, names text[], value text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT format('nullif(ROW(%s)::text COLLATE "C", version::text)', string_agg(
                       format(CASE WHEN name = ANY (names) THEN value ELSE '(version).%1$I' END, name), ', '))
            FROM unnest(scd2_engine.columns_of(target)) name);
END $$;

-- SQL for the image of a row that takes other values. A version that absorbs the next takes its update_cols. A marker
-- repeats the version before it, but for what the deletion itself said: under capture all that is not tracked.
CREATE FUNCTION scd2_engine.retracted_image_sql(chains scd2_engine.chains) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := scd2_engine.value_columns(chains);
BEGIN
    RETURN format('CASE WHEN absorbs AND NOT gone THEN %s WHEN is_after AND gone THEN %s END',
        scd2_engine.changed_image_sql(chains.target, ARRAY(
            SELECT n FROM unnest(names) n WHERE scd2_engine.list_has(chains.options, 'update_cols', n)),
            '(later).%1$I'),
        scd2_engine.changed_image_sql(chains.target,
            CASE WHEN chains.options ->> 'strategy' = 'capture' THEN (scd2.stored_form(chains.target)).tracked
                 ELSE names END,
            'CASE WHEN ROW((version).%1$I)::record *= ROW((old_earlier).%1$I)::record THEN (earlier).%1$I '
            'ELSE (version).%1$I END'));
END $$;

-- The WITH items for plan_mends. The bounds are SQL on the target's clock.
--
-- "at" is a row's event. Under first_valid_from a key's first row begins before that, and if it goes, the next one
-- inherits its start. A marker that no longer follows a version goes too.
CREATE FUNCTION scd2_engine.retracted_sql(chains scd2_engine.chains, since text, until text, condition text)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form     record := scd2.stored_form(chains.target, 'source');
    same_key text;
BEGIN
    SELECT string_agg(scd2_engine.same_key_sql(format('source.%I::%s', k.name, base),
                                               format('touched.k%s::%s', k.i, base), a.atttypid), ' AND ')
    INTO same_key
    FROM unnest(chains.key) WITH ORDINALITY k (name, i)
    JOIN pg_attribute a ON (a.attrelid, a.attname) = (chains.target, k.name),
    format_type(scd2_engine.base_type(a.atttypid), -1) base;

    RETURN format($sql$
        touched AS (
            SELECT * FROM (SELECT %1$s, %5$s AS event_at FROM %2$s source WHERE %6$s) r
            WHERE old_until >= %3$s AND old_starts < %4$s AND (event_at >= %3$s OR old_until < %4$s)
        ),
        stored AS (
            SELECT *, CASE WHEN row_number() OVER chain = 1 THEN event_at ELSE old_starts END AS at,
                   first_value(old_starts) OVER chain AS first_start,
                   first_value(event_at > old_starts) OVER chain AS is_backdated,
                   lag(version) OVER chain AS old_earlier, lead(old_starts) OVER chain AS next_starts
            FROM (SELECT %1$s, %5$s AS event_at, ROW(source.*)::%2$s AS version FROM %2$s source
                  WHERE %6$s AND EXISTS (SELECT FROM touched WHERE %7$s)) r
            WHERE old_starts < old_until
            WINDOW chain AS (PARTITION BY %8$s ORDER BY old_starts)
        ),
        parted AS (
            SELECT *, at < %3$s AND old_until >= %3$s AS is_before, at >= %3$s AND old_until <= %4$s AS is_inside,
                   at >= %3$s AND at <= %4$s AND old_until > %4$s AS is_after
            FROM stored
            WHERE CASE WHEN next_starts < old_until AND old_until >= %3$s AND old_starts <= %4$s
                       THEN scd2_engine.refuse_broken_chain(%9$s, old_starts::%10$s::text) ELSE true END
        ),
        judged AS (
            SELECT *, is_after AND CASE WHEN follows THEN gone = follows_marker AND (gone OR %11$s) ELSE gone END
                      AS is_folded
            FROM (SELECT *, lag(is_before) OVER survivors AS follows, lag(gone) OVER survivors AS follows_marker,
                         lag(version) OVER survivors AS earlier
                  FROM parted
                  WINDOW survivors AS (PARTITION BY %8$s, is_inside ORDER BY old_starts)) neighbours
        ),
        fused AS (
            SELECT *, is_before AND lead(is_folded, 1, false) OVER survivors AS absorbs,
                   lead(old_until) OVER survivors AS later_until, lead(version) OVER survivors AS later,
                   count(*) FILTER (WHERE NOT is_folded) OVER survivors AS ordinal
            FROM judged
            WINDOW survivors AS (PARTITION BY %8$s, is_inside ORDER BY old_starts)
        ),
        wanted AS (
            SELECT %8$s, tab, place, old_starts, old_until, old_number, is_sound,
                   CASE WHEN is_inside OR is_folded THEN NULL
                        WHEN ordinal = 1 AND is_backdated THEN first_start
                        WHEN is_after THEN %4$s
                        ELSE old_starts END AS starts,
                   CASE WHEN absorbs THEN later_until
                        WHEN is_before THEN greatest(old_until, %4$s)
                        ELSE old_until END AS until,
                   CASE WHEN NOT is_folded THEN %12$s END AS image
            FROM fused
        )$sql$,
        chains.bookkeeping, scd2_engine.qualified_name(chains.target), since, until,
        format('(%s)::%s', form.event_at, chains.clock), condition, same_key, chains.aliases, chains.key_text,
        chains.time_type, scd2_engine.would_fold_sql(chains), scd2_engine.retracted_image_sql(chains));
END $$;

-- The end of a range as SQL: the first instant from "bound" on that valid_from can hold, or infinity if a stored end
-- there would mean that a version is open.
CREATE FUNCTION scd2_engine.retracted_until_sql(chains scd2_engine.chains, bound text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    draft  scd2_engine.draft;
    starts record;
    until  text;
BEGIN
    draft.target := chains.target;
    draft.options := chains.options;
    starts := scd2_engine.role_column(draft, 'valid_from');
    EXECUTE format($sql$
        SELECT CASE WHEN %1$s >= %2$s THEN 'infinity' WHEN %1$s::%3$s < %1$s THEN %1$s::%3$s + $1
                    ELSE %1$s::%3$s END::%4$s$sql$,
        bound, scd2_engine.open_end_sql(draft, chains.options), format_type(starts.type, starts.typmod), chains.clock)
    INTO until USING starts.step;
    RETURN format('%L::%s', until, chains.clock);
END $$;

-- Retracts as the target's owner, and returns the rows deleted and updated. "path" is the definition's search path.
CREATE FUNCTION scd2_engine.retract_chains(target regclass, since text, until text, key_filter text, path text)
RETURNS bigint[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    chains scd2_engine.chains := scd2_engine.open_chains(target);
    items  text := scd2_engine.retracted_sql(chains, since, scd2_engine.retracted_until_sql(chains, until),
                                             scd2_engine.key_condition(target, key_filter, path));
BEGIN
    RETURN scd2_engine.write_mends(chains, scd2_engine.plan_mends(chains, items, path), 'retract');
END $$;

CREATE PROCEDURE scd2.retract(
    target regclass,
    range_start scd2.instant DEFAULT NULL,
    range_end scd2.instant DEFAULT NULL,
    key_filter text DEFAULT NULL
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
DECLARE
    strategy text := (scd2_engine.take_turn(target)).options ->> 'strategy';
    form     record := scd2.stored_form(target);
    expired  timestamptz := (SELECT s.expired_before FROM scd2.status s WHERE s.target = retract.target);
    since    record := scd2_engine.read_bound(range_start, form.time_type, form.time_zone);
    until    record := scd2_engine.read_bound(coalesce(range_end, 'infinity'), form.time_type, form.time_zone);
    run      scd2.runs;
    counts   bigint[];
BEGIN
    IF strategy NOT IN ('timestamp', 'check', 'capture') THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('scd2.retract does not apply to strategy "%s"', strategy),
            'Correct the source, and call scd2.merge with prune => true.',
            'Its source holds the past, so a later run would bring the rows back.');
    ELSIF since.at IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'range_start is required',
            'Give the time of the first bad load.');
    ELSIF since.at >= until.at THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('range_start (%s) is not before range_end (%s)', since.at, until.at),
            'A range leaves out its end: give the time of the first bad load, and that of the next good one.');
    ELSIF since.at <= expired THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('the state of target "%s" just before %s has expired', scd2_engine.table_name(target), since.at),
            format('Give a range_start after %s.', expired));
    END IF;
    -- What waits in the queue may lie in the range too.
    PERFORM scd2.apply(target) WHERE strategy = 'capture';

    run := scd2_engine.open_run(target, 'retract');
    run.range := tstzrange(nullif(since.at, '-infinity'), nullif(until.at, 'infinity'));
    counts := scd2_engine.as_owner(target, format(
        $sql$SELECT scd2_engine.retract_chains(%L, %L, %L, %L, pg_catalog.current_setting('search_path'))$sql$,
        target::oid, since.on_clock, until.on_clock, key_filter))::bigint[];
    PERFORM scd2_engine.close_run(run, 0, counts[2], counts[1]);
    RAISE NOTICE '% [%, %) retracted: % updated, % deleted',
                 scd2_engine.table_name(target), since.at, until.at, counts[2], counts[1];
END $$;

COMMENT ON PROCEDURE scd2.retract IS 'takes a bad load out of a history whose source cannot be replayed';

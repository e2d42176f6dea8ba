-- What define does with the rows that a target has.

-- Warns of damage in the stored chains, and tells whether they have duplicates.
CREATE FUNCTION scd2_engine.warn_of_problems(job scd2_engine.job, OUT has_duplicates boolean) LANGUAGE plpgsql AS $$
DECLARE
    problems bigint;
    example  text;
BEGIN
    EXECUTE scd2_engine.problems_sql(job) || scd2_engine.render(job.slots, $sql$
        SELECT count(*), bool_or(problem = 'duplicate') IS TRUE,
               (SELECT format($1, problem, {key_text}, coalesce(at::{time_type}::text, 'null'), detail)
                FROM scd2_problems LIMIT 1)
        FROM scd2_problems$sql$,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text)
    INTO problems, has_duplicates, example USING 'One is "%s" for key %s at %s: %s';
    IF problems > 0 THEN
        RAISE WARNING 'the history in "%" has % problem%', job.name, problems, CASE problems WHEN 1 THEN '' ELSE 's' END
            USING DETAIL = example, HINT = 'scd2.verify lists them, and scd2.repair mends the plain ones.';
    END IF;
END $$;

-- Takes over the rows that a target has: warns of damage, gives it an index unless it has duplicates, and counts their
-- time as merged.
CREATE FUNCTION scd2_engine.adopt(INOUT job scd2_engine.job, sets_marks boolean) LANGUAGE plpgsql AS $$
DECLARE
    oldest  timestamp;
    newest  timestamp;
    covered tsmultirange;
BEGIN
    IF NOT scd2_engine.warn_of_problems(job) THEN
        PERFORM scd2_engine.build_index(job.target, job.options);
    END IF;
    IF NOT job.is_replay THEN
        RETURN;
    END IF;

    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT scd2_engine.instant(min(starts)),
               scd2_engine.instant(max(CASE WHEN until < next THEN until ELSE starts END))
        FROM (SELECT *, lead(starts, 1, 'infinity') OVER (PARTITION BY {keys} ORDER BY starts) AS next
              FROM (SELECT {keys|@stored AS @}, {bookkeeping} FROM {target} source) r) chains
        WHERE starts < until$sql$,
        'bookkeeping', (job.form).bookkeeping, 'target', (job.form).target)
    INTO oldest, newest;
    IF newest IS NULL THEN
        RETURN;
    END IF;
    job.state := scd2_engine.with_instant(job.state,
        greatest(scd2_engine.instant_of(job.state -> 'horizon'), scd2_engine.bucket_end(job, newest)), 'horizon');

    IF sets_marks THEN
        newest := least(scd2_engine.to_utc(newest, job.time_type), job.clock);
        covered := scd2_engine.span(scd2_engine.to_utc(oldest, job.time_type), newest + interval '1 us');
        job.state := scd2_engine.with_instant(job.state, newest + interval '1 us', 'caught_up')
                  || jsonb_build_object('covered', scd2_engine.ranges_json(covered));
        FOR part IN 1 .. cardinality((job.source).parts) LOOP
            job.state := scd2_engine.with_mark(job, part, least(newest, scd2_engine.newest_load(job, part)));
        END LOOP;
    END IF;
END $$;

-- Gives stored rows their values in the bookkeeping columns of some roles. Each row is dressed as a change "c" that
-- writes it anew.
CREATE FUNCTION scd2_engine.fill_roles(job scd2_engine.job, roles text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    slots scd2_engine.slot[] := ARRAY(
        SELECT s FROM unnest(job.slots) s
        WHERE 'roles' <> ALL (s.groups) OR s.alias = ANY (roles) OR s.alias = 'written_at');
BEGIN
    EXECUTE scd2_engine.render(slots, $sql$
        UPDATE {target} t SET {roles|@name = @source}
        FROM (SELECT {keys}, starts, until, gone, place, place_table, row_number() OVER chain AS number,
                     CASE WHEN NOT gone AND row_number() OVER chain = 1 AND event_at < until
                          THEN greatest(event_at, starts) ELSE starts END AS at,
                     true AS is_source, NULL::{clock} AS old_at, NULL::{clock} AS seen, NULL::text AS id
                     {old_roles:, NULL::@type AS @}
              FROM (SELECT {keys|@stored AS @}, {bookkeeping}, {own_time}::{clock} AS event_at FROM {target} source) r
              WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) c
        WHERE t.ctid = c.place AND t.tableoid = c.place_table$sql$,
        'target', (job.form).target, 'clock', (job.form).clock, 'bookkeeping', (job.form).bookkeeping,
        'own_time', CASE WHEN (job.mapping).holds_events THEN (job.mapping).stored_time ELSE 'NULL' END);
END $$;

-- Applies overwrite_cols and first_valid_from to rows that were stored without them, or without force warns of those.
-- It is a run that reads no source row.
CREATE FUNCTION scd2_engine.restate(job scd2_engine.job, force boolean) RETURNS void
LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
    keys  bigint;
    total bigint;
BEGIN
    job.is_empty := false;
    job.deletes_missing := false;
    job.merged_until := '-infinity';
    job.survey.newest := '-infinity';
    job.plan.restates := true;
    job.plan.ranges := scd2_engine.span('-infinity', 'infinity');
    job.plan.as_of := job.clock;
    job.plan.source_filter := 'false';
    job.plan.skips_duplicates := true;

    EXECUTE 'CREATE TEMP TABLE scd2_changes AS ' || scd2_engine.statement(job, false)
         || 'SELECT * FROM scd2_changes WHERE kind = ''replace'' AND until = old_until';
    EXECUTE scd2_engine.render(job.slots,
        'SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM pg_temp.scd2_changes GROUP BY {keys}) k')
    INTO keys, total;
    IF keys > 0 AND force THEN
        PERFORM scd2_engine.write_changes(job, '{replace}', total);
        PERFORM scd2_engine.forbid_undo(scd2_engine.journal_of(job.target));
    ELSIF keys > 0 THEN
        RAISE WARNING 'the stored versions of % key% in target "%" do not follow overwrite_cols or first_valid_from',
            keys, CASE keys WHEN 1 THEN '' ELSE 's' END, job.name
            USING DETAIL = 'They stay as they are until a run changes their key.',
                  HINT = 'To rewrite them now, define it again with force => true.';
    END IF;
    EXECUTE 'DROP TABLE pg_temp.scd2_changes';
END $$;

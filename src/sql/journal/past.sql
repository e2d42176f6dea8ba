-- The queries that read a journal's entries: the table as it stood, and what runs changed.

-- What the current role reads of a target's journal. "relation" is the table or its view, and NULL without a journal.
CREATE TYPE scd2_engine.past AS (
    target     regclass,
    relation   regclass,
    entries    text,         -- see entries_sql
    place      text[],       -- the columns that place a version: the key and valid_from
    known_from timestamptz,
    after_run  bigint
);

COMMENT ON TYPE scd2_engine.past IS 'internal: a journal, opened for reading';

-- Opens a target's journal for reading. It changes nothing, so the journal may lag behind the target's columns.
CREATE FUNCTION scd2_engine.open_past(target regclass, OUT past scd2_engine.past)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key     text[] := (scd2.stored_form(target)).key;
    journal regclass := scd2_engine.journal_of(target);
    options jsonb := (SELECT t.options FROM scd2.targets t WHERE t.target = open_past.target);
    start   record;
BEGIN
    PERFORM scd2_engine.require_whole_target(target);
    past.target := target;
    past.place := key || (scd2_engine.roles_of(options) ->> 'valid_from');
    IF journal IS NULL OR 'scd2_run' <> ALL (scd2_engine.columns_of(journal)) THEN
        RETURN;
    ELSIF has_table_privilege(journal, 'SELECT') AND NOT row_security_active(target) THEN
        past.relation := journal;
    ELSE
        past.relation := scd2_engine.readers_view(journal);
    END IF;
    IF past.relation IS NOT NULL THEN
        start := scd2_engine.journal_start(past.relation);
        past.known_from := start.known_from;
        past.after_run := (start.facts ->> 'after_run')::bigint;
        past.entries := scd2_engine.entries_sql(target, journal, start.facts, past.relation::text,
                                                CASE past.relation WHEN journal THEN 'ctid' ELSE 'NULL::tid' END);
    END IF;
END $$;

-- Refuses to read a past that has a hole: since a trigger is gone or disabled, edits may have gone unseen.
CREATE FUNCTION scd2_engine.require_triggers(past scd2_engine.past) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF past.known_from IS NOT NULL AND 4 > (
           SELECT count(*) FROM pg_trigger g
           WHERE g.tgrelid = past.target AND starts_with(g.tgname, 'scd2_journal_') AND g.tgenabled IN ('A', 'O')) THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('a trigger of the journal of target "%s" is disabled or dropped',
                   scd2_engine.table_name(past.target)),
            'If nothing was edited meanwhile, enable it with ALTER TABLE ... ENABLE ALWAYS TRIGGER. Otherwise the next '
            'run begins the past anew.');
    END IF;
END $$;

-- The condition that two rows agree in some columns of their place. It can be hashed.
CREATE FUNCTION scd2_engine.same_columns_sql(past scd2_engine.past, names text[], one text, other text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(
                CASE WHEN a.attname = past.place[cardinality(past.place)]
                     THEN format($sql$coalesce(%1$s.%3$I, 'infinity') = coalesce(%2$s.%3$I, 'infinity')$sql$,
                                 one, other, a.attname)
                     ELSE scd2_engine.same_key_sql(format('%s.%I::%s', one, a.attname, base),
                                                   format('%s.%I::%s', other, a.attname, base), a.atttypid) END,
                ' AND ')
            FROM pg_attribute a, format_type(scd2_engine.base_type(a.atttypid), -1) base
            WHERE a.attrelid = past.target AND a.attname = ANY (names));
END $$;

-- Whether an index keeps any two of the target's present rows from having one place.
CREATE FUNCTION scd2_engine.has_unique_places(past scd2_engine.past) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    width int := cardinality(past.place);
    chain regclass := scd2_engine.chain_index(past.target, past.place[:width - 1], past.place[width]);
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
        WHERE i.indexrelid = chain AND i.indisunique AND i.indimmediate AND i.indnkeyatts = width
          AND (c.relkind = 'p' OR NOT c.relhassubclass)
          AND (i.indnullsnotdistinct OR NOT EXISTS (
                   SELECT FROM pg_attribute a
                   WHERE a.attrelid = c.oid AND a.attname = ANY (past.place) AND NOT a.attnotnull)));
END $$;

-- Queries for the rows of the query "present" at the places that a FROM item lists, and for the others. Rows that
-- begin before all those places, as most do, need not be hashed.
CREATE FUNCTION scd2_engine.divide_rows_sql(past scd2_engine.past, present text, places text,
                                            OUT touched text, OUT untouched text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_early  text := format('p.%1$I < (SELECT min(t.%1$I) FROM %2$s t)', past.place[cardinality(past.place)], places);
    late      text := format('SELECT * FROM (%s) p WHERE (%s) IS NOT TRUE', present, is_early);
    is_listed text := format('EXISTS (SELECT FROM %s t WHERE %s)',
                             places, scd2_engine.same_columns_sql(past, past.place, 'p', 't'));
BEGIN
    touched := format('%s AND %s', late, is_listed);
    untouched := format('SELECT * FROM (%s) p WHERE %s UNION ALL %s AND NOT %s', present, is_early, late, is_listed);
END $$;

-- A query for the rows of the query "present", plus those that the entries of the query "since" took away, minus those
-- that they added. Rows are told apart by their text. ALTER TABLE can change a row without an entry, so that it does
-- not cancel out; therefore each place keeps only as many rows as it had, the oldest first.
CREATE FUNCTION scd2_engine.counted_rows_sql(past scd2_engine.past, present text, since text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    divided record := scd2_engine.divide_rows_sql(past, present, '"scd2 touched"');
BEGIN
    RETURN format($sql$
        WITH "scd2 since" AS MATERIALIZED (%2$s),
        "scd2 touched" AS MATERIALIZED (SELECT DISTINCT %3$s FROM "scd2 since"),
        "scd2 counted" AS (
            SELECT *, sum(scd2_sign) OVER (PARTITION BY %3$s) AS scd2_due,
                   sum(scd2_sign) OVER (PARTITION BY %3$s, scd2_text) AS scd2_net,
                   row_number() OVER (PARTITION BY %3$s, scd2_text ORDER BY scd2_sign DESC, scd2_run) AS scd2_nth
            FROM (SELECT *, ROW(%4$s)::text COLLATE "C" AS scd2_text
                  FROM (SELECT scd2_run, scd2_position, CASE WHEN scd2_is_new THEN -1 ELSE 1 END AS scd2_sign, %4$s
                        FROM "scd2 since"
                        UNION ALL
                        SELECT NULL, NULL, 1, * FROM (%1$s) touched) sides) images
        )
        %5$s
        UNION ALL
        SELECT %6$s
        FROM (SELECT *, row_number() OVER (PARTITION BY %3$s ORDER BY scd2_run, scd2_position) AS scd2_rank
              FROM "scd2 counted" WHERE scd2_nth <= scd2_net AND scd2_due > 0) ranked
        WHERE scd2_rank <= scd2_due$sql$,
        divided.touched, since, scd2_engine.name_list(past.place), scd2_engine.column_list(past.target, '%1$I'),
        divided.untouched, scd2_engine.column_list(past.target, '%1$I::%2$s'));
END $$;

-- The same rows at much less cost, for a target with unique places. As a rule the entries of a place form a sequence,
-- in which each row that is added is the next to be taken away. Then all cancel out but the two ends, and no present
-- row has to be compared. If any entry breaks that rule, the rows are counted after all.
CREATE FUNCTION scd2_engine.sequenced_rows_sql(past scd2_engine.past, present text, since text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format($sql$
        WITH "scd2 ends" AS MATERIALIZED (
            SELECT scd2_is_new, scd2_is_odd, %4$s
            FROM (SELECT *, row_number() OVER place = 1 AS scd2_is_first,
                         CASE WHEN lead(scd2_is_new) OVER place = scd2_is_new THEN true
                              WHEN scd2_is_new
                              THEN lead(CASE WHEN NOT scd2_is_new THEN ROW(%4$s) END) OVER place *<> ROW(%4$s)
                              ELSE false END AS scd2_is_odd
                  FROM (%2$s) since
                  WINDOW place AS (PARTITION BY %3$s ORDER BY scd2_run, scd2_position, scd2_is_new
                                   ROWS UNBOUNDED PRECEDING)) entries
            -- An added row that nothing follows is neither odd nor not.
            WHERE scd2_is_odd IS NOT FALSE OR scd2_is_first AND NOT scd2_is_new
        )
        SELECT * FROM (%1$s UNION ALL SELECT %5$s FROM "scd2 ends" WHERE NOT scd2_is_new OFFSET 0) sequenced
        WHERE NOT EXISTS (SELECT FROM "scd2 ends" WHERE scd2_is_odd)
        UNION ALL
        SELECT * FROM (%6$s) counted WHERE EXISTS (SELECT FROM "scd2 ends" WHERE scd2_is_odd)$sql$,
        (scd2_engine.divide_rows_sql(past, present, '(SELECT * FROM "scd2 ends" WHERE scd2_is_new)')).untouched,
        since, scd2_engine.name_list(past.place), scd2_engine.column_list(past.target, '%1$I'),
        scd2_engine.column_list(past.target, '%1$I::%2$s'), scd2_engine.counted_rows_sql(past, present, since));
END $$;

-- A query for the target's rows as they were after a run, of the keys that meet a condition over "source". Before a
-- first load the present is an empty table.
CREATE FUNCTION scd2_engine.past_rows_sql(past scd2_engine.past, after_run bigint, condition text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    later     bigint;
    next_load bigint;
    present   text;
    since     text;
BEGIN
    EXECUTE format($sql$SELECT count(*), min(scd2_run) FILTER (WHERE scd2_facts ? 'loaded') FROM %s
                        WHERE scd2_action = 'run' AND scd2_run > $1$sql$, past.relation)
    INTO later, next_load USING after_run;
    present := format('SELECT * FROM %s source WHERE %L AND %s', past.target, next_load IS NULL, condition);
    since := format($sql$SELECT *, scd2_action IN ('insert', 'after') AS scd2_is_new
                         FROM (%s) source WHERE scd2_run > %s AND %s AND %s$sql$,
                    past.entries, after_run, coalesce('scd2_run < ' || next_load, 'true'), condition);
    IF later = 0 THEN
        RETURN present;
    ELSIF past.known_from IS NOT NULL AND scd2_engine.has_unique_places(past) THEN
        RETURN scd2_engine.sequenced_rows_sql(past, present, since);
    END IF;
    -- Without keep_past, edits have no entries.
    RETURN scd2_engine.counted_rows_sql(past, present, since);
END $$;

-- A query for the entries that meet a condition over "source", without those that cancel out within a run, as when a
-- trigger writes a row again. It adds scd2_is_new, and scd2_change, which the two sides of an update share.
CREATE FUNCTION scd2_engine.net_entries_sql(past scd2_engine.past, condition text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format($sql$
        SELECT *, CASE WHEN scd2_is_half AND count(*) OVER halves = 2
                            AND bool_or(scd2_is_new) OVER halves AND NOT bool_and(scd2_is_new) OVER halves
                       THEN min(scd2_position) OVER halves ELSE scd2_position END AS scd2_change
        FROM (SELECT *, count(*) OVER (PARTITION BY scd2_run, scd2_position) = 1 AS scd2_is_half
              FROM (SELECT *, row_number() OVER (PARTITION BY scd2_run, scd2_text, scd2_is_new) AS scd2_nth,
                           sum(CASE WHEN scd2_is_new THEN 1 ELSE -1 END)
                               OVER (PARTITION BY scd2_run, scd2_text) AS scd2_net
                    FROM (SELECT *, scd2_action IN ('insert', 'after') AS scd2_is_new,
                                 ROW(%s)::text COLLATE "C" AS scd2_text
                          FROM (%s) source WHERE %s) images) counted
              WHERE scd2_nth <= CASE WHEN scd2_is_new THEN scd2_net ELSE -scd2_net END) net
        WINDOW halves AS (PARTITION BY scd2_run, %s, scd2_is_half AND scd2_action IN ('before', 'after'),
                                       CASE WHEN scd2_action IN ('insert', 'delete') THEN scd2_position END)$sql$,
        scd2_engine.column_list(past.target, '%1$I'), past.entries, condition, scd2_engine.name_list(past.place));
END $$;

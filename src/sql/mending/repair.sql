-- scd2.repair, which mends what needs no guess.

-- Refuses a row whose start or whose is_deleted is unknown.
CREATE FUNCTION scd2_engine.refuse_unreadable_row(roles jsonb, key text, starts text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF starts IS NULL THEN
        RETURN scd2_engine.fail('null_value_not_allowed',
            format('cannot place a version of key %s, whose %s is null', key, roles ->> 'valid_from'),
            'Give it a start or delete it, and call again. scd2.verify lists such rows.');
    END IF;
    RETURN scd2_engine.fail('data_exception',
        format('cannot tell whether the row of key %s that begins at %s is a deletion', key, starts),
        'Correct the value, or say what the column holds with flag_values.',
        format('Its "%s" is neither true nor false.', roles ->> 'is_deleted'));
END $$;

-- True, if two versions that begin together differ in no column.
CREATE FUNCTION scd2_engine.require_twins(key text, starts text, differing text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF differing IS NULL THEN
        RETURN true;
    END IF;
    RETURN scd2_engine.fail('cardinality_violation',
        format('cannot choose between two versions of key %s that begin at %s', key, starts),
        'Delete the wrong one, and call scd2.repair again.', format('They differ in column "%s".', differing));
END $$;

-- SQL for the first column in which the rows "a" and "b" differ, or NULL. A surrogate id tells any two rows apart, and
-- does not count.
CREATE FUNCTION scd2_engine.first_difference_sql(chains scd2_engine.chains) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        SELECT coalesce('CASE ' || string_agg(
                   format('WHEN ROW(a.%1$I)::record *<> ROW(b.%1$I)::record THEN %1$L', a.attname),
                   ' ' ORDER BY a.attnum) || ' END', 'NULL::text')
        FROM pg_attribute a
        WHERE a.attrelid = chains.target AND a.attname <> ALL (chains.key)
          AND a.attname NOT IN (SELECT r.value FROM jsonb_each_text(chains.roles - 'source') r)
          AND CASE WHEN a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
                   THEN pg_get_serial_sequence(chains.target::text, a.attname) IS NULL END);
END $$;

-- The WITH items for plan_mends. Of exact duplicates the first in the table stays, which facts most likely refer to.
CREATE FUNCTION scd2_engine.repaired_sql(chains scd2_engine.chains) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format($sql$
        stored AS (
            SELECT * FROM (SELECT %1$s FROM %2$s source) r
            WHERE CASE WHEN old_starts IS NULL OR is_unreadable
                       THEN scd2_engine.refuse_unreadable_row(%3$L, %4$s, old_starts::%5$s::text) ELSE true END
        ),
        closed AS (
            SELECT *, least(old_until, first_value(old_starts) OVER later) AS until
            FROM stored
            WINDOW later AS (PARTITION BY %6$s, old_starts < old_until ORDER BY old_starts
                             GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)
        ),
        paired AS (
            SELECT *, lag(tab) OVER twins AS twin_tab, lag(place) OVER twins AS twin_place,
                   CASE WHEN gone <> lag(gone) OVER twins THEN %3$L::jsonb ->> 'is_deleted'
                        WHEN until <> lag(until) OVER twins THEN %3$L::jsonb ->> 'valid_to' END AS differing
            FROM closed
            WINDOW twins AS (PARTITION BY %6$s, old_starts < old_until, old_starts ORDER BY tab, place)
        ),
        wanted AS (
            SELECT *, NULL::text AS image,
                   CASE WHEN old_starts >= old_until THEN NULL
                        WHEN twin_place IS NULL THEN old_starts
                        WHEN scd2_engine.require_twins(%4$s, old_starts::%5$s::text, coalesce((
                            SELECT (SELECT %7$s FROM %2$s b WHERE b.ctid = p.twin_place AND b.tableoid = p.twin_tab)
                            FROM %2$s a WHERE a.ctid = p.place AND a.tableoid = p.tab), differing)) THEN NULL
                   END AS starts
            FROM paired p
        )$sql$,
        chains.bookkeeping, chains.target, chains.roles, chains.key_text, chains.time_type, chains.aliases,
        scd2_engine.first_difference_sql(chains));
END $$;

-- Mends a target as its owner, and returns the rows deleted and updated.
CREATE FUNCTION scd2_engine.repair_chains(target regclass) RETURNS bigint[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    chains scd2_engine.chains := scd2_engine.open_chains(target);
    counts bigint[];
BEGIN
    counts := scd2_engine.write_mends(
        chains, scd2_engine.plan_mends(chains, scd2_engine.repaired_sql(chains), 'pg_catalog, pg_temp'), 'repair');
    PERFORM scd2_engine.build_index(target, chains.options);
    RETURN counts;
END $$;

CREATE PROCEDURE scd2.repair(target regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run    scd2.runs := scd2_engine.open_run(target, 'repair');
    counts bigint[];
    rest   jsonb;
BEGIN
    counts := scd2_engine.as_owner(target, format('SELECT scd2_engine.repair_chains(%L)', target::oid))::bigint[];
    PERFORM scd2_engine.close_run(run, 0, counts[2], counts[1]);
    RAISE NOTICE '% repaired: % updated, % deleted', scd2_engine.table_name(target), counts[2], counts[1];

    rest := scd2_engine.as_owner(target, format('SELECT pg_catalog.to_jsonb(scd2_engine.count_problems(%L))',
                                                target::oid))::jsonb;
    IF rest -> 'problems' <> '0' THEN
        RAISE WARNING '% % would be a guess', rest -> 'problems',
                      CASE rest -> 'problems' WHEN '1' THEN 'problem is left, since mending it'
                                              ELSE 'problems are left, since mending them' END
            USING DETAIL = rest ->> 'example', HINT = 'scd2.verify lists them.';
    END IF;
END $$;

COMMENT ON PROCEDURE scd2.repair IS 'drops exact duplicates and empty intervals, and closes overlaps';

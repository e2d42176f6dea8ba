-- Turns a link into SQL, for the tables as they are now.

-- Puts the settings in force under which a link's SQL is read. The caller has a SET clause for each.
CREATE FUNCTION scd2_engine.enter_link(settings jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT set_config('TimeZone', settings ->> 'time_zone', true)
        || set_config('DateStyle', 'ISO, ' || coalesce(settings ->> 'date_order', 'YMD'), true)
        || set_config('IntervalStyle', coalesce(settings ->> 'interval_style', 'postgres'), true)
        || set_config('search_path', settings ->> 'search_path', true)
$$;

-- A column of either table of a link.
CREATE FUNCTION scd2_engine.linked_column(plan scd2_engine.link_plan, link scd2_engine.link, relation regclass,
                                          name text, OUT found_one pg_attribute)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT * INTO found_one FROM pg_attribute a
    WHERE a.attrelid = relation AND a.attname = name AND a.attnum > 0 AND NOT a.attisdropped;
    IF NOT FOUND THEN
        PERFORM scd2_engine.refuse_link(plan.target, link, 'undefined_column',
            format('Table "%s" has no column "%s".', scd2_engine.table_name(relation), name));
    END IF;
END $$;

-- Adds a column of the key to a plan. The target's type and collation decide which keys are equal.
CREATE FUNCTION scd2_engine.plan_link_key(INOUT plan scd2_engine.link_plan, ours pg_attribute, theirs pg_attribute)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given   regtype := scd2_engine.base_type(ours.atttypid);
    type    regtype := scd2_engine.base_type(theirs.atttypid);
    collates text := coalesce(' COLLATE ' || nullif(theirs.attcollation, 0)::regcollation, '');
    fact    text := format('%I.%I', scd2_engine.table_name(plan.facts), ours.attname);
    written text := format('"scd2 written %s"::%s', coalesce(cardinality(plan.key_names), 0) + 1,
                           format_type(type, -1));
    picking text := written || collates;
BEGIN
    IF given = type OR ARRAY[given, type] <@ '{int2,int4,int8}' OR ARRAY[given, type] <@ '{text,varchar}' THEN
        -- Deterministic collations agree on equality, and the index of the facts needs their own.
        IF (SELECT c.collisdeterministic FROM pg_collation c WHERE c.oid = theirs.attcollation)
           AND (SELECT c.collisdeterministic FROM pg_collation c WHERE c.oid = ours.attcollation) THEN
            picking := written || ' COLLATE ' || ours.attcollation::regcollation;
        END IF;
    ELSIF EXISTS (SELECT FROM pg_cast c WHERE (c.castsource, c.casttarget, c.castcontext) = (given, type, 'i'))
          OR (SELECT bool_and(t.typcategory = 'S') FROM pg_type t WHERE t.oid IN (given, type)) THEN
        fact := format('%s::%s', fact, format_type(type, -1));
    ELSE
        PERFORM scd2_engine.fail('datatype_mismatch',
            format('column "%s" of table "%s" cannot be compared with the key column "%s"', ours.attname,
                   scd2_engine.table_name(plan.facts), theirs.attname),
            'Give them one type, and list the columns in the order of the target''s key.',
            format('They are of types %s and %s.', given, type));
    END IF;
    plan.key_names := plan.key_names || theirs.attname::text;
    plan.key_types := plan.key_types || theirs.atttypid::regtype;
    plan.fact_keys := plan.fact_keys || fact;
    plan.sought_keys := plan.sought_keys || (fact || collates);
    plan.written := plan.written || (written || collates);
    plan.picking := plan.picking || picking;
END $$;

-- SQL that gives a value the type of a linked column, or refuses it if that would round or cut it.
CREATE FUNCTION scd2_engine.linked_value_sql(value text, given regtype, kept pg_attribute) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base  record := scd2_engine.base_of(kept.atttypid, kept.atttypmod);
    type  text := format_type(base.base, base.base_typmod);
    loses text := scd2_engine.conversion_loses_sql(value, given, base.base, base.base_typmod);
BEGIN
    IF loses IS NOT NULL THEN
        value := format('CASE WHEN %s THEN scd2_engine.refuse_inexact(%s, %L, %L, %L, %L) ELSE %2$s END',
                        loses, value, kept.attname, type, 'It is a linked column.',
                        'Give it a type that holds the value, with ALTER TABLE.');
    END IF;
    RETURN format('(%s)::%s', value, type);
END $$;

-- Adds a linked column to a plan, with its place in the list.
CREATE FUNCTION scd2_engine.plan_link_column(INOUT plan scd2_engine.link_plan, place int, ours pg_attribute,
                                             theirs pg_attribute, unknown text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base   regtype := scd2_engine.base_type(ours.atttypid);
    held   text := format('%I.%I%s', scd2_engine.table_name(plan.facts), ours.attname,
                          CASE WHEN ours.attcollation <> 0 THEN ' COLLATE pg_catalog."C"' END);
    wanted text := scd2_engine.linked_value_sql(format('"scd2 value %s"', place), theirs.atttypid, ours);
    none   text := format('%L::%s', unknown, format_type(base, -1));
BEGIN
    IF unknown IS NOT NULL THEN
        none := scd2_engine.linked_value_sql(none, base, ours);
        wanted := format('CASE WHEN "scd2 from" IS NULL THEN %s ELSE %s END', none, wanted);
    END IF;
    plan.columns := concat_ws(', ', plan.columns, quote_ident(ours.attname));
    plan.wanted := concat_ws(', ', plan.wanted, wanted);
    plan.is_wrong := concat_ws(' OR ', plan.is_wrong, scd2_engine.differs_sql(held, wanted, ours.atttypid));
    plan.unknowns := concat_ws(', ', plan.unknowns, none);
    plan.is_known := concat_ws(' OR ', plan.is_known,
                               CASE WHEN unknown IS NULL THEN held || ' IS DISTINCT FROM NULL'
                                    ELSE scd2_engine.differs_sql(held, none, ours.atttypid) END);
END $$;

-- Checks a user's SQL over a fact, under a link's settings. "test" is as for check_expression.
CREATE FUNCTION scd2_engine.check_over_facts(plan scd2_engine.link_plan, argument text, fragment text, advice text,
                                             test text, OUT sql text, OUT type regtype)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = ISO SET IntervalStyle = postgres AS $$
DECLARE
    path text := plan.settings ->> 'search_path';
    -- Without rows, and with the system columns.
    item text := plan.fact_item || ' JOIN (SELECT) "scd2 none" ON false';
BEGIN
    PERFORM scd2_engine.enter_link(plan.settings - 'search_path' || '{"search_path": "pg_catalog, pg_temp"}');
    sql := scd2_engine.check_expression(argument, fragment, advice, item, test, path);
    type := scd2_engine.base_type(scd2_engine.try_fragment(argument, fragment, advice,
        format('SELECT pg_catalog.pg_typeof((SELECT %s FROM %s))::pg_catalog.oid', sql, item), path)::oid);
END $$;

-- A fact's time on the target's clock. A value without a zone is a time in the definition's.
CREATE FUNCTION scd2_engine.fact_instant_sql(plan scd2_engine.link_plan, at text, time_type regtype) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice  text := 'Give a column of the facts, or an expression over them, of type date, timestamp or timestamptz.';
    zone    text := plan.settings ->> 'time_zone';
    names   text[] := scd2_engine.columns_of(plan.facts);
    name    text := scd2_engine.read_name(at, names);
    checked record := scd2_engine.check_over_facts(
        plan, 'at', CASE WHEN name = ANY (names) THEN quote_ident(name) ELSE at END, advice, 'IS NULL');
BEGIN
    IF checked.type <> ALL ('{date,timestamp,timestamptz}'::regtype[]) THEN
        PERFORM scd2_engine.fail('datatype_mismatch', format('at is of type %s: %s', checked.type, at), advice);
    ELSIF time_type = 'timestamptz'::regtype THEN
        RETURN format('(%s)', scd2_engine.timestamptz_sql(checked.sql, checked.type, zone));
    ELSIF checked.type = 'timestamptz'::regtype THEN
        RETURN format('(%s AT TIME ZONE %L)', checked.sql, scd2_engine.zone_name(zone));
    END IF;
    RETURN checked.sql;
END $$;

-- The plan of a link whose facts exist.
CREATE FUNCTION scd2_engine.plan_link(target regclass, link scd2_engine.link, OUT plan scd2_engine.link_plan)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
DECLARE
    form    record := scd2.stored_form(target, 'source');
    options jsonb := (SELECT t.options FROM scd2.targets t WHERE t.target = plan_link.target);
    items   text[] := ARRAY[form.valid_from || ' AS "scd2 from"', form.valid_to || ' AS "scd2 until"'];
BEGIN
    plan.target := target;
    plan.facts := scd2_engine.facts_of(link);
    plan.settings := options || jsonb_build_object('search_path', link.search_path);
    plan.fact_item := format('%s %I', scd2_engine.qualified_name(plan.facts), link.table_name);
    PERFORM scd2_engine.require_agreed(target, link), scd2_engine.require_undistributed(ARRAY[target, plan.facts]);
    IF row_security_active(target) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('row security on target "%s" applies to role "%s"', scd2_engine.table_name(target), current_user),
            'Work as the owner of a target with NO FORCE ROW LEVEL SECURITY.', 'Hidden versions would look absent.');
    ELSIF NOT (form.key @> link.target_key AND form.key <@ link.target_key) THEN
        PERFORM scd2_engine.refuse_link(target, link, 'object_not_in_prerequisite_state',
            format('It is for the key (%s), and the target''s is (%s).', scd2_engine.name_list(link.target_key),
                   scd2_engine.name_list(form.key)));
    END IF;

    FOR i IN 1 .. cardinality(form.key) LOOP
        plan := scd2_engine.plan_link_key(plan,
            scd2_engine.linked_column(plan, link, plan.facts, link.key[array_position(link.target_key, form.key[i])]),
            scd2_engine.linked_column(plan, link, target, form.key[i]));
        items := items || format('source.%I AS "scd2 key %s"', form.key[i], i);
    END LOOP;
    FOR i IN 1 .. cardinality(link.columns) LOOP
        plan := scd2_engine.plan_link_column(plan, i,
            scd2_engine.linked_column(plan, link, plan.facts, link.columns[i]),
            scd2_engine.linked_column(plan, link, target, link.target_columns[i]),
            CASE WHEN i = 1 THEN link.unknown END);
        items := items || format('source.%I AS "scd2 value %s"', link.target_columns[i], i);
    END LOOP;

    plan.instant := scd2_engine.fact_instant_sql(plan, link.at, form.time_type);
    plan.versions := format('SELECT %s %s', array_to_string(items, ', '),
                            scd2_engine.versions_sql(target, scd2_engine.form_of(target)));
    plan.has_index := scd2_engine.chain_index(target, form.key, (options ->> 'column_names')::jsonb ->> 'valid_from')
                      IS NOT NULL;
END $$;

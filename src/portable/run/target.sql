-- Opens a target: its definition, its turn and its locks.

-- Gives a job its options, and a plan that asks for nothing special.
CREATE FUNCTION scd2_engine.with_options(INOUT job scd2_engine.job, options jsonb) LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan;
BEGIN
    job.options := options;
    job.roles := (options ->> 'column_names')::jsonb;
    job.strategy := options ->> 'strategy';
    job.grain := options ->> 'grain';
    job.key := ARRAY(SELECT scd2_engine.parse_name(k) FROM unnest(scd2_engine.parse_list('key', options ->> 'key')) k);
    job.on_current := job.strategy IN ('timestamp', 'check', 'capture');
    job.is_replay := job.strategy IN ('log', 'dumps');
    job.tracks := options ? 'check_cols';
    job.deletes_missing := (job.on_current OR job.strategy = 'dumps') AND options ->> 'hard_deletes' <> 'ignore';
    job.can_delete := job.deletes_missing OR options ?| '{deleted_when,truncated_when}' OR job.strategy = 'periods';

    plan.is_catch_up := false;
    plan.prune := false;
    plan.pruned_from := '-infinity';
    plan.key_filter := 'true';
    plan.source_filter := 'true';
    plan.restates := false;
    plan.lists_all := false;
    plan.skips_duplicates := false;
    plan.counts_only := false;
    job.plan := plan;
END $$;

-- Puts the settings in force that define saved. They last until the routine that the user called ends.
CREATE FUNCTION scd2_engine.enter_settings(options jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT set_config('DateStyle', 'ISO, ' || coalesce(options ->> 'date_order', 'YMD'), true)
        || set_config('IntervalStyle', coalesce(options ->> 'interval_style', 'postgres'), true)
        || set_config('search_path', options ->> 'search_path', true)
$$;

-- A job for a target, with its definition. It sets the time zone, and runs none of the definition's SQL.
CREATE FUNCTION scd2_engine.read_target(target regclass, OUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    entry record;
BEGIN
    IF target IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'target is null', 'Give the name of a history table.');
    END IF;
    SELECT c.relname, t.options, t.state INTO entry
    FROM pg_class c
    LEFT JOIN scd2.targets t ON t.target = c.oid AND t.options <> '{}' AND scd2_engine.is_sealed(t.portable, c.oid)
    WHERE c.oid = read_target.target;
    IF NOT FOUND THEN
        PERFORM scd2_engine.fail('undefined_table', format('table with OID %s does not exist', target::oid),
            'It may have been dropped while this call waited.');
    ELSIF entry.options IS NULL THEN
        PERFORM scd2_engine.require_may_see(target);
        PERFORM scd2_engine.fail('undefined_object', format('"%s" has no definition', entry.relname),
            'Call scd2.define first. scd2.definitions lists the targets that have one.');
    END IF;

    job.target := target;
    job.name := entry.relname;
    job.state := entry.state;
    job.writes := false;
    job := scd2_engine.with_options(job, entry.options);
    PERFORM scd2_engine.set_zone(job.options ->> 'time_zone');
END $$;

-- A definition's SQL is its owner's code, and PL/pgSQL cannot run that with the owner's rights alone.
CREATE FUNCTION scd2_engine.require_owner(target regclass) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM scd2_engine.fail('insufficient_privilege', format('must be owner of target "%s"', relname),
        format('In the portable edition, only role "%s" may do this. Use SET ROLE.', pg_get_userbyid(relowner)))
    FROM pg_class WHERE oid = target AND pg_get_userbyid(relowner) <> current_user;
END $$;

-- Locks a target, and refuses one whose rows may not all be seen.
CREATE FUNCTION scd2_engine.lock_target(target regclass, writes boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    class record;
BEGIN
    SELECT relname, relkind INTO class FROM pg_class WHERE oid = target;
    IF class.relkind NOT IN ('r', 'p') THEN
        PERFORM scd2_engine.fail('wrong_object_type',
            format('target "%s" is %s', class.relname,
                   CASE class.relkind WHEN 'v' THEN 'a view, not a table' ELSE 'not an ordinary table' END),
            'Drop it, or choose another name for the target.');
    ELSIF writes THEN
        EXECUTE format('LOCK TABLE %s IN ROW EXCLUSIVE MODE', target);
        -- It may have changed hands during the wait.
        PERFORM scd2_engine.require_owner(target);
    END IF;
    IF row_security_active(target) THEN
        PERFORM scd2_engine.fail('insufficient_privilege',
            format('row security on target "%s" applies to role "%s"', class.relname, current_user),
            'Work as the owner of a target with NO FORCE ROW LEVEL SECURITY.', 'Hidden versions would look absent.');
    END IF;
END $$;

-- A job for a target's owner, under the definition's settings. One that writes waits for its turn: an update does what
-- a lock cannot, and above READ COMMITTED fails the waiter whose snapshot misses the other's work.
CREATE FUNCTION scd2_engine.open_target(target regclass, writes boolean, OUT job scd2_engine.job) LANGUAGE plpgsql AS $$
BEGIN
    IF writes AND current_setting('transaction_read_only')::boolean THEN
        PERFORM scd2_engine.fail('read_only_sql_transaction',
            'cannot execute a change to a history in a read-only transaction',
            'Call it on the primary, in a transaction that may write. scd2.diff works here.');
    END IF;
    PERFORM scd2_engine.require_owner(target);
    IF writes THEN
        UPDATE scd2_engine.own_entries t SET turn = turn + 1 WHERE t.target = open_target.target;
    END IF;

    job := scd2_engine.read_target(target);
    job.writes := writes;
    PERFORM scd2_engine.lock_target(target, writes);
    PERFORM scd2_engine.enter_settings(job.options);
    PERFORM scd2_engine.tag_table(e.target, e.id) FROM scd2_engine.own_entries e
    WHERE writes AND e.target = open_target.target AND NOT e.is_tagged;
END $$;

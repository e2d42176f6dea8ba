-- What is stored before a key's first period, or of a key that has none, is either history that the source has been
-- trimmed of, or a mistake that it has taken back. Only the user knows which, and says so with prune.
CREATE FUNCTION scd2_engine.refuse_unsourced(key text, begins text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
        format('the source has no period for the stored version of key %s that begins at %s', key, begins),
        'Choose with scd2.set_option, or in the dbt config: prune => true if the source is the whole truth, which '
        'removes such versions, or prune => false to keep them.',
        'The key has left the source, or its first period there begins later.')
$$;

-- The view, if the source of a definition of periods is one that scd2.create_timeline made. Otherwise NULL.
CREATE FUNCTION scd2_engine.source_timeline(options jsonb) RETURNS regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT min(relation) FROM scd2_engine.named_relations(options ->> 'source') relation
    WHERE options ->> 'strategy' = 'periods'
    HAVING count(*) = 1 AND scd2_engine.first_history(min(relation)) IS NOT NULL
$$;

-- The time before which a timeline is no longer the whole truth, since one of its histories has expired. The option
-- prune spares that time. NULL if there is none. It must be asked no earlier than the source is read.
CREATE FUNCTION scd2_engine.expired_upstream(options jsonb) RETURNS timestamptz
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT max(s.expired_before)
    FROM scd2_engine.source_timeline(options) timeline, scd2_engine.objects_used('pg_class'::regclass, timeline) used
    JOIN scd2.status s ON (used.class, used.object) = ('pg_class'::regclass, s.target)
    WHERE (options ->> 'prune')::boolean
$$;

-- Completes the options that a release before 0.3.0 stored, once they have their origins. Its merges kept what had left
-- the source, and so prune is false. But a source that reads only "targets" is not trimmed, and there that was a fault.
CREATE FUNCTION scd2_engine.with_earlier_prune(options jsonb, target regclass, targets regclass[]) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF options ->> 'strategy' IS DISTINCT FROM 'periods' OR options ? 'prune' THEN
        RETURN options;
    ELSIF scd2_engine.source_timeline(options) IS NOT NULL THEN
        RETURN options || '{"prune": "true", "inferred": "{prune}"}';
    ELSIF (
        SELECT bool_and(c.oid = ANY (targets))
        FROM pg_class t, scd2_engine.objects_read(options, t.relowner) r
        JOIN pg_class c ON (c.tableoid, c.oid) = (r.class, r.object)
        WHERE t.oid = target AND c.relkind IN ('r', 'p', 'f', 'm') AND NOT c.relispartition)
    THEN
        RETURN options;
    END IF;
    RETURN options || '{"prune": "false"}';
END $$;

-- Under prune => false, a version that the source has taken back by an empty period would stay for good.
CREATE FUNCTION scd2_engine.refuse_emptied_period(key text, begins text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
        format('the version of key %s that begins at %s would stay, though its period is now empty', key, begins),
        'To remove it, merge with prune => true, and a key_filter for that key. To keep all such versions, leave empty '
        'periods out with a view.')
$$;

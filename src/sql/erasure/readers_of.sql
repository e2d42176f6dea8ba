-- Which targets may read some histories, among those whose source the caller cannot look into: all but those in
-- "judged". It sees the whole catalog, and gives away no more than that.
CREATE FUNCTION scd2_engine.readers_of(histories regclass[], judged regclass[]) RETURNS SETOF regclass
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE others AS (
        SELECT t.target, t.options,
               ARRAY(SELECT scd2_engine.read_name(word[1]) FROM regexp_matches(
                         concat(t.options ->> 'source_query', ' ', t.options ->> 'search_path'),
                         '(?:"[^"]+")+|[[:alpha:]_][[:alnum:]_$]*', 'g') word
                     WHERE t.options ? 'source_query')::name[] AS words
        FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
        WHERE t.target <> ALL (judged) AND NOT pg_is_other_temp_schema(c.relnamespace)
    ), reads (target, class, object) AS (
        SELECT o.target, 'pg_class'::regclass::oid, scd2_engine.named_relations(o.options ->> 'source') FROM others o
        UNION
        SELECT o.target, named.class, named.object
        FROM others o,
             LATERAL (SELECT c.tableoid, c.oid, c.relnamespace FROM pg_class c WHERE c.relname = ANY (o.words)
                      UNION ALL
                      SELECT p.tableoid, p.oid, p.pronamespace FROM pg_proc p WHERE p.proname = ANY (o.words)
                     ) named (class, object, schema)
        JOIN pg_namespace n ON n.oid = named.schema
        WHERE n.nspname = ANY (o.words)
        UNION
        SELECT r.target, used.* FROM reads r, scd2_engine.objects_used(r.class, r.object) used
    )
    SELECT DISTINCT r.target FROM reads r WHERE r.class = 'pg_class'::regclass AND r.object = ANY (histories)
$$;

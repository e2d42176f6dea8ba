-- The scd_id of a change "c". dbt takes the md5 of the key's parts and the time, joined by "|", with NULL
-- as ''. So does this, except for keys whose joined text another key might share.
CREATE FUNCTION scd2_engine.id_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    custom     text := (scd2_engine.read_key_expression(job, 'scd_id_key', job.options ->> 'scd_id_key')).sql;
    separators text[] := '{|}' || ARRAY(SELECT replace(m[1], '''''', '''') FROM regexp_matches(custom, '''((?:[^'']|'''')*)''', 'g') m WHERE m[1] <> '');
    joined     text := scd2_engine.render(job, 'concat_ws(''|'', {keys|coalesce(c.@::text, '''')})');
    ambiguous  text;
BEGIN
    IF scd2_engine.has_subquery(custom) THEN
        PERFORM scd2_engine.fail('feature_not_supported', 'scd_id_key cannot have a subquery', 'Give an expression over the key''s columns.');
    ELSIF custom IS NOT NULL THEN
        joined := format('(SELECT %s::text FROM (SELECT %s) source)', custom, scd2_engine.render(job, '{keys|c.@ AS @name}'));
    END IF;
    SELECT string_agg(format(CASE s WHEN '' THEN 'c.k%s::text COLLATE "C" = %L' ELSE 'strpos(c.k%s::text COLLATE "C", %L) > 0' END, i, s), ' OR ') INTO ambiguous
    FROM unnest(job.key) WITH ORDINALITY k (name, i), scd2_engine.field_named(job.fields, k.name) f, pg_type t, unnest(separators || '{""}') s
    WHERE t.oid = f.base AND (s = '' OR cardinality(job.key) > 1 AND t.typcategory NOT IN ('N', 'D') AND f.base <> 'uuid'::regtype);
    RETURN format('md5(coalesce(%sCASE WHEN %s THEN NULL ELSE %s COLLATE "C" END, concat(%s) COLLATE "C") || ''|'' || c.at::%s::text)',
        -- dbt derives a marker's id from that of the version that it ends.
        CASE WHEN (job.vars -> 'inherits_id')::boolean THEN 'CASE WHEN c.gone THEN c.id END, ' END, ambiguous, joined,
        scd2_engine.render(job, '{keys|''|'', coalesce(octet_length(c.@::text), -1), ''|'', c.@::text COLLATE "C"}'), job.time_type);
END $$;

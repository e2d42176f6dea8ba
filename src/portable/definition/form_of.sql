-- How to read a row of the target, as SQL that means the same under any settings. scd2.stored_form describes the members.
CREATE FUNCTION scd2_engine.form_of(job scd2_engine.job, prefix text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    valid_from text := prefix || quote_ident(job.roles ->> 'valid_from');
    valid_to   text := prefix || quote_ident(job.roles ->> 'valid_to');
    open_from  text := scd2_engine.instant_sql(job.open_from, job.time_type);
    is_open    text := format('(%1$s IS NULL OR %1$s OPERATOR(pg_catalog.>=) %2$s)', valid_to, open_from);
    offset_sql text := scd2_engine.offset_sql(job);
    is_marker  text := coalesce(scd2_engine.flag_sql(job, 'is_deleted', prefix) || ' IS TRUE', 'false');
    has_offset boolean := job.options ? 'valid_to_offset';
BEGIN
    RETURN jsonb_build_object('valid_from', valid_from, 'is_open', is_open,
        'is_marker', CASE is_marker WHEN 'false' THEN is_marker ELSE '(' || is_marker || ')' END,
        'valid_to', format('CASE WHEN %1$s OPERATOR(pg_catalog.<) %2$s THEN (%1$s%3$s)::pg_catalog.%4$s END', valid_to, open_from,
                           CASE WHEN has_offset THEN ' OPERATOR(pg_catalog.+) ' || offset_sql END, (SELECT typname FROM pg_type WHERE oid = job.time_type)),
        'ends_after', format('(%s OPERATOR(pg_catalog.>) ((%%1$s)%s) OR %s)', replace(valid_to, '%', '%%'),
                             CASE WHEN has_offset THEN ' OPERATOR(pg_catalog.-) ' || offset_sql END, replace(is_open, '%', '%%')));
END $$;

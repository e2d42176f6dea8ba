-- SQL for the instant of a first version's event, which it holds in the columns of updated_at or in that role. NULL
-- unless first_valid_from lets it begin before that. "names" are the target's columns.
CREATE FUNCTION scd2_engine.first_event_sql(job scd2_engine.job, prefix text, names text[], time_columns jsonb)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    bare  text := scd2_engine.read_name(job.options ->> 'updated_at', names);
    value text;
BEGIN
    IF NOT job.options ?& '{first_valid_from,updated_at}' THEN
        RETURN NULL;
    ELSIF bare = ANY (names) THEN
        value := prefix || quote_ident(bare);
    ELSIF job.roles ? 'updated_at' THEN
        value := prefix || quote_ident(job.roles ->> 'updated_at');
    ELSE
        value := format(E'(SELECT %s\nFROM (SELECT %s) source)', job.options ->> 'updated_at',
            (SELECT string_agg(prefix || quote_ident(n), ', ') FROM jsonb_array_elements_text(time_columns) n));
    END IF;
    RETURN value || '::' || (job.form).start_type;
END $$;

CREATE FUNCTION scd2.stored_form(
    target regclass,
    alias text DEFAULT NULL,
    OUT key text[],
    OUT tracked text[],
    OUT time_type regtype,
    OUT time_zone text,
    OUT valid_from text,
    OUT valid_to text,
    OUT event_at text,
    OUT is_open text,
    OUT is_marker text,
    OUT ends_after text
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    job    scd2_engine.job := scd2_engine.read_form(scd2_engine.read_target(target));
    prefix text := coalesce(quote_ident(alias) || '.', '');
    known  jsonb := (SELECT t.portable FROM scd2.targets t WHERE t.target = stored_form.target);
    names  text[] := ARRAY(SELECT name FROM unnest((job.form).fields) WHERE NOT is_generated);
    first  text := scd2_engine.first_event_sql(job, prefix, names, known -> 'time_columns');
BEGIN
    key := job.key;
    tracked := ARRAY(SELECT n FROM unnest(names) n WHERE known -> 'tracked' ? n AND n <> ALL (job.key));
    time_type := job.time_type;
    time_zone := job.options ->> 'time_zone';
    SELECT r.* INTO valid_from, valid_to, is_open, is_marker, ends_after FROM scd2_engine.reading_of(job, prefix) r;
    event_at := valid_from;
    IF first IS NOT NULL THEN
        event_at := format('(CASE WHEN NOT %1$s AND %2$s OPERATOR(pg_catalog.>) %3$s AND %4$s THEN %2$s ELSE %3$s END)',
                           is_marker, first, valid_from, format(ends_after, first));
    END IF;
END $$;

COMMENT ON FUNCTION scd2.stored_form IS 'how to read the rows of a target, as SQL expressions';

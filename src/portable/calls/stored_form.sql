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
    form   jsonb := scd2_engine.form_of(job, prefix);
    known  jsonb := (SELECT t.portable FROM scd2.targets t WHERE t.target = stored_form.target);
    names  text[] := ARRAY(SELECT name FROM unnest(job.fields) WHERE NOT is_generated);
    held   text;
BEGIN
    key := job.key;
    tracked := ARRAY(SELECT n FROM unnest(names) n WHERE known -> 'tracked' ? n AND n <> ALL (job.key));
    time_type := job.time_type;
    time_zone := job.options ->> 'time_zone';
    valid_from := form ->> 'valid_from';
    valid_to := form ->> 'valid_to';
    is_open := form ->> 'is_open';
    is_marker := form ->> 'is_marker';
    ends_after := form ->> 'ends_after';
    -- Only a first version begins before its event, which it holds in the role or the columns of updated_at.
    held := CASE WHEN NOT job.options ?& '{first_valid_from,updated_at}' THEN NULL
                 WHEN scd2_engine.match_name(job.options ->> 'updated_at', names) IS NOT NULL THEN prefix || quote_ident(scd2_engine.match_name(job.options ->> 'updated_at', names))
                 WHEN job.roles ? 'updated_at' THEN prefix || quote_ident(job.roles ->> 'updated_at')
                 ELSE format(E'(SELECT %s\nFROM (SELECT %s) source)', job.options ->> 'updated_at', (
                     SELECT string_agg(prefix || quote_ident(n), ', ') FROM jsonb_array_elements_text(known -> 'time_columns') n)) END;
    held := held || '::' || (job.vars ->> 'start_type');
    event_at := CASE WHEN held IS NULL THEN valid_from ELSE format('(CASE WHEN NOT %1$s AND %2$s OPERATOR(pg_catalog.>) %3$s AND %4$s THEN %2$s ELSE %3$s END)',
                                                                   is_marker, held, valid_from, format(ends_after, held)) END;
END $$;

COMMENT ON FUNCTION scd2.stored_form IS 'how to read the rows of a target, as SQL expressions';

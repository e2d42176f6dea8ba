LANGUAGE plpgsql
@include src/portable/install/settings.sql
AS $$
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
    held := CASE WHEN NOT job.options ? 'first_valid_from' OR (job.vars -> 'current')::boolean THEN NULL
                 WHEN scd2_engine.match_name(job.options ->> 'updated_at', names) IS NOT NULL THEN prefix || quote_ident(scd2_engine.match_name(job.options ->> 'updated_at', names))
                 WHEN job.roles ? 'updated_at' THEN prefix || quote_ident(job.roles ->> 'updated_at')
                 ELSE format(E'(SELECT %s\nFROM (SELECT %s) source)', job.options ->> 'updated_at', (
                     SELECT string_agg(prefix || quote_ident(n), ', ') FROM jsonb_array_elements_text(known -> 'time_columns') n)) END;
    event_at := coalesce('CASE WHEN ' || is_marker || ' THEN ' || valid_from || ' ELSE GREATEST(' || valid_from || ', ' || held || '::' || (job.vars ->> 'start_type') || ') END', valid_from);
END $$;

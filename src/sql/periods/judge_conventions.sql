-- Refuses a source of periods whose ends would be misread. "seen" is the result of conventions_sql. "settled" is the
-- state's member of that name, and is returned as it is to be stored.
CREATE FUNCTION scd2_engine.judge_conventions(seen jsonb, options jsonb, settled jsonb, force boolean) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ends CONSTANT text := options ->> 'valid_until';
BEGIN
    IF seen ? 'far_end' AND NOT options ? 'valid_to_current' THEN
        PERFORM scd2_engine.refuse_far_end(format('valid_until (%s)', ends), seen ->> 'far_end');
    END IF;
    IF NOT seen ? 'gap' OR settled ? 'real_gaps' THEN
        RETURN settled;
    ELSIF NOT force THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('the ends in valid_until (%s) look inclusive', ends),
            format('A period leaves out its end, so give valid_until => %L. If the gaps are real, pass force => true '
                   'once.', ends || ' + ' || (seen ->> 'step')),
            format('Most periods end %s before the next begins, and each such gap would be a deletion.',
                   seen ->> 'gap'));
    END IF;
    RETURN coalesce(settled, '{}') || jsonb_build_object('real_gaps', seen -> 'gap');
END $$;

-- No force gets past this: valid_to_current can say either of the two things that the end may mean.
CREATE FUNCTION scd2_engine.refuse_far_end(place text, far_end text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('the end %s in %s seems to mean "open"', far_end, place),
        format('If it does, set valid_to_current to %L. If it is a real date, set valid_to_current to ''infinity''.',
               far_end),
        'A version with that end would not be open, and its key would count as deleted at that time.');
END $$;

-- Refuses to adopt the rows of a defined target, of any strategy, if they have another tool's end for open versions.
-- The session must be in the definition's zone.
CREATE FUNCTION scd2_engine.vet_adopted_ends(target regclass, options jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    valid_to CONSTANT text := scd2_engine.roles_of(options) ->> 'valid_to';
    form     record;
    seen     jsonb;
BEGIN
    IF options ? 'valid_to_current' THEN
        RETURN;
    END IF;
    form := scd2.stored_form(target);
    EXECUTE scd2_engine.conventions_sql(
        format('SELECT %s, %s, %I FROM %s', scd2_engine.name_list(form.key), form.valid_from, valid_to, target),
        cardinality(form.key), form.time_type, form.time_type) INTO seen;
    PERFORM scd2_engine.refuse_far_end(format('column "%s" of target "%s"', valid_to, c.relname), seen ->> 'far_end')
    FROM pg_class c WHERE c.oid = target AND seen ? 'far_end';
END $$;

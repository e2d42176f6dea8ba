-- How many problems scd2.verify finds in a target's own rows, and a sentence about one. "kinds" picks some of them.
CREATE FUNCTION scd2_engine.count_problems(
    target regclass, kinds text[] DEFAULT NULL, OUT problems bigint, OUT example text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET TimeZone = 'UTC' AS $$
DECLARE
    form record := scd2.stored_form(target);
BEGIN
    PERFORM scd2_engine.set_zone(form.time_zone);
    SELECT count(*) OVER (), format('One is "%s" for key %s at %s: %s', v.problem,
               scd2_engine.key_text(scd2_engine.name_list(form.key),
                                    VARIADIC ARRAY(SELECT v.key ->> n FROM unnest(form.key) n)),
               coalesce(CASE form.time_type WHEN 'date'::regtype THEN v.valid_from::date::text
                                            WHEN 'timestamp'::regtype THEN v.valid_from::timestamp::text
                                            ELSE v.valid_from::text END, 'null'), v.detail)
    INTO problems, example
    FROM scd2.verify(target) v WHERE coalesce(v.problem = ANY (kinds), v.problem <> 'wrong_link') LIMIT 1;
    problems := coalesce(problems, 0);
END $$;

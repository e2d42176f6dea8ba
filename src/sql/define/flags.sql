-- True and false as a flag column of some type stores them, or NULL for no type.
CREATE FUNCTION scd2_engine.flag_words(options jsonb, type regtype) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    words text[] := ARRAY(SELECT CASE WHEN word LIKE '"%' THEN scd2_engine.parse_name(word) ELSE word END
                          FROM unnest(scd2_engine.parse_list('flag_values', options ->> 'flag_values')) word);
BEGIN
    IF type = 'boolean'::regtype THEN
        RETURN '{true,false}'::text[];
    ELSIF type = ANY ('{int2,int4,int8}'::regtype[]) THEN
        RETURN CASE WHEN array_to_string(words, ',') ~ '^-?[0-9]+,-?[0-9]+$' THEN words ELSE '{1,0}' END;
    END IF;
    RETURN coalesce(nullif(words, '{}'), '{True,False}');
END $$;

-- Refuses to adopt flags that hold other values than a run would write.
CREATE FUNCTION scd2_engine.refuse_other_flags(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    flag   record;
    words  text[];
    others text;
BEGIN
    FOR flag IN SELECT c.*, c.type = ANY ('{int2,int4,int8}'::regtype[]) AS is_number
                FROM unnest('{is_deleted,is_current}'::text[]) role, scd2_engine.role_column(draft, role) c
                WHERE c.type <> 'boolean'::regtype
    LOOP
        words := scd2_engine.flag_words(draft.options, flag.type);
        EXECUTE format(
            $q$SELECT string_agg(value, ', ') FROM (SELECT DISTINCT quote_literal(%I::text) FROM %s WHERE %s
                                                    ORDER BY 1 LIMIT 3) others (value)$q$,
            flag.name, draft.target,
            CASE WHEN flag.is_number OR draft.options ? 'flag_values'
                 THEN format('%I NOT IN (%L, %L)', flag.name, words[1], words[2])
                 ELSE format($q$lower(%I::text COLLATE "C") NOT IN ('true', 'false')$q$, flag.name) END)
        INTO others;
        CONTINUE WHEN others IS NULL;
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('column "%s" of target "%s" holds other values than a run would write', flag.name, draft.name),
            'Give its true and false with flag_values, as in flag_values => ''Y,N'', or pass force => true.',
            format(CASE WHEN flag.is_number THEN 'It holds %s, and a run writes (%s) and (%s).'
                        ELSE 'It holds %s, and a run writes %L and %L.' END, others, words[1], words[2]));
    END LOOP;
END $$;

-- After a change of flag_values. is_current follows from valid_to, and an old value of is_deleted is translated.
CREATE FUNCTION scd2_engine.rewrite_flags(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    flag  record;
    old   text[];
    new   text[];
    truth text;
    value text;
BEGIN
    FOR flag IN SELECT role, c.*
                FROM unnest('{is_deleted,is_current}'::text[]) role, scd2_engine.role_column(draft, role) c
                WHERE c.type <> 'boolean'::regtype
                  AND draft.before -> 'flag_values' IS DISTINCT FROM draft.options -> 'flag_values'
    LOOP
        old := scd2_engine.flag_words(draft.before, flag.type);
        new := scd2_engine.flag_words(draft.options, flag.type);
        truth := CASE flag.role
            WHEN 'is_current' THEN (scd2.stored_form(draft.target)).is_open
            ELSE format('CASE %I WHEN %L THEN true WHEN %L THEN false END', flag.name, old[1], old[2]) END;
        value := format('(CASE %s WHEN true THEN %L WHEN false THEN %L END)::%s',
                        truth, new[1], new[2], format_type(flag.type, -1));
        PERFORM scd2_engine.rewrite_role(draft, flag.role, value, format('%I <> %s', flag.name, value));
    END LOOP;
END $$;

-- Whether an option's expression takes less from a column than it holds. A flag holds no more than its truth, and a
-- time no more than that time, however it is written.
CREATE FUNCTION scd2_engine.takes_part_of(option text, expression text, name text, type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN t.typcategory IN ('B', 'D', 'T') OR t.oid = ANY ('{tsrange,tstzrange,daterange}'::regtype[]) THEN false
        WHEN t.typcategory = 'S' AND option NOT IN ('deleted_when', 'truncated_when')
            THEN expression ~* E'->|#>|\\[|\\m((json|xpath|substr|regexp_)\\w*|split_part|left|right)\\s*\\('
        WHEN t.typcategory = 'N' AND option NOT IN ('deleted_when', 'truncated_when') THEN false
        ELSE scd2_engine.has_word(regexp_replace(
                 expression, format(E'"?%s"?\\s+(is\\s+(not\\s+)?null|isnull|notnull)\\M',
                                    scd2_engine.word_pattern(name)), '', 'gi'), name) END
    FROM pg_type t WHERE t.oid = type
$$;

-- Whether a list in the options has a column, or for NULL the star.
CREATE FUNCTION scd2_engine.list_has(options jsonb, option text, name text) RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(quote_ident(name), '*') = ANY (scd2_engine.parse_list(option, options ->> option)) IS TRUE
$$;

-- The options whose columns "*" leaves out, though they may hold more than the option takes from them.
CREATE FUNCTION scd2_engine.options_before_star() RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT '{updated_at,loaded_at,first_valid_from,valid_until,deleted_when,truncated_when,order_by}'::text[]
$$;

-- Where that would lose changes, the author must choose. A definition that already leaves the column out goes on doing
-- so.
CREATE FUNCTION scd2_engine.vet_star(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source scd2_engine.source_outline := draft.source;
BEGIN
    PERFORM scd2_engine.fail('invalid_parameter_value',
        format('"*" would leave out column "%s", because %s uses it', c.name, option),
        format('Track it with check_cols => %L, or leave it out with ignore_cols => %L.',
               concat_ws(', ', draft.options ->> 'check_cols', quote_ident(c.name)),
               concat_ws(', ', draft.options ->> 'ignore_cols', quote_ident(c.name))),
        'A change in that column alone would start no version.')
    FROM (SELECT c.name, option
          FROM unnest(source.names, source.base_types) WITH ORDINALITY c (name, type, place),
               unnest(scd2_engine.options_before_star()) option
          WHERE source.mentions -> option ? c.name
            AND scd2_engine.star_loses_to(draft.options, c.name, c.type, ARRAY[option]) IS NOT NULL
            AND (draft.before -> option = draft.options -> option
                 AND scd2_engine.list_has(draft.before, 'check_cols', NULL)
                 AND NOT scd2_engine.list_has(draft.before, 'check_cols', c.name)) IS NOT TRUE
          ORDER BY c.place, option LIMIT 1) c;
END $$;

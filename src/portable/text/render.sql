-- Fills in a template of SQL. What is filled in is never read as a template again.
--
--   {name}            a member of job.vars or of "more"; else the aliases of a group of columns
--   {group:pattern}   the pattern once for each column of the group
--   {group|pattern}   the same, with commas between
--   {group&pattern}   the same, with AND between; true if there is none
--   ... -- if a and not b     keeps the line only then; a group counts if it has columns, and a NULL flag is false
--
-- In a pattern, @ is the column's alias, @name its name, @label that as a string, @source and @stored its value in a row of
-- the source and of the target, @type its type and collation, @plain the alias in a form that can be
-- compared and sorted, @equal the operator for that, and @unchanged its test for "as before".
CREATE FUNCTION scd2_engine.render(job scd2_engine.job, template text, more jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    vars  jsonb := job.vars || more;
    slots scd2_engine.slot[] := job.slots;
    used  text[] := ARRAY(SELECT DISTINCT unnest(groups) FROM unnest(slots) WHERE strpos(template, ' -- if ') > 0);
    lines text[] := '{}'::text[];
    line  text;
    word  text;
    piece text;
    parts text[];
    sql   text := '';
BEGIN
    <<each_line>>
    FOREACH line IN ARRAY string_to_array(template, E'\n') LOOP
        FOREACH word IN ARRAY string_to_array(split_part(line, ' -- if ', 2), ' and ') LOOP
            CONTINUE each_line WHEN starts_with(word, 'not ') = coalesce((vars ->> replace(word, 'not ', ''))::boolean, replace(word, 'not ', '') = ANY (used));
        END LOOP;
        lines := lines || rtrim(split_part(line, ' -- if ', 1));
    END LOOP;

    FOREACH piece IN ARRAY string_to_array('}' || array_to_string(lines, E'\n'), '{') LOOP
        word := split_part(piece, '}', 1);
        IF word <> '' AND NOT vars ? word THEN
            parts := regexp_match(word, '^(\w+)([:|&]?)(.*)');
            SELECT coalesce(string_agg(format(pattern, quote_ident(s.name), s.source, s.stored, s.type, s.plain, s.equal, s.unchanged, s.alias, quote_literal(s.name)),
                                       CASE parts[2] WHEN ':' THEN '' WHEN '&' THEN ' AND ' ELSE ', ' END),
                            CASE parts[2] WHEN '&' THEN 'true' ELSE '' END)
            INTO word
            FROM unnest(slots) s,
                 replace(replace(replace(replace(replace(replace(replace(replace(replace(coalesce(nullif(parts[3], ''), '@'),
                     '@label', '%9$s'), '@name', '%1$s'), '@source', '%2$s'), '@stored', '%3$s'), '@type', '%4$s'), '@plain', '%5$s'),
                     '@equal', '%6$s'), '@unchanged', '%7$s'), '@', '%8$s') pattern
            WHERE parts[1] = ANY (s.groups);
        ELSE
            word := coalesce(vars ->> word, '');
        END IF;
        sql := sql || word || substr(piece, strpos(piece, '}') + 1);
    END LOOP;
    RETURN sql;
END $$;

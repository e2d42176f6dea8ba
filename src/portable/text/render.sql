-- Fills in a template of SQL. "pairs" are names and values, by turns. What is filled in is never read as a template.
--
--   {name}            the value of that name
--   {group}           the aliases of a group of slots, with commas between; slot_groups lists the groups
--   {group|pattern}   the pattern once for each slot of the group, with commas between
--   {group&pattern}   the same, with AND between; true if there is none
--   {group:pattern}   the same, with nothing between
--
-- In a pattern, @ is the slot's alias, @label its name as a string, and @name, @source and so on are its fields.
-- A template has no conditions: its routine chooses between templates, or passes a fragment that may be empty.
CREATE FUNCTION scd2_engine.render(slots scd2_engine.slot[], template text, VARIADIC pairs text[] DEFAULT '{}')
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    pieces text[] := string_to_array(template, '{');
    sql    text := pieces[1];
    names  text[] := '{}'::text[];
    unused text[];
    piece  text;
    word   text;
    value  text;
BEGIN
    FOR i IN 1 .. cardinality(pairs) BY 2 LOOP
        names := names || pairs[i];
    END LOOP;
    unused := names;

    FOREACH piece IN ARRAY pieces[2:] LOOP
        word := split_part(piece, '}', 1);
        IF word = ANY (names) THEN
            value := pairs[2 * array_position(names, word)];
            unused := array_remove(unused, word);
        ELSE
            value := scd2_engine.render_group(slots, word);
        END IF;
        IF value IS NULL THEN
            RAISE internal_error USING MESSAGE = format('a template lacks a value for {%s}', word);
        END IF;
        sql := sql || value || substr(piece, length(word) + 2);
    END LOOP;

    IF unused <> '{}' THEN
        RAISE internal_error USING MESSAGE = format('a template does not use {%s}', unused[1]);
    END IF;
    RETURN sql;
END $$;

-- The text for what stands between two braces, or NULL if that does not begin with a group.
CREATE FUNCTION scd2_engine.render_group(slots scd2_engine.slot[], word text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted  text := split_part(translate(word, '|&', '::'), ':', 1);
    joint   text := substr(word, length(wanted) + 1, 1);
    pattern text := coalesce(nullif(substr(word, length(wanted) + 2), ''), '@');
    glue    text := CASE joint WHEN ':' THEN '' WHEN '&' THEN ' AND ' ELSE ', ' END;
    items   text;
BEGIN
    IF wanted <> ALL (scd2_engine.slot_groups()) THEN
        RETURN NULL;
    END IF;
    pattern := replace(replace(replace(pattern, '@name', '%2$I'), '@label', '%2$L'), '@source', '%3$s');
    pattern := replace(replace(replace(pattern, '@stored', '%4$s'), '@type', '%5$s'), '@plain', '%6$s');
    pattern := replace(replace(replace(pattern, '@equal', '%7$s'), '@unchanged', '%8$s'), '@', '%1$s');

    SELECT string_agg(format(pattern, s.alias, s.name, s.source, s.stored, s.type, s.plain, s.equal, s.unchanged), glue)
    INTO items FROM unnest(slots) s WHERE wanted = ANY (s.groups);
    RETURN coalesce(items, CASE joint WHEN '&' THEN 'true' ELSE '' END);
END $$;

-- A fragment for a template, or nothing.
CREATE FUNCTION scd2_engine.only_if(condition boolean, fragment text) RETURNS text IMMUTABLE
RETURN CASE WHEN condition THEN fragment ELSE '' END;

-- Whether a group has any slot.
CREATE FUNCTION scd2_engine.has_slots(slots scd2_engine.slot[], wanted text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF wanted <> ALL (scd2_engine.slot_groups()) THEN
        RAISE internal_error USING MESSAGE = format('there is no group of slots "%s"', wanted);
    END IF;
    RETURN EXISTS (SELECT FROM unnest(slots) s WHERE wanted = ANY (s.groups));
END $$;

-- update_cols and overwrite_cols, where a late row comes after the source has lost the rows that gave their values.
\a\t
SET client_min_messages = warning;
CALL begin_test('lost_values');
CREATE TABLE staged (id int, v text, note text, at timestamptz);

-- Takes steps with a new target, and merges after each word. "a5" adds the value a with the note 5 on the 5th, and "-5"
-- takes that day out of the source. A "!" forces the run. "by_range" merges only the last day of a word that trims.
CREATE FUNCTION play(options text, steps text, by_range boolean DEFAULT false) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    word text;
    step text[];
    day  int;
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM staged;
    EXECUTE format($q$SELECT scd2.define('h', source => 'staged', key => 'id', updated_at => 'at', check_cols => 'v',
                                         %s)$q$, options);
    FOREACH word IN ARRAY string_to_array(steps, ' ') LOOP
        FOR step IN SELECT regexp_matches(word, '([a-z-])(\d)', 'g') LOOP
            day := step[2];
            DELETE FROM staged WHERE at = mar(day);
            INSERT INTO staged SELECT 1, step[1], day, mar(day) WHERE step[1] <> '-';
        END LOOP;
        day := CASE WHEN by_range AND word ~ '^-' THEN day END;
        PERFORM scd2.apply('h', mar(day), mar(day + 1), force => word ~ '!');
    END LOOP;
    RETURN history('h', 'v || note');
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN SQLERRM;
END $$;

-- Each result once, with the kinds of source that give it.
CREATE FUNCTION outcomes(list text, steps text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s: %s', string_agg(DISTINCT kind, ', '), outcome)
    FROM (VALUES ('log', $o$strategy => 'log'$o$),
                 ('dumps', $o$strategy => 'dumps'$o$),
                 ('scoped', $o$strategy => 'dumps', delete_scope => 'id'$o$),
                 ('undeleted', $o$strategy => 'dumps', hard_deletes => 'ignore'$o$)) kinds (kind, options),
         play(format('%s, %s => ''note''', options, list), steps) outcome
    GROUP BY outcome ORDER BY 1
$$;

-- A version is split, and the note of its earlier part has left the source. One row of that part is enough.
SELECT outcomes('update_cols', 'a1a2a5 -1-2b3');
SELECT outcomes('update_cols', 'a1a2a5 -1b3');

-- The dump that ends the late change is gone, and so is what it said.
SELECT play($$strategy => 'dumps', update_cols => 'note'$$, 'a1a5a7 -5-7b3b6');
SELECT play($$strategy => 'dumps', update_cols => 'note'$$, 'a1a5 -5b3');

-- If no later row had folded into the version, its stored note stands.
SELECT outcomes('update_cols', 'a1a2c5 -1-2b3');

-- A late row folds, and must not bring back an older note. Only plain dumps say that the later one had the key.
SELECT outcomes('overwrite_cols', 'a1a5 -1-5a3');
SELECT outcomes('update_cols', 'a1a5 -1-5a3');

-- The later row is still there, or belongs to another version.
SELECT outcomes('overwrite_cols', 'a1a4a5 -1-4a3');
SELECT outcomes('update_cols', 'a1c4c5 -1-4-5a3');

-- Runs on ranges are judged alike.
SELECT play($$update_cols => 'note'$$, 'a1a2a5 -1-2b3', by_range => true);
SELECT play($$overwrite_cols => 'note'$$, 'a1a5 -1-5a3', by_range => true);

-- force and lookback go by what there is.
SELECT play($$update_cols => 'note'$$, 'a1a2a5 -1-2b3!'), play($$overwrite_cols => 'note'$$, 'a1a5 -1-5a3!');
SELECT play($$update_cols => 'note', lookback => '9 days'$$, 'a1a2a5 -1-2b3');

-- The refusal in full.
SELECT play($$update_cols => 'note'$$, 'a1a2a5 -1-2');
INSERT INTO staged VALUES (1, 'b', '3', mar(3));
SELECT refused($$CALL scd2.merge('h')$$);

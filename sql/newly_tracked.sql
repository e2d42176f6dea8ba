-- The next catch-up applies a change of the tracked columns to all that the source has.
CALL begin_test('newly_tracked');
SET client_min_messages = warning;

CREATE TABLE log (id int, x text, y text, at timestamptz, loaded timestamptz);
INSERT INTO log VALUES (1, 'a', 'm', mar(1), mar(1)), (1, 'a', 'n', mar(3), mar(3)), (1, 'b', 'n', mar(20), mar(20));
SELECT scd2.define('bare', source => 'log', key => 'id', updated_at => 'at', check_cols => 'x');
SELECT scd2.define('back', source => 'log', key => 'id', updated_at => 'at', check_cols => 'x', lookback => '2 days');
SELECT scd2.define('loads', source => 'log', key => 'id', updated_at => 'at', check_cols => 'x', loaded_at => 'loaded');
SELECT scd2.define('dumps', source => 'log', key => 'id', updated_at => 'at', check_cols => 'x', strategy => 'dumps',
                   lookback => '2 days');

CREATE FUNCTION caught_up(columns text) RETURNS TABLE (target text, chain text) LANGUAGE plpgsql AS $$
BEGIN
    FOREACH target IN ARRAY '{bare,back,loads,dumps}'::text[] LOOP
        PERFORM scd2.set_option(target, 'check_cols', columns);
        PERFORM scd2.apply(target);
        chain := history(target, 'x || y');
        RETURN NEXT;
    END LOOP;
END $$;
SELECT * FROM caught_up('x');
SELECT * FROM caught_up('x, y');
SELECT * FROM caught_up('x');

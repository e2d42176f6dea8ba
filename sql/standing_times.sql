-- The strategy "timestamp", where updated_at does not move on.
\a\t
CALL begin_test('standing_times');
SET client_min_messages = warning;
CREATE TABLE items (id int, v text, seen int, day date, at timestamptz);

-- Merges a row of the 3rd, changes it, and merges twice more.
CREATE FUNCTION after(change text, options text, label text DEFAULT 'v', prefix text DEFAULT '') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    written text;
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM items;
    INSERT INTO items VALUES (1, 'a', 0, '2025-03-03', mar(3));
    EXECUTE format($q$SELECT scd2.define('h', source => 'items', key => 'id', strategy => 'timestamp', %s)$q$, options);
    PERFORM scd2.apply('h', as_of => mar(3, 6));
    EXECUTE 'UPDATE items SET ' || change;
    PERFORM scd2.apply('h', as_of => mar(4, 6));
    written := row_versions('h');
    PERFORM scd2.apply('h', as_of => mar(5));
    ASSERT written = row_versions('h');
    RETURN QUERY SELECT history('h', label, prefix => prefix);
END $$;

-- A date cannot show a second change on one day, so the values decide: the tracked ones, or else those of "*".
SELECT after($$v = 'b'$$, $$updated_at => 'day'$$);
SELECT after($$v = 'b'$$, $$updated_at => 'at::date'$$);
SELECT after($$seen = 1$$, $$updated_at => 'day', check_cols => 'v'$$, 'v || seen');
SELECT after($$seen = 1$$, $$updated_at => 'day', update_cols => 'seen'$$, 'v || seen');
SELECT after($$seen = 1$$, $$updated_at => 'day', order_by => 'seen'$$, 'v || seen');

-- A finer time that stands still is believed.
SELECT after($$v = 'b'$$, $$updated_at => 'at', hard_deletes => 'invalidate'$$);

-- A time that went back is a restored row, if the source is the whole present. Otherwise it may be a stale one.
SELECT after($$v = 'b', at = mar(1)$$, $$updated_at => 'at', hard_deletes => 'invalidate'$$);
SELECT after($$at = mar(1)$$, $$updated_at => 'at', hard_deletes => 'invalidate'$$);
SELECT after($$v = 'b', at = mar(1)$$, $$updated_at => 'at', hard_deletes => 'ignore'$$);

-- dbt sees neither.
SELECT after($$v = 'b'$$, $$updated_at => 'day', layout => 'dbt'$$, prefix => 'dbt_');
SELECT after($$v = 'b', at = mar(1)$$, $$updated_at => 'at', layout => 'dbt', hard_deletes => 'invalidate'$$,
             prefix => 'dbt_');

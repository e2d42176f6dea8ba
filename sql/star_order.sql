-- "*" does not drop a column of order_by that holds more than a row's place.
\a\t
SET client_min_messages = warning;
CALL begin_test('star_order');
CREATE TABLE log (n bigint PRIMARY KEY, id int, "Rank" int, status text, seq int, pos pg_lsn, seen timestamptz,
                  at timestamptz);
INSERT INTO log (n, id, "Rank", status, at) VALUES (1, 1, 1, 'open', mar(1)), (2, 1, 2, 'open', mar(2));
CREATE FUNCTION try(order_by text, more text DEFAULT $$, ignore_cols => 'n'$$) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := refused(format($q$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                                        order_by => %L %s)$q$, order_by, more));
BEGIN
    IF result = 'NOT REFUSED' THEN
        CALL scd2.merge('h');
        result := (SELECT history('h', '"Rank"'));
        DROP TABLE h;
    END IF;
    RETURN result;
END $$;

SELECT try('"Rank" DESC');
SELECT try('"Rank" DESC', $$, check_cols => '*, "Rank"', ignore_cols => 'n'$$);
SELECT try('"Rank" DESC', $$, ignore_cols => 'n, "Rank"'$$);

-- order_by does not excuse a column that an expression uses.
SELECT try('status', $$, check_cols => '*', deleted_when => 'status = ''gone'''$$);

-- Times, positions and row numbers pass, and so does a definition without "*".
SELECT try('seen, seq, pos, n', $$, check_cols => '*'$$), try('status', '');

-- definition_sql spells out what a target of an earlier release leaves out, and the limit that it does not have.
CREATE TABLE s AS SELECT id, 'a' AS v, 'open' AS status, 1 AS rank FROM generate_series(1, 30) id;
SELECT scd2.define('old', source => 's', key => 'id', strategy => 'check', deleted_when => $$status = 'gone'$$,
                   order_by => 'rank', ignore_cols => 'status, rank');
UPDATE scd2.targets SET options = options - '{max_delete_fraction,ignore_cols}'::text[] WHERE target = 'old'::regclass;
SELECT replace(scd2.definition_sql('old'), 'star_order.old', 'star_order.copy') AS text \gset
SELECT refused(:'text');
SET DateStyle = 'ISO, YMD';
SELECT ignore_cols, max_delete_fraction FROM scd2.definitions WHERE target = 'copy'::regclass;
SELECT inserted FROM unnest('{old,copy}'::regclass[]) target, scd2.apply(target, as_of => mar(1));
UPDATE s SET status = CASE WHEN id > 5 THEN 'gone' ELSE 'held' END, rank = 2;
SELECT inserted, updated FROM unnest('{old,copy}'::regclass[]) target, scd2.apply(target, as_of => mar(2));

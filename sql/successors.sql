-- A listed column leaves the source, and a newer one with other values may have taken its place.
\a\t
SET client_min_messages = error;
CALL begin_test('successors');
CREATE TABLE s AS SELECT id, id * 1.5 AS price, 'a' AS v, 'x' AS note FROM generate_series(1, 2) id;
SELECT inserted
FROM scd2.apply(scd2.define('h', source => 's', key => 'id', check_cols => 'price, v'), as_of => mar(1));

-- The successor comes with the drop, or before it.
BEGIN;
ALTER TABLE s ADD cents int;
UPDATE s SET cents = price * 100;
SAVEPOINT added;
CALL scd2.merge('h', as_of => mar(2));
ALTER TABLE s DROP price;
SELECT refused($$CALL scd2.merge('h', as_of => mar(3))$$);
ROLLBACK TO added;
ALTER TABLE s DROP price;
SELECT refused($$CALL scd2.merge('h', as_of => mar(3))$$) ~ 'successor';
SELECT scd2.set_option('h', 'check_cols', 'cents, v');
CALL scd2.merge('h', as_of => mar(3));
UPDATE s SET cents = 200 WHERE id = 1;
CALL scd2.merge('h', as_of => mar(4));
SELECT history('h', 'cents');
ROLLBACK;

-- Or after it, and counts once its values differ. force settles that this column is none, and no more.
ALTER TABLE s DROP price;
CALL scd2.merge('h', as_of => mar(2));
ALTER TABLE s ADD colour text;
CALL scd2.merge('h', as_of => mar(3));
UPDATE s SET colour = 'red' WHERE id = 1;
SELECT refused($$CALL scd2.merge('h', as_of => mar(3))$$) ~ '"colour"';
CALL scd2.merge('h', as_of => mar(3), force => true);
CALL scd2.merge('h', as_of => mar(4));
SELECT name, value FROM scd2.explain('h') WHERE kind = 'settled';
ALTER TABLE s ADD cents int;
UPDATE s SET cents = id;
SELECT refused($$CALL scd2.merge('h', as_of => mar(5))$$) ~ '"cents"';

-- The successor of an ignored or overwritten column would start versions. "*" covers that of a tracked one.
CREATE TABLE t AS SELECT 1 AS id, 'a' AS v, 'x' AS w;
SELECT scd2.define('ignores', source => 't', key => 'id', ignore_cols => 'w'),
       scd2.define('overwrites', source => 't', key => 'id', overwrite_cols => 'w'),
       scd2.define('tracks', source => 't', key => 'id', check_cols => '*, w');
SELECT count(scd2.apply(target)) FROM unnest('{ignores,overwrites,tracks}'::regclass[]) target;
ALTER TABLE t DROP w, ADD z int DEFAULT 1;
SELECT split_part(refused(format('CALL scd2.merge(%L)', target)), E'\n', 1)
FROM unnest('{ignores,overwrites,tracks}'::regclass[]) target;

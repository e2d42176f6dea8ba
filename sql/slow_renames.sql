-- A rename in two steps: the application adds the new column, and drops the old one some runs later.
\a\t
SET client_min_messages = warning;
CALL begin_test('slow_renames');
CREATE TABLE s (id int, city text, tier text, fax text, note text);
INSERT INTO s VALUES (1, 'Oslo', 'gold', '1', 'x'), (2, 'Lima', 'tin', '2', 'y'), (3, 'Bonn', 'tin', '3', 'z');
SELECT scd2.define('h', source => 's', key => 'id', strategy => 'check', check_cols => 'city, tier, fax');
CALL scd2.merge('h', as_of => mar(1));
ALTER TABLE s ADD town text;
UPDATE s SET town = city;
CALL scd2.merge('h', as_of => mar(2));

-- From here on, no move would be recorded.
ALTER TABLE s DROP city;
UPDATE s SET town = 'Pisa' WHERE id = 2;
SELECT refused($$CALL scd2.merge('h', as_of => mar(3))$$);

-- force is needed once.
BEGIN;
CALL scd2.merge('h', as_of => mar(3), force => true);
SELECT inserted FROM scd2.apply('h', as_of => mar(4));
ROLLBACK;

CALL scd2.rename_column('h', 'city', 'town');
CALL scd2.merge('h', as_of => mar(3));
SELECT history('h', 'town');

-- A column that no other repeats has just gone.
ALTER TABLE s DROP fax;
SELECT inserted FROM scd2.apply('h', as_of => mar(4));

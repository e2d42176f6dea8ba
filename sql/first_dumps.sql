-- Dumps from several sources, and when each of them began to deliver.
\a\t
SET client_min_messages = warning;
CALL begin_test('first_dumps');
CREATE TABLE east (id int, v text, at timestamptz);
CREATE TABLE west (LIKE east);
SELECT scd2.define('h', source => 'east, west', key => 'id', updated_at => 'at', strategy => 'dumps',
                   max_delete_fraction => 1);

-- Staging tables are emptied for each load. When one load fails, the dump is a missed one.
INSERT INTO east VALUES (1, 'a', mar(1)), (2, 'b', mar(1));
INSERT INTO west VALUES (9, 'z', mar(1));
CALL scd2.merge('h');
TRUNCATE east, west;
INSERT INTO east VALUES (1, 'a', mar(2));
CALL scd2.merge('h');
SELECT history('h');

-- Before a source has delivered, the others' dumps are complete.
TRUNCATE east, west, h;
INSERT INTO east VALUES (1, 'a', mar(1)), (2, 'b', mar(1)), (1, 'a', mar(2)), (2, 'b', mar(2)), (1, 'a', mar(3)),
                        (1, 'a', mar(5));
INSERT INTO west VALUES (9, 'z', mar(5));
CALL scd2.merge('h');
SELECT history('h');

-- Its late first dump makes the 2nd and the 3rd missed ones, though only the 1st is merged.
INSERT INTO west VALUES (9, 'z', mar(1));
CALL scd2.merge('h', mar(1), mar(2));
SELECT history('h');
SELECT count(*) FROM scd2.verify('h', against_source => true);

-- A prune over that dump reads the time anew.
DELETE FROM west WHERE at = mar(1);
CALL scd2.merge('h', mar(1), mar(2), prune => true, force => true);
SELECT history('h');
SELECT count(*) FROM scd2.verify('h', against_source => true);

-- A first dump that was there all along is not late, so merging it last touches no other dump.
TRUNCATE east, west, h;
INSERT INTO east VALUES (1, 'a', mar(2)), (2, 'b', mar(3));
INSERT INTO west VALUES (9, 'z', mar(1));
CALL scd2.merge('h', mar(3), mar(4));
CALL scd2.merge('h', mar(1), mar(2));
SELECT history('h');

-- A prune drops nothing from the dumps that it mends beyond its range: key 2 stays.
TRUNCATE east, west, h;
INSERT INTO east VALUES (1, 'a', mar(3)), (2, 'b', mar(3));
CALL scd2.merge('h');
DELETE FROM east WHERE id = 2;
INSERT INTO west VALUES (9, 'z', mar(1));
CALL scd2.merge('h', mar(1), mar(2), prune => true, force => true);
SELECT history('h');

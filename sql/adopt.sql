-- Defining a table that exists.
\a\t
CALL begin_test('adopt');
CREATE TABLE log (id int, v text, at timestamptz);
CREATE TABLE shape (LIKE log, valid_from timestamptz, valid_to timestamptz);
CREATE FUNCTION adopt(target text, grain text DEFAULT NULL, force boolean DEFAULT false) RETURNS regclass
RETURN scd2.define(target, source => 'log', key => 'id', updated_at => 'at', grain => grain, force => force);

-- History from before the source's oldest row stays, and is continued.
CREATE TABLE h (LIKE shape);
INSERT INTO h VALUES (1, 'old', mar(1), mar(1), mar(5)), (1, 'a', mar(5), mar(5), NULL);
INSERT INTO log VALUES (1, 'a', mar(5)), (1, 'b', mar(8));
SELECT adopt('h');
SELECT indexes_of('h'), status_of('h');
CALL scd2.merge('h');
SELECT history('h');

-- The mark is the source's newest row if that is older than the newest event.
CREATE TABLE ahead (LIKE shape);
INSERT INTO ahead VALUES (1, 'z', mar(20), mar(20), NULL);
SELECT adopt('ahead');
SELECT status_of('ahead');

-- An index that serves is kept, and one that does not gets company.
CREATE TABLE indexed (LIKE shape);
CREATE INDEX ON indexed (id, valid_from DESC, v);
CREATE TABLE partly (LIKE shape);
CREATE INDEX ON partly (id, valid_from) WHERE valid_to IS NULL;
SELECT adopt('indexed'), adopt('partly');
SELECT indexes_of('indexed');
SELECT indexes_of('partly');

-- An empty table gets the columns that it lacks. One with rows must have the key and the times.
CREATE TABLE bare ();
SELECT adopt('bare');
SELECT columns_of('bare');
CREATE TABLE timeless AS TABLE log;
SELECT refused($$SELECT adopt('timeless')$$);
CREATE TABLE keyless AS SELECT v, valid_from, valid_to FROM h;
SELECT refused($$SELECT adopt('keyless')$$);
CREATE TABLE mixed (LIKE log, valid_from timestamptz, valid_to date);
SELECT refused($$SELECT adopt('mixed')$$);
CREATE TABLE textual (LIKE log, valid_from text, valid_to text);
SELECT refused($$SELECT adopt('textual')$$);

-- Two events in one bucket: a run would drop one. A deletion is an event too.
CREATE TABLE fine (LIKE shape);
INSERT INTO fine VALUES (7, 'a', mar(1, 9), mar(1, 9), mar(1, 17)), (7, 'b', mar(1, 17), mar(1, 17), NULL);
SELECT refused($$SELECT adopt('fine', 'day')$$);
DELETE FROM fine WHERE v = 'b';
SELECT refused($$SELECT adopt('fine', 'day')$$);
SELECT adopt('fine', 'day', force => true);

-- Another tool's mark for open versions is not taken for a deletion.
CREATE TABLE far (LIKE shape);
INSERT INTO far VALUES (1, 'a', mar(5), mar(5), '9999-12-31');
SELECT refused($$SELECT adopt('far')$$);
SELECT scd2.define('far', source => 'log', key => 'id', updated_at => 'at', valid_to_current => '9999-12-31');
CALL scd2.merge('far');
SELECT history('far');

-- Times of another type than updated_at: the last row of each date wins.
CREATE TABLE dated (id bigint, v text, valid_from date, valid_to date);
SELECT scd2.define('dated', source => 'log', key => 'id', updated_at => 'at', on_schema_change => 'ignore');
CALL scd2.merge('dated');
INSERT INTO log VALUES (1, 'c', mar(8, 12));
CALL scd2.merge('dated', mar(8, 12), mar(8, 13));
SELECT history('dated');

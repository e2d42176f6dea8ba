-- Definitions that would store something other than the source says.
\a\t
SET client_min_messages = warning;
CALL begin_test('misread_sources');
CREATE TABLE log (id int, v text, n int, gone boolean, at timestamptz);
INSERT INTO log VALUES (1, 'a', 1, false, mar(1)), (1, NULL, NULL, true, mar(4));

-- Read as periods, a history's markers would keep its deleted keys alive.
SELECT inserted FROM scd2.apply(scd2.define('marked', source => 'log', key => 'id', updated_at => 'at',
                                            deleted_when => 'gone', hard_deletes => 'new_record'));
CREATE FUNCTION copy(target text, deleted_when text) RETURNS regclass
RETURN scd2.define(target, source => 'marked', key => 'id', updated_at => 'valid_from', valid_until => 'valid_to',
                   deleted_when => deleted_when);
SELECT refused($$SELECT copy('copied', NULL)$$);
SELECT inserted FROM scd2.apply(copy('copied', 'is_deleted'));
SELECT history('copied');
SELECT inserted FROM scd2.apply(copy('with_markers', 'false'));
SELECT history('with_markers');

-- A column that cannot say "as before" would store the feed's NULLs as values. "*" takes the columns as they are.
CREATE FUNCTION partial(columns text) RETURNS regclass
RETURN scd2.define('h', source => 'log', key => 'id', updated_at => 'at', partial_cols => columns,
                   unchanged_value => 'same');
SELECT refused($$SELECT partial('v, n')$$);
SELECT partial('*');
SELECT partial('v');

-- A definition that no longer fits can be repeated, but not run.
ALTER TABLE log ALTER v TYPE int USING length(v);
ALTER TABLE h ALTER v TYPE int USING length(v);
SELECT partial('v');
SELECT refused($$CALL scd2.merge('h')$$);
SELECT scd2.set_option('h', 'unchanged_value', NULL::text, force => true);
SELECT inserted FROM scd2.apply('h');

-- So it is with one whose source has got its markers later.
SELECT inserted FROM scd2.apply(scd2.define('plain', source => 'log', key => 'id', updated_at => 'at',
                                            deleted_when => 'gone'));
SELECT inserted FROM scd2.apply(scd2.define('later', source => 'plain', key => 'id', updated_at => 'valid_from',
                                            valid_until => 'valid_to'));
SELECT scd2.set_option('plain', 'hard_deletes', 'new_record', force => true);
CALL scd2.merge('plain');
SELECT refused($$CALL scd2.merge('later')$$);
SELECT scd2.set_option('later', 'deleted_when', 'is_deleted', force => true);
CALL scd2.merge('later');
SELECT history('later');

-- The default of max_delete_fraction lets up to ten keys go from current state, and from a scope.
CALL begin_test('few_deletions');
SET client_min_messages = warning;

CREATE TABLE things AS SELECT id, 'a' AS v, mar(1) AS at FROM generate_series(1, 12) id;
SELECT scd2.define('checked', source => 'things', key => 'id');
SELECT scd2.define('stamped', source => 'things', key => 'id', updated_at => 'at', strategy => 'timestamp');
SELECT scd2.define('given', source => 'things', key => 'id', max_delete_fraction => 0.5);
SELECT (scd2.apply(target, as_of => mar(1))).inserted FROM unnest('{checked,stamped,given}'::regclass[]) target;

DELETE FROM things WHERE id > 2;
SELECT updated FROM scd2.apply('stamped', as_of => mar(2));
SELECT refused($$CALL scd2.merge('given', as_of => mar(2))$$);
DELETE FROM things WHERE id > 1;
SELECT refused($$CALL scd2.merge('checked', as_of => mar(2))$$);
SELECT refused($$CALL scd2.merge('checked', as_of => mar(2), key_filter => 'id > 1')$$);

-- A filtered run that deletes only a few does not judge the other keys.
BEGIN;
SELECT updated FROM scd2.apply('checked', as_of => mar(2), key_filter => 'id = 12');
ROLLBACK;

-- The hint's cure lasts.
SELECT scd2.set_option('few_deletions.checked', 'max_delete_fraction', 1);
SELECT updated FROM scd2.apply('checked', as_of => mar(2));

-- An empty source is refused however few keys there are.
TRUNCATE things;
SELECT refused($$CALL scd2.merge('stamped', as_of => mar(3))$$);

-- More than ten may go if they are at most half.
INSERT INTO things SELECT id, 'a', mar(3) FROM generate_series(1, 22) id;
CALL scd2.merge('stamped', as_of => mar(3));
DELETE FROM things WHERE id > 11;
SELECT updated FROM scd2.apply('stamped', as_of => mar(4));

-- Dumps have the allowance only under delete_scope.
CREATE TABLE lines AS SELECT 1 AS cart, id, 'a' AS v, mar(day) AS at
FROM (VALUES (1, 11), (2, 1), (3, 12), (4, 1)) dumps (day, size), generate_series(1, size) id;
SELECT scd2.define('whole', source => 'lines', key => 'cart, id', updated_at => 'at', strategy => 'dumps');
SELECT scd2.define('scoped', source => 'lines', key => 'cart, id', updated_at => 'at', strategy => 'dumps',
                   delete_scope => 'cart');
SELECT refused($$CALL scd2.merge('whole', mar(1), mar(4))$$);
SELECT inserted FROM scd2.apply('scoped', mar(1), mar(4));
SELECT refused($$CALL scd2.merge('scoped', mar(4), mar(5))$$);

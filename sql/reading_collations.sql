-- The key's own collation says what <target>_at and a timeline find.
\a\t
CALL begin_test('reading_collations');
SET client_min_messages = warning;
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE loose_log (name text COLLATE any_case, v text, at timestamptz);
CREATE TABLE exact_log (name text COLLATE "C", w text, at timestamptz);
CREATE TABLE sorted_log (name varchar(9) COLLATE "und-x-icu", x text, at timestamptz);
INSERT INTO loose_log VALUES ('Ann', 'a', mar(1)), ('ANN', 'b', mar(3));
INSERT INTO exact_log VALUES ('ann', 'l', mar(2)), ('ANN', 'u', mar(2));
INSERT INTO sorted_log VALUES ('ann', 's', mar(1)), ('Bob', 't', mar(1));
SELECT sum(inserted) FROM unnest('{loose,exact,sorted}'::text[]) h,
     scd2.apply(scd2.define(h, source => h || '_log', key => 'name', updated_at => 'at'));
SELECT scd2.create_views('loose'), scd2.create_views('exact');

SELECT f.name, x.v FROM exact_log f, loose_at(f.name, f.at) x ORDER BY 1;
SELECT f.v, x.w FROM loose_log f LEFT JOIN exact_at(f.name, mar(9)) x ON true ORDER BY 1;
SELECT history(format('(%s) t', scd2.timeline('exact, loose')), 'w || v', 'name');

-- Collations that only sort differently agree on which keys there are.
SELECT scd2.create_timeline('line', 'exact, sorted', full_join => true);
SELECT history('line', 'concat(w, x)', 'name');
SELECT refused($$SELECT scd2.timeline('loose, exact', full_join => true)$$);

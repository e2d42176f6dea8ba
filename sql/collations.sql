-- A nondeterministic collation decides which keys and values are equal. It needs a server with ICU.
\a\t
CALL begin_test('collations');

CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE log (id text COLLATE caseless, v text COLLATE caseless, at timestamptz);
INSERT INTO log VALUES ('Ada', 'red', mar(1)), ('ADA', 'RED', mar(2)), ('ada', 'blue', mar(3)), ('aDa', 'BLUE', mar(3)),
                       ('Bo', 'red', mar(2));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v');
SELECT inserted, updated FROM generate_series(1, 3) day, scd2.apply('h', mar(day), mar(day + 1));
SELECT history('h', key => 'lower(id COLLATE "C")');
CALL scd2.merge('h', full_refresh => true);
CALL scd2.merge('h', key_filter => $$id = 'ADA'$$, full_refresh => true);
-- Extension only
SELECT count(*) FROM scd2.chain(NULL::log, 'id', 'at', check_cols => 'v');

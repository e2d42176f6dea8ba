-- Who may read a journal, and who is noted in it.
\a\t
CALL begin_test('journal_rights');
SET client_min_messages = warning;
CREATE ROLE regress_keeper;
CREATE ROLE regress_reader;
CREATE ROLE regress_bypasser BYPASSRLS;
GRANT ALL ON SCHEMA journal_rights TO PUBLIC;
SET ROLE regress_keeper;
CREATE TABLE log AS SELECT id, 'old' AS v, mar(1) AS at, role AS tenant
FROM (VALUES (1, 'regress_reader'), (2, 'other')) rows (id, role);
SELECT inserted FROM scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                            keep_past => 'forever'));
SELECT format('SELECT id, v FROM scd2.known_at(NULL::h, %L) ORDER BY 1', clock_timestamp()) AS known \gset
GRANT SELECT (id), UPDATE ON h TO regress_reader;

-- An edit needs no right on the journal. Reading it needs the whole target.
SET ROLE regress_reader;
UPDATE h SET v = 'new';
SELECT left(refused(:'known'), 36), left(refused('SELECT scd2.journal(NULL::h, 0)'), 36);
SELECT left(refused('TABLE h__journal'), 5), left(refused('TABLE h__journal_shown'), 5);
SET ROLE regress_bypasser;
SELECT left(refused('TABLE h__journal'), 5), left(refused('TABLE h__journal_shown'), 5);
SET ROLE regress_keeper;
GRANT SELECT ON h TO regress_reader;
SET ROLE regress_reader;
:known;

-- Policies count from the moment they are made.
SET ROLE regress_keeper;
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
SET ROLE regress_reader;
:known;
SET ROLE regress_keeper;
CREATE POLICY own ON h USING (tenant = current_user);
CREATE POLICY anothers ON h TO regress_bypasser USING (true);
ALTER TABLE h RENAME tenant TO owned_by;
SET ROLE regress_reader;
:known;
SELECT action, (stored).v, (version).v, (version).id FROM scd2.journal(NULL::h, 0);
SELECT string_agg(DISTINCT id::text, ' ') FROM h__journal_shown;
SET ROLE regress_keeper;
CREATE POLICY recent ON h AS RESTRICTIVE USING (v <> 'old');
SET ROLE regress_reader;
:known;

-- After the target has changed hands, no edit goes unseen.
RESET ROLE;
ALTER TABLE h OWNER TO regress_bypasser;
SELECT refused($$UPDATE h SET v = 'unseen'$$) LIKE '42501: the journal of target "h" belongs to another role%';
ALTER TABLE h__journal OWNER TO regress_bypasser;
ALTER TABLE h__journal_shown OWNER TO regress_bypasser;
ALTER FUNCTION h__journal OWNER TO regress_bypasser;
UPDATE h SET v = 'seen';
SELECT string_agg(kind, ' ' ORDER BY run_id) FROM scd2.runs WHERE target = 'h'::regclass;

DROP OWNED BY regress_keeper, regress_reader, regress_bypasser;
DROP ROLE regress_keeper, regress_reader, regress_bypasser;

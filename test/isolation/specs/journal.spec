# An edit by hand takes the target's turn, so runs commit in the order of their numbers.

setup
{
    CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, date '2025-03-01' AS at;
    SELECT scd2.apply(scd2.define('history', source => 'log', key => 'id', updated_at => 'at', keep_past => 'forever'))
           IS NULL;
    INSERT INTO log VALUES (2, 'b', '2025-03-02');
}

teardown { DROP TABLE history, log; }

session m
setup         { SET client_min_messages = warning; }
step m_begin  { BEGIN; }
step m_merge  { CALL scd2.merge('history'); }
step m_commit { COMMIT; }

session e
step e_begin  { BEGIN; }
step e_edit   { UPDATE history SET v = 'A' WHERE id = 1; }
step e_commit { COMMIT; }

session r
step r_read
{
    SELECT kind, action, (version).v FROM scd2.journal(NULL::history, 0) JOIN scd2.runs USING (run_id) ORDER BY run_id;
}

permutation m_begin m_merge e_edit r_read m_commit r_read
permutation e_begin e_edit m_merge r_read e_commit r_read

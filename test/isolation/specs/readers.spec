# Readers see a run whole or not at all, and wait only while it changes the target's columns.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a');
    SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at');
}
teardown { DROP TABLE history, log; }

session m
step m_append       { INSERT INTO log VALUES (1, '2025-01-02', 'b'); }
step m_add_column   { ALTER TABLE log ADD note text; }
step m_begin        { BEGIN; }
step m_merge        { SELECT inserted, updated FROM scd2.apply('history'); }
step m_commit       { COMMIT; }

session r
step r_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step r_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_read
{
    SELECT (SELECT string_agg(v, '' ORDER BY v) FROM history WHERE valid_to IS NULL) AS open,
           (SELECT count(*) FROM scd2.diff(NULL::history)) AS diff,
           (SELECT count(*) FROM scd2.verify('history')) AS problems,
           (SELECT count(*) FROM scd2.runs) AS runs;
}
step r_commit       { COMMIT; }

# The first run builds the index.
permutation r_committed r_read m_begin m_merge r_read m_commit r_read r_commit

permutation m_merge m_append r_committed m_begin m_merge r_read m_commit r_read r_commit
permutation m_merge m_append r_repeatable m_begin m_merge r_read m_commit r_read r_commit
permutation m_merge m_append r_serializable m_begin m_merge r_read m_commit r_read r_commit

permutation m_add_column m_begin m_merge r_read m_commit

# A target is dropped, emptied or rewritten while a run is at work or waits.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (1, '2025-02-01', 'b');
    SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1);
    SELECT inserted FROM scd2.apply('history');
}
teardown { DROP TABLE IF EXISTS history, history__journal, log; }

session m
step m_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step m_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step m_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step m_merge        { SELECT inserted, updated FROM scd2.apply('history'); }
step m_define       { SELECT scd2.define('history', source => 'log', key => 'v', updated_at => 'at'); }
step m_verify       { SELECT count(*) FROM scd2.verify('history'); }
step m_commit       { COMMIT; }
step m_left
{
    SELECT (SELECT count(*) FROM scd2.definitions) AS definitions,
           to_regclass('history__journal') AS journal;
}

session d
step d_begin        { BEGIN; }
step d_lock         { LOCK history; }
step d_drop         { DROP TABLE history; }
step d_truncate     { TRUNCATE history; }
step d_rewrite      { ALTER TABLE history ALTER id TYPE bigint; }
step d_commit       { COMMIT; }
step d_rollback     { ROLLBACK; }

permutation m_committed m_merge d_drop m_commit m_left
permutation d_begin d_drop m_committed m_merge d_commit m_commit m_left
permutation d_begin d_drop m_repeatable m_merge d_commit m_commit m_left
permutation d_begin d_drop m_serializable m_merge d_commit m_commit m_left
permutation d_begin d_drop m_merge d_rollback m_left

# The run has its turn and waits for the table, so the drop must not wait for the run.
permutation d_begin d_lock m_merge d_drop d_commit m_left

# A catch-up that finds the target emptied starts afresh.
permutation d_begin d_truncate m_merge d_commit

# A rewritten table looks empty to older snapshots.
permutation d_begin d_rewrite m_committed m_merge d_commit m_commit
permutation d_begin d_rewrite m_repeatable m_merge d_commit m_commit
permutation d_begin d_rewrite m_serializable m_merge d_commit m_commit
permutation d_begin d_rewrite m_repeatable m_define d_commit m_commit
permutation d_begin d_rewrite m_verify d_commit

# A source that is reloaded looks empty to older snapshots. A prune must not believe that.

setup
{
    CREATE TABLE log (id int, at date, v text) PARTITION BY LIST (id);
    CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1);
    CREATE TABLE log_2 PARTITION OF log FOR VALUES IN (2);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (2, '2025-01-02', 'b');
    CREATE VIEW staged AS TABLE log;
    SELECT scd2.define('history', source => 'staged', key => 'id', updated_at => 'at');
    SELECT inserted FROM scd2.apply('history');
}
teardown { DROP VIEW staged; DROP TABLE history, log; }

session m
step m_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step m_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step m_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step m_prune        { SELECT inserted, updated, deleted FROM scd2.apply('history', '2025-01-01', prune => true); }
step m_diff         { SELECT action FROM scd2.diff(NULL::history, '2025-01-01', prune => true); }
step m_chain        { SELECT count(*) FROM scd2.chain(NULL::staged, 'id', 'at'); }
step m_commit       { COMMIT; }
step m_show         { SELECT id, v, to_jsonb(h) ? 'note' AS has_note FROM history h ORDER BY 1; }

session d
step d_begin        { BEGIN; }
step d_reload       { TRUNCATE log_2; INSERT INTO log VALUES (2, '2025-01-02', 'new'); }
step d_recreate
{
    DROP TABLE log_2;
    CREATE TABLE log_2 PARTITION OF log FOR VALUES IN (2);
    INSERT INTO log VALUES (2, '2025-01-02', 'new');
}
step d_rewrite      { ALTER TABLE log ADD drawn float8 DEFAULT random(); }
step d_swap
{
    DROP VIEW staged;
    CREATE VIEW staged AS SELECT *, 'x' AS note FROM log;
}
step d_commit       { COMMIT; }

permutation d_begin d_reload m_committed m_prune d_commit m_commit m_show
permutation d_begin d_reload m_repeatable m_prune d_commit m_commit m_show
permutation d_begin d_reload m_serializable m_prune d_commit m_commit m_show

permutation d_begin d_recreate m_committed m_prune d_commit m_commit m_show
permutation d_begin d_recreate m_repeatable m_prune d_commit m_commit m_show

permutation d_begin d_rewrite m_committed m_prune d_commit m_commit m_show
permutation d_begin d_rewrite m_repeatable m_prune d_commit m_commit m_show
permutation d_begin d_rewrite m_serializable m_prune d_commit m_commit m_show

# The name is looked up again after the wait.
permutation d_begin d_swap m_committed m_prune d_commit m_commit m_show
permutation d_begin d_swap m_repeatable m_prune d_commit m_commit m_show

# Functions that only read use their statement's snapshot, at any level.
permutation d_begin d_reload m_diff d_commit m_diff
permutation d_begin d_reload m_chain d_commit m_chain

permutation m_committed m_prune d_reload m_commit m_show

# A fact that arrives while a run deletes its version is never deleted with it.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (1, '2025-01-02', 'b');
    CREATE TABLE history (sk serial PRIMARY KEY, LIKE log, valid_from date, valid_to date);
    SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at', check_cols => 'v');
    SELECT inserted FROM scd2.apply('history');
    CREATE TABLE sales (sk int REFERENCES history ON DELETE CASCADE);
    UPDATE log SET v = 'a';
}
teardown { DROP TABLE sales, history, log; }

session m
step m_begin      { BEGIN; }
step m_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step m_uncounted  { SET LOCAL track_counts = off; }
step m_merge      { SELECT deleted FROM scd2.apply('history', '2025-01-01', '2025-01-03'); }
step m_expire     { CALL scd2.expire('history', '2025-01-02'); }
step m_commit     { COMMIT; }
step m_show       { SELECT count(*) FROM sales; }

session s
step s_begin    { BEGIN; }
step s_sell     { INSERT INTO sales VALUES (1), (2); }
step s_commit   { COMMIT; }
step s_rollback { ROLLBACK; }

permutation s_begin s_sell m_merge s_commit m_show
permutation s_begin s_sell m_merge s_rollback m_show
permutation s_begin s_sell m_repeatable m_merge s_commit m_commit m_show
permutation s_begin s_sell m_expire s_commit m_show
permutation s_begin s_sell m_begin m_uncounted m_expire s_commit m_commit m_show
permutation m_begin m_merge s_sell m_commit m_show

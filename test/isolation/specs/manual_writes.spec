# A run never overwrites, or silently skips, a row that someone else has changed.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (2, '2025-01-01', 'x');
    SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at');
    SELECT inserted FROM scd2.apply('history');
    INSERT INTO log VALUES (1, '2025-01-02', 'b');
}
teardown { DROP TABLE history, log; }

session m
setup               { SET datestyle = iso; }
# A target with a trigger is written with ordinary statements, and a plain one directly.
step m_trigger {
    CREATE TRIGGER t BEFORE UPDATE ON history FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
}
step m_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step m_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step m_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step m_merge        { SELECT inserted, updated FROM scd2.apply('history', '2025-01-02'); }
step m_commit       { COMMIT; }
step m_show         { SELECT v, valid_from, valid_to FROM history WHERE id = 1 ORDER BY 2; }

session u
step u_begin        { BEGIN; }
step u_update       { UPDATE history SET v = 'by hand' WHERE id = 1 AND at = '2025-01-01'; }
step u_update_other { UPDATE history SET v = 'by hand' WHERE id = 2; }
step u_delete       { DELETE FROM history WHERE id = 1; }
step u_lock         { SELECT v FROM history WHERE id = 1 FOR UPDATE; }
step u_vacuum       { VACUUM (FREEZE, TRUNCATE false) history; }
step u_rewrite      { VACUUM FULL history; }
step u_commit       { COMMIT; }
step u_rollback     { ROLLBACK; }

permutation u_begin u_update m_committed m_merge u_commit m_commit m_merge m_show
permutation u_begin u_update m_repeatable m_merge u_commit m_commit m_show
permutation u_begin u_update m_serializable m_merge u_commit m_commit m_show
permutation u_begin u_delete m_merge u_commit m_show
permutation u_begin u_update m_merge u_rollback m_show
permutation u_begin u_lock m_merge u_commit m_show
permutation u_begin u_update_other m_merge u_commit
permutation m_committed m_merge u_update m_commit m_show

permutation m_trigger u_begin u_update m_committed m_merge u_commit m_commit m_merge m_show
permutation m_trigger u_begin u_update m_repeatable m_merge u_commit m_commit m_show
permutation m_trigger u_begin u_update m_serializable m_merge u_commit m_commit m_show
permutation m_trigger u_begin u_delete m_merge u_commit m_show
permutation m_trigger u_begin u_update m_merge u_rollback m_show

# VACUUM runs beside a run. VACUUM FULL waits for it.
permutation m_committed m_merge u_vacuum m_commit m_show
permutation m_repeatable m_merge u_vacuum m_commit m_show
permutation m_serializable m_merge u_vacuum m_commit m_show
permutation m_committed m_merge u_rewrite m_commit m_show

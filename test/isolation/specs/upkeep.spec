# Each routine of upkeep and a merge take turns, and the second sees the work of the first.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (2, '2025-01-01', 'x'), (1, '2025-01-03', 'b');
    SELECT FROM scd2.apply(scd2.define('history', source_query => 'TABLE log', key => 'id', updated_at => 'at',
                                       check_cols => 'v', lookback => '9 days', keep_undo => 2));
    INSERT INTO log VALUES (1, '2025-01-02', 'late'), (2, '2025-01-04', 'y');
}
teardown { DROP TABLE history, log CASCADE; }

session m
setup             { SET client_min_messages = error; }
step m_begin      { BEGIN; }
step m_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM history LIMIT 0; }
step m_merge      { CALL scd2.merge('history'); }
step m_commit     { COMMIT; }

session u
setup             { SET client_min_messages = error; SET DateStyle = ISO; }
step u_begin      { BEGIN; }
step u_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM history LIMIT 0; }
step u_option     { SELECT scd2.set_option('history', 'source_query', 'SELECT * FROM log WHERE id = 2'); }
step u_rename     { CALL scd2.rename_column('history', 'v', 'w'); }
step u_requery    { SELECT scd2.set_option('history', 'source_query', 'SELECT id, at, v AS w FROM log'); }
step u_unsource   { DELETE FROM log WHERE id = 2; }
step u_erase      { CALL scd2.erase('history', 'id = 2'); }
step u_expire     { CALL scd2.expire('history', '2025-01-03', force => true); }
step u_all        { CALL scd2.merge_all(); }
step u_commit     { COMMIT; }
step u_undo       { CALL scd2.undo('history'); }
step u_show       { SELECT history FROM history ORDER BY id, valid_from; }
step u_runs       { SELECT status, inserted FROM scd2.runs WHERE target = 'history'::regclass ORDER BY run_id; }

session o
setup             { SET client_min_messages = error; }
step o_option     { SELECT scd2.set_option('history', 'on_tie', 'pick'); }
step o_show       { SELECT source_query, on_tie FROM scd2.definitions; }

permutation m_begin m_merge u_option m_commit u_show
permutation u_begin u_option m_merge u_commit u_show
# Neither change of an option is lost.
permutation u_begin u_option o_option u_commit o_show

permutation m_begin m_merge u_rename m_commit u_undo u_show
permutation u_begin u_rename u_requery m_merge u_commit u_show

permutation m_begin m_merge u_unsource u_erase m_commit u_undo u_show
permutation u_begin u_unsource u_erase m_merge u_commit u_show

permutation m_begin m_merge u_expire m_commit u_show
permutation u_begin u_expire m_merge u_commit u_show

permutation m_begin m_merge u_all m_commit u_runs

# An older snapshot would miss the other's rows, or bring erased ones back.
permutation u_unsource u_repeatable m_merge u_erase u_commit
permutation m_repeatable u_unsource u_erase m_merge m_commit u_show

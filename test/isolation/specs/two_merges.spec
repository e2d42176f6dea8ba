# Runs on one target take turns. Runs on different targets do not wait for each other.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a'), (1, '2025-01-02', 'b'), (1, '2025-01-03', 'c');
    SELECT count(scd2.define(t, source => 'log', key => 'id', updated_at => 'at', keep_undo => 1))
    FROM unnest(ARRAY['history', 'other']) t;
}
teardown { DROP TABLE history, other, log; }

session a
step a_begin        { BEGIN; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_merge        { SELECT inserted, updated FROM scd2.apply('history', '2025-01-01', '2025-01-03'); }
step a_forget       { SELECT scd2.forget('history'); }
step a_commit       { COMMIT; }
step a_rollback     { ROLLBACK; }

session b
setup               { SET datestyle = iso; }
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot     { SELECT count(*) FROM log; }
step b_merge        { SELECT inserted, updated FROM scd2.apply('history', '2025-01-02', '2025-01-04'); }
step b_other        { SELECT inserted, updated FROM scd2.apply('other'); }
step b_undo         { CALL scd2.undo('history'); }
step b_commit       { COMMIT; }
step b_show         { SELECT v, valid_from, valid_to FROM history ORDER BY 2; }

# The second run sees the work of the first, or fails in a way that can be retried.
permutation a_begin a_merge b_committed b_merge a_commit b_commit b_show
permutation a_begin a_merge b_repeatable b_merge a_commit b_commit b_merge b_show
permutation a_begin a_merge b_serializable b_merge a_commit b_commit b_merge b_show

# It fails even if it did not have to wait.
permutation b_repeatable b_snapshot a_merge b_merge b_commit b_show

# A run that is rolled back fails nobody.
permutation a_begin a_merge b_repeatable b_merge a_rollback b_commit b_show

permutation a_begin a_merge b_committed b_other a_commit b_commit
permutation a_serializable a_merge b_serializable b_other a_commit b_commit

# Whatever else changes a history takes the same turn.
permutation a_begin a_merge b_undo a_commit b_show
permutation a_begin a_forget b_merge a_commit

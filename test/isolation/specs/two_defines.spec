# Two sessions define a target for the first time.

setup
{
    CREATE TABLE log (id int, at date, v text);
    CREATE TABLE adopted (LIKE log, valid_from date, valid_to date);
}
teardown { DROP TABLE IF EXISTS history, adopted, log; }

session a
setup { SET TimeZone = 'UTC'; }
step a_begin        { BEGIN; }
step a_create       { SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at'); }
step a_adopt        { SELECT scd2.define('adopted', source => 'log', key => 'id', updated_at => 'at'); }
step a_commit       { COMMIT; }
step a_rollback     { ROLLBACK; }

session b
setup { SET TimeZone = 'UTC'; }
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_create {
    SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at', on_tie => 'pick');
}
step b_adopt {
    SELECT scd2.define('adopted', source => 'log', key => 'id', updated_at => 'at', on_tie => 'pick');
}
step b_commit       { COMMIT; }
step b_show         { SELECT target, on_tie FROM scd2.definitions; }

permutation a_begin a_create b_committed b_create a_commit b_commit b_show
permutation a_begin a_create b_repeatable b_create a_commit b_commit b_show
permutation a_begin a_create b_serializable b_create a_commit b_commit b_show
permutation a_begin a_create b_serializable b_create a_rollback b_commit b_show

permutation a_begin a_adopt b_committed b_adopt a_commit b_commit b_show
permutation a_begin a_adopt b_repeatable b_adopt a_commit b_commit b_show
permutation a_begin a_adopt b_serializable b_adopt a_commit b_commit b_show

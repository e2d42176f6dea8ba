# A reader of a view waits for a run that adds a column, and then sees that column. The run replaces the view at its
# end, so a reader that held the view while it waited for the table would deadlock with it.

setup
{
    CREATE TABLE log (id int, at date, v text);
    INSERT INTO log VALUES (1, '2025-01-01', 'a');
    SELECT scd2.apply(scd2.define('history', source => 'log', key => 'id', updated_at => 'at', check_cols => '*'))
           IS NULL;
    SELECT scd2.create_views('history'), scd2.create_timeline('line', 'history');
    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
    CREATE TRIGGER pause AFTER INSERT ON history EXECUTE FUNCTION pause();
    ALTER TABLE log ADD note text;
    INSERT INTO log VALUES (1, '2025-01-02', 'b', 'new');
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE history, log CASCADE;
    DROP FUNCTION pause;
}

session m
step m_merge    { SELECT inserted FROM scd2.apply('history'); }

session r
step r_current  { SELECT v, note FROM history_current; }
step r_timeline { SELECT v, note FROM line ORDER BY valid_from; }

session g
step g_close    { BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step g_open     { COMMIT; }

permutation g_close m_merge r_current(m_merge) g_open
permutation g_close m_merge r_timeline(m_merge) g_open

# A table that takes the source's place through its schema may look empty to an older snapshot.

setup
{
    CREATE SCHEMA live;
    CREATE SCHEMA staging;
    CREATE TABLE live.people AS SELECT id, 'a' AS v FROM generate_series(1, 2) id;
    CREATE TABLE staging.people AS TABLE live.people LIMIT 1;
    SELECT scd2.define('history', source => 'live.people', key => 'id', strategy => 'check',
                       hard_deletes => 'invalidate');
    SELECT inserted FROM scd2.apply('history');
}
teardown { DROP TABLE history, live.people; DROP SCHEMA live, staging; }

session m
step m_begin  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM history; }
step m_merge  { SELECT inserted, updated FROM scd2.apply('history'); }
step m_commit { COMMIT; }

session d
step d_load   { INSERT INTO staging.people VALUES (2, 'a'); DROP TABLE live.people; }
step d_move   { ALTER TABLE staging.people SET SCHEMA live; }
step d_rename {
    ALTER SCHEMA live RENAME TO old; ALTER SCHEMA staging RENAME TO live; ALTER SCHEMA old RENAME TO staging;
}

permutation m_begin d_load d_move m_merge m_commit m_merge
permutation m_begin d_load d_rename m_merge m_commit m_merge

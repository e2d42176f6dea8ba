-- The tour that "make demo" gives.

\set ON_ERROR_STOP on
\pset null NULL
\pset footer off
\set ECHO queries

\echo '== A log of balances. The key is (account, asset), and a NULL asset is the native one.\n'
CREATE TABLE balance_log (account text, asset text, balance numeric, closed_at timestamptz);
INSERT INTO balance_log VALUES
    ('G1', NULL,  100, '2025-03-01 09:00+00'),
    ('G1', NULL,  120, '2025-03-01 17:00+00'),
    ('G1', 'USD',  40, '2025-03-01 11:00+00'),
    ('G1', NULL,  900, '2025-03-02 10:00+00'),
    ('G1', NULL,   75, '2025-03-04 08:00+00'),
    ('G2', NULL,   10, '2025-03-03 12:00+00');

\echo '\n== Build its history: the last row of each key and day becomes a version.\n'
SELECT scd2.define('balance_history', source => 'balance_log',
                   key => 'account, asset', updated_at => 'closed_at', grain => 'day');
CALL scd2.merge('balance_history');
SELECT * FROM balance_history ORDER BY account, asset, valid_from;

\echo '== Correct a past day: on 2 March one balance was wrong, and one row was missing.\n'
UPDATE balance_log SET balance = 90 WHERE balance = 900;
INSERT INTO balance_log VALUES ('G1', 'USD', 55, '2025-03-02 15:00+00');

\echo '\n== See what a merge of that day would write.\n'
SELECT action, (stored).balance AS stored_balance, (version).*
FROM scd2.diff(NULL::balance_history, '2025-03-02', '2025-03-03')
ORDER BY account, asset, valid_from;

\echo '== Merge it. Later versions stay as they are.\n'
CALL scd2.merge('balance_history', '2025-03-02', '2025-03-03');
SELECT * FROM balance_history ORDER BY account, asset, valid_from;

\echo '== Merge it again: there is nothing to write.\n'
SELECT rows_read, inserted, updated, deleted
FROM scd2.apply('balance_history', '2025-03-02', '2025-03-03');

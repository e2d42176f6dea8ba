-- scd2.expire. The property tests check what runs do afterwards.
\a\t
CALL begin_test('expire');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(3)), (1, 'c', mar(3, 6)), (1, 'd', mar(9)),
                       (2, 'x', mar(1)), (2, NULL, mar(2)), (2, 'y', mar(8)), (3, 'p', mar(1)), (3, NULL, mar(3)),
                       (4, 'z', mar(1));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   hard_deletes => 'new_record', valid_to_current => '9999-12-31');
SELECT refused($$CALL scd2.expire('h', mar(3))$$);
CALL scd2.merge('h');

-- Versions that end at the limit go, and markers that begin at it stay.
CALL scd2.expire('h', mar(3));
SELECT history('h', $$CASE WHEN is_deleted THEN '-' ELSE v END$$);

-- They do not come back, and the limit never moves back.
CALL scd2.expire('h', '2025-03-02');
SELECT expired_before FROM scd2.status WHERE target = 'h'::regclass;
SELECT inserted + updated + deleted FROM scd2.apply('h', full_refresh => true);
SELECT count(*) FROM scd2.verify('h', against_source => true);

-- What the source has only in expired time does not stand in the way of an erasure.
CALL scd2.erase('h', 'id = 4');

-- Beyond the merged time it needs force, and open versions stay even then.
SELECT refused($$CALL scd2.expire('h', mar(10))$$);
CALL scd2.expire('h', '10000-01-01', force => true);
SELECT history('h');

-- The limit moves back to the edge of a bucket in the definition's zone.
SELECT scd2.define('daily', source => 'log', key => 'id', updated_at => 'at', grain => 'day',
                   time_zone => 'America/New_York');
CALL scd2.merge('daily', '2025-02-28', '2025-03-01');
CALL scd2.merge('daily', '2025-03-02', '2025-03-10');
CALL scd2.expire('daily', '2025-03-03 23:00', force => true);
SELECT history('daily', key => 'id');

-- Dates are local, and current state is merged up to its last run.
CREATE TABLE state AS SELECT 1 AS id, 'a' AS v;
CREATE TABLE dated (id int, v text, valid_from date, valid_to date);
SELECT inserted FROM scd2.apply(scd2.define('dated', source => 'state', key => 'id', strategy => 'check',
                                            time_zone => 'Asia/Tokyo'), as_of => '2025-03-01');
UPDATE state SET v = 'b';
SELECT inserted FROM scd2.apply('dated', as_of => '2025-03-03 09:00');
CALL scd2.expire('dated', '2025-03-02 23:59');
CALL scd2.expire('dated', date '2025-03-03');
SELECT refused($$CALL scd2.expire('dated', '2025-03-04')$$);

-- Of a target that is partitioned by valid_to, only the partitions in question are read, unless it looks for rows
-- that are waiting.
CREATE TABLE yearly AS
SELECT 1 AS id, year::text AS v, make_date(year, 6, 1) AS at FROM generate_series(2020, 2023) year;
CREATE TABLE parted (LIKE yearly, valid_from date, valid_to date) PARTITION BY RANGE (valid_to);
CREATE TABLE parted_2021 PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('2022-01-01');
CREATE TABLE parted_2022 PARTITION OF parted FOR VALUES FROM ('2022-01-01') TO ('2023-01-01');
CREATE TABLE parted_2023 PARTITION OF parted FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
CREATE TABLE parted_open PARTITION OF parted DEFAULT;
SELECT inserted FROM scd2.apply(scd2.define('parted', source => 'yearly', key => 'id', updated_at => 'at'));
SELECT pg_stat_force_next_flush();
BEGIN;
CALL scd2.expire('parted', '2021-12-31', force => true);
SELECT relname FROM pg_stat_xact_user_tables WHERE schemaname = 'expire' AND seq_scan + coalesce(idx_scan, 0) > 0;
COMMIT;

-- In Sao Paulo, 4 November 2018 began at 01:00. A limit there leaves that day, and its marker, alone.
CREATE TABLE days (id int, v text, at date);
INSERT INTO days VALUES (1, 'a', '2018-11-02'), (1, NULL, '2018-11-04'), (2, 'x', '2018-11-05');
SELECT inserted
FROM scd2.apply(scd2.define('skipped', source => 'days', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                            hard_deletes => 'new_record', time_zone => 'America/Sao_Paulo'));
CALL scd2.expire('skipped', '2018-11-04');
INSERT INTO days VALUES (3, 'too late', '2018-11-03'), (4, 'in time', '2018-11-04');
SELECT inserted, deleted FROM scd2.apply('skipped', '2018-11-01', '2018-11-06');
SELECT id, v, valid_from, valid_to, is_deleted FROM skipped ORDER BY id;

-- A limit in the hour that repeats moves back to its own minute, and not to the end of that hour.
CREATE TABLE minutes (id int, v text, at timestamp);
INSERT INTO minutes VALUES (1, 'a', '2024-11-03 00:30'), (1, 'b', '2024-11-03 01:00'), (1, 'c', '2024-11-03 01:58'),
                           (1, 'd', '2024-11-03 03:00');
SELECT inserted
FROM scd2.apply(scd2.define('repeated', source => 'minutes', key => 'id', updated_at => 'at', grain => 'minute',
                            time_zone => 'America/New_York'));
CALL scd2.expire('repeated', '2024-11-03 01:10:20-05');
SELECT v, valid_from, valid_to FROM repeated ORDER BY valid_from;

-- A trigger that keeps versions fails the call.
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$;
CREATE TRIGGER keep BEFORE DELETE ON parted FOR EACH ROW EXECUTE FUNCTION keep();
SELECT refused($$CALL scd2.expire('parted', '2022-12-31')$$);

SELECT refused($$CALL scd2.expire('h', NULL)$$);
SELECT refused($$CALL scd2.expire('h', 'infinity', true)$$);
SELECT refused($$CALL scd2.expire('log', mar(1))$$);

-- Undo could bring expired versions back.
SELECT inserted
FROM scd2.apply(scd2.define('journaled', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1));
CALL scd2.expire('journaled', mar(3));
SELECT refused($$CALL scd2.undo('journaled')$$);

-- The evidence of audits loses the same values, from a log and from a table without times.
SET client_min_messages = error;
CREATE TABLE people AS SELECT 1 AS id, 'first' AS v, mar(1) AS at;
CREATE VIEW person AS SELECT id, v FROM people ORDER BY at DESC LIMIT 1;
SELECT scd2.define('logged', source => 'people', key => 'id', updated_at => 'at'),
       scd2.define('sampled', source => 'person', key => 'id', strategy => 'check');
CREATE PROCEDURE audit_and_merge(day int) LANGUAGE sql AS $$
    SELECT scd2.audit('logged', mar(1), mar(9), checks => '{SELECT 1}'), scd2.apply('logged'),
           scd2.audit('sampled', as_of => mar(day), checks => '{SELECT 1}'), scd2.apply('sampled', as_of => mar(day))
$$;
CREATE VIEW in_evidence AS
SELECT e.target, string_agg(DISTINCT found[1], ' ')
FROM scd2_engine.evidence_tables() e,
     regexp_matches(query_to_xml('SELECT v FROM ' || e.evidence, true, true, '')::text, '<v>(\w+)', 'g') found
WHERE e.target IN ('logged'::regclass, 'sampled'::regclass) GROUP BY 1 ORDER BY 1;
CALL audit_and_merge(1);
INSERT INTO people VALUES (1, 'second', mar(2));
CALL audit_and_merge(2);
INSERT INTO people VALUES (1, 'third', mar(5));
CALL audit_and_merge(5);
TABLE in_evidence;
CALL scd2.expire('logged', mar(3));
CALL scd2.expire('sampled', mar(3));
TABLE in_evidence;

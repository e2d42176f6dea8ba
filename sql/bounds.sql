-- Bounds, grains and time zones.
\a\t
CALL begin_test('bounds');
CREATE TABLE log (id int, v text, at timestamptz);

-- The range that a run over some bounds covers, in UTC.
CREATE FUNCTION widened(grain text, zone text, range_start scd2.instant, range_end scd2.instant) RETURNS tstzrange
LANGUAGE sql SET client_min_messages = warning AS $$
    SELECT range FROM scd2.apply(scd2.define('empty', source => 'log', key => 'id', updated_at => 'at', grain => grain,
                                             time_zone => zone),
                                 range_start, range_end)
$$;
SELECT g, widened(g, 'UTC', '2024-12-31 10:20:30', '2025-02-03 00:00:01')
FROM unnest(ARRAY['none', 'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year']) g;
SELECT widened('month', 'UTC', '2024-02-01', '2024-03-01');
SELECT widened('week', 'UTC', '1969-12-31', '1970-01-01');
SELECT widened('day', 'UTC', NULL, '2025-03-01'), widened('day', 'UTC', '2025-03-01', NULL),
       widened('day', 'UTC', '-infinity', 'infinity');

-- Extension only
-- Bounds of any type. Those without a zone are read in the definition's, whatever the session's settings.
SET TimeZone = 'America/Los_Angeles';
SET DateStyle = 'SQL, DMY';
CREATE TABLE seen AS
SELECT widened('none', 'Asia/Tokyo', date '2025-03-01', timestamp '2025-03-02 00:00') UNION ALL
SELECT widened('none', 'Asia/Tokyo', '2025-03-01', text '2025-03-02') UNION ALL
SELECT widened('none', 'Asia/Tokyo', timestamptz '2025-02-28 15:00Z', varchar '2025-03-01 16:00+01');
PREPARE untyped AS INSERT INTO seen SELECT widened('none', 'Asia/Tokyo', $1, $2);
EXECUTE untyped('2025-03-01', '2025-03-02');
SET TimeZone = 'UTC';
SET DateStyle = 'ISO, YMD';
SELECT widened, count(*) FROM seen GROUP BY 1;
-- Both editions

-- Havana has midnight twice, São Paulo not at all, and Lord Howe moves by half an hour.
SELECT widened('day', 'America/Havana', '2023-11-05', '2023-11-06');
SELECT widened('none', 'America/Havana', '2023-11-05 00:00', '2023-11-06');
SELECT widened('day', 'America/Havana', '2023-11-05 04:30Z', '2023-11-05 04:31Z');
SELECT widened('day', 'America/Sao_Paulo', '2018-11-04', '2018-11-05');
SELECT widened('day', 'America/Sao_Paulo', '2018-02-17', '2018-02-18');
SELECT widened('day', 'Australia/Lord_Howe', '2024-10-06', '2024-10-07');
SELECT widened('hour', 'Australia/Lord_Howe', '2024-10-05 15:40Z', '2024-10-05 15:41Z');
SELECT widened('hour', 'Australia/Lord_Howe', '2024-04-06 15:10Z', '2024-04-06 15:11Z');
SELECT widened('hour', 'Asia/Kathmandu', '2025-03-01 00:00Z', '2025-03-01 00:01Z');
-- Newfoundland went back by an hour at 00:01, which moves no hour's edges.
SELECT widened('hour', 'America/St_Johns', '2006-10-29 02:30Z', '2006-10-29 02:31Z');
-- Samoa skipped a day.
SELECT widened('day', 'Pacific/Apia', '2011-12-29', '2011-12-30'),
       widened('day', 'Pacific/Apia', '2011-12-31', '2012-01-01');

-- Around each change, the winners are the last rows of each local date.
CREATE TABLE ticks AS
SELECT 1 AS id, at
FROM unnest('{2023-11-05,2023-03-12,2018-11-04,2018-02-18,2024-10-06,2024-04-07}'::timestamptz[]) change,
                        generate_series(change - interval '48 hours', change + interval '48 hours', '10 minutes') at;
CREATE FUNCTION wrong_winners(zone text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply(scd2.define(quote_ident(zone), source => 'ticks', key => 'id', updated_at => 'at',
                                   grain => 'day', time_zone => zone));
    RETURN differences(format('SELECT valid_from FROM %I', zone),
                       format('SELECT max(at) FROM ticks GROUP BY (at AT TIME ZONE %L)::date', zone));
END $$;
SELECT zone, wrong_winners(zone) FROM unnest(ARRAY['America/Havana', 'America/Sao_Paulo', 'Australia/Lord_Howe']) zone;

-- The definition's zone cuts the days, and the session's does not.
INSERT INTO log VALUES (1, 'a', mar(1, 3)), (1, 'b', mar(1, 9));
SELECT scd2.define('utc', source => 'log', key => 'id', updated_at => 'at', grain => 'day');
SELECT scd2.define('denver', source => 'log', key => 'id', updated_at => 'at', grain => 'day',
                   time_zone => 'America/Denver');
SET TimeZone = 'America/Denver';
CALL scd2.merge('utc', date '2025-03-01', date '2025-03-02');
SET TimeZone = 'Asia/Tokyo';
CALL scd2.merge('denver', '2025-02-28', mar(2));
SET TimeZone = 'UTC';
SELECT history('utc'), history('denver');

-- Values without a zone keep their order, in an hour that the clock skipped too.
CREATE TABLE local (id int, v text, at timestamp);
INSERT INTO local VALUES (1, 'a', '2025-03-30 01:00'), (1, 'b', '2025-03-30 02:00'), (1, 'c', '2025-03-30 03:00');
SELECT scd2.define('local_h', source => 'local', key => 'id', updated_at => 'at', time_zone => 'Europe/Berlin');
CALL scd2.merge('local_h', '2025-03-30 00:00Z', '2025-03-31');
SELECT history('local_h');

-- On a clock without a zone too, a day has begun once the clock has shown its date. That is at
-- 02:30Z in Newfoundland and 04:00Z in Havana. A local time is taken as it stands.
CREATE TABLE dated (id int, at date);
INSERT INTO dated VALUES (1, '2006-10-28'), (1, '2006-10-29'), (2, '2023-11-04'), (2, '2023-11-05');
SELECT scd2.define('johns', source => 'dated', key => 'id', updated_at => 'at', time_zone => 'America/St_Johns');
SELECT bound, (SELECT max(at) FROM scd2.snapshot_range(NULL::johns, range_end => bound))
FROM unnest(ARRAY['2006-10-29 02:30Z', '2006-10-29 03:00Z', '2006-10-28 23:30-03:30', '2006-10-28 23:30']) bound;
SELECT scd2.define('havana', source => 'dated', key => 'id', updated_at => 'at', time_zone => 'America/Havana');
SELECT bound, (SELECT max(at) FROM scd2.snapshot_range(NULL::havana, range_end => bound))
FROM unnest(ARRAY['2023-11-05 04:00Z', '2023-11-05 05:00Z', '2023-11-05 00:00-05', '2023-11-05 00:00']) bound;

SELECT refused($$CALL scd2.merge('utc', '2025-03-02', '2025-03-02')$$);
SELECT refused($$CALL scd2.merge('utc', '2025-03-02 12:00', '2025-03-02 11:00')$$);
SELECT refused($$CALL scd2.merge('utc', 'last week')$$);
SELECT refused($$CALL scd2.merge('utc', range_end => '2025-02-30')$$);

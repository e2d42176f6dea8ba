-- scd2.states.
\a\t
CALL begin_test('states');
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(2, 5)), (1, 'c', mar(2, 23)), (1, 'd', mar(4)),
                       (NULL, 'n', mar(2)), (NULL, NULL, mar(3, 12));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   hard_deletes => 'new_record');
CALL scd2.merge('h');
CREATE FUNCTION listed(arguments text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$SELECT brief(bucket_start) || ': '
                                       || string_agg((version).v, ' ' ORDER BY (version).v)
                                   FROM scd2.states(%s) GROUP BY bucket_start ORDER BY bucket_start$q$, arguments);
END $$;

-- Each bucket that the range touches is judged at its last instant, even if that is beyond the range.
SELECT listed('NULL::h, mar(0), mar(5)');
SELECT listed('NULL::h, mar(2, 1), mar(2, 2)');
SELECT listed('NULL::h, mar(2, 1), mar(2, 1)');
SELECT listed($$NULL::h, mar(1), mar(9), key_filter => 'id IS NULL'$$);
SELECT grain, listed(format($$NULL::h, mar(2), '2025-04-02', %L$$, grain))
FROM unnest('{Week,month,quarter,year}'::text[]) grain;

-- A long range is worked through in parts, and no bucket is lost or repeated between them.
SELECT grain, count(*), count(DISTINCT bucket_start)
FROM (VALUES ('minute', mar(11)), ('hour', mar(366)), ('day', mar(10001))) r (grain, stop),
     scd2.states(NULL::h, mar(1), stop, grain, 'id = 1')
GROUP BY grain ORDER BY 2;

-- Buckets are in the definition's zone. Here 02:00 comes twice, which a clock without a zone cannot tell.
CREATE VIEW zoneless AS SELECT id, v, at::timestamp FROM log;
SELECT inserted FROM scd2.apply(scd2.define('zoned', source => 'log', key => 'id', updated_at => 'at',
                                            time_zone => 'CET', deleted_when => 'v IS NULL'));
SELECT inserted FROM scd2.apply(scd2.define('wall', source => 'zoneless', key => 'id', updated_at => 'at',
                                            time_zone => 'CET', deleted_when => 'v IS NULL'));
SELECT listed($$NULL::zoned, '2025-03-02', '2025-03-04'$$);
SELECT listed($$NULL::zoned, '2025-10-26 01:00', '2025-10-26 04:00', 'hour'$$);
SELECT listed($$NULL::wall, '2025-10-26 01:00', '2025-10-26 04:00', 'hour'$$);
SELECT listed($$NULL::wall, '2025-10-26 02:30', '2025-10-26 02:31', 'minute'$$);

SELECT refused($$SELECT listed('NULL::h, mar(1)')$$);
SELECT refused($$SELECT listed('NULL::h, ''-infinity'', mar(1)')$$);
SELECT refused($$SELECT listed('NULL::h, mar(2), mar(1)')$$);
SELECT refused($$SELECT listed('NULL::h, mar(1), mar(2), ''none''')$$);
SELECT refused($$SELECT listed('NULL::h, mar(1), mar(2), key_filter => ''v IS NULL''')$$);
SELECT refused($$SELECT listed('NULL::log, mar(1), mar(2)')$$);

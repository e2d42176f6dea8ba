CREATE FUNCTION scd2_engine.time_left(started_at timestamptz, done int, total int) RETURNS text
RETURN to_char(round(extract(epoch FROM clock_timestamp() - started_at) / done * (total - done)) * interval '1 second', 'HH24:MI:SS');

-- The bulk path does what statements would. Each target has a twin that a trigger sends the other way.
\a\t
CALL begin_test('bulk');
-- Extension only
SET client_min_messages = warning;
CREATE TABLE log AS
SELECT id, chr(96 + day) AS v, mar(day) AS at FROM unnest('{3,1,NULL,2}'::int[]) id, generate_series(1, 6) day;
CREATE DOMAIN label AS text DEFAULT 'unnamed' NOT NULL;
CREATE DOMAIN since_march AS timestamptz CHECK (VALUE >= mar(1));
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{direct,twin}'::text[] LOOP
        EXECUTE format($q$
            CREATE TABLE %1$s (sk bigint GENERATED ALWAYS AS IDENTITY, junk int, LIKE log, n serial,
                               note text DEFAULT 'new', name label,
                            valid_from since_march, valid_to timestamptz,
                            loud text GENERATED ALWAYS AS (upper(v)) STORED,
                            period tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED)
                PARTITION BY RANGE (valid_to);
            ALTER TABLE %1$s DROP junk;
            CREATE TABLE %1$s_early PARTITION OF %1$s FOR VALUES FROM (MINVALUE) TO (mar(3));
            CREATE TABLE %1$s_late PARTITION OF %1$s FOR VALUES FROM (mar(3)) TO (mar(20)) PARTITION BY HASH (id);
            CREATE TABLE %1$s_late_0 PARTITION OF %1$s_late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE %1$s_late_1 PARTITION OF %1$s_late FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            CREATE TABLE %1$s_open (valid_to timestamptz, valid_from since_march, name label, note text, n int NOT NULL,
                                    at timestamptz, v text CHECK (v <> 'bad'), id int,
                                 sk bigint NOT NULL, loud text GENERATED ALWAYS AS (upper(v)) STORED,
                                 period tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED);
            ALTER TABLE %1$s ATTACH PARTITION %1$s_open DEFAULT;
            CREATE UNIQUE INDEX ON %1$s_open (id) NULLS NOT DISTINCT WHERE valid_to IS NULL;
            SELECT scd2.define('%1$s', source => 'log', key => 'id', updated_at => 'at',
                               grain => 'day', keep_undo => 1)$q$, name);
    END LOOP;
END $$;
CREATE TRIGGER t AFTER INSERT ON twin EXECUTE FUNCTION nothing();
CREATE FUNCTION differing() RETURNS bigint
RETURN differences($$SELECT replace(tableoid::regclass::text, 'direct', 'twin'), *
                     FROM direct$$, 'SELECT tableoid::regclass::text, * FROM twin');
CREATE FUNCTION merge_both(first int, last int) RETURNS TABLE (inserted bigint, updated bigint, deleted bigint)
LANGUAGE sql AS $$
    SELECT DISTINCT inserted, updated, deleted
    FROM unnest('{direct,twin}'::regclass[]) t, scd2.apply(t, mar(first), mar(last + 1), prune => true, force => true)
$$;

-- A first load, new days, a late one, and corrections that send rows back to the partition of the open ones.
SELECT *, differing() FROM merge_both(1, 2);
SELECT *, differing() FROM merge_both(4, 6);
SELECT *, differing() FROM merge_both(3, 3);
CREATE TABLE before AS TABLE direct;
DELETE FROM log WHERE v = 'f' OR (v, id) = ('b', 1);
UPDATE log SET v = 'x', at = at + '6 hours' WHERE v = 'c';
SELECT *, differing() FROM merge_both(1, 6);
SELECT tableoid::regclass, sk, n, note, name, loud, brief(multirange(period)) FROM direct
WHERE id = 1 ORDER BY valid_from;

-- Only the twin was written by statements, which alone leave a row's lock behind in the new row.
SELECT (SELECT bool_or(xmax::text <> '0') FROM direct), (SELECT bool_or(xmax::text <> '0') FROM twin);

CALL scd2.undo('direct');
CALL scd2.undo('twin');
SELECT differing(), differences('TABLE direct', 'TABLE before');

-- A partition's constraint, a domain of a bookkeeping column, and a domain with nothing to fill it.
SELECT split_part(refused($$INSERT INTO log VALUES (4, 'bad', mar(7)); CALL scd2.merge('direct')$$), E'\n', 1);
SELECT refused($$INSERT INTO log VALUES (4, 'a', mar(0)); CALL scd2.merge('direct', mar(0), mar(1))$$);
SELECT refused($$ALTER DOMAIN label DROP DEFAULT; INSERT INTO log VALUES (4, 'a', mar(7)); CALL scd2.merge('direct')$$);

-- A trigger on just one partition fires.
CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired for %', NEW.v; END $$;
CREATE TRIGGER t AFTER INSERT ON direct_open FOR EACH ROW EXECUTE FUNCTION object();
SELECT refused($$INSERT INTO log VALUES (4, 'a', mar(7)); CALL scd2.merge('direct', mar(7), mar(8))$$);

-- A default that reads the target sees the rows before it.
CREATE TABLE numbered (n int, LIKE log, valid_from timestamptz, valid_to timestamptz);
CREATE FUNCTION next_number() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) + 1 FROM numbered);
END $$;
ALTER TABLE numbered ALTER n SET DEFAULT next_number();
SELECT inserted FROM scd2.apply(scd2.define('numbered', source => 'log', key => 'id', updated_at => 'at'));
SELECT count(DISTINCT n), max(n) FROM numbered;

-- An updated row loses the bytes of dropped columns.
CREATE EXTENSION pageinspect;
CREATE TABLE one AS SELECT 1 AS id, mar(1) AS at;
CREATE TABLE trimmed (secret text DEFAULT 'private', LIKE one, valid_from timestamptz, valid_to timestamptz);
SELECT inserted FROM scd2.apply(scd2.define('trimmed', source => 'one', key => 'id', updated_at => 'at'));
ALTER TABLE trimmed DROP secret;
INSERT INTO one VALUES (1, mar(2));
SELECT updated FROM scd2.apply('trimmed');
SELECT count(*), count(*) FILTER (WHERE position('private'::bytea IN t_data) > 0)
FROM trimmed JOIN heap_page_items(get_raw_page('trimmed', 0)) ON ctid = format('(0,%s)', lp)::tid;
DROP EXTENSION pageinspect;

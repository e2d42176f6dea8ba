-- scd2.retract: a bad load leaves a history whose source cannot be replayed.
\a\t
SET client_min_messages = warning;
CALL begin_test('retract');
CREATE TABLE things (id int, v text);
-- Replaces the source by "1a 2b", and merges it on a day.
CREATE PROCEDURE load(target regclass, day int, rows text) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM things;
    INSERT INTO things SELECT nullif(left(r, 1), '-')::int, substr(r, 2) FROM string_to_table(rows, ' ') r;
    CALL scd2.merge(target, as_of => mar(day), force => true);
END $$;
-- The load of the 3rd garbles 1 and the null key, loses 2, invents 4 and 5, and revives 6. Only 3 has changed.
CREATE PROCEDURE loads(target regclass) LANGUAGE plpgsql AS $$
BEGIN
    CALL load(target, 1, '1a 2b 3c 6f 7g -n');
    CALL load(target, 2, '1a 2b 3c 7g -n');
    CALL load(target, 3, '1? 3d 4? 5e 6? 7? -?');
    CALL load(target, 5, '1a 2b 3d 5e -n');
    CALL load(target, 7, '1z 2b 3d 5e -n');
END $$;

SELECT scd2.define('h', source => 'things', key => 'id', strategy => 'check', keep_undo => 2);
CALL loads('h');
CREATE TABLE loaded AS TABLE h;
SELECT history('h');
RESET client_min_messages;
CALL scd2.retract('h', mar(3), mar(5));
SELECT history('h');
CALL scd2.retract('h', '2025-03-03', '2025-03-05');
CALL scd2.undo('h');
SET client_min_messages = warning;
SELECT differences('TABLE h', 'TABLE loaded');
SELECT kind, status, updated, deleted FROM scd2.runs WHERE target = 'h'::regclass AND kind <> 'merge' ORDER BY run_id;

-- Without an end, the earlier state is open again, and the next run compares the source with it.
CALL scd2.retract('h', date '2025-03-03', key_filter => 'id IN (1, 4, 7)');
SELECT history('h WHERE id IN (1, 2, 4, 7)');
SELECT range FROM scd2.runs WHERE target = 'h'::regclass AND kind = 'retract' ORDER BY run_id;
CALL scd2.merge('h', as_of => mar(8));
SELECT history('h WHERE id IN (1, 2, 4, 7)');

-- Every bookkeeping column, under constraints that hold at each step. The earlier of two rows keeps its surrogate key.
CREATE TABLE dim (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id int, v text, valid_from date, valid_to date,
                  live char(1), gone char(1), n int, stamp timestamptz, UNIQUE (id, n),
                  CONSTRAINT apart EXCLUDE USING gist (int4range(id, id, '[]') WITH &&,
                      daterange(valid_from, valid_to, '[]') WITH &&) WHERE (id IS NOT NULL));
CREATE UNIQUE INDEX ON dim (id) WHERE live = 'Y';
SELECT scd2.define('dim', source => 'things', key => 'id', strategy => 'check', hard_deletes => 'new_record',
                   valid_to_offset => '1 day', valid_to_current => '9999-12-31', flag_values => 'Y,N', keep_undo => 1,
                   column_names => '{"is_current": "live", "is_deleted": "gone", "version_number": "n",
                                     "written_at": "stamp"}');
CALL loads('dim');
CREATE TABLE dim_loaded AS TABLE dim;
CREATE TABLE sales (sk int REFERENCES dim);
INSERT INTO sales SELECT sk FROM dim WHERE id = 4 AND gone = 'N';
SELECT regexp_replace(refused($$CALL scd2.retract('dim', mar(3), mar(5))$$), '=\(\d+\)', '=(...)');
ALTER TABLE sales DROP CONSTRAINT sales_sk_fkey, ADD FOREIGN KEY (sk) REFERENCES dim ON DELETE CASCADE;
SELECT refused($$CALL scd2.retract('dim', mar(3), mar(5))$$);
UPDATE sales SET sk = (SELECT sk FROM dim WHERE (id, n) = (2, 1));
-- A date cannot hold the noon of the 4th.
CALL scd2.retract('dim', mar(3), mar(4, 12));
SELECT id, n, v, valid_from, valid_to, live, gone, stamp > (SELECT max(stamp) FROM dim_loaded) FROM dim ORDER BY 1, 2;
SELECT (SELECT count(*) FROM scd2.verify('dim')), (SELECT v FROM sales JOIN dim USING (sk));
CALL scd2.undo('dim');
SELECT differences($$SELECT to_jsonb(d) - 'stamp' FROM dim d$$, $$SELECT to_jsonb(d) - 'stamp' FROM dim_loaded d$$);

-- dbt's layout. A version that begins later keeps its id.
SELECT scd2.define('snap', source => 'things', key => 'id', strategy => 'check', layout => 'dbt',
                   hard_deletes => 'new_record');
CALL loads('snap');
SELECT dbt_scd_id AS id_of_d FROM snap WHERE v = 'd' \gset
CALL scd2.retract('snap', mar(3), mar(5));
SELECT history('snap', $$v || CASE dbt_is_deleted WHEN 'True' THEN '-' ELSE '' END$$, prefix => 'dbt_');
SELECT bool_and(dbt_updated_at = dbt_valid_from), min(v) FILTER (WHERE dbt_scd_id = :'id_of_d'),
       (SELECT count(*) FROM scd2.verify('snap')) FROM snap;

-- Under timestamp, versions are fused only if a run would have folded them. A first version goes by its event.
CREATE TABLE people (id int, v text, seen int, at timestamptz);
SELECT scd2.define('every', source => 'people', key => 'id', strategy => 'timestamp', updated_at => 'at');
SELECT scd2.define('tracked', source => 'people', key => 'id', strategy => 'timestamp', updated_at => 'at',
                   update_cols => 'seen', first_valid_from => $$timestamptz '2025-03-01'$$);
CREATE VIEW merged AS
SELECT sum(inserted + updated + deleted) FROM unnest('{every,tracked}'::regclass[]) t, scd2.apply(t);
INSERT INTO people VALUES (1, 'a', 1, mar(2));
TABLE merged;
UPDATE people SET v = '?', seen = 2, at = mar(3);
INSERT INTO people VALUES (2, '?', 2, mar(3));
TABLE merged;
UPDATE people SET v = 'a', seen = 3, at = mar(5);
TABLE merged;
CALL scd2.retract('every', mar(3), mar(5));
CALL scd2.retract('tracked', mar(3), mar(5));
SELECT history('every', 'v || seen') UNION ALL SELECT history('tracked', 'v || seen');
TABLE merged;

-- Linked facts follow a retraction, its undo and a repair.
CREATE TABLE orders (id int, at timestamptz, sk int);
INSERT INTO orders SELECT id, mar(4) FROM unnest('{1,4}'::int[]) id;
ALTER TABLE orders ADD FOREIGN KEY (sk) REFERENCES dim;
CALL scd2.link('orders', 'dim', at => 'at', columns => 'sk');
CREATE VIEW bought AS SELECT string_agg(coalesce(v, 'null'), ' ' ORDER BY o.id) FROM orders o LEFT JOIN dim USING (sk);
CALL scd2.retract('dim', mar(3), mar(5));
TABLE bought;
CALL scd2.undo('dim');
TABLE bought;
ALTER TABLE dim DROP CONSTRAINT apart;
UPDATE dim SET valid_to = valid_from - 1 WHERE (id, v) = (1, '?');
CALL scd2.repair('dim');
TABLE bought;

-- Under capture, what waits in the queue is retracted too, and a marker still says who deleted.
CREATE TABLE live (id int PRIMARY KEY, v text);
INSERT INTO live VALUES (1, 'a'), (2, 'b'), (3, 'c');
SELECT scd2.define('captured', source => 'live', strategy => 'capture', hard_deletes => 'new_record',
                   context => 'app.who AS who', keep_undo => 1);
CREATE VIEW captured_rows AS
SELECT id, string_agg(concat(v, '/' || who, CASE WHEN is_deleted THEN ' deleted' END), ', ' ORDER BY valid_from)
FROM captured GROUP BY id ORDER BY id;
SET app.who = 'script';
SELECT clock_timestamp() AS began \gset
UPDATE live SET v = '?';
BEGIN;
UPDATE live SET v = 'a' WHERE id = 1;
DELETE FROM live WHERE id = 2;
COMMIT;
CALL scd2.retract('captured', :'began', clock_timestamp(), 'id < 3');
TABLE captured_rows;
CALL scd2.retract('captured', :'began', key_filter => 'id = 3');
TABLE captured_rows;
CALL scd2.merge('captured');
TABLE captured_rows;
SELECT count(*) FROM scd2.verify('captured', against_source => true);
SELECT refused($$SELECT scd2.audit('captured')$$);

-- Bad input.
CREATE TABLE log (id int, at date);
SELECT scd2.define('logged', source => 'log', key => 'id', updated_at => 'at');
SELECT refused($$CALL scd2.retract('logged', mar(1))$$);
SELECT refused($$CALL scd2.retract('h')$$);
SELECT refused($$CALL scd2.retract('h', mar(3), mar(3))$$);
SELECT refused($$CALL scd2.retract('h', mar(3), key_filter => 'v IS NULL')$$);
SELECT refused($$UPDATE h SET valid_to = NULL WHERE id = 3; CALL scd2.retract('h', mar(3))$$);
SELECT refused($$CALL scd2.expire('h', mar(3)); CALL scd2.retract('h', mar(3))$$);
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE DELETE ON h FOR EACH ROW EXECUTE FUNCTION skip();
SELECT refused($$CALL scd2.retract('h', mar(3), key_filter => 'id = 3')$$);

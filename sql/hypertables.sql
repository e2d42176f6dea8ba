-- A stand-in for TimescaleDB: its list of hypertables, and its rule for unique indexes.
-- test/test_timescaledb.py has the real one.
\a\t
CALL begin_test('hypertables');
CREATE SCHEMA _timescaledb_catalog;
CREATE TABLE _timescaledb_catalog.hypertable (id serial, schema_name name, table_name name);
INSERT INTO _timescaledb_catalog.hypertable (schema_name, table_name) VALUES ('hypertables', 'h'), ('other', 'plain');
CREATE TABLE log AS SELECT 1 AS id, chr(96 + day) AS v, mar(day) AS at FROM generate_series(1, 3) day;
CREATE TABLE h (LIKE log, valid_from timestamptz, valid_to timestamptz);
CREATE TABLE plain (LIKE h);

CREATE FUNCTION refuse_unique() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_index WHERE indrelid = 'hypertables.h'::regclass AND indisunique) THEN
        RAISE 'a unique index lacks a partitioning column' USING ERRCODE = 'TS103';
    END IF;
END $$;
CREATE EVENT TRIGGER refuse_unique ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION refuse_unique();
SELECT scd2.define(target, source => 'log', key => 'id', updated_at => 'at') FROM unnest('{h,plain}'::text[]) target;

-- Extension only
-- An empty hypertable is written by statements, which an error's context shows. Its neighbour is not.
CREATE FUNCTION uses_statements(target regclass) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    EXECUTE format('ALTER TABLE %s ADD CHECK (false)', target);
    PERFORM scd2.apply(target);
EXCEPTION WHEN check_violation THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN context LIKE '%while inserting versions%';
END $$;
SELECT uses_statements('h'), uses_statements('plain');
-- Both editions

CALL scd2.merge('h');
SELECT history('h'), indexes_of('h');

DROP EVENT TRIGGER refuse_unique;
DROP TABLE _timescaledb_catalog.hypertable;
DROP SCHEMA _timescaledb_catalog;

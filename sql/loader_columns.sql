-- "*" leaves out the columns that loaders stamp on each row.
CALL begin_test('loader_columns');
SET client_min_messages = warning;

CREATE TABLE things (id int PRIMARY KEY, v text, _dlt_load_id int, _airbyte_raw_id int, _ab_cdc_lsn int,
                     _fivetran_synced int, _sdc_sequence int, "_PEERDB_SYNCED_AT" int,
                     _fivetran_deleted boolean, "_PEERDB_IS_DELETED" boolean, _dltx int, _airbyte_data int);
INSERT INTO things (id, v) VALUES (1, 'a'), (2, 'm');
SELECT scd2.define('h', source => 'things');
SELECT scd2.define('named', source => 'things', check_cols => '*, _sdc_sequence', deleted_when => '_fivetran_deleted');
SELECT scd2.define('as_dbt', source => 'things', strategy => 'check', layout => 'dbt');
SELECT target, (scd2.stored_form(target)).tracked FROM unnest('{h,named,as_dbt}'::regclass[]) target;
SELECT name, value, reason FROM scd2.explain('h') WHERE name IN ('_dlt_load_id', '_fivetran_deleted');

CREATE PROCEDURE merge_each(day int) LANGUAGE sql AS $$
    SELECT scd2.apply(target, as_of => mar(day)) FROM unnest('{h,named,as_dbt}'::regclass[]) target
$$;
CALL merge_each(1);
UPDATE things SET _dlt_load_id = 2, _airbyte_raw_id = 2, _ab_cdc_lsn = 2, _fivetran_synced = 2, _sdc_sequence = 2,
                  "_PEERDB_SYNCED_AT" = 2 WHERE id = 1;
UPDATE things SET _fivetran_deleted = true WHERE id = 2;
CALL merge_each(2);
SELECT history('h') UNION ALL SELECT history('named') UNION ALL SELECT history('as_dbt', prefix => 'dbt_');

-- dbt's snapshots track them by themselves, so their text names none.
SELECT substring(scd2.definition_sql('as_dbt') FROM 'check_cols[^\n]*');

-- A stamp that leaves the source is not taken for a renamed column.
CREATE TABLE stamped AS SELECT 1 AS id, 'a' AS v, 7 AS _dlt_id;
SELECT scd2.define('s', source => 'stamped', key => 'id');
CALL scd2.merge('s', as_of => mar(1));
ALTER TABLE stamped RENAME _dlt_id TO _dlt_row;
CALL scd2.merge('s', as_of => mar(2));
SELECT history('s');

-- A definition of an earlier release goes on tracking them, also when it is given again.
CREATE TABLE feed (id int, v text, _dlt_id int, at timestamptz);
INSERT INTO feed VALUES (1, 'a', 1, mar(1)), (1, NULL, 2, mar(2)), (1, 'b', NULL, mar(3));
CREATE PROCEDURE define_feed(target text) LANGUAGE sql AS $$
    SELECT scd2.define(target, source => 'feed', key => 'id', updated_at => 'at',
                       check_cols => '*', partial_cols => '*')
$$;
CALL define_feed('new');
CALL define_feed('old');
DO $$
BEGIN
    EXECUTE format($q$UPDATE %s SET options = scd2_engine.with_origins(options - '{given,inferred}'::text[])
                      WHERE target = 'old'::regclass$q$, coalesce(to_regclass('scd2_engine.entries'), 'scd2.targets'));
END $$;
CALL define_feed('old');
SELECT scd2.set_option('old', 'on_tie', 'pick');
CALL scd2.merge('new');
CALL scd2.merge('old');
SELECT history('new', 'concat(v, _dlt_id)') UNION ALL SELECT history('old', 'concat(v, _dlt_id)');

-- Its text names them, and so makes the same history where scd2 does not know the target.
SELECT replace(scd2.definition_sql('old'), '.old', '.again') AS again \gset
:again
CALL scd2.merge('again');
SELECT check_cols, partial_cols, history('again', 'concat(v, _dlt_id)')
FROM scd2.definitions WHERE target = 'again'::regclass;

-- Extension only
SELECT count(*) FROM scd2.chain(NULL::feed, key => 'id', updated_at => 'at', ignore_cols => 'v');
-- Both editions

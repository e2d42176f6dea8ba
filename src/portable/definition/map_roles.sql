-- Adds the bookkeeping columns, each with its value for a change "c", and what a change keeps of the stored row "s".
CREATE FUNCTION scd2_engine.map_roles(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    deleted text[] := scd2_engine.flag_words(job.options, (scd2_engine.field_named(job.fields, job.roles ->> 'is_deleted')).base);
    is_open text[] := scd2_engine.flag_words(job.options, (scd2_engine.field_named(job.fields, job.roles ->> 'is_current')).base);
    id      text := CASE WHEN job.roles ? 'scd_id' THEN scd2_engine.id_sql(job) END;
BEGIN
    job.slots := job.slots || ARRAY(
        SELECT ROW(r.role, f.name, format('(%s)::%s', r.value, format_type(f.base, CASE WHEN f.base::text LIKE 'char%' THEN -1 ELSE f.base_typmod END)), NULL, NULL, NULL, NULL, NULL,
                   CASE WHEN r.role IN ('valid_to', 'is_current', 'version_number', 'written_at') THEN '{roles,ending}' ELSE '{roles}' END::text[])::scd2_engine.slot
        FROM (VALUES
            ('valid_from', 'c.starts'),
            ('valid_to', format('CASE WHEN c.until < ''infinity'' THEN c.until%s ELSE %s END',
                                CASE WHEN job.options ? 'valid_to_offset' THEN ' - ' || scd2_engine.offset_sql(job) END,
                                CASE WHEN job.options ? 'valid_to_current' THEN job.vars ->> 'open_from' ELSE 'NULL' END)),
            ('is_deleted', format('CASE WHEN c.gone THEN %L ELSE %L END', deleted[1], deleted[2])),
            ('is_current', format('CASE c.until WHEN ''infinity'' THEN %L ELSE %L END', is_open[1], is_open[2])),
            -- Facts may hold an id, so it changes only with its event.
            ('scd_id', format('CASE WHEN c.at = c.old_at THEN c.old_id ELSE %s END', id)),
            -- A version that begins at as_of still records the source's own time, as in dbt.
            ('updated_at', format('CASE WHEN c.at = c.old_at AND NOT c.is_source THEN c.old_updated WHEN NOT c.gone AND %1$s IS NOT NULL THEN %1$s::%2$s ELSE c.at::%2$s END',
                                  coalesce(job.vars ->> 'seen', 'c.at'), (scd2_engine.field_named(job.fields, job.roles ->> 'updated_at')).base)),
            ('version_number', 'c.number'),
            ('written_at', scd2_engine.instant_sql(job.clock, 'timestamptz'))) r (role, value),
            scd2_engine.field_named(job.fields, job.roles ->> r.role) f
        WHERE job.roles ? r.role) || ARRAY(
        SELECT ROW(alias, NULL, value, stored, type, NULL, NULL, NULL, CASE WHEN stored IS NULL THEN '{old}' ELSE '{old,old_roles}' END::text[])::scd2_engine.slot
        FROM (VALUES ('place_table', 's.place_table', NULL, 'oid'), ('place', 's.place', NULL, 'tid'), ('old_at', 's.at', NULL, job.vars ->> 'clock'),
                     ('old_starts', 's.starts', NULL, job.vars ->> 'clock'), ('old_until', 's.until', NULL, job.vars ->> 'clock'),
                     ('old_number', CASE WHEN job.roles ? 'version_number' THEN 's.old_number' END, NULL, 'bigint'),
                     ('old_identities', nullif(scd2_engine.render(job, 'ROW({identities|s.@})::text'), 'ROW()::text'), NULL, 'text'),
                     ('old_id', CASE WHEN job.roles ? 'scd_id' THEN 's.old_id' END, (job.vars ->> 'scd_id_column') || '::text', 'text'),
                     ('old_updated', CASE WHEN job.roles ? 'updated_at' THEN 's.old_updated' END, job.vars ->> 'updated_at_column',
                      (scd2_engine.field_named(job.fields, job.roles ->> 'updated_at')).base::text)) o (alias, value, stored, type)
        WHERE value IS NOT NULL);
END $$;

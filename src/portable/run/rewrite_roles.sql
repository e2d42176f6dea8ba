-- Gives stored rows their values in bookkeeping columns that have just been added, or whose form has changed.
CREATE FUNCTION scd2_engine.rewrite_roles(job scd2_engine.job, before scd2_engine.job, roles text[], force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old scd2_engine.job := job;
BEGIN
    IF before.options -> 'valid_to_current' IS DISTINCT FROM job.options -> 'valid_to_current' AND before.options ? 'valid_to_current' THEN
        old.options := old.options || jsonb_build_object('valid_to_current', before.options -> 'valid_to_current');
        roles := roles || '{valid_to}';
    END IF;
    IF before.options -> 'scd_id_key' IS DISTINCT FROM job.options -> 'scd_id_key' AND before.options IS NOT NULL AND force THEN
        roles := roles || '{scd_id}';
    END IF;
    old := scd2_engine.read_form(old);
    job.slots := ARRAY(SELECT CASE WHEN alias = ANY (roles) AND 'roles' = ANY (groups)
                                   THEN ROW(alias, name, source, stored, type, plain, equal, unchanged, '{rewritten}')::scd2_engine.slot ELSE s END FROM unnest(job.slots) s);
    IF scd2_engine.render(job, '{rewritten}') <> '' THEN
        EXECUTE scd2_engine.render(job, $sql$
            UPDATE {target} t SET {rewritten|@name = @source}
            FROM (SELECT *, coalesce(CASE WHEN NOT gone AND row_number() OVER chain = 1 THEN event_at END, starts) AS at, row_number() OVER chain AS number,
                         true AS is_source, NULL::{clock} AS old_at, NULL AS id{old_roles:, NULL::@type AS @}
                  FROM (SELECT {keys|@stored AS @}, {old_form}, {own_time} AS event_at, NULL::{clock} AS seen FROM {target} source) r
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) c
            WHERE t.ctid = c.place AND t.tableoid = c.place_table AND ROW({rewritten|t.@name::text}) IS DISTINCT FROM ROW({rewritten|@source::text})$sql$,
            jsonb_build_object('old_form', old.vars -> 'stored_form', 'own_time',
                               CASE WHEN (job.vars -> 'holds_events')::boolean THEN job.vars ->> 'event_at' ELSE 'NULL' END || '::' || (job.vars ->> 'clock')));
    END IF;
END $$;

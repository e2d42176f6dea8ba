-- Gives stored rows their values in some bookkeeping columns. Each row is dressed as a change "c" that writes it anew.
CREATE FUNCTION scd2_engine.fill_roles(job scd2_engine.job, roles text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    job.slots := ARRAY(
        SELECT CASE WHEN 'roles' = ANY (groups) AND (alias = ANY (roles) OR alias = 'written_at')
                    THEN ROW(alias, name, source, stored, type, plain, equal, unchanged, '{filled}')::scd2_engine.slot
                    ELSE s END
        FROM unnest(job.slots) s);
    EXECUTE scd2_engine.render(job, $sql$
        UPDATE {target} t SET {filled|@name = @source}
        FROM (SELECT {keys}, starts, until, gone, place, place_table, row_number() OVER chain AS number,
                     CASE WHEN NOT gone AND row_number() OVER chain = 1 AND event_at < until
                          THEN greatest(event_at, starts) ELSE starts END AS at,
                     true AS is_source, NULL::{clock} AS old_at, NULL::{clock} AS seen, NULL::text AS id
                     {old_roles:, NULL::@type AS @}
              FROM (SELECT {keys|@stored AS @}, {stored_form}, {own_time}::{clock} AS event_at FROM {target} source) r
              WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) c
        WHERE t.ctid = c.place AND t.tableoid = c.place_table$sql$,
        jsonb_build_object('own_time', coalesce(
            CASE WHEN job.options ? 'first_valid_from' THEN job.vars ->> 'event_at' END, 'NULL')));
END $$;

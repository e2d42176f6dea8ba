-- Gives stored rows their values in bookkeeping columns that have just been added, or whose form has changed.
-- It reads them in the old form, unless they have the new one already.
CREATE FUNCTION scd2_engine.rewrite_roles(job scd2_engine.job, before scd2_engine.job, added text[], force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed text[] := ARRAY(SELECT o FROM unnest('{valid_to_current,valid_to_offset,flag_values,scd_id_key}'::text[]) o
                            WHERE before.options IS NOT NULL AND before.options -> o IS DISTINCT FROM job.options -> o
                              AND CASE o WHEN 'valid_to_current' THEN before.options ? o WHEN 'scd_id_key' THEN force ELSE true END);
    old     scd2_engine.job := job;
    roles   text[];
    counts  bigint[];
BEGIN
    old.options := jsonb_strip_nulls(job.options || coalesce((SELECT jsonb_object_agg(o, before.options -> o) FROM unnest(changed) o), '{}'));
    old := scd2_engine.read_form(old);
    IF 'valid_to_offset' = ANY (changed) THEN
        counts := scd2_engine.count_gaps(old, ARRAY['0', coalesce(job.options ->> 'valid_to_offset', '0')::interval - coalesce(old.options ->> 'valid_to_offset', '0')::interval]);
        -- If the offset grows, versions that abut in the old form would overlap in the new one.
        IF counts[2] > counts[1] AND (counts[1] = 0 OR coalesce(job.options ->> 'valid_to_offset', '0')::interval < (old.options ->> 'valid_to_offset')::interval) THEN
            RAISE WARNING 'the ends in target "%" seem to have the new valid_to_offset already, and were left as they are', job.name
                USING DETAIL = format('Read that way, %s of %s versions end just where the next one begins.', counts[2], counts[3]),
                      HINT = 'If those were true gaps, move each closed valid_to by the change of the offset with UPDATE.';
            old.options := jsonb_strip_nulls(old.options || jsonb_build_object('valid_to_offset', job.options -> 'valid_to_offset'));
            old := scd2_engine.read_form(old);
        END IF;
    END IF;
    roles := added || CASE WHEN changed && '{valid_to_current,valid_to_offset}' THEN '{valid_to}' END::text[]
                   || CASE WHEN 'flag_values' = ANY (changed) THEN '{is_deleted,is_current}' END::text[] || CASE WHEN 'scd_id_key' = ANY (changed) THEN 'scd_id' END;
    job.slots := ARRAY(SELECT CASE WHEN 'roles' = ANY (groups) AND (alias = ANY (roles) OR alias = 'written_at')
                                   THEN ROW(alias, name, CASE WHEN alias LIKE 'is%' AND alias <> ALL (added) THEN format('CASE WHEN t.%I IS NOT NULL THEN %s END', name, source) ELSE source END,
                                            stored, type, plain, equal, unchanged, ARRAY['stamped', CASE WHEN alias = ANY (roles) THEN 'rewritten' ELSE '' END])::scd2_engine.slot
                                   ELSE s END FROM unnest(job.slots) s);
    IF scd2_engine.render(job, '{rewritten}') <> '' THEN
        EXECUTE scd2_engine.render(job, $sql$
            UPDATE {target} t SET {stamped|@name = @source}
            FROM (SELECT {keys}, starts, until, gone OR is_unreadable AND is_new_marker AS gone, place, place_table, row_number() OVER chain AS number,
                         CASE WHEN NOT gone AND row_number() OVER chain = 1 AND event_at < until THEN greatest(event_at, starts) ELSE starts END AS at,
                         true AS is_source, NULL::{clock} AS old_at, NULL::{clock} AS seen, NULL::text AS id{old_roles:, NULL::@type AS @}
                  FROM (SELECT {keys|@stored AS @}, {old_form}, {own_time}::{clock} AS event_at, {is_marker} AS is_new_marker FROM {target} source) r
                  WHERE CASE WHEN until < 'infinity' AND until - {offset} < starts AND {shifts} THEN scd2_engine.fail('data_exception',
                      format('key %s has a version that is shorter than valid_to_offset (%s)', {key_text}, {offset_text}), 'Give a smaller valid_to_offset.') ELSE true END
                  WINDOW chain AS (PARTITION BY {keys} ORDER BY starts)) c
            WHERE t.ctid = c.place AND t.tableoid = c.place_table AND ROW({rewritten|t.@name::text}) IS DISTINCT FROM ROW({rewritten|(@source)::text})$sql$,
            jsonb_build_object('old_form', old.vars -> 'stored_form', 'shifts', 'valid_to_offset' = ANY (changed) AND job.options ? 'valid_to_offset',
                               'own_time', coalesce(CASE WHEN job.options ? 'first_valid_from' THEN job.vars ->> 'event_at' END, 'NULL')));
    END IF;
END $$;

-- Whether moving a mark would pass rows that are new by it, and lie in time that was not read.
CREATE FUNCTION scd2_engine.would_skip_rows(job scd2_engine.job, part int, mark timestamp, new_mark timestamp, unread tsmultirange) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT scd2_engine.exists_row(job.parts[part], format('%s AND (%s) IS NOT FALSE', scd2_engine.new_rows_sql(job, mark, unread),
                                                          scd2_engine.loaded_sql(job, '<=', new_mark)))
$$;

-- An index of the target that leads to a key's versions, or NULL.
CREATE FUNCTION scd2_engine.find_index(job scd2_engine.job) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT i.indexrelid FROM pg_index i WHERE i.indrelid = job.target AND i.indisvalid AND i.indpred IS NULL AND (
        SELECT count(DISTINCT a.attname) = cardinality(job.key) + 1
        FROM generate_series(0, least(cardinality(job.key), i.indnkeyatts - 1)) p
        JOIN pg_attribute a ON (a.attrelid, a.attnum, a.attcollation) = (i.indrelid, i.indkey[p], i.indcollation[p])
        JOIN pg_opclass c ON c.oid = i.indclass[p] AND c.opcdefault JOIN pg_am m ON m.oid = c.opcmethod AND m.amname = 'btree'
        WHERE CASE WHEN p < cardinality(job.key) THEN a.attname = ANY (job.key) ELSE a.attname = job.roles ->> 'valid_from' END)
        ORDER BY i.indexrelid LIMIT 1);
END $$;

-- An index that leads to a key's versions, or NULL. It begins with the key's columns in any order, and then valid_from.
CREATE FUNCTION scd2_engine.chain_index(target regclass, key text[], valid_from text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        SELECT i.indexrelid FROM pg_index i
        WHERE i.indrelid = target AND i.indisvalid AND i.indpred IS NULL AND (
            SELECT count(DISTINCT a.attname) = cardinality(key) + 1
            FROM generate_series(0, least(cardinality(key), i.indnkeyatts - 1)) place
            JOIN pg_attribute a
              ON (a.attrelid, a.attnum, a.attcollation) = (i.indrelid, i.indkey[place], i.indcollation[place])
            JOIN pg_opclass c ON c.oid = i.indclass[place] AND c.opcdefault
            JOIN pg_am m ON m.oid = c.opcmethod AND m.amname = 'btree'
            WHERE CASE WHEN place < cardinality(key) THEN a.attname = ANY (key) ELSE a.attname = valid_from END)
        ORDER BY i.indexrelid LIMIT 1);
END $$;

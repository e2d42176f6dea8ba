-- Raises the error for a key that would cascade.
CREATE FUNCTION scd2_engine.refuse_cascade(target regclass, key name, referencing regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'cannot change target %, because that would delete rows of table %', target, referencing
        USING ERRCODE = 'foreign_key_violation',
              DETAIL = format('They refer to a version that must go, or leave its partition, and foreign key "%s" has '
                              'ON DELETE CASCADE.', key),
              HINT = 'Point them to another version or delete them first, or give the key ON DELETE SET NULL.';
END $$;

CREATE FUNCTION scd2_engine.require_writable(what text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT scd2_engine.fail('read_only_sql_transaction', format('cannot execute %s in a read-only transaction', what),
                                    'Call it on the primary, in a transaction that may write. scd2.diff works here.')
            WHERE current_setting('transaction_read_only')::boolean);
END $$;

-- Gives a bookkeeping column a new value, in the rows that meet a condition. Both are SQL.
CREATE FUNCTION scd2_engine.rewrite_role(draft scd2_engine.draft, role text, value text, condition text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.execute_under(draft.options ->> 'search_path', format(
        'UPDATE %s SET %I = %s%s WHERE %s', scd2_engine.qualified(draft.target), roles ->> role, value,
        ', ' || quote_ident(roles ->> 'written_at') || format(' = %L::timestamptz', clock_timestamp()), condition))
    FROM scd2_engine.roles_of(draft.options) roles
$$;

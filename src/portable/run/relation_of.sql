-- The table whose row type a first argument has.
CREATE FUNCTION scd2_engine.relation_of(type regtype) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT typrelid FROM pg_type WHERE oid = type AND CASE WHEN typrelid <> 0 THEN true ELSE scd2_engine.fail('wrong_object_type',
                format('the first argument is of type %s, not a table''s row type', oid::regtype),
                'Write NULL::my_table, with its schema if a built-in type has the same name.') END);
END $$;

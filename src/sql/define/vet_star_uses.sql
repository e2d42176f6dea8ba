-- Whether a column of order_by holds no more than a row's place among others. A time, a position in a log and a number
-- that is unique in the source do. Of any other, such as a priority or a price, only the author can tell.
CREATE FUNCTION scd2_engine.only_orders(options jsonb, name text, type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.typcategory = 'D' OR t.oid = 'pg_lsn'::regtype OR scd2_engine.is_loader_column(options, name)
        OR t.typcategory = 'N'
           AND (name COLLATE "C" ~* '(^|_)(lsn|scn|seq|seqno|txid)$|^(kafka)?_*offset$'
                OR EXISTS (SELECT FROM scd2_engine.named_relations(options ->> 'source') relation,
                                       scd2_engine.unique_columns(relation) u WHERE u.names = ARRAY[name]))
    FROM pg_type t WHERE t.oid = type
$$;

-- The columns that order_by names.
CREATE FUNCTION scd2_engine.order_columns(options jsonb) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT scd2_engine.read_name(regexp_replace(item, ' DESC$', ''))
                 FROM unnest(scd2_engine.parse_list('order_by', options ->> 'order_by')) item)
$$;

-- The first option for whose sake "*" leaves out a column that holds more than that option takes from it, or NULL.
-- "users" are the options that use the column.
CREATE FUNCTION scd2_engine.star_loses_to(options jsonb, name text, type regtype, users text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT option FROM unnest(users) option
    WHERE scd2_engine.list_has(options, 'check_cols', NULL)
      AND name IS DISTINCT FROM scd2_engine.roles_of(options) ->> 'source'
      AND NOT EXISTS (SELECT FROM scd2_engine.options() o
                      WHERE o.syntax = 'list' AND o.name NOT IN ('partial_cols', 'order_by')
                        AND scd2_engine.list_has(options, o.name, star_loses_to.name))
      AND CASE option WHEN 'order_by' THEN NOT scd2_engine.only_orders(options, name, type)
                      ELSE scd2_engine.takes_part_of(option, options ->> option, name, type) END
    LIMIT 1
$$;

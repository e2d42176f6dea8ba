-- Loaders stamp each row with columns of their own, which would give it a new version at every load. So "*" leaves them
-- out, unless the stored options have the member "tracks_loaders".

-- Whether "*" leaves a column out as a loader's. A flag of deletion is no mere stamp: without it, a deleted row would
-- look alive. Nor is _airbyte_data, which holds the whole record. definition/tracked.c has the same rule.
CREATE FUNCTION scd2_engine.is_loader_column(options jsonb, name text) RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT name COLLATE "C" ~* '^_(?!airbyte_data$)(dlt|airbyte|ab_cdc|fivetran|sdc|peerdb)_(?!.*deleted)'
           AND NOT options ? 'tracks_loaders'
$$;

-- Gives completed options that member where dbt's snapshots would track those columns, or where the target does so far.
-- Like a default, it stays until the strategy or the layout changes.
CREATE FUNCTION scd2_engine.with_loader_rule(options jsonb, before jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN options ->> 'layout' = 'dbt' AND options ->> 'strategy' IN ('timestamp', 'check')
                     OR before ? 'tracks_loaders' AND before -> 'strategy' = options -> 'strategy'
                        AND before -> 'layout' = options -> 'layout'
                THEN options || '{"tracks_loaders": "true"}' ELSE options END
$$;

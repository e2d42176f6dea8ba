-- It uses no routine or type that an update drops.
CREATE OR REPLACE VIEW scd2.links WITH (security_barrier) AS
SELECT (SELECT c.oid::pg_catalog.regclass
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) c.relnamespace
        WHERE n.nspname OPERATOR(pg_catalog.=) l.schema_name AND c.relname OPERATOR(pg_catalog.=) l.table_name
          AND c.relkind OPERATOR(pg_catalog.=) ANY ('{r,p}')) AS facts,
       t.target,
       (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(k), ', ') FROM pg_catalog.unnest(l.key) k) AS key,
       l.at,
       (SELECT pg_catalog.string_agg(pg_catalog.format(
                   CASE WHEN c.kept OPERATOR(pg_catalog.=) c.taken THEN '%I' ELSE '%I = %I' END, c.kept, c.taken), ', ')
        FROM ROWS FROM (pg_catalog.unnest(l.columns), pg_catalog.unnest(l.target_columns)) c (kept, taken)) AS columns,
       l.unknown,
       pg_catalog.format('%I.%I', l.schema_name, l.table_name) AS facts_name
FROM scd2.targets t JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.target,
     pg_catalog.jsonb_to_recordset(t.state OPERATOR(pg_catalog.#>) '{links,list}') l (
         schema_name pg_catalog.text, table_name pg_catalog.text, key pg_catalog.text[], at pg_catalog.text,
         columns pg_catalog.text[], target_columns pg_catalog.text[], unknown pg_catalog.text)
WHERE scd2_engine.may_see(t.target);

COMMENT ON VIEW scd2.links IS 'the tables of facts that follow each target';

-- dumping.sql names anew what pg_dump writes. The only command that takes a table off that list, ALTER EXTENSION
-- DROP, would also take users' grants on it out of later dumps.
UPDATE pg_catalog.pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'scd2';

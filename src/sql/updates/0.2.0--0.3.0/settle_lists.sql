-- Release 0.1.0 let a column be in both check_cols and ignore_cols, and ignored it. scd2.define refuses that, unless it
-- is settled, so that such a definition can still be given again.
UPDATE scd2.targets t
SET state = t.state || jsonb_build_object('settled', jsonb_build_object('both_lists', doubled.names))
FROM (SELECT o.target, jsonb_agg(scd2_engine.parse_name(item)) AS names
      FROM scd2.targets o, unnest(scd2_engine.parse_list('check_cols', o.options ->> 'check_cols')) item
      WHERE item = ANY (scd2_engine.parse_list('ignore_cols', o.options ->> 'ignore_cols'))
      GROUP BY o.target) doubled
WHERE doubled.target = t.target;

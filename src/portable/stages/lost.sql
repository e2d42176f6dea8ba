CREATE FUNCTION scd2_engine.stage_lost() RETURNS text IMMUTABLE RETURN $stage$
-- The oldest stored event that is pruned with no successor, where the source may have been trimmed.
scd2_lost AS (
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
               format('%s would drop the stored event of key %s at %s', {pruning}, {key_text}, at::{time_type}),
               'See what would change with scd2.diff(..., prune => true). To go ahead, pass force => true.', {loss_reason}) AS fails
    FROM (SELECT * FROM scd2_contestants WHERE is_pruned AND at < {lost_before}
            AND NOT has_source -- if not periods
            AND NOT (gone OR has_begun) -- if periods
            AND NOT (gone AND {revoked}) -- if revokes
            -- With scopes, a dump speaks only for the keys to which it gave an event. -- if dumps and scope
            AND bucket NOT IN (SELECT bucket FROM scd2_dumps) -- if dumps and not scope
          ORDER BY at LIMIT 1) oldest
)
$stage$;

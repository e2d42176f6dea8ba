CREATE FUNCTION scd2_engine.stage_too_many() RETURNS text IMMUTABLE RETURN $stage$
-- Each test names a column. The planner would check one that names none even if no key is deleted.
scd2_too_many AS (
    SELECT CASE WHEN {hidden_in} IS NOT NULL AND deleted > 0 THEN scd2_engine.refuse_hidden_rows({name}, {hidden_in})
                WHEN {source_is_empty} AND deleted >= 0 THEN scd2_engine.fail('object_not_in_prerequisite_state',
                    format('the source is empty, which would delete every key of target "%s"', {name}),
                    'Check that it has been loaded. To go ahead, pass force => true.')
                WHEN deleted::float8 / greatest(alive, 1) > {max_delete_fraction}::float8 THEN scd2_engine.fail('object_not_in_prerequisite_state',
                    format('%s would delete %s of %s keys, more than max_delete_fraction (%s) allows', culprit, deleted, alive, {max_delete_fraction}),
                    'Check that the source is complete. To go ahead, pass force => true.') END AS fails
    FROM scd2_deleted
)
$stage$;

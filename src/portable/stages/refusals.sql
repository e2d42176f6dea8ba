-- What generated SQL calls to refuse a row. Each is boolean, so that it can stand in a condition. Keys and instants
-- come as text.

-- "culprit" is the column in which the rows differ, or empty if only one is a deletion.
CREATE FUNCTION scd2_engine.refuse_tie(key text, at text, culprit text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('cardinality_violation', concat('source rows tie for key ', key, ' at ' || at),
    'Set order_by to a column that orders them, or on_tie => ''pick''.'
    || CASE WHEN at IS NULL THEN ' If the source is a log, give updated_at.' ELSE '' END,
    CASE culprit WHEN '' THEN 'One meets deleted_when, and the other does not.'
                 ELSE format('They differ in column "%s".', culprit) END);

-- The name of the first field in which two anonymous rows differ: that culprit.
CREATE FUNCTION scd2_engine.first_difference(a jsonb, b jsonb, names text[]) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT name FROM unnest(names) WITH ORDINALITY n (name, i)
            WHERE (a -> ('f' || i))::text <> (b -> ('f' || i))::text
            ORDER BY a -> ('f' || i) = b -> ('f' || i), i LIMIT 1);
END $$;

-- SQL for those names, where the rows are "gone" and then a group's columns.
CREATE FUNCTION scd2_engine.culprits_sql(slots scd2_engine.slot[], wanted text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('%L::text[]', '{""}' || ARRAY(SELECT s.name FROM unnest(slots) s WHERE wanted = ANY (s.groups)));
END $$;

-- An event at which versions count as open.
CREATE FUNCTION scd2_engine.refuse_late(key text, at text, open_from text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('datetime_field_overflow',
    format('key %s has an event at %s, which is not before valid_to_current (%s)', key, at, open_from),
    'Correct the row, or choose a later valid_to_current.');

-- A source row whose time is NULL or infinite.
CREATE FUNCTION scd2_engine.refuse_untimed(key text, at text, updated_at text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail(CASE WHEN at IS NULL THEN 'null_value_not_allowed' ELSE 'datetime_field_overflow' END,
    format('updated_at (%s) is %s in a source row of key %s', updated_at, coalesce(at, 'null'), key),
    'Correct the row, or leave it out with a view or a source_query.');

-- A source row whose time is after the year 9999.
CREATE FUNCTION scd2_engine.refuse_far_time(key text, at text, expression text, option text DEFAULT 'updated_at')
RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('datetime_field_overflow',
    format('%s (%s) is %s in a source row of key %s', option, expression, at, key),
    format('If it counts milliseconds, divide by 1000.0 in %s. '
           'Otherwise correct the row, or leave it out with a view or a source_query.', option),
    'A time after the year 9999 is usually a count of milliseconds that was read as seconds.');

-- A period that ends before it begins.
CREATE FUNCTION scd2_engine.refuse_backward_period(key text, starts text, ends text) RETURNS boolean
STABLE PARALLEL SAFE
RETURN scd2_engine.fail('data_exception',
    format('a source row of key %s begins at %s and ends before that, at %s', key, starts, ends),
    'Correct the row, or leave it out with a view or a source_query.');

-- Two events that leave no room for valid_to_offset.
CREATE FUNCTION scd2_engine.refuse_close_events(key text, at text, next text, gap text) RETURNS boolean
STABLE PARALLEL SAFE
RETURN scd2_engine.fail('data_exception',
    format('key %s has events at %s and at %s, which are closer than valid_to_offset (%s)', key, at, next, gap),
    'Choose a coarser grain with an updated_at that is cut to it, or a smaller valid_to_offset.',
    'A version between them would end before it begins.');

-- A stored row without a start.
CREATE FUNCTION scd2_engine.refuse_no_start(key text, valid_from text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('null_value_not_allowed',
    format('cannot place a version of key %s, whose %s is null', key, valid_from),
    'Give it a start or delete it, and call again. scd2.verify lists such rows.');

-- A stored row whose is_deleted holds neither value.
CREATE FUNCTION scd2_engine.refuse_unreadable(key text, starts text, is_deleted text) RETURNS boolean
STABLE PARALLEL SAFE
RETURN scd2_engine.fail('data_exception',
    format('cannot tell whether the row of key %s that begins at %s is a deletion', key, starts),
    'Correct the value, or say what the column holds with flag_values.',
    format('Its "%s" is neither true nor false.', is_deleted));

-- Two stored rows with one start.
CREATE FUNCTION scd2_engine.refuse_duplicate(target text, key text, starts text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('cardinality_violation',
    format('target "%s" has two versions of key %s that begin at %s', target, key, starts),
    'scd2.verify lists such problems, and scd2.repair mends the plain ones.');

-- The guard "tail".
CREATE FUNCTION scd2_engine.refuse_dropped_tail(key text, starts text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('the run would drop the stored version of key %s that begins at %s', key, starts),
    'See what would change with scd2.diff. If the source is the whole truth, pass prune => true; '
    'to go ahead as it is, force => true.',
    'The key''s last period in the source ends before that, so the source may hold only a part of its history.');

-- The guard "erasure".
CREATE FUNCTION scd2_engine.refuse_erasure(key text, at text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('a deletion of key %s would erase its version of %s', key, at),
    'Use strategy => ''timestamp'' or ''check'', or move updated_at when a row is deleted. '
    'To erase the version, pass prune => true.',
    'It has that version''s own instant, and the source no longer has the version''s row. '
    'The source seems to be overwritten, and no log.');

-- The guard "loss". "argument" is the one that prunes.
CREATE FUNCTION scd2_engine.refuse_loss(argument text, key text, at text, reason text) RETURNS boolean
STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('%s would drop the stored event of key %s at %s', argument, key, at),
    'See what would change with scd2.diff(..., prune => true). To go ahead, pass force => true.', reason);

-- The guard "share", where the source has no row.
CREATE FUNCTION scd2_engine.refuse_empty_source(target text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('the source is empty, which would delete every key of target "%s"', target),
    'Check that it has been loaded. To go ahead, pass force => true.');

-- The guard "share". "dump" is the time of the one that deletes, or NULL for the run as a whole.
CREATE FUNCTION scd2_engine.refuse_share(target text, dump text, deleted numeric, alive numeric, fraction text)
RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('%s would delete %s of %s keys, more than max_delete_fraction (%s) allows',
           coalesce('the dump of ' || dump, 'the run'), deleted, alive, fraction),
    format('Check that the source is complete. To go ahead, pass force => true. '
           'If this is usual, lift the limit with scd2.set_option(%L, ''max_delete_fraction'', 1).', target));

-- A change that a foreign key forbids.
CREATE FUNCTION scd2_engine.refuse_violation(
    kind text, key text, starts text, foreign_key text, on_table text, hint text, detail text
) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('foreign_key_violation',
    format('cannot %s the version of key %s that begins at %s, because of foreign key "%s" on table "%s"',
           CASE WHEN kind IN ('insert', 'delete') THEN kind ELSE 'update' END, key, starts, foreign_key, on_table),
    hint, detail);

-- A version that a foreign key of the target to itself has taken along.
CREATE FUNCTION scd2_engine.refuse_vanished(key text, starts text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('triggered_data_change_violation',
    format('cannot update the version of key %s that begins at %s, because its row is gone', key, starts),
    'Change it so that it leaves the other versions in place; ON DELETE SET NULL does.',
    'A foreign key''s action deleted the row.');

-- Warns of a deletion that has no room yet, and returns false.
CREATE FUNCTION scd2_engine.put_off_deletion(key text, starts text, as_of text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'the deletion of key % waits for a later run', key
        USING DETAIL = format('Its open version begins at %s, which is not before as_of (%s).', starts, as_of);
    RETURN false;
END $$;

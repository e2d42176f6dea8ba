-- "culprit" is the column in which the rows differ, or empty if only one is a deletion.
CREATE FUNCTION scd2_engine.refuse_tie(key text, at text, culprit text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT scd2_engine.fail('cardinality_violation', concat('source rows tie for key ', key, ' at ' || at),
        'Set order_by to a column that orders them, or on_tie => ''pick''.',
        CASE culprit WHEN '' THEN 'One meets deleted_when, and the other does not.' ELSE format('They differ in column "%s".', culprit) END)
$$;

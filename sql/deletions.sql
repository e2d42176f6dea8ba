-- A change feed, with deletions as gaps and as marker rows.
\a\t
CALL begin_test('deletions');
CREATE TABLE feed (id int, v text, op text, lsn int, at timestamptz);
INSERT INTO feed VALUES
    (1, 'a', 'c', 1, mar(1)), (1, NULL, 'd', 2, mar(3)), (1, NULL, 'd', 3, mar(4)), (1, 'a', 'c', 4, mar(6)),
    -- Created and deleted in one instant, and the reverse.
    (2, NULL, 'd', 6, mar(1)), (2, 'brief', 'c', 5, mar(1)), (3, 'new', 'c', 8, mar(1)), (3, NULL, 'd', 7, mar(1)),
    -- A condition that is NULL is false.
    (4, 'x', NULL, 9, mar(1)), (4, NULL, 'd', 10, mar(5));
CREATE TABLE targets AS
SELECT scd2.define(name, source => 'feed', key => 'id', updated_at => 'at', order_by => 'lsn', grain => 'day',
                   check_cols => 'v', deleted_when => $$op = 'd'$$, hard_deletes => rule) AS target
FROM (VALUES ('gaps', NULL), ('markers', 'new_record'), ('ignoring', 'ignore')) t (name, rule);

-- Merges one day into each target, and shows a key as gaps and as markers.
CREATE FUNCTION merge_day(day int, key int, prune boolean DEFAULT false) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply(target, mar(day), mar(day + 1), prune, force => prune) FROM targets;
    ASSERT differences('TABLE gaps', 'TABLE ignoring') = 0;
    RETURN QUERY SELECT history(format('gaps WHERE id = %s', key));
    RETURN QUERY SELECT history(format('markers WHERE id = %s', key),
                                $q$CASE WHEN is_deleted THEN '-' ELSE '' END || v$q$);
END $$;

SELECT r.target, inserted FROM targets t, scd2.apply(t.target) r;
SELECT history('gaps');
SELECT history('markers', $$concat_ws('/', v, op, is_deleted)$$);

-- A late row inside a gap uncovers the second deletion.
INSERT INTO feed VALUES (1, 'b', 'c', 11, mar(3, 12));
SELECT merge_day(3, 1);

-- A marker repeats the version before it, also when that changes.
INSERT INTO feed VALUES (4, 'y', 'u', 12, mar(2));
SELECT merge_day(2, 4);

-- A deletion that was merged before its key existed.
INSERT INTO feed VALUES (2, 'early', 'c', 0, mar(0));
SELECT merge_day(0, 2);

-- The source beats a stored deletion of the same instant, and a pruned deletion reopens its version.
UPDATE feed SET op = 'u', v = 'z' WHERE lsn = 10;
SELECT merge_day(5, 4);
DELETE FROM feed WHERE lsn = 3;
SELECT merge_day(4, 1, prune => true);

-- A late deletion uncovers a folded row.
INSERT INTO feed VALUES (3, 'new', 'u', 13, mar(6));
SELECT merge_day(6, 3);
INSERT INTO feed VALUES (3, NULL, 'd', 14, mar(2));
SELECT merge_day(2, 3);

SELECT count(*) FROM targets, scd2.verify(target, against_source => true);

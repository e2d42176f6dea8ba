-- Whether a source's old rows can change although nobody has corrected them. SQL cannot look into a query, so this goes
-- by its plan.

-- Whether a plan joins tables, or reads one in a subquery. A join to unnest() or VALUES brings nothing in.
CREATE FUNCTION scd2_engine.joins_tables(plan jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    reads_table CONSTANT jsonpath := 'strict $.** ? (exists(@."Relation Name") || exists(@."CTE Name")
                                                     || exists(@.Relations))'::jsonpath;
BEGIN
    RETURN EXISTS (
        SELECT FROM jsonb_path_query(plan, 'strict $.** ? (exists(@."Node Type"))') node
        WHERE node ->> 'Relations' ~ ' JOIN '
           OR node ->> 'Subplan Name' !~ '^CTE ' AND node @? reads_table
           OR node ? 'Join Type' AND (SELECT count(*) FROM jsonb_array_elements(node -> 'Plans') side
                                      WHERE NOT side ? 'Subplan Name' AND side @? reads_table) > 1);
END $$;

-- Whether a plan reads the clock, or calls a function that might. Most stable functions of the server depend only on
-- settings, and those are fixed.
CREATE FUNCTION scd2_engine.reads_clock(plan jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    code text;
BEGIN
    SELECT string_agg(regexp_replace(item #>> '{}', $re$("[^"]*")|'[^']*'$re$, '\1', 'g'), ' ') INTO code
    FROM jsonb_path_query(plan, 'strict $.** ? (@.type() == "string")') item;
    RETURN code ~ '\m(CURRENT_[A-Z]+|LOCALTIME|LOCALTIMESTAMP|SESSION_USER|USER)\M' OR EXISTS (
        SELECT FROM regexp_matches(code, '((?:"[^"]*")+|\w+)\(', 'g') called
        JOIN pg_proc p ON p.proname = (parse_ident(called[1]))[1]
        WHERE p.provolatile = 'v' OR p.provolatile = 's' AND p.oid >= 16384
           OR p.proname IN ('now', 'transaction_timestamp', 'statement_timestamp', 'current_setting'));
END $$;

-- Whether any part of a source does either.
CREATE FUNCTION scd2_engine.can_drift(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    part text;
    plan jsonb;
BEGIN
    FOREACH part IN ARRAY (job.source).parts LOOP
        EXECUTE 'EXPLAIN (VERBOSE, COSTS OFF, FORMAT json) SELECT * FROM ' || part INTO plan;
        IF scd2_engine.joins_tables(plan) OR scd2_engine.reads_clock(plan) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

-- The bucket of an instant on the clock of a type. A day runs from the first instant with its local
-- date to the first with the next, which date_trunc() gets wrong where midnight is skipped or comes twice.
CREATE FUNCTION scd2_engine.bucket(at timestamp, type regtype, grain text, OUT starts timestamp, OUT ends timestamp)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    unit  interval := CASE grain WHEN 'none' THEN '1 us'
                                 WHEN 'quarter' THEN '3 months'
                                 ELSE '1 ' || grain END::interval;
    local timestamp := CASE type WHEN 'timestamptz'::regtype THEN scd2_engine.to_clock(at) ELSE at END;
    edge  timestamp;
BEGIN
    IF grain = 'none' OR NOT isfinite(at) THEN
        starts := at;
        ends := at + unit;
    ELSIF type <> 'timestamptz'::regtype OR grain IN ('minute', 'hour') THEN
        starts := at - (local - date_trunc(grain, local));
        ends := starts + unit;
        -- A change of offset by part of a unit is an edge too, lest buckets overlap.
        IF type = 'timestamptz'::regtype THEN
            edge := scd2_engine.to_clock(starts);
            IF date_trunc(grain, edge) <> edge THEN
                starts := scd2_engine.clock_change(starts + interval '1 us', at);
            END IF;
            edge := scd2_engine.to_clock(ends);
            IF date_trunc(grain, edge) <> edge THEN
                ends := scd2_engine.clock_change(at + interval '1 us', ends);
            END IF;
        END IF;
    ELSE
        edge := date_trunc(grain, local);
        -- If the clock went back across midnight, the next bucket has begun.
        WHILE at >= scd2_engine.to_utc(edge + unit) LOOP
            edge := edge + unit;
        END LOOP;
        starts := least(at, scd2_engine.to_utc(edge));
        ends := scd2_engine.to_utc(edge + unit);
    END IF;
END $$;

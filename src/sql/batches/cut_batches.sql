-- Cutting a backfill into batches. These work in the definition's time zone, on the target's clock.

-- The end of the batch with which some time begins. What is dated in the future makes one batch, however far off it is.
CREATE FUNCTION scd2_engine.batch_end(scope scd2_engine.backfill_scope, unit text, count bigint,
                                      starts timestamp, stops timestamp) RETURNS timestamp
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    now  timestamp := scd2_engine.to_clock(scd2_engine.instant_of(scope.clock), scope.time_type);
    ends timestamp := CASE WHEN starts > now THEN stops ELSE starts END;
BEGIN
    WHILE count > 0 AND ends < stops LOOP
        ends := (scd2_engine.bucket(ends, scope.time_type, unit)).ends;
        count := count - 1;
    END LOOP;
    RETURN upper(scd2_engine.whole_buckets(starts, least(ends, stops), scope.time_type, scope.grain));
END $$;

-- If some time begins with more than twelve batches that have no source row, "ends" is where they end, so that one
-- placeholder date does not give thousands. Otherwise there is no need to ask again up to "known".
CREATE FUNCTION scd2_engine.empty_batches(scope scd2_engine.backfill_scope, unit text, count bigint,
                                          starts timestamp, stops timestamp, OUT ends timestamp, OUT known timestamp)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reach    timestamp := starts;
    next_row timestamp;
BEGIN
    FOR batch IN 1 .. 13 LOOP
        IF reach >= stops THEN
            known := stops;
            RETURN;
        END IF;
        reach := scd2_engine.batch_end(scope, unit, count, reach, stops);
    END LOOP;
    known := (scd2_engine.rows_between(scope, starts, reach)).newest;
    IF known IS NULL THEN
        next_row := (scd2_engine.bucket((scd2_engine.rows_between(scope, reach, stops)).oldest,
                                        scope.time_type, unit)).starts;
        ends := greatest(reach, coalesce((scd2_engine.bucket(next_row, scope.time_type, scope.grain)).starts, stops));
    END IF;
END $$;

-- "outline" has the fields of a scd2_engine.backfill_scope. The "edges" of the result are each batch's start and end
-- in turn.
CREATE FUNCTION scd2_engine.cut_batches(outline jsonb, batch interval) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scope   scd2_engine.backfill_scope := jsonb_populate_record(NULL::scd2_engine.backfill_scope, outline);
    units   record := scd2_engine.batch_units(batch, 'none');
    bounds  tsmultirange := scd2_engine.ranges_of(scope.bounds);
    -- Bounds that the caller gave are meant, however little lies between them.
    skips   boolean := NOT (scope.has_start AND isfinite(lower(bounds)) AND isfinite(upper(bounds)));
    wanted  tsmultirange := scd2_engine.time_to_fill(scope);
    stretch tsrange;
    starts  timestamp;
    ends    timestamp;
    known   timestamp;
    edges   bigint[] := '{}'::bigint[];
BEGIN
    IF scope.covered IS NOT NULL THEN
        wanted := scd2_engine.missing_time(scope, wanted);
    END IF;
    FOR stretch IN SELECT unnest(wanted) LOOP
        starts := lower(stretch);
        known := NULL;
        WHILE starts < upper(stretch) LOOP
            ends := NULL;
            IF skips AND (starts <= known) IS NOT TRUE THEN
                SELECT * INTO ends, known
                FROM scd2_engine.empty_batches(scope, units.unit, units.count, starts, upper(stretch));
            END IF;
            ends := coalesce(ends, scd2_engine.batch_end(scope, units.unit, units.count, starts, upper(stretch)));
            edges := array_append(edges, scd2_engine.micros(starts));
            edges := array_append(edges, scd2_engine.micros(ends));
            starts := ends;
            IF cardinality(edges) > 2 * 1000000 THEN
                PERFORM scd2_engine.fail('program_limit_exceeded', 'the backfill has more than 1000000 batches',
                                         'Give a longer batch, or a range_start.');
            END IF;
        END LOOP;
    END LOOP;
    RETURN jsonb_build_object('edges', edges);
END $$;

-- Refuses a source of periods that follows another convention than the definition. Contracts and price lists often
-- give the last day, and a far date for "open". Each run looks again, so this only tells the user sooner.
CREATE FUNCTION scd2_engine.vet_periods(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source  CONSTANT scd2_engine.source_outline := draft.source;
    settled jsonb := draft.state -> 'settled';
    seen    jsonb;
BEGIN
    -- A call that changes something else must not be refused, or two cures could wait for each other.
    IF NOT EXISTS (SELECT FROM unnest('{key,updated_at,valid_until}'::text[]) name
                   WHERE draft.before -> name IS DISTINCT FROM draft.options -> name) THEN
        RETURN;
    END IF;
    settled := nullif(settled - 'real_gaps', '{}');

    -- One of several sources may have gaps that another fills.
    IF cardinality(source.labels) = 1 THEN
        seen := scd2_engine.value_under(draft.options ->> 'search_path', scd2_engine.conventions_sql(
            format('SELECT %s, %s, %s FROM %s', scd2_engine.name_list(source.key), source.updated_at,
                   source.valid_until, source.first_part),
            cardinality(source.key), source.updated_at_type, source.valid_until_type))::jsonb;
        settled := scd2_engine.judge_conventions(seen, draft.options, settled, draft.force);
    END IF;
    draft.state := CASE WHEN settled IS NULL THEN draft.state - 'settled'
                        ELSE draft.state || jsonb_build_object('settled', settled) END;
END $$;

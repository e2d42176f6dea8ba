-- Drops the index on a target's old key, whose uniqueness would hinder the new one.
CREATE FUNCTION scd2_engine.leave_old_key(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_key text[] := ARRAY(SELECT scd2_engine.parse_name(item)
                            FROM unnest(scd2_engine.parse_list('key', draft.before ->> 'key')) item);
    index   pg_index;
BEGIN
    SELECT * INTO index FROM pg_index i
    WHERE i.indexrelid = scd2_engine.chain_index(draft.target, old_key,
                                                 scd2_engine.roles_of(draft.before) ->> 'valid_from')
      AND i.indnullsnotdistinct AND i.indnkeyatts = cardinality(old_key) + 1
      AND NOT EXISTS (SELECT FROM pg_constraint k WHERE k.conindid = i.indexrelid);
    IF index.indisreplident THEN
        PERFORM scd2_engine.fail('dependent_objects_still_exist',
            format('cannot change the key of target "%s", because the index on its old key is its replica identity',
                   draft.name),
            'Choose another identity first, with ALTER TABLE ... REPLICA IDENTITY.',
            format('Index %s would have to go, and subscribers could no longer follow updates.',
                   scd2_engine.qualified(index.indexrelid)));
    ELSIF FOUND THEN
        EXECUTE format('DROP INDEX %s', index.indexrelid::regclass);
    END IF;

    IF NOT draft.is_empty THEN
        RAISE WARNING 'the rows of target "%" were chained by its old key', draft.name
            USING DETAIL = 'They stay as they are, and an open one stays open until a run meets it under the new key.',
                  HINT = 'Chain them anew with full_refresh => true, or correct them by hand and call scd2.verify.';
    END IF;
END $$;

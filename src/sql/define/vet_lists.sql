-- Refuses lists of columns that a run would accept, but that cannot be what was meant.
CREATE FUNCTION scd2_engine.vet_lists(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rules    CONSTANT text[] := '{check_cols,ignore_cols,overwrite_cols,update_cols}'::text[];
    source   scd2_engine.source_outline := draft.source;
    mentions jsonb := source.mentions;
BEGIN
    PERFORM scd2_engine.fail('too_many_columns', format('key has %s columns', cardinality(source.key)),
                             'An index has room for 31 and valid_from. Join some in a view.')
    WHERE cardinality(source.key) > 31;

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('column "%s" is in both %s and %s', name, one.option, other.option),
                             'A column follows one rule. Take it off one of the lists.')
    FROM unnest(rules) WITH ORDINALITY one (option, place), unnest(rules) WITH ORDINALITY other (option, place),
         unnest(source.names) name
    WHERE one.place < other.place AND mentions -> one.option ? name AND mentions -> other.option ? name
      AND (draft.state #> '{settled,both_lists}' ? name) IS NOT TRUE;

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('%s names column "%s", which %s uses', list, name, other.option),
                             'A version must keep its own value there. '
                             'Give the column a second name in a view, and list that.')
    FROM unnest('{overwrite_cols,update_cols}'::text[]) list, unnest(source.names) name,
         LATERAL (SELECT option FROM unnest('{key,updated_at,sequence_by,order_by,deleted_when,
                                              truncated_when,first_valid_from}'::text[]) option
                  WHERE mentions -> option ? name LIMIT 1) other
    WHERE mentions -> list ? name;

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('partial_cols names column "%s", which sequence_by uses', name),
                             'A version must keep its own value there. Take the column off partial_cols.')
    FROM unnest(source.partial) name WHERE mentions -> 'sequence_by' ? name;

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('partial_cols names column "%s", which is in the key', name),
                             'Every source row must have its whole key.')
    FROM unnest(source.partial) name WHERE name = ANY (source.key);

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('partial column "%s" is not tracked, so a value for it could be lost', name),
                             'Add it to check_cols, update_cols or overwrite_cols, or leave it out of partial_cols.')
    FROM unnest(source.partial) name
    WHERE draft.options ? 'check_cols' AND name <> ALL (source.tracked)
      AND (mentions -> 'overwrite_cols' ? name OR mentions -> 'update_cols' ? name) IS NOT TRUE;

    PERFORM scd2_engine.fail('invalid_parameter_value',
                             format('delete_scope names column "%s", which is not in the key', name),
                             format('Choose among %s, or add it to key.', scd2_engine.name_list(source.key)))
    FROM jsonb_array_elements_text(mentions -> 'delete_scope') name WHERE name <> ALL (source.key);
END $$;

-- Refuses to clear a column that a history needs.
CREATE FUNCTION scd2_engine.require_erasable(target regclass, columns text[]) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    def  record := scd2_engine.take_turn(target);
    name text;
BEGIN
    FOREACH name IN ARRAY columns LOOP
        IF name = ANY ((scd2.stored_form(target)).key)
           OR name = scd2_engine.read_name(def.options ->> 'updated_at',
                                           scd2_engine.columns_of(target) || def.source_columns)
           OR name IN (SELECT r.value FROM jsonb_each_text(def.roles) r)
        THEN
            RAISE EXCEPTION 'column "%" cannot be erased, because it places the versions of target %', name, target
                USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave out columns, to erase the keys altogether.';
        END IF;
    END LOOP;
END $$;

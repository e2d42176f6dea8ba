CREATE EVENT TRIGGER scd2_forget_dropped ON sql_drop EXECUTE FUNCTION scd2_engine.forget_dropped();
ALTER EVENT TRIGGER scd2_forget_dropped ENABLE ALWAYS;

COMMENT ON EVENT TRIGGER scd2_forget_dropped IS 'drops the definition and the journal of a dropped target';

CREATE FUNCTION scd2.stored_form(
    target regclass,
    alias text DEFAULT NULL,
    OUT key text[],
    OUT tracked text[],
    OUT time_type regtype,
    OUT time_zone text,
    OUT valid_from text,
    OUT valid_to text,
    OUT event_at text,
    OUT is_open text,
    OUT is_marker text,
    OUT ends_after text
)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scd2_stored_form';

COMMENT ON FUNCTION scd2.stored_form IS 'how to read the rows of a target, as SQL expressions';

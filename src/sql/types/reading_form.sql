-- How to read a target or a timeline: the fields of scd2.stored_form, as SQL over a row named "source".
CREATE TYPE scd2_engine.reading_form AS (
    key        text[],
    tracked    text[],
    time_type  regtype,
    time_zone  text,
    valid_from text,
    valid_to   text,
    event_at   text,
    is_open    text,
    is_marker  text,
    ends_after text
);

COMMENT ON TYPE scd2_engine.reading_form IS 'internal: how to read a target or a timeline';

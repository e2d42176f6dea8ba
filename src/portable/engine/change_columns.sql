-- The columns in which changes leave the statement that computes them, each joined to its type by "glue":
-- a space declares them, and :: casts them.
CREATE FUNCTION scd2_engine.change_columns(job scd2_engine.job, glue text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job, replace($sql${columns|@::@type}, {old|@::@type}, kind::text, number::bigint,
        at::{clock}, starts::{clock}, until::{clock}, gone::boolean, is_source::boolean$sql$, '::', glue));
END $$;

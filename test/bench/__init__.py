"""The benchmark: scd2 beside the SQL that one would write without it."""

CREATE SCHEMA scd2_engine;

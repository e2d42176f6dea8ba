UPDATE scd2.targets SET options = scd2_engine.with_origins(options);

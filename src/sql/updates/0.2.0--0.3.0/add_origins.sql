UPDATE scd2.targets
SET options = scd2_engine.with_earlier_prune(scd2_engine.with_origins(options), target,
                                             ARRAY(SELECT t.target FROM scd2.targets t));

-- A cache for the exact catch-up; see slices/page_digests.c. It is neither logged nor dumped, and row security
-- without a policy hides it from all but its owner.
CREATE UNLOGGED TABLE scd2_engine.page_digests (
    target  regclass PRIMARY KEY REFERENCES scd2.targets ON DELETE CASCADE,
    digests bytea NOT NULL
);
ALTER TABLE scd2_engine.page_digests ALTER digests SET STORAGE EXTERNAL, ENABLE ROW LEVEL SECURITY;

-- Most of a large state is sums of hashes, which do not compress, and every run writes it.
ALTER TABLE scd2.targets ALTER state SET STORAGE EXTERNAL;

COMMENT ON TABLE scd2_engine.page_digests IS 'internal: lets a catch-up skip source pages that have not changed';

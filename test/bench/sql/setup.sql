-- What the files in data/ build on. Their rows are the same on every run; :scale = 1 is the
-- standard size.

CREATE SCHEMA bench;
CREATE EXTENSION pg_prewarm SCHEMA bench;
CREATE TABLE bench.scale AS SELECT :scale::float8;

-- The fixtures that have been made.
CREATE TABLE bench.kept (name text);

-- A size, given for scale 1.
CREATE FUNCTION bench.scaled(size bigint) RETURNS int
IMMUTABLE PARALLEL SAFE
RETURN greatest(size * :scale, 2);

-- A repeatable number in [0, 1) for a row number and a salt.
CREATE FUNCTION bench.unit(n bigint, salt bigint) RETURNS float8
IMMUTABLE PARALLEL SAFE
RETURN (hashint8extended(n, salt) & 9007199254740991)::float8 / 9007199254740992;

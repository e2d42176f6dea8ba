"""The SQL that creates a definition's sources, and the targets that it adopts."""

from psycopg import sql

from property.model import COLUMNS, Definition

SOURCES = ("sample.source_0", "sample.source_1")
TARGET = "sample.target"

IDENTITY = "sk int GENERATED ALWAYS AS IDENTITY"
HASH_PARTITIONS = """PARTITION BY HASH (id);
        CREATE TABLE sample.p0 PARTITION OF sample.target FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE sample.p1 PARTITION OF sample.target FOR VALUES WITH (MODULUS 2, REMAINDER 1)
        """
RANGE_PARTITIONS = """
        CREATE TABLE sample.p0 PARTITION OF sample.target FOR VALUES FROM (MINVALUE) TO ({split});
        CREATE TABLE sample.p1 PARTITION OF sample.target DEFAULT"""

# Tables to adopt.
TARGETS = {
    "plain": "CREATE TABLE sample.target ({columns})",
    "trigger": """CREATE TABLE sample.target ({columns}, touched timestamptz);
        CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON sample.target
            FOR EACH ROW EXECUTE FUNCTION public.stamp()""",
    "identity": f"""CREATE TABLE sample.target ({IDENTITY} PRIMARY KEY, {{columns}},
        origin text NOT NULL DEFAULT 'feed', twice numeric GENERATED ALWAYS AS (2 * v) STORED)""",
    # hash_array follows the equality of any element type, but hashes NULL and 0 alike.
    "no overlaps": """CREATE TABLE sample.target ({columns},
        EXCLUDE USING gist (coalesce(id, -1) WITH =, hash_array(ARRAY[part]) WITH =,
                            num_nulls(part) WITH =, {range_type}(valid_from, valid_to) WITH &&))""",
    # Deleting a row moves those that point to it, in the middle of a run.
    "referenced": f"""CREATE TABLE sample.target ({IDENTITY} PRIMARY KEY, {{columns}},
        successor int REFERENCES sample.target ON DELETE SET NULL)""",
    "by key": "CREATE TABLE sample.target ({columns}) " + HASH_PARTITIONS,
    **{
        f"by {column}": f"CREATE TABLE sample.target ({{columns}}) PARTITION BY RANGE ({column});"
        + RANGE_PARTITIONS
        for column in ("valid_from", "valid_to")
    },
    "by valid_to, with identity": f"CREATE TABLE sample.target ({IDENTITY}, {{columns}})"
    f" PARTITION BY RANGE (valid_to); {RANGE_PARTITIONS}",
}
WITH_SURROGATE = [name for name, statement in TARGETS.items() if IDENTITY in statement]
RANGE_TYPES = {"timestamptz": "tstzrange", "timestamp": "tsrange", "date": "daterange"}

LINK_SUCCESSORS = f"""UPDATE {TARGET} t SET successor = (
    SELECT sk FROM {TARGET} n WHERE (n.id, n.part) IS NOT DISTINCT FROM (t.id, t.part)
    AND n.valid_from > t.valid_from ORDER BY n.valid_from LIMIT 1)"""

# What a database must have for a script that holds the word.
NEEDS = {
    "citext": "CREATE EXTENSION IF NOT EXISTS citext;",
    "gist": "CREATE EXTENSION IF NOT EXISTS btree_gist;",
    "caseless": """DO $$ BEGIN
    CREATE COLLATION IF NOT EXISTS public.caseless
        (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;""",
    "public.stamp": """CREATE OR REPLACE FUNCTION public.stamp() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.touched := clock_timestamp(); RETURN NEW; END';""",
}
PREPARE = "\n".join(NEEDS.values())


def literal(value: object) -> str:
    return sql.Literal(value).as_string().strip()


def time_columns(d: Definition) -> dict[str, str]:
    return {"at": d.time_type, "until": d.time_type, "born": d.validity_type}


def not_stored(d: Definition) -> list[str]:
    """The bounds of a period become valid_from and valid_to, and nothing else."""
    return ["at", "until"] if d.strategy == "periods" else []


def _columns(d: Definition, key_type: str) -> dict[str, str]:
    types = {"id": "int", "v": "numeric", "part": key_type, "seq": "int", "gone": "boolean"}
    types |= {"loaded": "timestamptz", **time_columns(d)}
    return {column: types.get(column, "text") for column in COLUMNS}


def _listed(columns: dict[str, str]) -> str:
    return ", ".join(f"{name} {type_name}" for name, type_name in columns.items())


def source(d: Definition, name: str) -> str:
    statement = f"CREATE TABLE {name} ({_listed(_columns(d, d.source_key_type or d.key_type))})"
    return statement + f"; CREATE INDEX ON {name} (at)" * (d.source == "indexed")


def target(d: Definition) -> str:
    time_type = d.validity_type
    flag = "smallint" if d.integer_flags else "varchar(3)" if d.flag_values else "boolean"
    types = {"is_current": flag, "is_deleted": flag, "version_number": "int", "scd_id": "text"}
    types["written_at"] = "timestamptz"
    roles = ["valid_from", "valid_to", *["is_deleted"] * d.has_markers, *d.roles]
    columns = {c: t for c, t in _columns(d, d.key_type).items() if c not in not_stored(d)}
    return TARGETS[d.target].format(
        columns=_listed(columns | {role: types.get(role, time_type) for role in roles}),
        range_type=RANGE_TYPES[time_type],
        split=literal(d.calendar.value(d.around, time_type)),
    )

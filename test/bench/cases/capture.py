"""What capture costs an application's updates, and what draining its queue costs."""

from bench.model import PORTABLE, TODAY, Case, Side

ROWS = "(SELECT (200000 * scale)::int FROM bench.scale s (scale))"
TABLE = [
    "DROP TABLE IF EXISTS run.live_history, run.live, run.live_log CASCADE",
    f"""CREATE TABLE run.live AS SELECT id, md5(id::text) AS name, 0 AS n, now() AS seen
        FROM generate_series(1, {ROWS}) id""",
    "ALTER TABLE run.live ADD PRIMARY KEY (id)",
]
MERGE = "CALL scd2.merge('run.live_history')"
CAPTURE = [
    "SELECT scd2.define('run.live_history', source => 'run.live', strategy => 'capture')",
    MERGE,
]
USUAL_TRIGGER = [
    """CREATE TABLE run.live_history AS
       SELECT *, session_user::text AS changed_by, now() AS valid_from,
              NULL::timestamptz AS valid_to
       FROM run.live""",
    "CREATE INDEX ON run.live_history (id, valid_from)",
    """CREATE OR REPLACE FUNCTION run.keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN
           UPDATE run.live_history SET valid_to = now() WHERE id = OLD.id AND valid_to IS NULL;
           INSERT INTO run.live_history VALUES (NEW.*, session_user, now(), NULL);
           RETURN NULL;
       END $$""",
    "CREATE TRIGGER keep AFTER UPDATE ON run.live FOR EACH ROW EXECUTE FUNCTION run.keep_history()",
]

BULK = "UPDATE run.live SET n = n + 1"
SINGLY = f"""DO $$ BEGIN FOR i IN 1 .. {ROWS} / 10 LOOP
                 EXECUTE format('UPDATE run.live SET n = n + 1 WHERE id = %s', i * 10);
             END LOOP; END $$"""


def updating(how: str, work: str, changes: str, goal: float, portable_goal: float) -> list[Case]:
    bare = Side(
        role="small",
        prepare=[*TABLE, "ANALYZE run.live"],
        run=[work],
        result="SELECT max(n) FROM run.live",
        expected="SELECT 1",
    )
    queued = "SELECT count(*) FROM run.live_history__queue"
    stored = "SELECT count(valid_to) FROM run.live_history"
    return [
        Case(
            f"Updates {how}, without and with {name}",
            [
                bare,
                Side(
                    role="large",
                    edition=edition,
                    prepare=[*TABLE, *steps, "ANALYZE run.live, run.live_history"],
                    run=[work],
                    result=result,
                    expected=f"SELECT {changes}",
                    goal=limit,
                ),
            ],
        )
        for name, edition, steps, result, limit in [
            ("capture", TODAY, CAPTURE, queued, goal),
            ("capture in the portable edition", PORTABLE, CAPTURE, queued, portable_goal),
            ("a usual history trigger in place of capture", TODAY, USUAL_TRIGGER, stored, None),
        ]
    ]


def merging(role: str, *prepare: str) -> Side:
    return Side(
        role=role,
        prepare=[*TABLE, *prepare, "ANALYZE run.live_history"],
        run=[MERGE],
        result="SELECT count(valid_to) FROM run.live_history",
        expected=f"SELECT {ROWS} * 5",
        goal=1.5,
        max_megabytes=64,
    )


LOGGED = "SELECT *, session_user::text AS changed_by, clock_timestamp() AS at FROM run.live"
LOG = [
    f"CREATE TABLE run.live_log AS {LOGGED}",
    """SELECT scd2.define('run.live_history', source => 'run.live_log', key => 'id',
                          updated_at => 'at', ignore_cols => 'changed_by')""",
    MERGE,
    *[BULK, f"INSERT INTO run.live_log {LOGGED}"] * 5,
]

CASES = [
    *updating("of single rows", SINGLY, f"{ROWS} / 10", 1.3, 1.7),
    *updating("in bulk", BULK, ROWS, 2.2, 4),
    Case(
        "A million changes, from a log and from the queue of capture",
        [merging("small", *LOG), merging("large", *CAPTURE, *[BULK] * 5)],
    ),
]

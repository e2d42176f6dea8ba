"""Questions of two histories with a million versions each: a timeline, changes and states.

The SQL is written for these tables: it knows that keys are never NULL, that accounts are never
deleted, and how an open version is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.data import table
from bench.histories import CONSTANT, LINEAR, portable
from bench.model import Case, Fixture, Side, fingerprint

# scd2 may take 1.2 times as long as the SQL.
GOAL = 1 / 1.2
START, END = "2025-04-01", "2025-07-01"
FOUND = "run.found"
KEYS = range(1, 700, 7)
# Of the side's own transaction, so the run must be one that is rolled back.
ROWS_READ = """
    SELECT format('It read %s rows of the histories by index, and %s by sequential scan.',
                  sum(idx_tup_fetch), sum(seq_tup_read))
    FROM pg_stat_xact_user_tables WHERE schemaname = 'run' AND relname ~ '^(account|customer)s_x'"""


def moment(key: str, n: str, steps: int) -> str:
    """A key's n-th event of `steps` in a year, at a random time within its step."""
    seconds = f"floor(({n} + bench.unit({key}, {n} + {steps})) * {360 * 86400 // steps})"
    return f"timestamptz '2025-01-01' + {seconds} * interval '1 second'"


@dataclass(frozen=True)
class Histories:
    """Accounts with five versions, and their customers with ten, at `times` the standard size."""

    times: int

    @property
    def accounts(self) -> str:
        return f"run.accounts_x{self.times}"

    @property
    def customers(self) -> str:
        return f"run.customers_x{self.times}"

    @property
    def account_log(self) -> Fixture:
        """One account in ten moves to another customer, and one in a hundred has an unknown one."""
        rows = f"""
            SELECT id AS account_id,
                   1 + floor(bench.unit(id, (id % 10 = 0 AND n > 2)::int)
                             * bench.scaled({101_000 * self.times}))::int AS customer_id,
                   'status ' || (id + 3 * n / 4) % 7 AS status, id % 500 + n AS credit,
                   {moment("id", "n", 5)} AS at
            FROM generate_series(0, 4) n,
                 generate_series(1, bench.scaled({200_000 * self.times})) id"""
        return table(f"bench.account_log_x{self.times}", rows)

    @property
    def customer_log(self) -> Fixture:
        """Half of the events change the city. One customer in ten is deleted, and comes back."""
        rows = f"""
            SELECT id AS customer_id, 'city ' || (id + n) / 2 % 5000 AS city, n AS tier,
                   id % 10 = 0 AND n = id / 10 % 9 + 1 AS gone, {moment("id", "n", 10)} AS at
            FROM generate_series(0, 9) n,
                 generate_series(1, bench.scaled({100_000 * self.times})) id"""
        return table(f"bench.customer_log_x{self.times}", rows)

    @property
    def stored(self) -> Fixture:
        def steps(target: str, log: Fixture, options: str) -> list[str]:
            return [
                f"""SELECT scd2.define('{target}', source => '{log.name}', updated_at => 'at',
                                       {options})""",
                f"CALL scd2.merge('{target}')",
                f"VACUUM (FREEZE, ANALYZE) {target}",
            ]

        customers = "key => 'customer_id', check_cols => 'city, tier', deleted_when => 'gone'"
        return Fixture(
            f"{self.accounts} and {self.customers}",
            [
                *steps(self.accounts, self.account_log, "key => 'account_id'"),
                *steps(self.customers, self.customer_log, customers),
            ],
            [self.account_log, self.customer_log],
        )

    @property
    def view(self) -> Fixture:
        name = f"run.timeline_x{self.times}"
        create = f"""SELECT scd2.create_timeline('{name}', '{self.accounts}, {self.customers}',
                                                 columns => 'status, city')"""
        return Fixture(name, [create], [self.stored])

    @property
    def timeline(self) -> Fixture:
        """The right answer, from the logs and by multiranges."""

        def periods(log: Fixture, key: str) -> str:
            return f"""(SELECT *, tstzrange(at, lead(at) OVER (PARTITION BY {key} ORDER BY at))
                                  AS valid FROM {log.name})"""

        rows = f"""
            WITH a AS {periods(self.account_log, "account_id")},
            known AS (
                SELECT account_id, status, city, range_agg(a.valid * c.valid) AS valid
                FROM a JOIN {periods(self.customer_log, "customer_id")} c USING (customer_id)
                WHERE a.valid && c.valid AND NOT gone GROUP BY account_id, status, city
            ), unknown AS (
                SELECT account_id, status, NULL, whole - coalesce(part, '{{}}')
                FROM (SELECT account_id, status, range_agg(valid) whole FROM a GROUP BY 1, 2) w
                LEFT JOIN (SELECT account_id, status, range_agg(valid) part
                           FROM known GROUP BY 1, 2) p
                USING (account_id, status)
            )
            SELECT account_id, status, city, lower(piece) AS valid_from, upper(piece) AS valid_to
            FROM (TABLE known UNION ALL TABLE unknown) every, unnest(valid) piece"""
        needs = [self.account_log, self.customer_log]
        return table(f"bench.timeline_x{self.times}", rows, needs=needs)


ONE, TEN = Histories(1), Histories(10)
# The customers' events, each with its neighbours.
EVENTS = f"""(
    SELECT *, lead(at) OVER w AS next_at, lag(at) OVER w AS old_at, lag(city) OVER w AS old_city,
           coalesce(NOT lag(gone) OVER w, false) AS was_alive
    FROM {ONE.customer_log.name} WINDOW w AS (PARTITION BY customer_id ORDER BY at)) events"""


@dataclass(frozen=True)
class Question:
    """Queries for the rows that a condition on the key picks, which is {keys} or {key_filter}."""

    name: str
    key: str
    by_scd2: str
    by_sql: str
    # What is compared of their rows, and a query for the right values.
    columns: str
    answer: str
    needs: Sequence[Fixture]
    # What only scd2's query needs.
    view: Sequence[Fixture] = ()

    def side(self, role: str, keys: Sequence[int] = (), goal: float | None = None) -> Side:
        """Stores the rows of all keys, or asks for each of `keys` in turn."""
        query = self.by_sql if role == "sql" else self.by_scd2
        conditions = [f"{self.key} = {key}" for key in keys] or ["true"]
        first, *others = (
            query.format(keys=condition, key_filter=f"'{condition}'" if keys else "NULL")
            for condition in conditions
        )
        picked = f"{self.key} = ANY ('{{{','.join(map(str, keys))}}}')" if keys else "true"
        return Side(
            role=role,
            needs=[*self.needs, *(() if role == "sql" else self.view)],
            run=[f"CREATE TABLE {FOUND} AS {first}", *(f"INSERT INTO {FOUND} {q}" for q in others)],
            rollback=True,
            result=fingerprint(f"SELECT {self.columns} FROM {FOUND}"),
            expected=fingerprint(self.answer.format(keys=picked)),
            note=ROWS_READ if keys and role != "sql" else "",
            goal=goal,
        )

    def cases(self) -> list[Case]:
        whole, singly = self.side("scd2", goal=GOAL), self.side("scd2", KEYS)
        return [
            Case(self.name, [whole, portable(whole), self.side("sql")]),
            Case(f"{self.name}, 100 single keys", [singly, self.side("sql", KEYS)]),
        ]


def timeline(histories: Histories) -> Question:
    # The customers are fused by city, and their gaps filled, before the join. Accounts have no
    # gaps, so each piece that changes something lasts until the next.
    by_sql = f"""
        WITH marked AS (
            SELECT customer_id, city, valid_from, lag(city) OVER w AS city_before,
                   lag(valid_to, 1, '-infinity') OVER w AS end_before,
                   last_value(valid_to) OVER w AS final_end
            FROM {histories.customers}
            WHERE {{key_filter}} IS NULL OR customer_id = ANY (
                ARRAY(SELECT customer_id FROM {histories.accounts} WHERE {{keys}}))
            WINDOW w AS (PARTITION BY customer_id ORDER BY valid_from
                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ), fused AS (
            SELECT *, lead(end_before) OVER (PARTITION BY customer_id ORDER BY valid_from) AS ends
            FROM marked WHERE end_before < valid_from OR city IS DISTINCT FROM city_before
        ), filled (customer_id, city, valid_from, valid_to) AS (
            SELECT customer_id, city, valid_from, coalesce(ends, final_end, 'infinity') FROM fused
            UNION ALL
            SELECT customer_id, NULL, end_before, valid_from FROM fused
            WHERE end_before < valid_from
            UNION ALL
            SELECT customer_id, NULL, final_end, 'infinity' FROM fused
            WHERE ends IS NULL AND final_end IS NOT NULL
        ), pieces AS (
            SELECT account_id, status, city, greatest(a.valid_from, c.valid_from) AS valid_from
            FROM {histories.accounts} a
            LEFT JOIN filled c ON c.customer_id = a.customer_id AND c.valid_to > a.valid_from
                                  AND (c.valid_from < a.valid_to OR a.valid_to IS NULL)
            WHERE {{keys}}
        ), compared AS (
            SELECT *, (status, city) IS DISTINCT FROM (lag(status) OVER w, lag(city) OVER w) differs
            FROM pieces WINDOW w AS (PARTITION BY account_id ORDER BY valid_from)
        )
        SELECT account_id, status, city, valid_from,
               lead(valid_from) OVER (PARTITION BY account_id ORDER BY valid_from) AS valid_to
        FROM compared WHERE differs"""
    return Question(
        name="Timeline of two histories",
        key="account_id",
        by_scd2=f"SELECT * FROM {histories.view.name} WHERE {{keys}}",
        by_sql=by_sql,
        columns="*",
        answer=f"SELECT * FROM {histories.timeline.name} WHERE {{keys}}",
        needs=[histories.stored, histories.timeline],
        view=[histories.view],
    )


def changes(net: bool) -> Question:
    """Every event changes the tier, so no two versions of a customer are equal."""
    if net:
        old, new = f"valid_from < '{START}'", f"(valid_to >= '{END}' OR valid_to IS NULL)"
        adjacent = "true"
        deleted_at = f"""(SELECT max(valid_to) FROM {ONE.customers}
                          WHERE customer_id = o.customer_id AND valid_to < '{END}')"""
        steps = f"""(
            SELECT DISTINCT ON (customer_id) customer_id, gone, at, city,
                   first_value(was_alive) OVER w AS was_alive, first_value(old_at) OVER w AS old_at,
                   first_value(old_city) OVER w AS old_city
            FROM {EVENTS} WHERE at >= '{START}' AND at < '{END}'
            WINDOW w AS (PARTITION BY customer_id ORDER BY at) ORDER BY customer_id, at DESC) net"""
    else:
        old = new = "true"
        adjacent, deleted_at, steps = "n.valid_from = o.valid_to", "o.valid_to", EVENTS

    return Question(
        name="Net changes of a quarter" if net else "Changes of a quarter",
        key="customer_id",
        by_scd2=f"""SELECT * FROM scd2.changes(NULL::{ONE.customers}, '{START}', '{END}',
                                               key_filter => {{key_filter}}, net => {net})""",
        by_sql=f"""
            SELECT CASE WHEN o.customer_id IS NULL THEN 'insert'
                        WHEN n.customer_id IS NULL THEN 'delete' ELSE 'update' END AS action,
                   coalesce(n.valid_from, {deleted_at}) AS changed_at,
                   CASE WHEN o.customer_id = n.customer_id THEN array_remove(ARRAY[
                       CASE WHEN o.city IS DISTINCT FROM n.city THEN 'city' END,
                       CASE WHEN o.tier IS DISTINCT FROM n.tier THEN 'tier' END], NULL)
                   END AS changed,
                   o.version AS old_version, n.version AS new_version
            FROM (SELECT *, c AS version FROM {ONE.customers} c
                  WHERE valid_to >= '{START}' AND valid_to < '{END}' AND {old} AND {{keys}}) o
            FULL JOIN (SELECT *, c AS version FROM {ONE.customers} c
                       WHERE valid_from >= '{START}' AND valid_from < '{END}' AND {new}
                             AND {{keys}}) n
            ON n.customer_id = o.customer_id AND {adjacent}""",
        columns="""coalesce((old_version).customer_id, (new_version).customer_id), action,
                   changed_at, changed, (old_version).at, (new_version).at""",
        answer=f"""
            SELECT customer_id,
                   CASE WHEN gone THEN 'delete' WHEN was_alive THEN 'update' ELSE 'insert' END, at,
                   CASE WHEN gone OR NOT was_alive THEN NULL
                        WHEN city = old_city THEN ARRAY['tier'] ELSE ARRAY['city', 'tier'] END,
                   CASE WHEN was_alive THEN old_at END, CASE WHEN NOT gone THEN at END
            FROM {steps}
            WHERE at >= '{START}' AND at < '{END}' AND (was_alive OR NOT gone) AND {{keys}}""",
        needs=[ONE.stored],
    )


EDGES = "generate_series(timestamptz '2025-01-01', '2026-01-01', '1 month')"
STATES = Question(
    name="States at twelve months' ends",
    key="customer_id",
    by_scd2=f"""SELECT * FROM scd2.states(NULL::{ONE.customers}, '2025-01-01', '2026-01-01',
                                          grain => 'month', key_filter => {{key_filter}})""",
    # A version is in force at the end of each month from that of its start to the one before that
    # of its end. Finding those two by bisection is quicker than a join with the months.
    by_sql=f"""
        SELECT unnest(edges[greatest(width_bucket(valid_from, edges), 1)
                            :least(width_bucket(coalesce(valid_to, 'infinity'), edges) - 1, 12)])
                   AS bucket_start, c AS version
        FROM {ONE.customers} c, (SELECT ARRAY(SELECT {EDGES}) AS edges OFFSET 0) months
        WHERE {{keys}}""",
    columns="bucket_start, (version).customer_id, (version).city, (version).at",
    answer=f"""
        SELECT month, customer_id, city, at
        FROM {EVENTS}, (SELECT month, lead(month) OVER (ORDER BY month) AS next_month
                        FROM {EDGES} month) months
        WHERE NOT gone AND at < next_month AND (next_at < next_month) IS NOT TRUE AND {{keys}}""",
    needs=[ONE.stored],
)


def more_rows(name: str, keys: Sequence[int], goal: float) -> Case:
    return Case(name, [timeline(ONE).side("small", keys), timeline(TEN).side("large", keys, goal)])


CASES = [
    *timeline(ONE).cases(),
    *changes(net=False).cases(),
    *changes(net=True).cases(),
    *STATES.cases(),
    more_rows("Timeline of ten times the rows", (), LINEAR),
    more_rows("Timeline of 100 single keys, among ten times the rows", KEYS, CONSTANT),
]

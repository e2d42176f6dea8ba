"""Every object of the extension explains itself in psql."""

# Casts, array types and the row types of relations are listed nowhere with their comments.
MEMBERS = """
SELECT pg_describe_object(classid, objid, 0),
       EXISTS (SELECT FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0))
FROM pg_depend d
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scd2')
  AND classid <> 'pg_cast'::regclass
  AND NOT EXISTS (SELECT FROM pg_type t WHERE (t.tableoid, t.oid) = (classid, objid)
                                          AND (typrelid <> 0 OR typelem <> 0))
"""


def test_every_object_has_a_comment(db):
    has_comment = dict(db.execute(MEMBERS).fetchall())
    assert {"view scd2.status", "type scd2.instant"} <= has_comment.keys()
    assert [name for name, found in has_comment.items() if not found] == []

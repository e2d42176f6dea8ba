"""merge_all passes over no target in silence that its caller has the rights to."""

import pytest
from psycopg import errors

from support.ledger import value

COUNTS = "SELECT (SELECT count(*) FROM ann.h), (SELECT count(*) FROM bob.h)"


@pytest.mark.portable
def test_targets_of_another_role_are_named(shop, db):
    db.execute(f"GRANT {shop.bob.info.user} TO {shop.ann.info.user}")
    with pytest.raises(errors.InsufficientPrivilege, match=r"of other roles: bob\.h"):
        shop.ann.execute("CALL scd2.merge_all()")
    assert db.execute(COUNTS).fetchone() == (6, 0)
    shop.ann.execute("CALL scd2.merge_all('ann.%')")


@pytest.mark.both_editions
def test_own_only_leaves_them_to_their_owner(shop, db):
    db.execute(f"GRANT {shop.bob.info.user} TO {shop.ann.info.user}")
    shop.ann.execute("CALL scd2.merge_all(own_only => true)")
    assert db.execute(COUNTS).fetchone() == (6, 0)
    shop.bob.execute("CALL scd2.merge_all()")
    assert value(db, "SELECT count(*) FROM bob.h") == 6

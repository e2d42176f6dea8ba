"""The manual's script for daily files, given files as people save them."""

import re
import subprocess

import pytest

from support import ROOT

SECTION = (ROOT / "docs/sources.md").read_text().partition("## Daily files\n")[2]
SETUP, SCRIPT = re.findall(r"^```sql\n(.*?)^```", SECTION, re.S | re.M)[:2]

PLAIN = "sku,price\ntea,4\njam,7\ncafé,2\n"
FIRST = "jam 6 03-01 03-04, jam 7 03-04 , oil 9 03-01 03-04, tea 4 03-01 "
LOADED = "café 2 03-04 , " + FIRST
BLANK_LINES = {"'prices.csv'": """PROGRAM 'grep "[^[:space:]]" prices.csv'"""}
MISMATCH = "column name mismatch in header line"


def renamed(name):
    return {"(sku text": f"({name} text", "nonnulls(sku": f"nonnulls({name}"}


# The file, the error if there is one, and the manual's change to the script that gets past it.
FILES = {
    "crlf": (PLAIN.replace("\n", "\r\n"), None, None),
    "quoted header": (PLAIN.replace("sku,price", '"sku","price"'), None, None),
    "no final newline": (PLAIN.strip(), None, None),
    "commas": (PLAIN + ",\n,\n", None, None),
    "order": (
        "price,sku\n4,tea\n7,jam\n2,café\n",
        MISMATCH,
        {"price_file FROM": "price_file (price, sku) FROM"},
    ),
    "case": (PLAIN.replace("sku", "SKU"), MISMATCH, renamed('"SKU"')),
    "byte order mark": ("\ufeff" + PLAIN, MISMATCH, renamed(r'U&"\FEFFsku"')),
    "semicolons": (
        PLAIN.replace(",", ";"),
        "wrong number of fields in header line",
        {"FORMAT csv": "FORMAT csv, DELIMITER ';'"},
    ),
    "windows-1252": (PLAIN.encode("cp1252"), "invalid byte sequence", {"UTF8": "WIN1252"}),
    "blank last line": (PLAIN + "\n", "missing data for column", BLANK_LINES),
    "blank line": (PLAIN.replace("4\n", "4\n\n").replace("\n", "\r\n"), "line 3", BLANK_LINES),
    "no header": (PLAIN.partition("\n")[2], MISMATCH, None),
    "no key": (PLAIN + ",5\n", 'null value in column "sku"', None),
    "empty": ("", "header line", None),
    "header only": ("sku,price\n", "the file has no rows", None),
}


@pytest.mark.both_editions
def test_ways_to_save_a_file(db, dsn, tmp_path):
    def load(content, changes=None):
        """Runs the script, and returns its error."""
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "prices.csv").write_bytes(data)
        script = re.sub(r"stdin(.*\n)(?s:.*?)\\\.\n", r"'prices.csv'\1", SCRIPT)
        for old, new in (changes or {}).items():
            script = script.replace(old, new)
        result = subprocess.run(
            ["psql", "-Xq", dsn], input=script.encode(), cwd=tmp_path, capture_output=True
        )
        return result.stderr.decode(errors="replace") if result.returncode else None

    def stored():
        return db.execute("""
            SELECT string_agg(format('%s %s %s %s', sku, price, to_char(valid_from, 'MM-DD'),
                                     to_char(valid_to, 'MM-DD')), ', ' ORDER BY sku, valid_from),
                   (SELECT count(*) FROM price_dumps)
            FROM price_history""").fetchone()

    db.execute(SETUP)
    for name, (content, error, cure) in FILES.items():
        # Each file corrects an earlier one of its day, which must be gone, or else whole.
        assert load("sku,price\ntea,4\njam,7\n") is None
        assert stored() == (FIRST, 5), name
        if error:
            assert error in (load(content) or ""), name
            assert stored() == (FIRST, 5), name
        if cure or not error:
            assert load(content, cure) is None, name
            assert stored() == (LOADED, 6), name

    for _ in range(2):
        assert load(PLAIN) is None
        assert stored() == (LOADED, 6)

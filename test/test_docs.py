"""Every SQL example in the manual runs, and prints what the page shows after it.

With UPDATE_DOCS=1, the output blocks are rewritten instead. Read them before you commit.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(
    r"^```sql\n(?P<sql>.*?)^```\n(?:\n```output\n(?P<output>.*?)^```\n)?", re.S | re.M
)
SEPARATOR = "-- next example --"

# Their examples need dbt or Citus, and those suites run them.
ELSEWHERE = {"dbt.md", "scaling.md"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [
    page for page in PAGES if page.name not in ELSEWHERE and EXAMPLE.search(page.read_text())
]


def run_examples(dsn, examples):
    """What psql prints for each example, all in one session."""
    script = f"\\echo '{SEPARATOR}'\n".join(example["sql"] for example in examples)
    result = subprocess.run(
        ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", dsn],
        input=script,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    tidy = re.sub(r" +$", "", result.stdout, flags=re.M)
    return [output.strip("\n") + "\n" for output in tidy.split(SEPARATOR)]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples(page, dsn, db):
    text = page.read_text()
    examples = list(EXAMPLE.finditer(text))
    if any("CREATE EXTENSION scd2" in example["sql"] for example in examples):
        db.execute("DROP EXTENSION scd2")

    updated = text
    for example, output in reversed(list(zip(examples, run_examples(dsn, examples), strict=True))):
        if example["output"] is not None:
            updated = updated[: example.start("output")] + output + updated[example.end("output") :]

    if os.environ.get("UPDATE_DOCS"):
        page.write_text(updated)
    assert page.read_text() == updated


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

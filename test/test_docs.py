"""The manual is true: its examples run and print what it shows, and what it names exists.

With UPDATE_DOCS=1, the output blocks are rewritten instead. Read them before you commit.
"""

import os
import re
import subprocess
from unittest.mock import ANY

import pytest

from support import ROOT, run

EXAMPLE = re.compile(
    r"^```sql\n(?P<sql>.*?)^```\n(?:\n```output\n(?P<output>.*?)^```\n)?", re.S | re.M
)
SEPARATOR = "-- next example --"

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FOR_BOTH_EDITIONS = [
    "README.md",
    "docs/tutorial.md",
    "docs/sources.md",
    "docs/recipes.md",
    "docs/capture.md",
]


def examples_in(text):
    """The suites of dbt and Citus run the examples that need them."""
    text = text.partition("\n## Citus\n")[0]
    return [example for example in EXAMPLE.finditer(text) if "{{" not in example["sql"]]


RUNNABLE = [page for page in PAGES if examples_in(page.read_text())]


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


def with_real_output(text, dsn):
    """The page, with what its examples print in place of its output blocks."""
    examples = examples_in(text)
    for example, output in reversed(list(zip(examples, run_examples(dsn, examples), strict=True))):
        if example["output"] is None:
            assert "WARNING" not in output, "the page hides a warning"
        else:
            text = text[: example.start("output")] + output + text[example.end("output") :]
    return text


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples(page, dsn):
    updated = with_real_output(page.read_text(), dsn)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(updated)
    assert page.read_text() == updated


@pytest.mark.portable
@pytest.mark.parametrize("name", FOR_BOTH_EDITIONS)
def test_examples_on_the_portable_edition(name, dsn):
    text = (ROOT / name).read_text()
    reading = re.compile(r"\[.*\): \d+ read, ")  # Each engine reports its reading in its own way.
    assert reading.sub("", text) == reading.sub("", with_real_output(text, dsn))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def reference_section(start, end):
    return (ROOT / "docs/reference.md").read_text().partition(start)[2].partition(end)[0]


@pytest.mark.both_editions
def test_reference_lists_the_public_routines(dsn):
    """What psql shows for the schema is in the table of calls, and the reverse."""
    cells = re.findall(r"^\| (.*?) \|", reference_section("| --- |", "\n## "), re.M)
    calls = [cell for cell in cells if "(#views)" not in cell]
    listed = {name for cell in calls for name in re.findall(r"`(\w+)(?:\(\))?`", cell)}
    shown = run("psql", "-XAt", "-c", r"\df scd2.*", dsn)
    assert {line.split("|")[1] for line in shown.splitlines()} == listed


def documented_defaults(cell, strategies):
    """The default for each strategy, from a cell such as "`none`; `day` for `dumps`"."""
    if cell == "inferred":
        return ANY
    defaults = dict.fromkeys(strategies)
    for clause in cell.split("; "):
        value, _, only_for = clause.partition(" for ")
        value = value.strip("`")
        # These say that there is no default value.
        if value in ("", "NULL", "updated_at", "the key's columns") or value.startswith("required"):
            value = None
        defaults.update(dict.fromkeys(re.findall(r"`(\w+)`", only_for) or strategies, value))
    return defaults


def test_reference_agrees_with_the_table_of_options(db):
    (strategies,) = db.execute(
        "SELECT choices FROM scd2_engine.options() WHERE name = 'strategy'"
    ).fetchone()
    table = db.execute(
        """SELECT name, type, default_value, coalesce(defaults, '{}')
           FROM scd2_engine.options() WHERE kind <> 'setting'"""
    )
    # The reference gives no type for text, nor for a time, which is written as text.
    expected = [
        (
            name,
            "" if kind in ("text", "scd2.instant") else kind,
            {s: others.get(f"plain {s}", others.get(s, default)) for s in strategies},
        )
        for name, kind, default, others in table
    ]
    rows = re.findall(
        r"^\| `(\w+)`(?: `(\w+)`)?(?: †)? \|(.*?)\|",
        reference_section("\n## define\n", "\n### Changing a definition\n"),
        re.M,
    )
    documented = [
        (name, kind, documented_defaults(cell.strip(), strategies)) for name, kind, cell in rows
    ]
    assert sorted(documented) == sorted(expected)


def test_quoted_messages_are_real():
    """Each stretch of a message in errors.md, between its "…", is in the source."""
    files = [*(ROOT / "src").rglob("*.c"), *(ROOT / "src").rglob("*.sql")]
    files += (ROOT / "dbt/macros").rglob("*.sql")
    source = re.sub(r'"\s+"|\\(?=")', "", "".join(file.read_text() for file in files))
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/errors.md").read_text(), re.M)
    messages = [message for cell in cells for message in re.findall("`(.*?)`", cell)]
    assert messages
    assert [m for m in messages if any(part.strip() not in source for part in m.split("…"))] == []

"""The manual says what the code does."""

import re
import shlex
from pathlib import Path

from docs.generate_reference import TABLES, TODO, regenerated
from guardian_ros.cli.main import main
from guardian_ros.core.verdict import CATEGORIES, FAILURE_KINDS

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))}
REFERENCE = "\n".join(text for page, text in PAGES.items() if page.parent.name == "reference")


def test_the_generated_tables_are_current():
    assert [title for title in TABLES if f"<!-- generated -->\n| {title} |" not in REFERENCE] == []
    assert regenerated(REFERENCE) == REFERENCE, "Run: ./run python docs/generate_reference.py"
    assert TODO not in REFERENCE


def test_every_category_and_kind_of_failure_is_named():
    manual = "\n".join(PAGES.values())
    assert [name for name in (*CATEGORIES, *FAILURE_KINDS) if f"`{name}`" not in manual] == []


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_every_path_that_the_architecture_names_exists():
    named = re.findall(r"`(\w+/[\w/]+(?:\.py)?)`", PAGES[ROOT / "docs/architecture.md"])
    homes = (ROOT, ROOT / "guardian_ros")
    assert len(named) > 10
    assert [name for name in named if not any((home / name).exists() for home in homes)] == []


def test_every_guardian_command_in_the_manual_is_accepted(monkeypatch):
    manual = "\n".join(PAGES.values()).replace("\\\n", "")
    lines = re.findall(r"^(?:\./run |\$ )?guardian (.*)", manual, re.MULTILINE)
    assert len(lines) > 30
    for words in (shlex.split(line, comments=True) for line in lines):
        monkeypatch.setattr(f"guardian_ros.cli.{words[0].replace('-', '_')}.run", lambda args: 0)
        assert main(words) == 0

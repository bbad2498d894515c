"""The manual's links lead somewhere, and every page can be found."""

import re
from collections import Counter
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """GitHub's anchors for the headings of a page. It numbers those that repeat."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}


def links(page):
    """The file and the anchor of each relative link or image."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path if path else page).resolve(), anchor


def linked_files(page):
    return {file for file, _ in links(page)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_each_link_resolves(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_each_page_for_users():
    assert {page.resolve() for page in REPOSITORY.glob("docs/*.md")} <= linked_files(REPOSITORY / "README.md")


def test_each_page_is_linked_from_another():
    linked = {file for page in PAGES for file in linked_files(page) if file != page.resolve()}
    assert {page.resolve() for page in REPOSITORY.glob("docs/**/*.md")} <= linked


def test_the_testing_page_names_the_pinned_agents():
    pins = (REPOSITORY / "tests/agents.txt").read_text() + (REPOSITORY / "tests/node-agents.txt").read_text()
    versions = re.findall(r"[=@]([\d.]+)$", pins, re.MULTILINE)
    assert versions
    assert [one for one in versions if one not in (REPOSITORY / "docs/dev/testing.md").read_text()] == []

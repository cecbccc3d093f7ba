"""Every link, anchor and path that the manual names exists."""

import re

import pytest
from manual import EXTENDING, PAGES, ROOT, read


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.M | re.S)


def anchors(path):
    """Those of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link: its text, the file that it leads to, and its anchor."""
    without_code = re.sub(r"`[^`]*`", "", prose(ROOT / page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", without_code):
        path, _, anchor = link.partition("#")
        yield link, ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_paths_exist(page):
    folders = "playground|tests|docs|benchmarks|extension"
    text = prose(ROOT / page) if page == EXTENDING else read(page)
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.*-]*(?<!\.)", text)
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@pytest.mark.parametrize("page", [p for p in PAGES if re.search("architecture|contributing", p)])
def test_shortened_paths_exist(page):
    files = [path.as_posix() for path in ROOT.glob("playground/**/*")]
    named = re.findall(r"`([\w/]+\.(?:py|wgsl))`", prose(ROOT / page))
    shortened = [name for name in named if not (ROOT / name).exists()]
    assert [name for name in shortened if not any(f.endswith(f"/{name}") for f in files)] == []


def test_the_source_names_only_pages_that_exist():
    files = [*ROOT.glob("playground/**/*.py"), *ROOT.glob("notebooks/**/*.ipynb")]
    named = {n for file in files for n in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and named <= set(PAGES)

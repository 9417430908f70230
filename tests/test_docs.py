"""The manual runs, its links lead somewhere, and it covers every public name."""

import doctest
import importlib
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import pytest

import skuda

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
MODULES = [skuda] + [
    importlib.import_module(f"skuda.{path.parent.name}")
    for path in sorted(ROOT.glob("skuda/[a-z]*/__init__.py"))
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
}


def read(page):
    return page.read_text(encoding="utf-8")


def python_blocks(page):
    """Return each block, padded so that a traceback gives its line in the page."""
    text = read(page)
    return [
        "\n" * text.count("\n", 0, block.start(2)) + block[2]
        for block in FENCED.finditer(text)
        if block[1] == "python"
    ]


def prose(page):
    return FENCED.sub("", read(page))


def links(page):
    """Return the file and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "code", prose(page)))
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment)
        for url in map(urlsplit, targets)
        if not url.scheme
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages_with(find):
    pages = [page for page in PAGES if find(page)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with(python_blocks)
def test_the_code_of_a_page_runs_in_order(page, monkeypatch, tmp_path, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    request.addfinalizer(lambda: plt.close("all"))
    variables = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, page, "exec"), variables)


@pages_with(links)
def test_relative_links_resolve(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]
    assert not broken


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_uses_it(name):
    examples = doctest.DocTestParser().get_examples(PUBLIC[name].__doc__ or "")
    uses = [example.source for example in examples if not example.source.startswith("from ")]
    assert name.rpartition(".")[2] in "".join(uses)


@pytest.mark.parametrize("name", skuda.__all__)
def test_the_example_of_a_main_estimator_runs(name):
    """`--doctest-modules` misses these: they are loaded lazily, and named after the package."""
    test = doctest.DocTestParser().get_doctest(getattr(skuda, name).__doc__, {}, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0


def test_the_api_page_lists_exactly_the_public_names():
    listed = []
    for section in read(ROOT / "docs/api.md").split("currentmodule:: ")[1:]:
        names = re.findall(r"^   (\w+)$", section, re.MULTILINE)
        listed += [f"{section.split()[0]}.{name}" for name in names]
    assert sorted(listed) == sorted(PUBLIC)

"""What nbconvert's sanitised HTML keeps of our outputs, and of what only looks like them."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from sample_reports import HOSTILE, hostile_report
from traitlets.config import Config

from playground.ui.export import configure
from playground.ui.views.markup import output
from playground.ui.views.widget.outputs import mimebundle

pytestmark = pytest.mark.slow


def exported(page, config):
    shown = nbformat.v4.new_output("display_data", {"text/html": page})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[shown])])
    text, _ = HTMLExporter(config, sanitize_html=True).from_notebook_node(notebook)
    return BeautifulSoup(text, "html.parser").select_one(".jp-RenderedHTML")


@pytest.fixture
def config():
    configure(config := Config())
    return config


def test_a_report_loses_nothing_and_its_names_stay_text(config):
    page = mimebundle(hostile_report())[0]["text/html"]

    def parts(root):
        elements = [
            (each.name, each.get("src"), re.findall(r"[^;:\s]+", each.get("style", "")))
            for each in root.find_all()
        ]
        return root.text.strip(), elements

    assert HOSTILE in exported(page, config).text
    assert parts(exported(page, config)) == parts(BeautifulSoup(page, "html.parser"))


def test_the_export_stays_sanitised(config):
    active = """<script>go()</script><style>b {}</style><iframe></iframe><svg onload="go()"></svg>
        <img src="https://example.invalid/a.png" onerror="go()"><img src="//example.invalid/a.png">
        <a href="javascript:go()">a</a><a href="data:text/html,a">b</a>
        <div style="background:url(a.png)"></div><div style="position:fixed"></div>"""
    kept = exported(output(active), config).div.find_all()
    assert [each.name for each in kept] == ["img", "img", "a", "a", "div", "div"]
    assert {name for each in kept for name, value in each.attrs.items() if value} == {"alt"}


def test_other_notebooks_and_the_users_preprocessors_are_left_alone():
    seen = []
    config = Config({"Exporter": {"preprocessors": [lambda *both: seen.append(1) or both]}})
    configure(config)
    page = '<p style="color:red">theirs</p>'
    assert exported(page, config) == exported(page, Config())
    assert seen == [1]


def test_an_export_without_this_package_shows_the_verdicts_and_no_markup():
    shown = exported(mimebundle(hostile_report())[0]["text/html"], Config())
    for hidden in shown.select(".hidden"):
        hidden.decompose()
    assert "✕ fail" in shown.text
    assert "<" not in shown.text.replace(HOSTILE, "")

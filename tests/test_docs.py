"""The reference is complete and up to date, and links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from dlbench.core import docstrings, parameters
from dlbench.plugin import registry

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"


def test_every_built_in_plugin_and_parameter_has_a_meaning():
    for cls in registry.built_in().plugins.values():
        assert docstrings.summary(cls), cls
        assert set(parameters.names(cls)) <= docstrings.of_attributes(cls).keys(), cls


def test_the_reference_is_what_the_docstrings_give():
    for name, text in runpy.run_path(str(REFERENCE / "generate.py"))["pages"]().items():
        assert (REFERENCE / name).read_text("utf-8") == text, "run docs/reference/generate.py"
        assert re.findall(r"### (.*)\n\n(?:`[^`]*`\n\n)?#", text) == [], "these have no docstring"


def test_the_example_of_every_shape_runs():
    page = (ROOT / "docs" / "shapes.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert names["dlbench"].denoise(names["cube"], 0.1, channel_axis=-1).std() < 0.02


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda x: x.name
)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]

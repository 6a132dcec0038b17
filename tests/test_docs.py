"""The manual's examples run, and its links lead somewhere."""

import importlib
import inspect
import re
import shlex
from pathlib import Path

import pytest

from tomobench.protocols import load_protocol

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
WALK_THROUGHS = ["first-run.md", "safety.md", "replay.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, request):
    names = {"__name__": page.stem}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    for test in (value for name, value in names.items() if name.startswith("test_")):
        test(*map(request.getfixturevalue, inspect.signature(test).parameters))


@pytest.mark.parametrize("name", WALK_THROUGHS)
def test_command_examples_run(name, cli):
    for line in "".join(blocks(ROOT / "docs" / name, "sh")).splitlines():
        outcome = cli(*shlex.split(line)[1:])
        assert outcome.status == 0, (line, outcome.err)


def test_the_example_protocol_is_valid(tmp_path):
    (tmp_path / "example.toml").write_text(blocks(ROOT / "docs" / "protocols.md", "toml")[0])
    assert len(load_protocol("example.toml").series["dbt"].view_angles_deg) == 9


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("folder", ["core", "protocols", "acquisition", "analysis", "simulators", "studies", "app"])
def test_every_public_name_is_a_class_or_a_function(folder):
    package = importlib.import_module(f"tomobench.{folder}")
    assert [name for name in package.__all__ if not callable(getattr(package, name))] == []

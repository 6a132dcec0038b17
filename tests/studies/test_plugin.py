"""A lab's own package and tests, in a pytest of their own."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tomobench.acquisition import load_bench

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-driver.md"


def declare_entry_points(folder):
    """What installing the package would leave, without touching this environment."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    (installed := folder / "lab_plate-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    groups = project["entry-points"].items()
    lines = [f"[{group}]\n{name} = {target}\n" for group, points in groups for name, target in points.items()]
    (installed / "entry_points.txt").write_text("".join(lines))


def test_the_manuals_driver_package_passes_its_own_tests(tmp_path):
    for name, text in re.findall(
        r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE
    ):
        (tmp_path / name).write_text(text)
    declare_entry_points(tmp_path)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "tomobench.studies.pytest_plugin",
        f"--basetemp={tmp_path / 'runs'}",
    ]
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=alone, capture_output=True, text=True, timeout=300)
    assert "2 passed" in done.stdout, done.stdout + done.stderr


def test_the_fixtures_open_no_address_of_a_real_bench(run_simulated, simulated_bench, tiny, tmp_path):
    real = load_bench("sim-park2010", {"stage.address": str(tmp_path / "no such port")})
    real = real.model_copy(update={"simulation": None, "phantoms": {}})
    assert not real.is_simulated
    assert run_simulated("park2010-modality", real, overrides=tiny).complete
    assert simulated_bench(real).driver("stage").identity.endswith("SIMULATED")

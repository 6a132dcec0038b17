"""The manual names every driver and key, and its device tables load."""

import re
import tomllib
from pathlib import Path

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.catalogue import ROLES, driver_class, driver_names

DOCS = Path(__file__).parents[3] / "docs"
PAGES = {
    name: (DOCS / f"{name}.md").read_text("utf-8") for name in ("drivers", "generators", "detectors", "manual-devices")
}


@pytest.mark.parametrize("role", ROLES)
def test_every_driver_and_key_is_described(role):
    for name in driver_names(role):
        assert f"`{name}`" in PAGES["drivers"]
        keys = driver_class(role, name).settings_type.model_fields
        assert [key for key in keys if not any(f"`{key}`" in page for page in PAGES.values())] == []


@pytest.mark.parametrize("page", ["drivers", "generators", "manual-devices"])
def test_the_examples_load(page):
    for block in re.findall(r"^```toml\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE):
        tables = tomllib.loads(block)
        devices = load_bench("sim-park2010", tables).devices
        assert all(devices[role].driver == table["driver"] for role, table in tables.items())

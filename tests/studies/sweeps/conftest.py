import pytest

SMALL = """
protocol = "park2010-modality"
bench = "sim-park2010"
series = "dbt"
equal_dose = { air_kerma_mr = 33 }

[hotelling]
diameters_mm = [1, 2]
stirs = 6
field_mm = 20
region_mm = 3

[fixed]
stirs = 3
darks = 2
flats = 2
crop = { rows = 96, columns = 96 }
"""


@pytest.fixture(scope="session")
def sweep_file(tmp_path_factory):
    """`sweep_file(text)`: a quick sweep on Park's bench, changed by `text`."""

    def write(text):
        folder = tmp_path_factory.mktemp("sweep")
        (folder / "small.toml").write_text(SMALL)
        (folder / "sweep.toml").write_text(f'base = "small.toml"\n{text}')
        return folder / "sweep.toml"

    return write

import httpx
import numpy as np
import pytest

from tomobench.analysis.hotelling import hotelling_observer
from tomobench.app.web.watch import watch_app
from tomobench.core.geometry import Geometry
from tomobench.core.session import FrameKind, FrameRecord, Header, SeriesLayout, SessionWriter, Use
from tomobench.studies import watching
from tomobench.studies.watching import Watcher

SHAPE = (128, 128)


@pytest.fixture
def writer(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_CPU_SHARE", np.inf)
    layout = SeriesLayout("scan", (0.0,), realizations=4, slots=6, air_kerma_ugy=100)
    geometry = Geometry(sad_mm=600, sdd_mm=700, pitch_mm=0.5).as_table()
    with SessionWriter.create(
        tmp_path, Header("<i>run</i>", (layout,), SHAPE, pitch_mm=0.5, geometry=geometry)
    ) as writer:
        writer.log("started", bench={"limits": {"max_heat_j": 8000}}, planned_s=600, steps=4, devices={})
        yield writer


def expose(writer, realization):
    writer.log("exposing", step=realization, expected_ugy=100)
    writer.log("exposed", air_kerma_ugy=102, heat_j=2000)
    counts = np.random.default_rng(realization).poisson(10_000 / np.e, SHAPE).astype(np.uint16)
    writer.store(counts, FrameRecord(FrameKind.PROJECTION, air_kerma_ugy=102), [Use("scan", realization, 0)])


def flat(writer):
    writer.store(np.full(SHAPE, 10_000, np.uint16), FrameRecord(FrameKind.FLAT), [Use("scan")])


def test_the_page_follows_a_run_to_its_end(writer, served, new_page):
    page = new_page(served(watch_app(Watcher(writer.folder))))
    page.wait_for_selector("#state:has-text('Running, 0% done, about 10 min left')")
    assert page.inner_text("h1") == "<i>run</i>"
    flat(writer)
    for realization in range(3):
        expose(writer, realization)
    writer.log("fault", reason="<b>An arc.</b>")
    page.wait_for_selector("#estimates:has-text('from 3 realizations')")
    page.wait_for_selector("#caption:has-text('realization 3')")
    page.wait_for_selector("#faults:has-text('<b>An arc.</b>')")
    assert "+2.0%" in page.inner_text("#series")
    assert page.inner_text("#joules") == "2.0 kJ of 8.0 kJ"
    assert float(page.input_value("#level")) == pytest.approx(1, abs=0.01)

    page.fill("#level", "-5")
    expose(writer, 3)
    writer.log("finished")
    page.wait_for_selector("#state:has-text('Complete')")
    page.wait_for_selector("#caption:has-text('realization 4')")
    assert page.evaluate("document.getElementById('frame').getContext('2d').getImageData(9, 9, 1, 1).data[0]") == 255
    page.wait_for_selector(f"#estimates:has-text('{hotelling_observer(writer.folder).snr[0]:#.4g}')")


def test_watching_changes_nothing_and_says_why_a_run_stopped(writer, served):
    flat(writer)
    expose(writer, 0)
    writer.log("stopped", reason="The door is open.")
    before = {path: path.read_bytes() for path in writer.folder.iterdir()}
    with httpx.Client(base_url=served(watch_app(Watcher(writer.folder))), trust_env=False) as client:
        status = client.get("/status").json()
        assert (status["state"], status["stopped_because"], status["share_done"]) == (
            "stopped",
            "The door is open.",
            0.25,
        )
        assert client.get(f"/picture?shown={client.get('/picture').json()['serial']}").json() is None
        assert client.get("/snr").json()["series"] == {}
        assert client.post("/status").status_code == 405
    assert {path: path.read_bytes() for path in writer.folder.iterdir()} == before


def test_a_running_session_is_looked_at_no_more_often_than_the_budget_allows(writer, monkeypatch):
    monkeypatch.setattr(watching, "_CPU_SHARE", 1e-9)
    monkeypatch.setattr(watching.time, "process_time", iter(range(0, 1000, 10)).__next__)
    watcher = Watcher(writer.folder)
    watcher.status()
    expose(writer, 0)
    assert (watcher.status()["share_done"], watcher.status()["heat_j"]) == (0, 2000)
    writer.log("stopped", reason="Interrupted.")
    assert watcher.status()["share_done"] == 0.25

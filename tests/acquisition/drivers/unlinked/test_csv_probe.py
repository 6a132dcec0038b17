import threading

import pytest
from pydantic import ValidationError

from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError


def measure(bench, mas=2.0):
    """The reading over the truth."""
    bench.driver.start()
    started_s = bench.clock.now()
    bench.pulse(mas=mas)
    return bench.driver.read_ugy() / bench.world.probe_kerma_ugy(started_s, started_s + 1)


@pytest.mark.parametrize("table", [{}, {"unit": "mR"}, {"unit": "\u00b5Gy", "column": "Exposure (\u00b5Gy), air"}])
def test_each_exposure_gets_its_own_row(station, table):
    bench = station("probe", "csv", **table).start()
    assert [measure(bench, mas) for mas in (1, 5, 0.01)] == pytest.approx([1] * 3, rel=1e-4)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("overflow", "'OL' is not"), ("missing row", "gained 0 rows"), ("extra row", "gained 2"), ("late row", "delay_s")],
)
def test_a_fault_spoils_one_reading_and_not_the_next(station, fault, message):
    bench = station("probe", "csv").start()
    bench.simulator.inject(fault)
    with pytest.raises(ExposureSpoiled, match=message):
        measure(bench)
    assert measure(bench, mas=5) == pytest.approx(1, rel=1e-4)


def test_the_row_of_an_unmeasured_shot_is_not_taken_for_the_next(station):
    bench = station("probe", "csv").start()
    bench.pulse(mas=9)
    with pytest.raises(ExposureSpoiled, match="gained 2 rows"):
        measure(bench)
    assert measure(bench) == pytest.approx(1, rel=1e-4)


@pytest.fixture
def reading(station, tmp_path):
    def read(before, added, **table):
        path = tmp_path / "export.csv"
        if before is not None:
            path.write_text(before, encoding="utf-8")
        probe = station("probe", "csv", real=True, file=str(path), **table).start().driver
        probe.start()
        with path.open("a", encoding="utf-8") as file:
            file.write(added)
        return probe.read_ugy()

    return read


@pytest.mark.parametrize(
    ("before", "added", "table"),
    [
        (None, "dose,unit\n1.25,mGy\n", {}),
        ("", "Dose,Unit\n1250,\u00b5Gy", {}),
        (
            "\ufeffSession 4\n\nNo;Kerma;Einheit\n1;987,1;uGy\n",
            "2;1,250;mGy\n",
            {"column": "kerma", "unit_column": "einheit"},
        ),
        ("n\tExposure (mGy)\n1\t----\n2\t0,98\n", "3\t1,250\n\n", {"column": "Exposure (mGy)", "unit": "mGy"}),
    ],
)
def test_exports_as_programs_write_them(reading, before, added, table):
    assert reading(before, added, **table) == pytest.approx(1250)


@pytest.mark.parametrize(
    ("before", "added", "message"),
    [
        ("kerma,unit\n", "", "no column dose. Its headings are: kerma, unit. Check file, column"),
        ("n,dose\n", "", "no column unit"),
        ("dose,unit\n", "3,mGy/s\n", "'mGy/s' is not a unit of air kerma"),
        ("dose\tunit\n", "1,250\tuGy\n", "could mean 1250 or 1.250"),
    ],
)
def test_what_would_need_a_guess_stops_the_run(reading, before, added, message):
    with pytest.raises(DeviceError, match=rf"^probe \(CSV export\): .*{message}") as caught:
        reading(before, added)
    assert not isinstance(caught.value, ExposureSpoiled)


@pytest.mark.parametrize(("before", "after"), [("1\n2\n", "3\n1\n2\n"), ("1\n2\n3\n", "1\n2\n4\n7\n")])
def test_newest_first_or_a_total_at_the_end_is_no_reading(station, tmp_path, before, after):
    path = tmp_path / "export.csv"
    path.write_text(f"dose\n{before}")
    probe = station("probe", "csv", real=True, file=str(path), unit="uGy").start().driver
    path.write_text(f"dose\n{after}")
    with pytest.raises(ExposureSpoiled, match="earlier rows changed"):
        probe.read_ugy()


def test_bad_settings(station, tmp_path):
    with pytest.raises(InputError, match="file is missing from the bench file"):
        station("probe", "csv", real=True).start()
    with pytest.raises(InputError, match="does not exist"):
        station("probe", "csv", real=True, file=str(tmp_path / "gone" / "dose.csv")).start()
    with pytest.raises(ValidationError, match="not a unit of air kerma"):
        station("probe", "csv", unit="mSv")


def test_a_recording_replays_with_no_file(replayed):
    def script(bench):
        bench.start().driver.start()
        bench.pulse()
        return bench.driver.read_ugy()

    original, again = replayed(script, "probe", "csv")
    assert again == original > 0


def test_the_served_export_grows_unasked(station):
    served, lock = station("probe", "csv"), threading.Lock()
    probe = station("probe", "csv", real=True, **served.simulator.serve(lock)).start().driver
    size = served.simulator.file.stat().st_size
    with lock:
        served.pulse()
        served.clock.sleep(1)
    while served.simulator.file.stat().st_size == size:
        threading.Event().wait(0.01)
    assert probe.read_ugy() == pytest.approx(served.world.probe_kerma_ugy(0, 1), rel=1e-4)

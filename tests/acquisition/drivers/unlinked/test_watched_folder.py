"""The watched folder against files that the tests write as a vendor's program might."""

import threading

import numpy as np
import pytest
import tifffile

from tomobench.core.clock import VirtualClock
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError, LimitError
from tomobench.core.formats import read_stack, write_his

FRAME = np.arange(40000, 40000 + 24 * 32, dtype=np.uint16).reshape(24, 32)


class Diary(VirtualClock):
    """Does things at set times after the frame was started."""

    def __init__(self):
        super().__init__()
        self.due = []

    def sleep(self, seconds):
        super().sleep(seconds)
        while self.due and self.due[0][0] <= self.now():
            self.due.pop(0)[1]()


@pytest.fixture
def take(station, typist, tmp_path):
    def take(*events, pattern="*.his", **table):
        def press():
            clock.due = [(clock.now() + after_s, action) for after_s, action in events]

        clock = Diary()
        options = {"real": True, "clock": clock, "operator": typist(press), "folder": str(tmp_path)}
        bench = station("detector", "folder", pattern=pattern, **options, **table).start()
        bench.crop = slice(None), slice(None)
        return bench.frame()

    return take


@pytest.fixture
def save(tmp_path):
    return lambda name="new.his", frames=FRAME: lambda: write_his(tmp_path / name, frames)


def test_only_the_new_frame_is_taken_and_nothing_is_touched(take, save, tmp_path):
    save("old.his", FRAME // 2)()
    readout = take((5.2, save("NEW.HIS")), (5.2, save("._NEW.HIS")), (5.2, (tmp_path / "NEW.txt").touch))
    assert readout.fault is None
    assert np.array_equal(readout.pixels, FRAME)
    assert {path.name for path in tmp_path.iterdir()} == {"old.his", "NEW.HIS", "._NEW.HIS", "NEW.txt"}
    assert np.array_equal(read_stack(tmp_path / "NEW.HIS").pixels, FRAME)


def cut_short(path):
    return lambda: path.write_bytes(path.read_bytes()[:900])


def test_a_file_that_stalls_half_written_is_waited_for(take, save, tmp_path):
    readout = take((5.2, save()), (5.2, cut_short(tmp_path / "new.his")), (20, save()))
    assert readout.fault is None
    assert np.array_equal(readout.pixels, FRAME)


def test_a_file_that_stays_short_is_refused_by_name(take, save, tmp_path):
    with pytest.raises(ExposureSpoiled, match=r"new\.his is truncated"):
        take((5.2, save()), (5.2, cut_short(tmp_path / "new.his")))


def test_two_files_for_one_frame(take, save):
    with pytest.raises(ExposureSpoiled, match=r"a\.his and b\.his both came"):
        take((5.2, save("a.his")), (5.3, save("b.his")))


def test_a_frame_shorter_than_the_bench_file_says_is_not_good(take, save):
    assert "came too early" in take((2.0, save())).fault


def test_several_frames_in_one_file(take, save):
    with pytest.raises(DeviceError, match="holds 2 frames"):
        take((5.2, save(frames=np.stack([FRAME, FRAME]))))


def test_tiff_and_raw_files(take, tmp_path):
    tiff = take((5.2, lambda: tifffile.imwrite(tmp_path / "a.tif", FRAME.astype(np.float32))), pattern="*.tif")
    raw = take((5.2, lambda: FRAME.tofile(tmp_path / "a.raw")), pattern="*.raw", raw={"rows": 24, "columns": 32})
    assert np.array_equal(tiff.pixels, FRAME)
    assert np.array_equal(raw.pixels, FRAME)


@pytest.mark.parametrize("pixels", [FRAME / 3, FRAME * 2.0, FRAME.view(np.int16), FRAME * np.nan])
def test_corrected_frames_are_not_passed_off_as_counts(take, tmp_path, pixels):
    with pytest.raises(DeviceError, match="not counts from 0 to 65535"):
        take((5.2, lambda: tifffile.imwrite(tmp_path / "a.tif", pixels)), pattern="*.tif")


def test_a_slow_answer_costs_a_prompt_and_no_exposure(station):
    bench = station("detector", "folder").start()
    ask, delays_s = bench.operator.ask, [0, 3.5]
    bench.operator.ask = lambda request: (ask(request), bench.clock.sleep(delays_s.pop()))[0]
    readout = bench.frame()
    assert (len(bench.operator.requests), len(bench.world.tube.pulses), readout.fault) == (2, 1, None)
    assert readout.pixels.min() > 5000


def test_frames_too_short_for_the_exposure_are_refused_beforehand(station):
    with pytest.raises(LimitError, match="Set 7 s or more"):
        station("detector", "folder").start(window_s=3.2)


def test_a_timer_that_is_not_running_is_found_before_the_exposure(station, tmp_path):
    bench = station("detector", "folder", real=True, folder=str(tmp_path), pattern="*.his", trigger="timer").start()
    with pytest.raises(ExposureSpoiled, match="no complete new file"):
        bench.driver.begin_frame()


def test_a_folder_that_is_missing_or_not_given_in_full(station, tmp_path):
    with pytest.raises(DeviceError, match="cannot list"):
        station("detector", "folder", real=True, folder=str(tmp_path / "gone"), pattern="*.his").start()
    with pytest.raises(InputError, match="not a full path"):
        station("detector", "folder", real=True, folder="frames", pattern="*.his").start()


def test_the_served_program_saves_frames_unasked(station):
    served = station("detector", "folder", integration_s=1.0)
    lock = threading.Lock()
    table = served.simulator.serve(lock)
    with lock:
        served.clock.sleep(0.3)
        served.pulse()
        served.clock.sleep(1.9)
    while len(list(served.simulator.folder.iterdir())) < 2:
        threading.Event().wait(0.01)
    with lock:
        lit, dark = np.asarray(read_stack(table["folder"]).pixels)
    assert table["trigger"] == "timer"
    assert lit.mean() > 5 * dark.mean() > 0

"""What every detector driver promises the executor."""

import numpy as np
import pytest

from tomobench.core.clock import VirtualClock
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError

DETECTORS = {
    "xisl": {"driver": "xisl"},
    "areadetector": {"driver": "areadetector"},
    "folder": {"driver": "folder"},
    "folder on a timer": {"driver": "folder", "trigger": "timer"},
}


@pytest.fixture(params=DETECTORS.values(), ids=DETECTORS)
def table(request):
    return request.param


@pytest.fixture
def bench(station, table):
    return station("detector", **table)


def level(readout):
    return readout.pixels.mean()


def test_a_frame_holds_the_whole_pulse_and_a_dark_matches_it(bench):
    bench.start()
    dark, short, filling, double = bench.frame(mas=0), bench.frame(0.05), bench.frame(0.199), bench.frame(0.199, mas=4)
    assert {readout.fault for readout in (dark, short, filling, double)} == {None}
    assert dark.integration_s == filling.integration_s >= 0.2
    assert (short.pixels.shape, short.pixels.dtype) == ((16, 20), np.uint16)
    signal = level(filling) - level(dark)
    assert signal > 5000
    assert level(short) - level(dark) == pytest.approx(signal, rel=0.05)  # the tube's rise takes 2% more of it
    assert level(double) - level(dark) == pytest.approx(2 * signal, rel=0.03)
    assert filling.pixels[:8].mean() == pytest.approx(filling.pixels[8:].mean(), rel=0.02)


def test_counts_above_32767_stay_positive(bench):
    assert 40000 < level(bench.start().frame(mas=7)) < 60000


def test_the_crop_is_cut_from_the_whole_frame(station, table):
    whole, part = station("detector", **table).start(), station("detector", **table).start()
    whole.crop = slice(None), slice(None)
    assert np.array_equal(whole.frame().pixels[part.crop], part.frame().pixels)


def test_a_frame_is_not_overwritten_by_the_next(bench):
    first = bench.start().frame()
    before = first.pixels.copy()
    bench.frame(mas=0)
    assert np.array_equal(first.pixels, before)


def test_flushing_leaves_no_ghost_and_renders_nothing(bench, monkeypatch):
    dark = bench.start().frame(mas=0)
    bench.frame(mas=8)
    with monkeypatch.context() as patch:
        patch.delattr(type(bench.world), "read_panel")
        bench.driver.flush(0)
        bench.driver.flush(4)
    assert level(bench.frame(mas=0)) == pytest.approx(level(dark), abs=3)


def test_a_frame_depends_on_its_step_alone(station, table):
    def take(bench, key):
        bench.world.begin_step(key, 60.0)
        return bench.frame().pixels

    unbroken = station("detector", **table).start()
    take(unbroken, "first")
    unbroken.driver.flush(1)
    snapshot = unbroken.world.snapshot()
    expected = take(unbroken, "second"), take(unbroken, "third")

    resumed = station("detector", clock=VirtualClock(1.8e9 + 0.123), **table)
    resumed.world.restore(snapshot)
    resumed.start()
    for idle_s, key, pixels in zip((0.0, 3601.7), ("second", "third"), expected, strict=True):
        resumed.clock.sleep(idle_s)
        resumed.pulse(mas=20)  # a calibration shot
        assert np.array_equal(take(resumed, key), pixels)


def test_a_dropped_frame_is_spoiled_and_the_next_one_works(bench):
    good = bench.start().frame()
    bench.simulator.inject("dropped")
    with pytest.raises(ExposureSpoiled, match=r"^detector \("):
        bench.frame()
    again = bench.frame()
    assert again.fault is None
    assert level(again) == pytest.approx(level(good), rel=0.03)


def test_a_stale_frame_is_refused_or_plainly_a_repeat(bench, table):
    first = bench.start().frame()
    bench.simulator.inject("stale")
    if table["driver"] == "areadetector":
        with pytest.raises(ExposureSpoiled, match="still holds frame"):
            bench.frame()
    else:
        assert np.array_equal(bench.frame().pixels, first.pixels)
    assert not np.array_equal(bench.frame().pixels, first.pixels)


@pytest.mark.parametrize(
    ("fault", "halves"),
    [("blank", ("dark", "dark")), ("half exposed", ("lit", "dark")), ("saturated", ("full", "full"))],
)
def test_a_fault_in_the_pixels_reaches_the_executor_once(bench, fault, halves):
    levels = {"dark": level(bench.start().frame(mas=0)), "lit": level(bench.frame()), "full": 65535}
    bench.simulator.inject(fault)
    pixels = bench.frame().pixels
    assert [np.median(half) for half in np.split(pixels, 2)] == pytest.approx([levels[h] for h in halves], rel=0.05)
    assert level(bench.frame()) == pytest.approx(levels["lit"], rel=0.03)


def test_an_exposure_that_outlasts_the_window_is_not_good(bench):
    readout = bench.start().frame(seconds=4.2 if bench.driver.settings.driver == "folder" else 0.6)
    assert "past the frame's window" in readout.fault
    assert bench.frame().fault is None


def test_a_panel_left_acquiring_is_taken_over(station, table):
    left, clean = station("detector", **table), station("detector", **table)
    left.simulator.inject("left acquiring")
    readout = left.start().frame()
    assert readout.fault is None
    assert np.array_equal(readout.pixels, clean.start().frame().pixels)


def test_an_abandoned_frame_does_not_reach_the_next(bench):
    dark = bench.start().frame(mas=0)
    bench.driver.begin_frame()
    bench.pulse()
    readout = bench.frame(mas=0)
    assert readout.fault is None
    assert level(readout) == pytest.approx(level(dark), abs=3)


def test_make_safe_stops_it_at_any_time(bench):
    bench.driver.make_safe()
    bench.start().driver.begin_frame()
    bench.driver.make_safe()
    bench.driver.make_safe()
    assert not getattr(bench.simulator, "is_acquiring", False)
    assert bench.frame().fault is None


def test_frames_of_another_shape_are_refused(station, table):
    bench = station("detector", panel={"rows": 32, "columns": 24}, **table)
    with pytest.raises(DeviceError, match="24 rows by 32 columns, but the bench file gives 32 by 24"):
        bench.start().frame()


def test_no_hardware_is_reached_by_default(station, table):
    with pytest.raises(InputError, match=r"^detector \(.*is missing from the bench file"):
        station("detector", real=True, **table).driver.connect()


def test_a_recording_replays_with_nothing_attached(replayed, table):
    def script(bench):
        readouts = [bench.start().frame(mas=0)]
        bench.driver.flush(2)
        bench.simulator.inject("dropped")
        with pytest.raises(ExposureSpoiled):
            bench.frame()
        readouts.append(bench.frame())
        bench.driver.make_safe()
        return readouts

    original, again = replayed(script, "detector", frames=lambda readouts: [r.pixels for r in readouts], **table)
    np.testing.assert_equal([vars(one) for one in again], [vars(one) for one in original])

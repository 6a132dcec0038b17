"""The XISL driver's own failures, and the panel's habits as a careless caller of the library meets them."""

import ctypes.util
import tracemalloc

import numpy as np
import pytest

from tomobench.acquisition.drivers.xisl_library import XislPort
from tomobench.core.apparatus import Apparatus
from tomobench.core.errors import DeviceError, InputError
from tomobench.simulators.devices.panel import READOUT_S
from tomobench.simulators.devices.xisl import SimulatedXisl
from tomobench.simulators.world import World

WHOLE = ((None,), (None,))
DARK_COUNTS = 1510


@pytest.fixture
def bench(station):
    return station("detector", "xisl")


@pytest.fixture
def port(bench):
    port = XislPort(bench.simulator.stand_in("library"), 0)
    port.define_buffer(24, 32)
    port.call("SetReady", 1)
    return port


def acquire(port):
    port.call("Acquire_Image", 1, 0, 0x2, None, None, None)


def signal(bench, port):
    bench.clock.sleep(2 * READOUT_S)
    assert not port.is_acquiring()
    return [half.mean() - DARK_COUNTS for half in np.split(port.pixels(WHOLE), 2)]


def test_the_first_frame_began_before_it_was_asked_for(bench, port):
    port.call("SetFrameSyncMode", 1)
    bench.clock.sleep(1)
    bench.pulse()
    acquire(port)
    port.call("SetFrameSync")
    assert min(signal(bench, port)) > 5000


def test_a_pulse_during_readout_is_split_over_two_frames(bench, port):
    port.call("SetFrameSyncMode", 1)
    bench.clock.sleep(1)
    acquire(port)
    port.call("SetFrameSync")
    bench.pulse(seconds=READOUT_S)
    first = signal(bench, port)
    acquire(port)
    port.call("SetFrameSync")
    second = signal(bench, port)
    assert first[1] > 2.5 * first[0] > 0
    assert first[0] + second[0] == pytest.approx(first[1] + second[1], rel=0.05)


def test_an_early_trigger_is_ignored(bench, port):
    port.call("SetFrameSyncMode", 1)
    bench.clock.sleep(1)
    port.call("Acquire_Image", 1, 1, 0x2, None, None, None)
    for _ in range(2):
        port.call("SetFrameSync")
        bench.clock.sleep(0.9 * READOUT_S)
    bench.clock.sleep(5)
    assert port.is_acquiring()


def test_the_panel_scans_by_itself_and_refuses_settings_meanwhile(bench, port):
    bench.clock.sleep(1000)
    port.call("Acquire_Image", 1, 0, 0x100, None, None, None)
    bench.clock.sleep(10 * READOUT_S)
    assert port.query("GetActFrame") == (10, 1)
    with pytest.raises(DeviceError, match="SetCameraMode gave error 5: an acquisition is already running"):
        port.call("SetCameraMode", 1)


def test_the_internal_timer_writes_back_the_time_that_it_uses(bench, port):
    microseconds = ctypes.c_uint32(9_000_000)
    assert bench.simulator.stand_in("library").Acquisition_SetTimerSync(port._handle, microseconds) == 0
    port.call("SetFrameSyncMode", 2)
    port.call("Acquire_Image", 1, 0, 0x100, None, None, None)
    bench.clock.sleep(11)
    assert (microseconds.value, port.query("GetActFrame")[0]) == (5_000_000, 2)


def test_an_interrupt_inside_the_library_is_not_swallowed(bench, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bench.start().world, "read_panel", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bench.frame()


def test_gain_and_binning_can_be_set_on_a_panel_left_acquiring(station):
    bench = station("detector", "xisl", gain_code=2, binning_code=1)
    bench.simulator.inject("left acquiring")
    assert bench.start().frame().fault is None


def test_a_sensor_that_is_not_there(station):
    with pytest.raises(DeviceError, match="found 1 panels, so there is no sensor 1"):
        station("detector", "xisl", sensor=1).start()


def test_a_library_that_is_missing_or_another(station, tmp_path):
    with pytest.raises(InputError, match="cannot load"):
        station("detector", "xisl", real=True, library=str(tmp_path / "XISL.dll")).start()
    with pytest.raises(InputError, match="has no Acquisition_EnumSensors"):
        station("detector", "xisl", real=True, library=ctypes.util.find_library("m") or "kernel32").start()


def test_a_cropped_frame_allocates_nothing_the_size_of_the_panel(station):
    panel = {"rows": 1536, "columns": 2048, "pitch_mm": 0.2}
    bench = station("detector", "xisl", panel=panel)
    apparatus = Apparatus(geometry=bench.world.apparatus.geometry, panel=panel)
    bench.world = World(apparatus, bench.clock, window=bench.crop)
    bench.driver.wiring.stand_in = SimulatedXisl({}, bench.world).stand_in
    bench.start().frame()
    tracemalloc.start()
    pixels = bench.frame().pixels
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert pixels.mean() > 2 * DARK_COUNTS
    assert peak_bytes < 1536 * 2048 * 2 / 10

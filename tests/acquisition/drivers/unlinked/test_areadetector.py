import socket
import sys
import threading

import pytest

from tomobench.acquisition.drivers.channel_access import ChannelAccessPort
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError, LimitError, LinkError


@pytest.fixture
def bench(station):
    return station("detector", "areadetector")


@pytest.fixture
def client(bench):
    """Another program on the same server."""
    port = ChannelAccessPort(*bench.simulator.stand_in("server"))
    yield port
    port.close()


def test_the_server_starts_as_a_real_one_does_and_is_set_up_for_raw_frames(bench, client):
    names = "cam1:ImageMode_RBV", "image1:EnableCallbacks_RBV", "cam1:PEUseOffset_RBV", "cam1:TriggerMode_RBV"
    client.put("cam1:TriggerMode", "External")
    assert [client.get(name) for name in names] == ["Continuous", "Disable", "Enable", "External"]
    assert bench.driver.connect() == "tomobench simulated panel 1"
    bench.driver.make_ready()
    assert [client.get(name) for name in names] == ["Multiple", "Enable", "Disable", "Internal"]


def test_a_frame_that_another_program_stops_is_spoiled(bench, client):
    bench.start().driver.begin_frame()
    client.put("cam1:Acquire", 0)
    with pytest.raises(ExposureSpoiled, match="counted frame 1 where 2 was due"):
        bench.driver.end_frame(bench.crop)
    assert bench.frame().fault is None


def test_a_window_longer_than_the_panel_gives(bench):
    with pytest.raises(LimitError, match="gives frames of 60 s"):
        bench.start(window_s=100)


def test_pixels_of_another_type(bench):
    bench.simulator.values["cam1:DataType_RBV"] = "Float32"
    with pytest.raises(DeviceError, match="pixels are Float32"):
        bench.start()


def test_a_waveform_too_short_for_a_frame(bench):
    bench.simulator.values["image1:ArrayData"] = bench.simulator.values["image1:ArrayData"][:100]
    with pytest.raises(DeviceError, match="NELEMENTS=768"):
        bench.start()


def test_a_wrong_prefix(station, bench):
    address, *_ = bench.simulator.stand_in("server")
    with pytest.raises(DeviceError, match="has no 13PE1:cam1:Manufacturer_RBV"):
        station("detector", "areadetector", real=True, address=address, prefix="13PE1:").start()


def test_a_server_that_stops(bench):
    bench.start().simulator.close()
    with pytest.raises(LinkError, match=r"no answer from 127\.0\.0\.1"):
        bench.frame()


def test_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = ChannelAccessPort(f"127.0.0.1:{silent.getsockname()[1]}", "X:", 0.05)
        with pytest.raises(LinkError, match="timed out"):
            port.get("cam1:Acquire")
        port.close()


@pytest.mark.parametrize("address", ["127.0.0.1:ca", "127.0.0.1:70000", ":5064"])
def test_an_address_that_is_none(station, address):
    with pytest.raises(InputError, match="is not host or host:port"):
        station("detector", "areadetector", real=True, address=address, prefix="X:").start()


def test_without_caproto_the_extra_is_named(station, bench, monkeypatch):
    address, prefix, _ = bench.simulator.stand_in("server")
    monkeypatch.setitem(sys.modules, "caproto", None)
    with pytest.raises(InputError, match='needs the "epics" extra'):
        station("detector", "areadetector", real=True, address=address, prefix=prefix).start()


def test_a_bench_file_reaches_the_served_panel_by_its_address(station, bench):
    table = bench.simulator.serve(threading.Lock())
    outsider = station("detector", "areadetector", real=True, clock=bench.clock, **table).start()
    assert outsider.frame(mas=0).pixels.mean() == pytest.approx(1500, rel=0.05)


def test_a_put_with_completion_returns_when_the_acquisition_ends(bench):
    table = bench.simulator.serve(threading.Lock())
    client = ChannelAccessPort(table["address"], table["prefix"], 60)
    client.put("cam1:ImageMode", "Single")
    waiting = threading.Thread(target=client.put, args=["cam1:Acquire", 1])
    waiting.start()
    while not bench.simulator.is_acquiring:
        waiting.join(0.01)
    waiting.join(0.05)
    assert waiting.is_alive()
    bench.clock.sleep(2)
    waiting.join()
    assert (client.get("cam1:ArrayCounter_RBV"), client.get("cam1:DetectorState_RBV")) == (1, "Idle")
    client.close()

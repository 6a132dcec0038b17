"""The bytes that each model's documents give, and the rules particular to it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.acquisition.drivers.spellman import SpellmanDialect
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError, LinkError
from tomobench.studies.running import run

FRAMES = {
    "22,": "02 32 32 2C 70 03",
    "10,4095,": "02 31 30 2C 34 30 39 35 2C 75 03",
    "10,1024,": "02 31 30 2C 31 30 32 34 2C 40 03",
    "10,$,": "02 31 30 2C 24 2C 63 03",
    "98,1,": "02 39 38 2C 31 2C 46 03",
    "98,0,": "02 39 38 2C 30 2C 47 03",
    "28,160,30,0,": "02 32 38 2C 31 36 30 2C 33 30 2C 30 2C 7C 03",
}
SERIAL = SpellmanDialect("", "")


def frame(payload):
    return bytes.fromhex(FRAMES[payload])


def reply_to(one, data):
    one.simulator.hear(data)
    one.clock.sleep(0.1)
    return one.simulator.speak()


@pytest.mark.parametrize("payload", FRAMES)
def test_spellman_frames(payload):
    assert SERIAL.encode(payload) == frame(payload)
    assert SERIAL.decode(frame(payload)) == payload


@given(st.lists(st.integers(0, 4095), min_size=1, max_size=5), st.integers(0, 999), st.integers(0, 5))
def test_a_flipped_bit_never_decodes_to_a_payload(fields, place, bit):
    data = bytearray(SERIAL.encode("".join(f"{field}," for field in fields)))
    data[place % len(data)] ^= 1 << bit
    assert SERIAL.decode(bytes(data)) == data.decode("latin-1")


def test_the_xrv_simulator_speaks_the_documented_bytes(source):
    one = source("spellman-xrv")
    assert reply_to(one, frame("10,4095,")) == frame("10,$,")
    assert reply_to(one, SERIAL.encode("28,")) == frame("28,160,30,0,")
    assert reply_to(one, b"\x0222,q\x03") == b""


def test_an_xrv_exposure_on_the_wire(source):
    one = source("spellman-xrv").start()
    heard = one.overhear()
    one.shoot()
    assert heard.count(frame("98,1,")) == 1
    assert heard.index(frame("10,1024,")) < heard.index(frame("98,1,")) < heard.index(frame("98,0,"))
    one.simulator.hear(frame("98,1,"))
    one.clock.sleep(1)
    one.simulator.speak()
    assert SERIAL.decode(reply_to(one, SERIAL.encode("60,"))) == "60,853,"


@pytest.mark.parametrize("model", ["spellman-pmx", "spellman-xrv"])
def test_there_is_no_checksum_on_ethernet(source, model):
    one = source(model, address="tcp://127.0.0.1:50000")
    heard = one.overhear()
    one.start().shoot()
    assert b"\x0222,\x03" in heard


def test_beam_off_is_sent_again_until_it_takes(source):
    one = source("spellman-xrv").start()
    one.simulator.inject("left on")
    switch_off, deaf = one.simulator.switch_off, iter(range(5))
    one.simulator.switch_off = lambda: next(deaf, None) is None and switch_off()
    one.driver.beam_off()
    assert not one.tube.is_on


STATUS_FIELDS = {"uX": 3, "DXM": 4, "ST": 17, "spellman-xrv": 17, "spellman-pmx": 26}


@pytest.mark.parametrize(
    ("driver", "there"),
    [(driver, there) for driver in ("spellman-pmx", "spellman-xrv") for there in STATUS_FIELDS if there != driver],
)
def test_another_spellman_model_is_refused_and_hears_no_setter(source, driver, there):
    one = source(driver)
    replies = {15: [0], 22: [0] * STATUS_FIELDS[there], 28: [160, 30]}
    one.simulator.carry_out = lambda number, arguments: replies.get(number)
    with pytest.raises(DeviceError, match=r"Check .*driver"):
        one.driver.connect()
    one.driver.beam_off()
    one.driver.make_safe()
    assert set(one.simulator.commands) <= {"15,", "22,", "28,"}


def test_a_sourceblock_driver_sends_no_setter_to_something_else(source):
    one = source("sourceblock")
    one.simulator.answer = lambda command: "?"
    with pytest.raises(LinkError, match="unlike this model"):
        one.driver.connect()
    one.driver.make_safe()
    assert set(one.simulator.commands) == {"PW"}


def test_an_xrv_of_another_size_is_refused_with_the_values_to_set(source):
    one = source("spellman-xrv")
    one.simulator.settings["max_kv"] = 225
    with pytest.raises(DeviceError, match="max_kv = 225 and max_ma = 30"):
        one.driver.connect()


@pytest.mark.parametrize(
    ("state", "value", "message"), [("other_fault", 8, "cathode too hot"), ("is_local", True, "local")]
)
def test_an_xrv_that_needs_a_person_says_why(source, state, value, message):
    one = source("spellman-xrv").start()
    setattr(one.simulator, state, value)
    with pytest.raises(DeviceError, match=message):
        one.shoot()
    assert "31," not in one.simulator.commands
    assert not one.tube.pulses


@pytest.mark.parametrize("technique", [Technique(81, 0.1, 1000), Technique(40, 2.5, 1000), Technique(40, 0.1, 1e6)])
def test_a_technique_beyond_the_full_scales_is_never_sent(source, technique):
    with pytest.raises(DeviceError, match="beyond its range"):
        source("sourceblock").start().driver.set_technique(technique)


def test_a_sourceblock_exposure_on_the_wire(source):
    one = source("sourceblock")
    one.driver.connect()
    heard = one.overhear()
    one.driver.make_ready()
    one.shoot()
    assert heard.startswith(b"CPA11111100\rRESPA0\rRESPA1\r")
    assert bytes.fromhex("56 41 32 30 34 38 0D") in heard
    assert heard.count(b"SETPA0") == heard.count(b"WE\rSETPA0\r") == 1


def test_the_sourceblock_watchdog_returns_the_interface_to_its_power_up_state(source):
    one = source("sourceblock")
    assert reply_to(one, b"CPA11111100\rVA2048\rVB100\rWE\rSETPA0\rRPA3\rWR\r") == b"0\r1\r"
    one.clock.sleep(1)
    assert not one.tube.is_on
    assert reply_to(one, b"WR\rSETPA0\rRPA3\r") == b"0\r1\r"


def test_a_sourceblock_whose_watchdog_is_dead_is_never_fired(source):
    one = source("sourceblock").start()
    answer = one.simulator.answer
    one.simulator.answer = lambda command: None if command == "WE" else answer(command)
    with pytest.raises(ExposureSpoiled, match="watchdog did not start"):
        one.shoot()
    assert not one.tube.pulses


def test_a_sourceblock_must_be_given_its_full_scales(bench_with):
    with pytest.raises(InputError, match="max_ma: this key is missing"):
        bench_with("spellman-xrv", driver="sourceblock", max_kv=80)


def test_a_pmx_technique_on_the_wire(source):
    one = source("spellman-pmx")
    heard = one.overhear()
    one.start().shoot()
    assert heard.index(SERIAL.encode("55,0,")) < heard.index(b"\x0250,100,3276,1024,1,d\x03")


def test_the_pmx_refuses_over_5_kw(source):
    with pytest.raises(DeviceError, match="code 10"):
        source("spellman-pmx").start().shoot(Technique(40, 130, 100))


def test_a_pmx_that_was_fired_a_moment_ago_is_given_its_20_s(source):
    one = source("spellman-pmx").start()
    one.shoot()
    one.driver.prepare()
    one.driver.fire()
    first, second = one.tube.pulses
    assert second.start_s - first.end_s > 20


def test_the_pmx_faults_after_5_s_of_beam_in_two_minutes(source):
    one = source("spellman-pmx").start()
    for _ in range(2):
        one.shoot(Technique(40, 20, 3000))
    with pytest.raises(DeviceError, match="let it cool"):
        one.shoot()
    assert len(one.tube.pulses) == 2


def test_a_run_keeps_the_pmx_duty_rules_by_waiting(tiny, tmp_path):
    benches = []
    overrides = tiny | {"stirs": 1, "warm_up": [{"kv": 40, "mas": 40, "exposure_ms": 2000, "shots": 5}]}
    session = run("park2010-modality", "sim-park2010", tmp_path / "s", overrides=overrides, prepare=benches.append)
    pulses = benches[0].world.tube.pulses
    assert not session.events("fault")
    assert pulses[0].duration_s > 1.7
    for index, pulse in enumerate(pulses[1:], start=1):
        assert pulse.start_s - pulses[index - 1].end_s > 22
        assert sum(one.duration_s for one in pulses[: index + 1] if one.end_s > pulse.start_s - 120) <= 5


def test_the_console_offers_the_technique_of_gang_2011_and_is_set_only_on_a_change(source):
    one = source("console").start()
    assert 120 in one.rating.kv
    assert 0.63 in {Technique(120, ma, ms).mas for ma in one.rating.ma for ms in one.rating.ms}
    for ms in (63, 63, 100, 100):
        one.shoot(Technique(120, 10, ms))
    assert [request.values for request in one.operator.requests] == [(120, 10, 63), (120, 10, 100)]


def test_a_console_set_far_too_long_is_cut_off_and_set_again(source):
    one = source("console").start()
    one.prepare()
    one.world.console = (40, 50, 6300)
    with pytest.raises(ExposureSpoiled, match="ran too long"):
        one.driver.fire()
    one.shoot()
    assert [round(pulse.duration_s, 3) for pulse in one.tube.pulses] == [0.103, 0.063]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.acquisition.drivers.kerma_text import typed_ugy
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import DeviceError, ExposureSpoiled

TECHNIQUE = Technique(30, 100, 63)


@pytest.mark.parametrize(
    ("text", "ugy"),
    [
        ("12.5 uGy", 12.5),
        ("12,5\u00b5Gy", 12.5),
        (" 12,5 \u03bcGy ", 12.5),
        ("1.234 mGy", 1234),
        ("0,234 MGY", 234),
        ("1,2345 mGy", 1234.5),
        ("33 mR", 289.212),
        ("2.6E-3 Gy", 2600),
    ],
)
def test_typed_readings(text, ugy):
    assert typed_ugy(text) == pytest.approx(ugy)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("12.5", "unit is missing"),
        ("1,234 uGy", "could mean 1234 or 1.234"),
        ("1.234,5 uGy", "not a reading"),
        ("1 234 uGy", "not a reading"),
        ("-3 uGy", "not a reading"),
        ("nan uGy", "not a reading"),
        ("3 mGy/s", "not a reading"),
        ("3 mSv", "not a unit of air kerma"),
        ("", "not a reading"),
    ],
)
def test_doubtful_readings_are_asked_for_again(station, typist, text, problem):
    operator = typist(text, "2 mGy")
    assert station("probe", "operator", operator=operator).start().driver.read_ugy() == 2000
    assert problem in operator.shown[1]


@given(st.text() | st.from_regex(r"[0-9.,eE+ ]{1,12}(uGy|mR)", fullmatch=True))
def test_any_text_is_a_finite_reading_or_a_refusal(text):
    try:
        assert 0 <= typed_ugy(text) < float("inf")
    except ValueError as refusal:
        assert "Type" in str(refusal) or "Use" in str(refusal)


@given(st.floats(1e-3, 999), st.sampled_from(".,"))
def test_either_decimal_mark(value, mark):
    assert typed_ugy(f"{value:.6f} mGy".replace(".", mark)) == pytest.approx(1000 * value, abs=1e-3)


def test_no_reading_spoils_the_exposure_and_endless_nonsense_stops_the_run(station, typist):
    probe = station("probe", "operator", operator=typist("None", *["y"] * 10)).start().driver
    with pytest.raises(ExposureSpoiled):
        probe.read_ugy()
    with pytest.raises(DeviceError, match="10 answers in a row"):
        probe.read_ugy()


def test_the_simulated_operator_reads_the_last_pulse(station):
    bench = station("probe", "operator").start()
    bench.pulse(mas=9)
    started_s = bench.clock.now()
    bench.pulse()
    assert bench.driver.read_ugy() == pytest.approx(bench.world.probe_kerma_ugy(started_s, 1e9), rel=1e-3)


def shoot(bench):
    for _ in range(2):
        technique = bench.driver.set_technique(TECHNIQUE)
        bench.driver.prepare()
        started_s = bench.clock.now()
        bench.driver.fire()
        assert bench.clock.now() - started_s < bench.driver.settings.rating.window_s(technique)
    return technique


def test_the_console_is_set_once_for_a_run_of_exposures(station):
    bench = station("generator", "operator").start()
    assert shoot(bench) == TECHNIQUE
    assert [request.action for request in bench.operator.requests] == ["set", *["confirm", "expose"] * 2]
    assert all("Press Enter" in request.text for request in bench.operator.requests)
    assert [(pulse.kv, pulse.duration_s) for pulse in bench.world.tube.pulses] == [(30, 0.063)] * 2
    assert not bench.world.tube.is_on


def test_an_interrupted_exposure_is_called_off(station, typist):
    def interrupt():
        raise KeyboardInterrupt

    operator = typist("", "", interrupt)
    bench = station("generator", "operator", operator=operator).start()
    with pytest.raises(KeyboardInterrupt):
        shoot(bench)
    bench.driver.make_safe()
    assert "DO NOT EXPOSE" in operator.shown[-1]


def test_the_rating_is_what_the_console_offers(station):
    rating = station("generator", "operator", kv=[35, 28, 28], ma=[100]).driver.settings.rating
    assert (rating.kv.tolist(), rating.ma.tolist()) == ([28, 35], [100])
    assert 63 in rating.ms


def turn(bench):
    bench.start().driver.rotate_to(-20)
    bench.driver.rotate_to(-20)
    return bench.driver.angle_deg(), bench.driver.is_still()


def test_the_stage_is_turned_once_and_never_assumed(station):
    bench = station("stage", "operator")
    assert turn(bench) == (-20, True)
    assert (bench.world.turntable.angle_deg(), len(bench.operator.requests)) == (-20, 1)
    left = station("stage", "operator").start()
    left.world.turntable.move(7, 1e9)
    assert left.driver.angle_deg() == left.world.turntable.angle_deg() == 0


def stir(bench):
    bench.start().driver.stir(20)
    return bench.driver.is_still()


def test_stirring_rearranges_the_phantom(station):
    bench = station("stirrer", "operator")
    before = bench.world.sample.scene
    assert stir(bench)
    assert bench.world.sample.scene != before


def read(bench):
    bench.start().pulse()
    return bench.driver.read_ugy()


@pytest.mark.parametrize("role", ["stage", "stirrer", "probe", "generator"])
def test_values_are_declared_and_replay_with_nobody_there(station, replayed, role):
    def set_and_fire(bench):
        technique = bench.start().driver.set_technique(TECHNIQUE)
        bench.driver.fire()
        return technique

    script = {"stage": turn, "stirrer": stir, "probe": read, "generator": set_and_fire}[role]
    original, again = replayed(script, role, "operator")
    assert again == original
    assert station(role, "operator").driver.declared

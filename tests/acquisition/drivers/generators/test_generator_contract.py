"""What every generator driver promises, and how it meets each fault."""

from contextlib import suppress

import numpy as np
import pytest

from tomobench.acquisition.tape import Player, Recorder
from tomobench.core.errors import BeamStateUnknown, DeviceError, ExposureSpoiled, InputError
from tomobench.core.session import FrameKind
from tomobench.studies.replaying import replay
from tomobench.studies.running import resume, run

CONTINUOUS = ["spellman-xrv", "sourceblock"]
LINKED = ["spellman-pmx", *CONTINUOUS]
WIRED = [*LINKED, "console"]
ALL = [*WIRED, "console by hand", "operator"]


@pytest.mark.parametrize("model", ALL)
def test_only_fire_makes_a_beam_and_it_is_the_one_asked_for(source, model):
    one = source(model)
    assert one.driver.connect()
    one.driver.make_ready()
    for shot in range(2):
        in_force = one.prepare()
        one.clock.sleep(5)  # a panel may take its time
        assert len(one.tube.pulses) == shot
        fired_s = one.clock.now()
        one.driver.fire()
        (pulse,) = one.tube.pulses[shot:]
        assert fired_s <= pulse.start_s < pulse.end_s <= min(fired_s + one.rating.window_s(in_force), one.clock.now())
        assert (in_force.kv, in_force.mas) == pytest.approx((one.technique.kv, one.technique.mas), rel=0.002)
        assert pulse.kv == pytest.approx(in_force.kv, abs=0.05)
        assert pulse.duration_s == pytest.approx(in_force.ms / 1000, rel=0.03)
        assert np.isclose(one.rating.ma, in_force.ma).any()


@pytest.mark.parametrize("model", ALL)
def test_it_can_be_made_safe_at_any_point_and_twice_and_then_used(source, model):
    one = source(model).start()
    for step in (lambda: None, one.prepare, one.shoot):
        step()
        one.driver.make_safe()
        one.driver.make_safe()
    assert len(one.tube.pulses) == 1
    assert not one.tube.is_on


@pytest.mark.parametrize("model", ALL)
def test_a_recording_replays_with_no_device_faults_and_all(source, tmp_path, model):
    def session(one):
        outcomes = []
        one.start()
        for _ in range(4):
            try:
                outcomes.append(one.shoot())
            except ExposureSpoiled as spoiled:
                outcomes.append(str(spoiled))
        return outcomes

    recorder = Recorder(tmp_path / "tape")
    recorded = source(model, tape=recorder)
    for fault, after in (("arc", 1), ("late reply", 30), ("garbled reply", 50)):
        if fault in recorded.simulator.faults:
            recorded.simulator.inject(fault, after=after)
    outcomes = session(recorded)
    recorder.flush()
    with (tmp_path / "tape").open() as lines:
        again = source(model, tape=Player(lines, iter(())))
        assert session(again) == outcomes
        assert not lines.read()
    assert not again.tube.pulses


@pytest.mark.parametrize("model", WIRED)
def test_an_exception_in_mid_exposure_cuts_it_short(source, model):
    def interrupt():
        raise KeyboardInterrupt

    one = source(model).start()
    one.in_mid_exposure(interrupt)
    with pytest.raises(KeyboardInterrupt):
        one.shoot()
    assert not one.tube.is_on
    assert one.tube.pulses[0].duration_s < 0.05


@pytest.mark.parametrize("model", WIRED)
def test_a_beam_that_a_dead_process_left_on_is_turned_off(source, model):
    one = source(model)
    one.simulator.inject("left on")
    assert one.tube.is_on
    one.start()
    assert not one.tube.is_on
    one.shoot()
    assert len(one.tube.pulses) == 2


@pytest.mark.parametrize("model", WIRED)
def test_an_arc_spoils_one_exposure(source, model):
    one = source(model).start()
    one.simulator.inject("arc")
    with pytest.raises(ExposureSpoiled, match="arc"):
        one.shoot()
    one.shoot()
    assert one.tube.pulses[0].duration_s < 0.6 * one.tube.pulses[1].duration_s


@pytest.mark.parametrize("model", WIRED)
def test_an_interlock_that_opens_stops_it_until_it_is_closed(source, model):
    one = source(model).start()
    one.simulator.inject("open interlock")
    with pytest.raises(DeviceError, match="interlock"):
        one.shoot()
    with pytest.raises(DeviceError, match="interlock") as stop:
        one.shoot()
    assert not isinstance(stop.value, ExposureSpoiled)
    one.driver.make_safe()
    one.simulator.close_interlock()
    one.shoot()
    assert len(one.tube.pulses) == 2


@pytest.mark.parametrize("model", ["spellman-pmx", "spellman-xrv"])
def test_a_rounded_technique_is_reported_as_set(source, model):
    exact, rounding = source(model).start(), source(model).start()
    rounding.simulator.inject("rounds the technique")
    ratio = rounding.shoot().ma / exact.shoot().ma
    assert ratio < 0.999
    assert rounding.tube.pulses[0].rate_at_1m_ugy_s / exact.tube.pulses[0].rate_at_1m_ugy_s == pytest.approx(ratio)


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        *((model, fault) for model in LINKED for fault in ("late reply", "garbled reply", "unrequested bytes")),
        *((model, "link drops") for model in WIRED),
    ],
)
def test_a_link_fault_at_any_exchange_costs_one_exposure_at_most_and_never_fires_twice(source, model, fault):
    one, spoiled = source(model).start(), 0
    expected = one.shoot()
    for after in range(48):
        one.simulator.inject(fault, after=after)
        while one.simulator._chances_left[fault]:
            before = len(one.tube.pulses)
            try:
                assert one.shoot() == expected
                assert one.tube.pulses[-1].duration_s == pytest.approx(expected.ms / 1000, rel=0.03)
                assert len(one.tube.pulses) == before + 1
            except ExposureSpoiled:
                spoiled += 1
                assert len(one.tube.pulses) <= before + 1
            assert not one.tube.is_on
        with suppress(ExposureSpoiled):  # the fault may have struck after the last exchange
            one.shoot()
    assert spoiled < 48
    if fault != "link drops":
        assert max(pulse.duration_s for pulse in one.tube.pulses) < 1.03 * expected.ms / 1000


@pytest.mark.parametrize("model", WIRED)
def test_with_the_link_lost_the_beam_state_is_unknown_until_it_is_back(source, model):
    one = source(model).start()
    one.in_mid_exposure(one.simulator.unplug)
    with pytest.raises(DeviceError, match="may have stayed on") as stop:
        one.shoot()
    assert not isinstance(stop.value, ExposureSpoiled)
    with pytest.raises(BeamStateUnknown):
        one.driver.beam_off()
    assert one.tube.is_on != one.rating.stops_itself
    one.simulator.plug()
    one.driver.beam_off()
    assert not one.tube.is_on


@pytest.mark.parametrize("model", ["spellman-pmx", "sourceblock", "console"])
@pytest.mark.parametrize("hangs_at", range(0, 14, 3))
def test_a_hang_leaves_a_timer_or_watchdog_to_end_the_exposure(source, model, hangs_at):
    one = source(model).start()
    in_force, sleep, waits = one.prepare(), one.clock.sleep, iter(range(100))
    one.clock.sleep = lambda seconds: sleep(seconds + 60 * (next(waits) == hangs_at))
    with suppress(ExposureSpoiled):
        one.driver.fire()
    one.clock.sleep = sleep
    assert all(pulse.duration_s < in_force.ms / 1000 + 1 for pulse in one.tube.pulses)
    one.shoot()
    assert one.tube.pulses[-1].duration_s == pytest.approx(in_force.ms / 1000, rel=0.03)


@pytest.mark.parametrize("model", CONTINUOUS)
def test_an_exposure_that_a_stall_changed_is_spoiled(source, model):
    one = source(model).start()
    one.in_mid_exposure(lambda: one.clock.sleep(3))
    with pytest.raises(ExposureSpoiled, match="Close other programs"):
        one.shoot()


@pytest.mark.parametrize("model", CONTINUOUS)
def test_a_ramp_that_outlasts_the_exposure_is_noticed(source, model):
    one = source(model).start()
    one.simulator._RAMP_S = 5
    with pytest.raises(ExposureSpoiled, match="raise min_on_ms"):
        one.shoot()


@pytest.mark.parametrize(
    ("model", "key"), [("spellman-xrv", "address"), ("sourceblock", "address"), ("console", "lines")]
)
def test_real_hardware_has_no_default_place(source, model, key):
    one = source(model)
    one.driver.wiring.stand_in = None
    with pytest.raises(InputError, match=f"{key} is missing"):
        one.driver.connect()


@pytest.mark.parametrize(("model", "air_kerma_ugy"), [("spellman-xrv", 290), ("sourceblock", 40)])
def test_host_timed_series_get_the_same_dose_and_survive_an_interruption(
    bench_with, tiny, good_frames, tmp_path, model, air_kerma_ugy
):
    def stop_half_way(_, done, total):
        if done > total // 2:
            raise KeyboardInterrupt

    overrides = tiny | {"air_kerma_ugy": air_kerma_ugy, "calibration_shots": 3, "warm_up": [{"kv": 40, "mas": 0.5}]}
    session = run("park2010-modality", bench_with(model), tmp_path / "whole", overrides=overrides)
    for series in session.series.values():
        assert series.rows["air_kerma_ugy"][series.projections].sum(axis=1) == pytest.approx(air_kerma_ugy, rel=0.02)
    assert session.rows["exposure_ms"][session.rows["kind"] != FrameKind.DARK].min() >= 1000

    with pytest.raises(KeyboardInterrupt):
        run("park2010-modality", bench_with(model), tmp_path / "broken", overrides=overrides, progress=stop_half_way)
    again = replay(resume(tmp_path / "broken"), tmp_path / "again")
    assert good_frames(tmp_path / "broken") == good_frames(session.folder) == good_frames(again.folder)

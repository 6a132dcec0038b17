"""What every stage driver promises, and how it meets each fault."""

from itertools import cycle

import pytest

from tomobench.acquisition.catalogue import driver_names
from tomobench.core.errors import DeviceError, LinkError

ALL = driver_names("stage")
MOTORS = [model for model in ALL if model != "operator"]


def is_at(one, angle_deg):
    turntable = one.world.turntable
    return not turntable.is_moving and turntable.angle_deg() == pytest.approx(angle_deg, abs=0.001)


@pytest.mark.parametrize("model", ALL)
def test_it_returns_at_rest_at_the_angle(pair, model):
    one = pair("stage", model).start()
    for angle_deg in (20, -20.125, -20.125, 0.05, 359, 0):
        one.driver.rotate_to(angle_deg)
        assert is_at(one, angle_deg)
        assert one.driver.angle_deg() == pytest.approx(angle_deg, abs=0.001)
        assert one.driver.is_still()
        one.driver.make_safe()
        one.driver.make_safe()


@pytest.mark.parametrize("model", ALL)
def test_connecting_moves_nothing(pair, model):
    one = pair("stage", model)
    one.world.turntable.move(33, 1e9)
    assert one.driver.connect()
    one.clock.sleep(5)
    assert is_at(one, 33)


@pytest.mark.parametrize("model", ALL)
def test_a_recording_replays_with_no_device(replays, model):
    assert is_at(replays("stage", model, lambda one: (one.driver.rotate_to(12), one.driver.angle_deg())), 0)


@pytest.mark.parametrize("model", MOTORS)
def test_a_table_left_moving_is_stopped_and_homed(pair, model):
    one = pair("stage", model)
    one.simulator.inject("left moving")
    one.clock.sleep(3)
    one.start().driver.rotate_to(5)
    assert is_at(one, 5)


@pytest.mark.parametrize("model", MOTORS)
def test_making_safe_stops_a_move(pair, model):
    one = pair("stage", model).start()
    one.driver.start_move(90)
    one.clock.sleep(1)
    assert not one.driver.is_still()
    one.driver.make_safe()
    assert one.driver.is_still()
    assert 15 < one.world.turntable.angle_deg() < 30


@pytest.mark.parametrize("model", MOTORS)
@pytest.mark.parametrize("angle_deg", [0.5, 40, 300])
def test_idle_in_mid_move_is_not_believed(pair, model, angle_deg):
    one = pair("stage", model).start()
    one.simulator.inject("reports idle in mid-move")
    one.driver.rotate_to(angle_deg)
    assert is_at(one, angle_deg)


@pytest.mark.parametrize("model", MOTORS)
def test_a_stall_is_named_and_the_next_start_recovers(pair, model):
    one = pair("stage", model).start()
    one.simulator.inject("stalls")
    with pytest.raises(DeviceError, match=r"stopped at 20 degrees on the way to 40: .*(following|position) error"):
        one.driver.rotate_to(40)
    one.start().driver.rotate_to(40)
    assert is_at(one, 40)


@pytest.mark.parametrize("model", MOTORS)
def test_a_stall_in_homing_is_not_taken_for_home(pair, model):
    one = pair("stage", model)
    one.world.turntable.move(30, 1e9)
    one.simulator.inject("stalls")
    with pytest.raises(DeviceError):
        one.start()
    assert is_at(one.start(), 0)


@pytest.mark.parametrize("model", MOTORS)
def test_what_the_controller_refuses_is_reported(pair, model):
    with pytest.raises(DeviceError, match="limit"):
        pair("stage", model).start().driver.rotate_to(800)
    with pytest.raises(DeviceError, match="refuses"):
        pair("stage", model, speed_deg_s=5000).start()


@pytest.mark.parametrize("model", MOTORS)
@pytest.mark.parametrize("fault", ["late reply", "garbled reply", "unrequested bytes", "link drops"])
def test_a_link_fault_at_any_exchange_of_a_move_is_survived_and_moves_once(at_every_chance, model, fault):
    angles_deg = cycle([11.111, -7.0])

    def use(one):
        if one.driver.identity is None:
            one.start()
        one.simulator.commands.clear()
        one.driver.rotate_to(angle_deg := next(angles_deg))
        assert is_at(one, angle_deg)
        assert one.driver.angle_deg() == pytest.approx(angle_deg, abs=0.001)
        assert one.driver.is_still()
        assert sum(command[1:3] in ("PA", "GO") for command in one.simulator.commands) == 1

    at_every_chance("stage", model, fault, use)


@pytest.mark.parametrize("model", MOTORS)
@pytest.mark.parametrize("fault", ["late reply", "garbled reply", "unrequested bytes", "link drops"])
def test_a_link_fault_while_starting_ends_at_home_or_in_a_clear_stop(pair, model, fault):
    stops = []
    for after in range(60):
        one = pair("stage", model)
        one.world.turntable.move(30, 1e9)
        one.simulator.inject(fault, after=after)
        try:
            assert is_at(one.start(), 0)
        except DeviceError as error:
            stops.append((after, str(error)))
    assert len(stops) <= 2, stops


@pytest.mark.parametrize("model", MOTORS)
def test_a_lost_link_is_named_and_comes_back(pair, model):
    one = pair("stage", model).start()
    one.simulator.unplug()
    with pytest.raises(LinkError, match=f"stage {model}: .* cable"):
        one.driver.rotate_to(10)
    one.simulator.plug()
    one.driver.rotate_to(10)
    assert is_at(one, 10)


def test_an_smc100_in_other_units_still_turns_in_degrees(pair):
    one = pair("stage", "smc100", units_per_revolution=400, axis=3).start()
    one.driver.rotate_to(90)
    assert is_at(one, 90)
    assert "3PA100.000000" in one.simulator.commands

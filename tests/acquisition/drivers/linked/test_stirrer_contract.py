"""What every stirrer driver promises, and how it meets each fault."""

import pytest

from tomobench.acquisition.catalogue import driver_names
from tomobench.core.errors import DeviceError, LinkError

ALL = driver_names("stirrer")


def mixes(one):
    sample = one.world.sample
    before = sample.scene
    one.driver.stir(5)
    assert not sample.is_stirring
    assert one.driver.is_still()
    return sample.scene != before


@pytest.mark.parametrize("model", ALL)
def test_only_stirring_rearranges_and_it_returns_at_rest(pair, model):
    one = pair("stirrer", model)
    before = one.world.sample.scene
    one.start().driver.make_safe()
    one.driver.make_safe()
    assert one.world.sample.scene == before
    assert mixes(one)
    assert mixes(one)


@pytest.mark.parametrize("model", ALL)
def test_a_recording_replays_with_no_device(replays, model):
    again = replays("stirrer", model, lambda one: (one.driver.stir(5), one.driver.is_still()))
    assert again.world.sample.scene.arrangement == "as delivered"


def test_a_paddle_left_turning_is_stopped(pair):
    one = pair("stirrer", "ika")
    one.simulator.inject("left stirring")
    one.driver.connect()
    assert not one.driver.is_still()
    one.driver.make_ready()
    assert not one.world.sample.is_stirring


def test_a_stall_and_a_speed_that_is_not_offered_are_named(pair):
    one = pair("stirrer", "ika").start()
    one.simulator.inject("stalls")
    with pytest.raises(DeviceError, match="not near 200 rpm"):
        one.driver.stir(5)
    assert mixes(one)
    with pytest.raises(DeviceError, match="took 2000 rpm for 3000"):
        pair("stirrer", "ika", speed_rpm=3000).start().driver.stir(5)


def test_a_paddle_that_slips_is_left_for_the_images_to_show(pair):
    one = pair("stirrer", "ika").start()
    one.simulator.inject("slips")
    assert not mixes(one)


def test_an_interruption_stops_the_paddle(pair):
    one = pair("stirrer", "ika").start()
    sleep = one.clock.sleep

    def interrupted(seconds):
        if seconds == 5:
            raise KeyboardInterrupt
        sleep(seconds)

    one.clock.sleep = interrupted
    with pytest.raises(KeyboardInterrupt):
        one.driver.stir(5)
    assert "START_4" in one.simulator.commands
    assert not one.world.sample.is_stirring


@pytest.mark.parametrize("fault", ["late reply", "garbled reply", "unrequested bytes", "link drops"])
def test_a_link_fault_at_any_exchange_is_survived_and_starts_once(at_every_chance, fault):
    def use(one):
        one.simulator.commands.clear()
        assert mixes(one.start())
        assert [command for command in one.simulator.commands if command.startswith("START")] == ["START_4"]

    at_every_chance("stirrer", "ika", fault, use)


def test_a_lost_link_is_named_and_comes_back(pair):
    one = pair("stirrer", "ika").start()
    one.simulator.unplug()
    with pytest.raises(LinkError, match=r"stirrer ika: .* cable"):
        one.driver.stir(5)
    one.simulator.plug()
    assert mixes(one)

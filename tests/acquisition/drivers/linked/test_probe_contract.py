"""What every probe driver promises, and how it meets each fault."""

from itertools import cycle

import pytest

from tomobench.acquisition.catalogue import driver_names
from tomobench.core.errors import ExposureSpoiled, LinkError

ALL = driver_names("probe")
LINKED = ["keithley-6514", "unidos"]


def expose(one, seconds=0.1):
    """The true air kerma at the probe."""
    start_s = one.clock.now()
    one.world.tube.switch_on(40, 50, duration_s=seconds)
    one.clock.sleep(seconds + 0.1)
    return one.world.probe_kerma_ugy(start_s, one.clock.now())


def reads_true(one, seconds=0.1):
    one.driver.start()
    true_ugy = expose(one, seconds)
    return one.driver.read_ugy() == pytest.approx(true_ugy, rel=1e-4 if hasattr(one.simulator, "hear") else 1e-3)


@pytest.mark.parametrize("model", ALL)
def test_it_reads_each_exposure_alone(pair, model):
    one = pair("probe", model).start()
    for seconds in (0.1, 0.005, 2):
        assert reads_true(one, seconds)
        one.driver.make_safe()
        one.driver.make_safe()


@pytest.mark.parametrize("model", ALL)
def test_a_recording_replays_with_no_device(replays, model):
    again = replays("probe", model, lambda one: (one.driver.start(), expose(one) > 0, one.driver.read_ugy()))
    assert not getattr(again.simulator, "commands", ())


@pytest.mark.parametrize("model", [*LINKED, "csv"])
def test_an_overflow_spoils_one_reading(pair, model):
    one = pair("probe", model).start()
    one.simulator.inject("overflow")
    with pytest.raises(ExposureSpoiled):
        reads_true(one)
    assert reads_true(one)


@pytest.mark.parametrize("model", LINKED)
def test_nothing_is_kept_from_a_dead_process_or_an_unread_exposure(pair, model):
    one = pair("probe", model)
    one.simulator.inject("left measuring")
    one.start().driver.start()
    expose(one)
    assert reads_true(one)


@pytest.mark.parametrize("model", LINKED)
@pytest.mark.parametrize("fault", ["late reply", "garbled reply", "unrequested bytes", "link drops"])
def test_a_link_fault_at_any_exchange_changes_no_reading(at_every_chance, model, fault):
    times_s = cycle([0.1, 0.23])

    def use(one):
        assert reads_true(one.start(), next(times_s))
        assert reads_true(one, 0.05)

    at_every_chance("probe", model, fault, use)


@pytest.mark.parametrize("model", LINKED)
def test_a_lost_link_is_named_and_comes_back(pair, model):
    one = pair("probe", model).start()
    one.simulator.unplug()
    with pytest.raises(LinkError, match=f"probe {model}: .* cable"):
        one.driver.start()
    one.simulator.plug()
    assert reads_true(one)


def test_a_keithley_corrects_for_air_density_and_leakage(pair):
    one = pair("probe", "keithley-6514", leakage_fa=-900).start()
    assert one.driver.settings.ugy_per_c == pytest.approx(4.7e12 * 1.03396, rel=1e-5)
    assert reads_true(one, 0.01)


def test_a_keithley_range_that_is_too_small_is_named(pair):
    with pytest.raises(ExposureSpoiled, match="Raise range_nc"):
        reads_true(pair("probe", "keithley-6514", chamber_gy_per_c=1e3).start())
    assert reads_true(pair("probe", "keithley-6514", chamber_gy_per_c=1e3, range_nc=2000).start())

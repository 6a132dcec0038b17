"""Seeded schedules of faults on random mixes of drivers. Each must end with the beam off and only right frames.

python benchmarks/fault_schedules.py [SCHEDULES [FIRST_SEED]]
"""

import contextlib
import io
import signal
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from tomobench.acquisition.bench import load_bench
from tomobench.core.errors import BeamStateUnknown, RunError
from tomobench.core.session import FrameKind, FrameState, open_session
from tomobench.protocols import load_protocol
from tomobench.studies.running import run

CHOICES = {
    "generator": [{"driver": name} for name in ("spellman-pmx", "spellman-xrv", "console")]
    + [{"driver": "sourceblock", "max_kv": 80, "max_ma": 0.25}],
    "stage": [
        {"driver": "esp301"},
        {"driver": "smc100", "units_per_revolution": 360},
        {"driver": "parker-6k", "counts_per_revolution": 655360},
    ],
    "probe": [None, {"driver": "unidos"}],
}
SHORT = {"stirs": 2, "darks": 2, "flats": 2, "calibration_shots": 2, "dose_tolerance": 0.15, "phantom": "uniform"}
SMALL = {"air_kerma_ugy": 30, "warm_up": [{"kv": 40, "mas": 0.5}], "crop": {"rows": 16, "columns": 16}}
PROTOCOL = load_protocol("park2010-modality", SHORT | SMALL)


def schedule(seed, folder):
    """Run one schedule, check it, and return how it ended."""
    rng, benches = np.random.default_rng(seed), []
    tables = {role: options[rng.integers(len(options))] for role, options in CHOICES.items()}
    bench = load_bench("sim-park2010", {role: table for role, table in tables.items() if table})

    def sabotage(simulated):
        benches.append(simulated)
        for role in rng.choice([*simulated.devices, "generator", "generator"], rng.integers(1, 5)):
            device = simulated.devices[role]
            fault = str(rng.choice(device.faults))
            # A link has some twenty chances to fail for each exposure.
            on_link = any(word in fault for word in ("link", "reply", "bytes"))
            device.inject(fault, after=0 if "left" in fault else int(rng.integers(300 if on_link else 16)))
        if rng.random() < 0.3:
            interrupt_at_a_wait(simulated.clock, rng.integers(900))

    try:
        with contextlib.redirect_stderr(io.StringIO()):
            run(PROTOCOL, bench, folder, seed=seed, prepare=sabotage)
        outcome = "finished"
    except BeamStateUnknown:
        outcome = "beam state unknown"
    except RunError:
        outcome = "stopped"
    except KeyboardInterrupt:
        outcome = "interrupted"
    return checked(outcome, benches[0], open_session(folder))


def interrupt_at_a_wait(clock, waits):
    sleep, left = clock.sleep, iter(range(waits, -1, -1))

    def sleep_or_interrupt(seconds):
        if next(left, None) == 0:
            signal.raise_signal(signal.SIGINT)
        sleep(seconds)

    clock.sleep = sleep_or_interrupt


def checked(outcome, simulated, session):
    world = simulated.world
    if world.tube.is_on:
        assert not simulated.devices["generator"].is_plugged, "the beam was left on with a way to stop it"
        outcome += ", beam on with the generator's link gone"
    good = session.rows[session.rows["state"] == FrameState.GOOD]
    expected = faultless_brightness()
    for row, (view, brightness) in zip(good[good["kind"] != FrameKind.DARK], brightnesses(good), strict=True):
        pulse = next(pulse for pulse in reversed(world.tube.pulses) if pulse.start_s < row["time_s"])
        true_ugy = pulse.kerma_at_1m_ugy() * (1000 / world.apparatus.geometry.entrance_mm) ** 2
        assert abs(row["air_kerma_ugy"] / true_ugy - 1) < 0.005, "a wrong reading was stored as good"
        assert abs(brightness / expected[view] - 1) < 0.06, "a wrong frame was stored as good"
    return outcome


def brightnesses(good):
    """Counts for each uGy of every exposed frame, by its angle, or None for a flat."""
    darks = good["kind"] == FrameKind.DARK
    for row in good[~darks]:
        view = None if row["kind"] == FrameKind.FLAT else row["requested_angle_deg"]
        yield view, (row["mean_counts"] - good["mean_counts"][darks][0]) / row["air_kerma_ugy"]


@cache
def faultless_brightness():
    with tempfile.TemporaryDirectory() as scratch:
        return dict(brightnesses(run(PROTOCOL, "sim-park2010", scratch).rows))


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), *(1000, 0)[len(sys.argv) - 1 :])
    outcomes = Counter()
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                outcomes[schedule(seed, Path(scratch) / "session")] += 1
            except Exception as failure:
                outcomes["FAILED"] += 1
                print(f"seed {seed}: {failure!r}")
    for outcome, times in outcomes.most_common():
        print(f"{times:5}  {outcome}")
    sys.exit(outcomes["FAILED"] > 0)

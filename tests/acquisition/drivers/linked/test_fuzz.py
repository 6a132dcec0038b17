"""Whatever is on the wire, a driver raises only our own errors and a simulator raises none.

Set TOMOBENCH_FUZZ_ROUNDS for a longer hunt.
"""

import os
import random
import re
from contextlib import suppress

import pytest

from tomobench.acquisition.technique import Technique
from tomobench.core.errors import TomobenchError

ROUNDS = int(os.environ.get("TOMOBENCH_FUZZ_ROUNDS", 12))
MODELS = [
    *(("generator", model) for model in ("spellman-pmx", "spellman-xrv", "sourceblock")),
    *(("stage", model) for model in ("esp301", "smc100", "parker-6k")),
    *(("probe", model) for model in ("keithley-6514", "unidos")),
    ("stirrer", "ika"),
]
NUMBERS = ["", "0", "1", "-1", "4096", "99999", "1e99", "1e999", "nan", "inf", ".", "1e-99", "\u0663", "²", "9" * 5000]


@pytest.fixture(autouse=True)
def no_spectra(monkeypatch):
    """Each new kV would be slow to compute."""
    monkeypatch.setattr("tomobench.simulators.tube.tube_output_ugy_per_mas", lambda beam, kv: 1.0)


def mutated(text, rng):
    """Mostly near misses, which get further into a parser than noise does."""
    start, end = sorted(rng.randrange(len(text) + 1) for _ in range(2))
    numbers = list(re.finditer(r"\d+(\.\d+)?", text))
    if numbers and rng.random() < 0.7:
        start, end = rng.choice(numbers).span()
        return text[:start] + rng.choice(NUMBERS) + text[end:]
    return text[:start] + rng.choice([rng.randbytes(3).decode("latin-1"), "", text[start:end] * 2]) + text[end:]


def use(role, driver):
    driver.connect()
    driver.make_ready()
    if role == "generator":
        driver.set_technique(Technique(40, float(driver.settings.rating.ma[50]), 1000))
        driver.prepare()
        driver.fire()
    elif role == "stage":
        driver.rotate_to(10)
    elif role == "probe":
        driver.start()
        driver.read_ugy()
    else:
        driver.stir(2)
    driver.make_safe()


def usual_commands(pair, role, model):
    one = pair(role, model)
    use(role, one.driver)
    return list(one.simulator.commands)


def lie(simulator, about, rng):
    """The same lie each time, or asking twice would keep it from the parser."""
    answer, seed = simulator.answer, rng.random()

    def lying(command):
        reply = answer(command)
        is_meant = command == about or {command, about} == {"READ?", "FETC?"}
        return mutated(reply, random.Random(seed)) if reply and is_meant else reply

    simulator.answer = lying


@pytest.mark.parametrize(("role", "model"), MODELS)
def test_drivers_take_any_reply(pair, role, model):
    rng, commands, refused = random.Random(model), sorted(set(usual_commands(pair, role, model))), 0
    for _ in range(ROUNDS):
        one = pair(role, model)
        lie(one.simulator, rng.choice(commands), rng)
        try:
            use(role, one.driver)
        except TomobenchError:
            refused += 1
            with suppress(TomobenchError):
                one.driver.make_safe()
        assert not one.world.tube.is_on
    assert refused


@pytest.mark.parametrize(("role", "model"), MODELS)
def test_simulators_take_any_command_and_still_answer(pair, role, model):
    rng, commands = random.Random(model), usual_commands(pair, role, model)
    for _ in range(ROUNDS):
        one = pair(role, model)
        for command in commands:
            text = mutated(command, rng) if rng.random() < 0.3 else command
            one.reply_to(one.simulator.frame(text) if "spellman" in model else text.encode() + b"\r\n")
        assert one.driver.connect()


@pytest.mark.parametrize(
    ("role", "model", "command", "reply"),
    [
        ("generator", "spellman-xrv", "14,", "14,0,"),
        ("generator", "spellman-pmx", "51,", "51,1000,0,255,1,"),
        ("stage", "esp301", "TB?", "9" * 5000 + ", 451, TEXT"),
        ("stage", "smc100", "1TP", "1TP1e99"),
        ("probe", "keithley-6514", "SYST:ERR?", "9" * 5000 + ',"Text"'),
    ],
    ids=lambda value: value[:16],
)
def test_replies_that_once_broke_a_driver(pair, role, model, command, reply):
    one = pair(role, model)
    answer = one.simulator.answer
    one.simulator.answer = lambda heard: reply if heard == command else answer(heard)
    with pytest.raises(TomobenchError):
        use(role, one.driver)
    assert not one.world.tube.pulses

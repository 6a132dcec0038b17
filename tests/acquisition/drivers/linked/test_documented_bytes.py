"""Each side against the bytes that the devices' documents give, so that a shared misreading would show."""

import pytest

from tomobench.core.errors import DeviceError, ExposureSpoiled

TAS = b"*1TAS0000_0000_0000_1000_0000_0000_0000_0000\r\r\n> "
MV = "MV;HOLD; 2.6;E-3;µ;{unit};5.6;E-09;n;Gy;min;3000.0;ms;300.0;V;{flags}"

SCRIPTS = {
    ("stage", "esp301"): [
        (b"1SN?\r", b"7\r\n"),
        (b"1PA-1\r01MD\rTE?\r", b"1\r\n113\r\n"),  # a refused move also looks done
        (b"1MO\r1PA-20\r1MD?\r", b"0\r\n"),
        (b"TB?\r", b"0, 451, NO ERROR DETECTED\r\n"),
        (b"2ID?\r", b"Unknown\r\n"),
    ],
    ("stage", "smc100"): [
        (b"1TS\r\n", b"1TS00000A\r\n"),
        (b"1PA5\r\n1TE\r\n", b"1TEH\r\n"),
        (b"1OR\r\n1TS\r\n", b"1TS00001E\r\n"),
        (b"1ts?\r\n", b"1TS000032\r\n"),
        (b"1 PA 20\r\n1TS\r\n", b"1TS000028\r\n"),
        (b"2TS\r\n", b""),
    ],
    ("stage", "parker-6k"): [
        (b"ECHO0\r", b"ECHO0\r\r\n> "),
        (b"COMEXC1\n", b"\r\n> "),
        (b"1TPC\r", b"*1TPC+0\r\r\n> "),
        (b"!1TAS\r", TAS),
        (b"NOSUCH\r", b"\r\n*UNDEFINED LABEL\r\r\n? "),
    ],
    ("probe", "keithley-6514"): [
        (b"FUNC?\r", b'"VOLT:DC"\r\n'),
        (b'SENS:FUNCTION "CHAR"\nFUNCTION?\n', b'"CHAR"\r\n'),
        (b"CHAR:RANGE:UPPER 2.000000e-08\nSYST:ZCH?\n", b"1\r\n"),
        (b"SENS:DATA?\r", b""),
        (b"SYST:ERR?\rSYST:ERR?\r", b'-230,"Data corrupt or stale"\r\n0,"No error"\r\n'),
    ],
    ("probe", "unidos"): [
        (b"STA\r\n", b"E;20\r\n"),
        (b"TOK\r\nTOK;1\r\n", b"TOK;true\r\nTOK;1;true\r\n"),
        (b"STA\r\nS\r\n", b"STA\r\nS;MEAS\r\n"),
        (b"HLD\r\nS\r\n", b"HLD\r\nS;HOLD\r\n"),
        (b"HV;401\r\n", b"E;08\r\n"),
    ],
    ("stirrer", "ika"): [
        (bytes.fromhex("4F 55 54 5F 53 50 5F 34 20 32 30 30 0D 0A"), b""),
        (b"IN_SP_4 \r \n", b"200.0 4\r\n"),
        (b"START_4\r\nIN_PV_4\r\n", b"200.0 4\r\n"),
    ],
}


def answers_with(one, replies):
    """Put captured replies in the simulator's mouth."""
    answer = one.simulator.answer

    def scripted(command):
        usual = answer(command)
        return replies.get(command, usual)

    one.simulator.answer = scripted
    return one


@pytest.mark.parametrize(("role", "model"), SCRIPTS)
def test_simulators(pair, role, model):
    one = pair(role, model)
    assert [(sent, one.reply_to(sent)) for sent, _ in SCRIPTS[role, model]] == SCRIPTS[role, model]


@pytest.mark.parametrize(
    ("model", "sent"),
    [("esp301", b"\r1PA-20.0000\r"), ("smc100", b"\n1PA-20.000000\r\n"), ("parker-6k", b"\r1D-40000\r1GO\r")],
)
def test_a_move(pair, model, sent):
    one = pair("stage", model).start()
    heard = one.overhear()
    one.driver.rotate_to(-20)
    assert sent in heard


def test_an_esp300_and_its_axis_are_identified(pair):
    captured = {"VE?": "ESP300 Version 3.09 05/04/05", "1ID?": "URS75CC, SN1263"}
    assert answers_with(pair("stage", "esp301"), captured).driver.connect() == ", ".join(captured.values())
    with pytest.raises(DeviceError, match="no stage on axis 1"):
        answers_with(pair("stage", "esp301"), {"1ID?": "Unknown"}).driver.connect()
    with pytest.raises(DeviceError, match="does not count in degrees"):
        answers_with(pair("stage", "esp301"), {"1SN?": "2"}).driver.connect()


@pytest.mark.parametrize("stray", ["", " ", "\r\n> "])
def test_a_parker_value_is_found_behind_stray_bytes(pair, stray):
    one = answers_with(pair("stage", "parker-6k").start(), {"!1TPE": f"{stray}*1TPE-4000\r\r\n> "})
    assert one.driver.angle_deg() == -2


@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n", "\n\r"])
def test_a_keithley_may_end_its_replies_in_any_way_and_volts_are_no_dose(pair, ending):
    one = pair("probe", "keithley-6514")
    one.simulator.reply_end = ending
    one.start().driver.start()
    answers_with(one, dict.fromkeys(("READ?", "FETC?"), "-7.334216E-06,+1.252302E+04,+0.000000E+00"))
    with pytest.raises(DeviceError, match="not measuring charge"):
        one.driver.read_ugy()


def unidos_reading(pair, unit="Gy", flags="0x0"):
    one = answers_with(pair("probe", "unidos").start(), {"MV": MV.format(unit=unit, flags=flags)})
    one.driver.start()
    return one.driver.read_ugy()


def test_a_unidos_prefix_is_not_applied_twice_and_its_flags_count(pair):
    assert unidos_reading(pair) == pytest.approx(2600)
    with pytest.raises(ExposureSpoiled, match="overflowed"):
        unidos_reading(pair, flags="0x2")
    for keys, message in (
        ({"unit": "C"}, "not a held dose"),
        ({"flags": "0x4"}, "bias"),
        ({"flags": "0x800"}, "calibr"),
    ):
        with pytest.raises(DeviceError, match=message):
            unidos_reading(pair, **keys)


def test_a_stirrer_that_echoes_and_has_been_renamed_still_works(pair):
    replies = {"START_4": "START_4", "STOP_4": "STOP_4", "IN_NAME": "Room 12"}
    one = answers_with(pair("stirrer", "ika"), replies).start()
    one.driver.stir(5)
    assert one.driver.identity == "IKA Room 12"
    assert one.world.sample.scene.arrangement != "as delivered"

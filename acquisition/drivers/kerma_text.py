"""Air kerma as people and other programs write it."""

import re

from tomobench.core.units import UGY_PER_MR

_UGY_PER_UNIT = {
    "ngy": 1e-3,
    "ugy": 1.0,
    "mgy": 1e3,
    "gy": 1e6,
    "ur": UGY_PER_MR / 1e3,
    "mr": UGY_PER_MR,
    "r": UGY_PER_MR * 1e3,
}
_READING = re.compile(r"\+?((?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,2})?)\s*([^\W\d_]*)")
_COULD_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_LONGEST_READING = 40


def ugy_per(unit: str) -> float:
    # Case folding also turns the micro sign into the Greek letter.
    factor = _UGY_PER_UNIT.get(unit.strip().casefold().replace("\u03bc", "u"))
    if factor is None:
        raise ValueError(f"{unit!r} is not a unit of air kerma. Use uGy, mGy or mR")
    return factor


def typed_ugy(text: str) -> float:
    """Read `12,5 mGy` and the like. A `ValueError` says what to type instead."""
    match = _READING.fullmatch(text.strip()) if len(text) <= _LONGEST_READING else None
    if not match:
        raise ValueError("That is not a reading. Type a number and its unit, as in 1.25 mGy")
    number, unit = match.groups()
    if not unit:
        raise ValueError(f"The unit is missing. Type it too, as in {number} uGy, {number} mGy or {number} mR")
    if _COULD_BE_THOUSANDS.fullmatch(number):
        whole, decimal = number.replace(",", ""), number.replace(",", ".")
        raise ValueError(f"{number} could mean {whole} or {decimal}. Type {whole} {unit} or {decimal} {unit}")
    return float(number.replace(",", ".")) * ugy_per(unit)

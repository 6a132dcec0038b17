"""The backprojector's inner step, for one register of voxels along z, in LLVM's terms.

Each voxel needs the two detector rows on either side of its shadow. Fetching them one by one (a gather) is slow. But
neighbouring voxels land on neighbouring rows, so one plain load holds the rows of all of them, and a permute hands
each voxel its own. Of two adjacent rows one is even and the other odd, so a column is stored as its even rows and
then its odd ones: each voxel takes one value from each half, and a register covers twice as many rows.

A position is a fixed-point number of row pairs. Its whole part indexes the odd row, rounding it indexes the even row,
and its distance from the nearest whole number, doubled, is the odd row's weight.

AVX2 and AVX-512 differ only in the number of lanes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

FRACTION_BITS = 24
PAIR = 1 << FRACTION_BITS
"""Two rows, as a position."""

_PERMUTES = {16: ("+avx512f", "llvm.x86.avx512.permvar.sf.512"), 8: ("+avx2", "llvm.x86.avx2.permps")}
# numba keys its cache on these same features, so code for one CPU never reaches another.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
NATIVE_LANES = next((lanes for lanes, (feature, _) in _PERMUTES.items() if feature in _FEATURES), 0)
"""0 on a CPU with neither instruction set."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def add_register(
    _: Any, sums: Any, at: Any, data: Any, column: Any, half: Any, position: Any, step: Any, left: Any, right: Any,
    lanes: Any, loads: Any,
) -> Any:  # fmt: skip
    """Add to `sums[at : at + lanes]` the values at `position`, `position + step`, ... of two blended columns.

    The columns start at `data[column]` and `data[column + 2 * half]`, and weigh `left` and `right`. The voxels' rows
    must lie within `loads` registers, three at most: `(lanes - 1) * step <= (loads * lanes - 1) * PAIR`.
    Nothing is checked.
    """
    if not isinstance(lanes, types.IntegerLiteral) or not isinstance(loads, types.IntegerLiteral):
        return None
    whole, real = types.int64, types.float32
    signature = types.void(sums, whole, data, whole, whole, whole, whole, real, real, lanes, loads)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums_start, data_start = (
            context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 2)
        )
        registers = _Registers(builder, lanes.literal_value, loads.literal_value)
        registers.add(builder.gep(sums_start, [values[1]]), builder.gep(data_start, [values[3]]), *values[4:9])

    return signature, generate


class _Registers:
    """Writes the instructions. Every argument and result is an LLVM value."""

    def __init__(self, builder: Any, lanes: int, loads: int) -> None:
        self._code, self._lanes, self._loads = builder, lanes, loads
        self._floats, self._ints = ir.VectorType(_FLOAT, lanes), ir.VectorType(_INT, lanes)

    def add(self, sums: Any, column: Any, half: Any, position: Any, step: Any, left: Any, right: Any) -> None:
        code = self._code
        ahead = code.mul(self._spread(code.trunc(step, _INT)), self._ints(list(range(self._lanes))))

        def rows(start: Any, first: Any) -> tuple[Any, Any]:
            """Each voxel's value in one half of the columns, and its position from the first pair loaded."""
            start = code.gep(start, [code.ashr(first, first.type(FRACTION_BITS))])
            fraction = code.and_(self._spread(code.trunc(first, _INT)), self._ints(PAIR - 1))
            positions = code.add(fraction, ahead)
            index = code.lshr(positions, self._ints(FRACTION_BITS))
            return self._pick(start, code.add(half, half), left, right, index), positions

        even, _ = rows(column, code.add(position, position.type(PAIR // 2)))
        odd, positions = rows(code.gep(column, [half]), position)
        # With its whole part shifted out and read as signed, a position is its offset from the nearest even row.
        offset = code.sitofp(code.shl(positions, self._ints(32 - FRACTION_BITS)), self._floats)
        weight = code.fmul(self._call("fabs", offset), self._floats(2.0**-31))
        total = self._call("fmuladd", weight, code.fsub(odd, even), code.fadd(even, self._load(sums)))
        code.store(total, code.bitcast(sums, self._floats.as_pointer()), align=4)

    def _pick(self, start: Any, next_column: Any, left: Any, right: Any, index: Any) -> Any:
        """Blend the two columns a register at a time, and give each lane the element at its index."""
        code, picked = self._code, None
        for first in range(0, self._loads * self._lanes, self._lanes):
            near = code.gep(start, [_INT(first)])
            far = code.fmul(self._load(code.gep(near, [next_column])), self._spread(right))
            found = self._permute(self._call("fmuladd", self._load(near), self._spread(left), far), index)
            # `first` is a power of two, so one bit of the index says whether it has been reached.
            reached = code.icmp_signed("!=", code.and_(index, self._ints(first)), self._ints(0))
            picked = code.select(reached, found, picked) if first else found
        return picked

    def _permute(self, values: Any, index: Any) -> Any:
        """`values[index % lanes]`: one instruction, or lane by lane for a width that this CPU lacks."""
        code = self._code
        feature, name = _PERMUTES[self._lanes]
        if feature in _FEATURES:
            return self._call_named(name, values, index)
        index, result = code.and_(index, self._ints(self._lanes - 1)), values
        for lane in map(_INT, range(self._lanes)):
            result = code.insert_element(result, code.extract_element(values, code.extract_element(index, lane)), lane)
        return result

    def _load(self, address: Any) -> Any:
        return self._code.load(self._code.bitcast(address, self._floats.as_pointer()), align=4)

    def _spread(self, value: Any) -> Any:
        first = self._code.insert_element(ir.VectorType(value.type, self._lanes)(None), value, _INT(0))
        return self._code.shuffle_vector(first, first, self._ints(None))

    def _call(self, operation: str, *values: Any) -> Any:
        return self._call_named(f"llvm.{operation}.v{self._lanes}f32", *values)

    def _call_named(self, name: str, *values: Any) -> Any:
        kind = ir.FunctionType(self._floats, [value.type for value in values])
        return self._code.call(cgutils.get_or_insert_function(self._code.module, kind, name), values)

"""Strips of floats that a kernel keeps in registers.

The compiler vectorises a loop over pixels, but it moves every running sum through memory. With strips, the loop over
the terms of a sum can be the inner one.
"""

from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, codegen, config, types

_FEATURES = getattr(config, "CPU_FEATURES", None)  # what numba compiles for, and keys its cache on
STRIP = 64 if "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES) else 16
"""Four strips and one more fit in the registers. The length changes no result."""

intrinsic: Any = extending.intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), STRIP)
_FLOATS = types.Array(types.float32, 1, "C")


class _Strip(types.Type):
    pass


_STRIP = _Strip("strip")
extending.register_model(_Strip)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(_FLOATS)(context, builder, array).data, [index])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), STRIP), None)
    one = builder.insert_element(ir.Constant(_VECTOR, None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, zeros)


@intrinsic
def filled(_: Any, value: Any) -> Any:
    return _STRIP(types.float32), lambda context, builder, _, given: _repeated(builder, *given)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index : index + STRIP]`, which must lie within the array."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, *given), align=4)

    return _STRIP(_FLOATS, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, *given[:2]), align=4)

    return types.none(_FLOATS, types.intp, _STRIP), generate


@intrinsic
def multiply_add(_: Any, total: Any, factor: Any, strip: Any) -> Any:
    """`total + factor * strip`"""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        product = builder.fmul(_repeated(builder, given[1]), given[2], flags=["contract"])
        return builder.fadd(given[0], product, flags=["contract"])

    return _STRIP(_STRIP, types.float32, _STRIP), generate


@intrinsic
def at_least(_: Any, strip: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        floors = _repeated(builder, given[1])
        return builder.select(builder.fcmp_ordered(">", given[0], floors), given[0], floors)

    return _STRIP(_STRIP, types.float32), generate

"""A SIMD vector type for Numba, as wide as the target CPU's registers.

Vectors support `+`, `-` and `*`, and the functions below. Every operation rounds as written:
nothing is reordered or fused behind the caller's back, so a value never depends on its lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from hpckit.kernels.compiler import CPU_FEATURES, inlined

# Arm's 16-byte registers take two apiece, which its 32 registers have room for.
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32

_INDEX = ir.IntType(32)


def lane_count(dtype: DTypeLike) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def empty_vectors(count: int, dtype: DTypeLike) -> np.ndarray:
    """Return a (count, lanes) array that is aligned as `vectors` requires."""
    raw = np.empty((count + 1) * VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + count * VECTOR_BYTES].view(dtype).reshape(count, lane_count(dtype))


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.lanes = dtype, VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype} x {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _data_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(data, context.get_value_type(signature.return_type))


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """View an array from `empty_vectors` as a pointer to its vectors."""
    return types.CPointer(Vector(array.dtype))(array), _data_pointer


@intrinsic
def scalars(_: Any, array: Any) -> Any:
    """View a C-contiguous array as a flat pointer, which indexes with no wrap-around test."""
    return types.CPointer(array.dtype)(array), _data_pointer


@intrinsic(prefer_literal=True)
def registers(_: Any, like: Any, count: Any) -> Any:
    """Reserve `count` vectors on the stack. They live in registers once loops are unrolled."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.ArrayType(context.get_value_type(like), count.literal_value)
        return builder.gep(cgutils.alloca_once(builder, block), [_INDEX(0), _INDEX(0)])

    return types.CPointer(like)(like, count), emit


def _splat(builder: Any, scalar: Any, lanes: int) -> Any:
    undefined = ir.VectorType(scalar.type, lanes)(None)
    first = builder.insert_element(undefined, scalar, _INDEX(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(_INDEX, lanes)(None))


def _as_vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Convert scalar operands to the result's element type and repeat them in every lane."""
    vector = signature.return_type
    return [
        value
        if kind == vector
        else _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(signature.args, args, strict=True)
    ]


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(
        builder, *_as_vectors(context, builder, signature, args)
    )


def _define_operator(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    emit = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *operands)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        vector = args[0].type
        suffix = f"v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * len(args))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, args)

    return _lanewise(emit)


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's element type with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[1], value, array.dtype)
        return _splat(builder, scalar, signature.return_type.lanes)

    return Vector(array.dtype)(array, value), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one rounding on CPUs that can."""
    return a(a, b, c), _llvm("fmuladd")


@intrinsic
def square_root(_: Any, a: Any) -> Any:
    return a(a), _llvm("sqrt")


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), _llvm("fabs")


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, in each lane."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return a(a, b, then, otherwise), _lanewise(emit)


@inlined
def minimum(a: Any, b: Any) -> Any:
    """The lesser in each lane, and `b` where `a` is NaN."""
    return if_less(a, b, a, b)


@inlined
def maximum(a: Any, b: Any) -> Any:
    """The greater in each lane, and `b` where `a` is NaN."""
    return if_less(b, a, a, b)


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    """Whether `a < b` in any lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.lanes))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, b), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, index), emit


@intrinsic
def interleave(_: Any, source: Any, starts: Any, offset: Any, target: Any) -> Any:
    """Transpose: lane k of `target[offset + j]` becomes `source[starts[k] + offset + j]`."""
    lanes = target.dtype.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, firsts, shift, out = args
        kind, rows = context.get_value_type(target.dtype), []
        for k in range(lanes):
            first = builder.add(builder.load(builder.gep(firsts, [_INDEX(k)])), shift)
            address = builder.bitcast(builder.gep(values, [first]), kind.as_pointer())
            rows.append(builder.load(address, align=1))
        # Interleaving the upper and lower halves of the rows log2(lanes) times transposes them.
        riffle = [k // 2 + k % 2 * lanes for k in range(2 * lanes)]
        masks = [ir.VectorType(_INDEX, lanes)(half) for half in (riffle[:lanes], riffle[lanes:])]
        for _ in range(lanes.bit_length() - 1):
            pairs = zip(rows[: lanes // 2], rows[lanes // 2 :], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for j, row in enumerate(rows):
            builder.store(row, builder.gep(builder.gep(out, [shift]), [_INDEX(j)]))
        return context.get_dummy_value()

    return types.none(source, starts, types.int64, target), emit


@intrinsic
def shift_to_exponent(_: Any, a: Any) -> Any:
    """Move each lane's lowest bits into its exponent field, giving a power of two."""

    def emit(builder: Any, value: Any) -> Any:
        integers = ir.VectorType(ir.IntType(a.dtype.bitwidth), a.lanes)
        shift = integers([int(np.finfo(a.dtype.name).nmant)] * a.lanes)
        return builder.bitcast(builder.shl(builder.bitcast(value, integers), shift), value.type)

    return a(a), _lanewise(emit)

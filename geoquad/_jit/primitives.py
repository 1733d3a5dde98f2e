"""The machine code for `prefetch`, `square` and `divide`, and for `min` and `max` of numbers.

Numba's own `min` and `max` are functions that it compiles and links for each mix of types, which
takes a tenth of a first run.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import lower_builtin, type_callable

from geoquad._jit.functions import divide, prefetch, square


@lower_builtin(prefetch, types.Array, types.Integer)
def _emit_prefetch(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    array = context.make_array(call.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], call.args[1], types.intp)
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    for_reading, keep, as_data = map(cgutils.int32_t, (0, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, for_reading, keep, as_data])
    return context.get_dummy_value()


@lower_builtin(square, types.Float)
def _emit_square(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return builder.fmul(arguments[0], arguments[0])


@lower_builtin(divide, types.Float, types.Float)
def _emit_divide(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return builder.fdiv(*arguments)


type_callable(divide)(lambda context: lambda above, below: types.float64)
type_callable(prefetch)(lambda context: lambda array, row: types.none)
type_callable(square)(lambda context: lambda value: value)


def _extreme(beats: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    """As in Python, a number wins only if it beats the best of those before it."""

    def extreme(*numbers: float) -> None: ...

    @type_callable(extreme)
    def type_it(context: Any) -> Callable[..., Any]:
        def typer(a: Any, b: Any, c: Any = None, d: Any = None) -> Any:
            given = [kind for kind in (a, b, c, d) if kind is not None]
            common = types.unliteral(context.unify_types(*given))
            return signature(common, *[common] * len(given))

        return typer

    @lower_builtin(extreme, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        kind = call.return_type
        compare = context.get_function(beats, signature(types.boolean, kind, kind))
        best, *others = arguments
        for other in others:
            best = builder.select(compare(builder, (other, best)), other, best)
        return best

    return extreme


BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}

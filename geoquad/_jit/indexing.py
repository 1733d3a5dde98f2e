"""Items of arrays, without Numba's test of each index for one that counts from the end.

That test is much of the work in a tight loop, and keeps LLVM from stepping through an array. So in
a kernel only a constant, as in `a[-1]`, may be negative. The check of bounds finds any other.
"""

from typing import Any

from numba import types
from numba.core import cgutils, compiler_machinery, lowering, typed_passes
from numba.np import arrayobj


class _Lower(lowering.Lower):
    def _address(self, array: Any, index: Any) -> Any:
        """Of one item; None if the index is of any other kind."""
        context, builder = self.context, self.builder
        array_type, index_type = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        kinds = list(index_type) if is_tuple else [index_type]
        if not isinstance(array_type, types.Array) or array_type.ndim != len(kinds):
            return None
        if not all(isinstance(x, types.Integer) and _constant(x) >= 0 for x in kinds):
            return None
        given = self.loadvar(index.name)
        values = cgutils.unpack_tuple(builder, given) if is_tuple else [given]
        places = [context.cast(builder, *x, types.intp) for x in zip(values, kinds, strict=True)]
        own = context.make_array(array_type)(context, builder, self.loadvar(array.name))
        checked = context.enable_boundscheck
        return cgutils.get_item_pointer(context, builder, array_type, own, places, False, checked)

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(kind, expression, array, index, call)
        array_type = self.typeof(array.name)
        item = arrayobj.load_item(self.context, self.builder, array_type, address)
        return self.context.cast(self.builder, item, array_type.dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> None:
        if (address := self._address(array, index)) is None:
            super().lower_setitem(array, index, value, call)
            return
        array_type, given = self.typeof(array.name), self.loadvar(value.name)
        item = self.context.cast(self.builder, given, self.typeof(value.name), array_type.dtype)
        arrayobj.store_item(self.context, self.builder, array_type, item, address)


def _constant(kind: types.Integer) -> int:
    return int(kind.literal_value) if isinstance(kind, types.IntegerLiteral) else 0


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):
    _name = "geoquad_lowering"
    lowering_class = _Lower

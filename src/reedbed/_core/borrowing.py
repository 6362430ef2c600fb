"""Lets a kernel slice an array and pass it around without counting references to it.

numba counts a reference, atomically, whenever an array is sliced or enters a function that has a
loop. That is several times a packet, or a reading. An array made by `numba.carray` owns no
memory, so there is nothing to count.
"""

from typing import Any

from numba import carray, types
from numba.extending import intrinsic, overload


def borrow[Array](array: Array) -> Array:
    """A view of a contiguous array that does not keep it alive.

    Use it only on an argument that came from Python, whose caller holds it until the kernel ends.
    """
    return array


@intrinsic  # type: ignore[untyped-decorator]
def _pointer_to(_typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@overload(borrow)  # type: ignore[untyped-decorator]
def _compiled_borrow(array: Any) -> Any:
    def view(array: Any) -> Any:
        return carray(_pointer_to(array.ctypes.data), array.shape, array.dtype)

    return view if array.layout == "C" else None

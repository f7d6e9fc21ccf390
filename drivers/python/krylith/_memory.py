"""Where the caller's arrays are: NumPy's on the host, or CuPy's on a GPU."""

import copy
import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # NumPy's or CuPy's
DOUBLE, COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)


def is_cupy(thing: object) -> bool:
    return any(kind.__module__.partition(".")[0] in ("cupy", "cupyx") for kind in type(thing).__mro__)


def is_complex(thing: Any) -> bool:
    if isinstance(thing, list | tuple):
        return any(map(is_complex, thing))
    return isinstance(thing, complex) or getattr(getattr(thing, "dtype", None), "kind", None) == "c"


class Host:
    dtype: Any = DOUBLE  # of the system's values
    xp: Any = np
    stream_address: int | None = None

    def require_own(self, name: str, thing: object) -> None:
        if is_cupy(thing):
            raise ValueError(f"{name} is on a GPU but the matrix is on the host; give both in one place")

    def doubles(self, name: str, given: object) -> Array:
        """The numbers in double precision, copied only if they must be converted."""
        if type(given) is np.ndarray and given.dtype is self.dtype and self.xp is np:
            return given
        self.require_own(name, given)
        try:
            array = self.xp.asarray(given)
        except ValueError as error:
            raise ValueError(f"{name} is not an array of numbers: {error}") from None
        if array.dtype.kind not in "biufc":
            raise ValueError(
                f"{name} must be an array of real numbers or complex ones, not this {type(given).__name__}"
            )
        if array.dtype.kind == "c" and self.dtype is DOUBLE:
            raise ValueError(
                f"{name} is complex, but must be real; only a complex matrix takes complex vectors"
            )
        if array.dtype.kind != "c" and self.dtype is COMPLEX:
            raise ValueError(f"{name} is real, but the matrix is complex; convert it with astype(complex)")
        return array.astype(self.dtype, copy=False)

    def of_type(self, dtype: Any) -> "Host":
        other = copy.copy(self)
        other.dtype = dtype
        return other

    def vector(self, name: str, given: object, size: int) -> Array:
        array = self.doubles(name, given)
        if array.shape != (size,) and array.shape != (size, 1):
            raise ValueError(f"{name} has shape {array.shape}, but ({size},) is needed")
        return self.xp.ascontiguousarray(array).ravel()

    def columns(self, name: str, given: object, size: int) -> Array:
        """The columns of a block of vectors, as contiguous rows."""
        array = self.doubles(name, given)
        if array.ndim != 2 or array.shape[0] != size or array.shape[1] == 0:
            raise ValueError(f"{name} has shape {array.shape}, but ({size}, k) is needed, with k > 0")
        return self.xp.ascontiguousarray(array.T)

    def view(self, array: Array) -> Any:
        """What krylith._core takes for a contiguous array."""
        return array

    def ordered(self) -> AbstractContextManager[None]:
        """Puts a call of krylith._core in order with the caller's work."""
        return nullcontext()

    def on_addresses(
        self, name: str, function: Callable[[Array], Array], size: int
    ) -> Callable[[int, int], None]:
        def apply(x_address: int, y_address: int) -> None:
            x = self.xp.empty(size, self.dtype)  # A copy, which the function may keep or change.
            self._copy(self._address(x), x_address, x.nbytes)
            y = self.vector(f"the result of {name}", function(x), size)
            self._copy(y_address, self._address(y), y.nbytes)

        return apply

    def _address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def _copy(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(target, source, size)


@dataclass
class _Detour:
    """Moves work from the current stream to another. A `contextmanager` would alter exceptions that pass."""

    current: Any
    other: Any

    def __enter__(self) -> None:
        self.other.wait_event(self.current.record())
        self.other.__enter__()

    def __exit__(self, *exception: object) -> None:
        self.other.__exit__(*exception)
        self.current.wait_event(self.other.record())


class Gpu(Host):
    """The GPU and the stream that are current when this is made."""

    def __init__(self) -> None:
        import cupy

        self.xp = cupy
        self._device = cupy.cuda.runtime.getDevice()
        self._stream = cupy.cuda.get_current_stream()
        self.stream_address = self._stream.ptr

    def require_own(self, name: str, thing: object) -> None:
        if not is_cupy(thing):
            raise ValueError(f"{name} is on the host but the matrix is on a GPU; give both in one place")
        current = self.xp.cuda.runtime.getDevice()
        if current != self._device:
            raise ValueError(f"the solver works on GPU {self._device}, but GPU {current} is current")
        if isinstance(thing, self.xp.ndarray) and thing.size > 0 and thing.device.id != current:
            raise ValueError(f"{name} is on GPU {thing.device.id}, but GPU {current} is current")

    def view(self, array: Array) -> Any:
        return None if array is None else (array.data.ptr, array.size, array.itemsize)

    def ordered(self) -> AbstractContextManager[None]:
        current = self.xp.cuda.get_current_stream()
        return nullcontext() if current.ptr == self._stream.ptr else _Detour(current, self._stream)

    def _address(self, array: Array) -> int:
        return int(array.data.ptr)

    def _copy(self, target: int, source: int, size: int) -> None:
        runtime = self.xp.cuda.runtime
        runtime.memcpyAsync(target, source, size, runtime.memcpyDeviceToDevice, self._stream.ptr)


def memory_of(matrix: object) -> Host:
    return (Gpu() if is_cupy(matrix) else Host()).of_type(COMPLEX if is_complex(matrix) else DOUBLE)

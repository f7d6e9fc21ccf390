from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_View: TypeAlias = NDArray[Any] | tuple[int, int, int] | None
_Apply: TypeAlias = Callable[[int, int], None] | None

def version() -> str: ...
def release_memory() -> None: ...
def read_matrix(name: bytes, /) -> tuple[bytes, bytes, bytes]: ...

@final
class Solver:
    def set_options(self, text: bytes, /) -> None: ...
    def forget_functions(self) -> None: ...
    def is_calling_back(self) -> bool: ...
    def set_matrix(
        self,
        rows: int,
        row_start: _View,
        row: _View,
        column: _View,
        values: _View,
        comm: int | None,
        stream: int | None,
        is_complex: bool,
        on_success: Callable[[], None],
        /,
    ) -> None: ...
    def update_values(self, values: _View, reuse: int, /) -> None: ...
    def set_fields(self, labels: object) -> None: ...
    def set_coordinates(self, dimensions: int, points: object) -> None: ...
    def precondition(self, x: _View, y: _View, adjoint: bool, /) -> None: ...
    def solve(
        self,
        count: int,
        b: _View,
        x: _View,
        rtol: float | None,
        atol: float | None,
        weights: _View,
        transpose: int | None,
        multiply: _Apply,
        precondition: _Apply,
        monitor: Callable[[int, float], object] | None,
        /,
    ) -> list[tuple[Any, ...]]: ...

@final
class BatchSolver:
    def __init__(
        self,
        options: bytes,
        count: int,
        size: int,
        row: _View,
        column: _View,
        values: _View,
        stream: int | None,
        gamma: float | None,
        /,
    ) -> None: ...
    def update_values(self, values: _View, gamma: float | None, /) -> None: ...
    def solve(self, b: _View, x: _View, /) -> bytes: ...

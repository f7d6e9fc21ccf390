"""Many small systems of one size."""

import threading
from typing import NoReturn

import numpy as np

from . import _core
from ._memory import DOUBLE, Array, is_cupy, memory_of
from ._pattern import Matrix, is_by_diagonals, is_sparse, take_apart
from ._solver import Option, option_text, tolerance_of

STATUSES = np.array(["solved", "singular", "not_finite", "inaccurate"])  # in the order of krylith::CellStatus


class BatchSolver:
    """Solves A[k] x[k] = b[k] for many systems of up to 256 unknowns, each with its own outcome.

    `A` is a dense array of shape (count, n, n). Or it is a sparse matrix that gives the pattern of all, and
    `values` has a row for each system, in the order of ``A.data``. With `gamma`, the systems are
    ``I - gamma A[k]``. Other keywords are the solver's options, of which only `device` has an effect.
    """

    def __init__(
        self, A: Matrix, values: Array = None, *, gamma: float | None = None, **options: Option
    ) -> None:
        row = column = None
        if is_sparse(A):
            if values is None:
                raise ValueError("A is a sparse pattern, so values must have a row for each system")
            if is_by_diagonals(A):
                raise ValueError("A is in DIA format; give A.tocsr(), and values in the order of its data")
            pattern = take_apart(memory_of(A), A)[0]
            if pattern.shape[0] != pattern.shape[1]:
                raise ValueError(f"A has shape {pattern.shape}, but must be square")
            row, column = (part.get() if is_cupy(part) else part for part in pattern.coordinates())
        elif values is not None:
            raise ValueError("values go with a sparse pattern, and A is dense")
        self._name, given = ("A", A) if row is None else ("values", values)
        self._memory = memory_of(given).of_type(DOUBLE)
        given = self._memory.doubles(self._name, given)
        if row is None and (given.ndim != 3 or given.shape[1] != given.shape[2]):
            raise ValueError(f"A has shape {given.shape}, but (count, n, n) is needed")
        if row is not None and (given.ndim != 2 or given.shape[1] != row.size):
            raise ValueError(f"values has shape {given.shape}, but (count, {row.size}) is needed")
        self._shape, self._size = given.shape, (given if row is None else A).shape[1]
        self._codes = np.zeros(0, np.uint8)
        self._lock = threading.Lock()
        given = self._memory.xp.ascontiguousarray(given)
        self._core = _core.BatchSolver(
            option_text(options),
            len(given),
            self._size,
            row,
            column,
            self._memory.view(given),
            self._memory.stream_address,
            tolerance_of("gamma", gamma),
        )

    def update_values(self, A: Array, *, gamma: float | None = None) -> None:
        """Takes and factorises new matrices, or new rows of values for the pattern."""
        values = self._exactly(self._name, A, self._shape)
        with self._lock, self._memory.ordered():
            self._core.update_values(self._memory.view(values), tolerance_of("gamma", gamma))

    def solve(self, B: Array) -> tuple[Array, Array]:
        """Returns ``X, ok`` for B of shape (count, n). A failed system has False in `ok` and zeros in X."""
        B = self._exactly("B", B, (self._shape[0], self._size))
        X = self._memory.xp.empty_like(B)
        with self._lock, self._memory.ordered():
            self._codes = codes = np.frombuffer(self._core.solve(*map(self._memory.view, (B, X))), np.uint8)
        return X, self._memory.xp.asarray(codes == 0)

    @property
    def statuses(self) -> Array:
        """For each system in the latest solve: "solved", "singular", "not_finite" or "inaccurate"."""
        return STATUSES[self._codes]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a BatchSolver cannot be copied or pickled; make another from the matrices")

    def _exactly(self, name: str, given: Array, shape: tuple[int, ...]) -> Array:
        array = self._memory.doubles(name, given)
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, but {shape} is needed")
        return self._memory.xp.ascontiguousarray(array)

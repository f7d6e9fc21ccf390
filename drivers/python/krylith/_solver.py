"""The reusable solver."""

import importlib
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias, cast, get_args

import numpy as np

from . import _core
from ._memory import COMPLEX, DOUBLE, Array, Host, is_complex, memory_of
from ._pattern import Matrix, Pattern, is_by_diagonals, is_operator, is_sparse, shape_of, take_apart
from ._ranks import Ranks
from ._result import Result, warn_caller

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Option: TypeAlias = str | float | os.PathLike[str] | None
Reuse: TypeAlias = Literal["auto", "preconditioner", "analysis", "nothing"]
REUSES = get_args(Reuse)  # in the order of krylith::Reuse
Transpose: TypeAlias = bool | Literal["conjugate"]
Function: TypeAlias = Callable[[Array], Array]


def option_text(options: Mapping[str, Option]) -> bytes:
    words = []
    for name, value in options.items():
        if not name.replace(".", "_").replace("-", "_").isidentifier():
            raise ValueError(f"there is no option named {name!r}")
        if value is None:
            continue
        if isinstance(value, bool | np.bool_):
            value = "on" if value else "off"
        text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        if "\0" in text:
            raise ValueError(f"{name} holds a null character")
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        words.append(f'--{name.replace("_", "-")}="{quoted}"')
    return os.fsencode(" ".join(words))


def function_of(name: str, given: Any) -> Function | None:
    """A function that multiplies by `given`, which is a LinearOperator, a matrix or a function."""
    if given is None:
        return None
    if is_operator(given):
        multiply = given.matvec
    elif callable(given):
        return cast(Function, given)
    else:
        given = given.tocsr() if is_sparse(given) else memory_of(given).doubles(name, given)
        multiply = given.dot
    shape = shape_of(name, given)

    def checked(x: Array) -> Array:  # The solver's size may be set or changed later.
        if shape != (x.size, x.size):
            raise ValueError(f"{name} has shape {shape}, but {(x.size, x.size)} is needed")
        return multiply(x)

    return checked


def tolerance_of(name: str, given: float | None) -> float | None:
    try:
        return None if given is None else float(given)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, not {given!r}") from None


@dataclass(frozen=True)
class HeldMatrix:
    """What Python knows of the matrix that the core holds."""

    memory: Host
    rows: int  # of this rank
    pattern: Pattern | None
    source: "weakref.ref[Matrix] | None"  # the sparse matrix that the pattern is from
    multiply: Function | None  # of a LinearOperator that was given as the matrix
    was_by_diagonals: bool

    def values_of(self, A: Matrix) -> Array:
        """The values of a matrix or a vector, in the pattern's order."""
        assert self.pattern is not None
        source = None if self.source is None else self.source()
        # SciPy sorts a matrix's arrays in place, even for `abs(A)` or `spsolve`.
        is_own_data = source is not None and A is source.data
        if is_own_data and not self.pattern.is_spelled_as(take_apart(self.memory, source)[0]):
            raise ValueError("A.data is no longer in the order that it had at set_matrix; give A itself")
        if not is_sparse(A):
            A = self.memory.doubles("A", A)
        if is_sparse(A) or A.ndim != 1:
            return self.pattern.values_of(A)
        return self.memory.vector("the vector of values", A, self.pattern.minor.size)


# KeyboardInterrupt may come between any two statements, so each call takes effect in a single one.
class Solver:
    """Solves A x = b many times: set the matrix, and then update its values and solve.

    Keywords are the solver's options, such as ``rtol=1e-10, precond="ilut", max_iters=200``. With an
    mpi4py communicator, each rank gives its own rows and every call is collective.
    """

    def __init__(self, A: Matrix = None, *, comm: "Intracomm | None" = None, **options: Option) -> None:
        self._ranks = Ranks(comm)
        with self._ranks:
            self._core = _core.Solver()
            self._core.set_options(option_text(options))
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._matrix: HeldMatrix | None = None
        self._operator: Function | None = None
        self._preconditioner: Function | None = None
        self._monitor: Callable[[int, float], object] | None = None
        if A is not None:
            self.set_matrix(A)

    def set_options(self, **options: Option) -> None:
        """Changes the options that are named."""
        with self._turn():
            with self._ranks:
                text = option_text(options)
                _core.Solver().set_options(text)  # A trial, so that no rank takes its options unless all can.
            self._core.set_options(text)

    def set_matrix(self, A: Matrix) -> None:
        """Takes a copy of a sparse or dense matrix, or keeps a LinearOperator."""
        with self._turn():
            with self._ranks:
                memory = memory_of(A)
                pattern, values = (None, None) if is_operator(A) else take_apart(memory, A)
                pattern = pattern and pattern.copy()
                shape = pattern.shape if pattern else shape_of("A", A)
                if pattern is None and shape[0] != shape[1]:
                    raise ValueError(f"A has shape {shape}, but an operator must be square on each rank")
            first_row, size = self._ranks.place(shape[0])
            with self._ranks:
                if pattern and shape[1] != size:
                    raise ValueError(
                        f"A has shape {shape}, but must be square"
                        if self._ranks.handle is None
                        else f"A has {shape[1]} columns, but {size} rows over all ranks; "
                        "give each rank its own rows, with all the columns"
                    )
                row_start = row = column = None
                if pattern and pattern.format == "csr":
                    row_start, column = pattern.major, pattern.minor
                elif pattern:
                    row, column = pattern.coordinates()
                    row = row.astype("int64") + first_row if self._ranks.handle is not None else row
                source = weakref.ref(A) if pattern and getattr(A, "format", None) == pattern.format else None
                multiply = None if pattern else A.matvec
                held = HeldMatrix(memory, shape[0], pattern, source, multiply, is_by_diagonals(A))
            view = memory.view
            self._core.set_matrix(
                shape[0],
                view(row_start),
                view(row),
                view(column),
                view(values),
                self._ranks.handle,
                memory.stream_address,
                memory.dtype is COMPLEX,
                partial(setattr, self, "_matrix", held),  # Unlike a lambda, it cannot be interrupted.
            )

    def update_values(self, A: Matrix, reuse: Reuse = "auto") -> None:
        """Replaces the matrix's values, and keeps its pattern.

        `A` is a matrix whose nonzeros lie within that pattern, or a vector in the order of the `data` of the
        matrix given to `set_matrix`. `reuse` says what of the set-up is kept: the whole "preconditioner",
        only the "analysis" (such as matching and ordering), or "nothing". With "auto" the solver decides.
        """
        with self._turn():
            with self._ranks:
                if reuse not in REUSES:
                    raise ValueError(f"reuse takes one of {', '.join(REUSES)}, not {reuse!r}")
                held = self._matrix
                if held is None or held.pattern is None:
                    raise ValueError("there are no values to update; call set_matrix with a matrix first")
                values = held.values_of(A)
                if held.was_by_diagonals and np.ndim(A) == 1:
                    warn_caller(
                        ["the values are not read in the order of a DIA matrix's data; give a matrix"]
                    )
            with held.memory.ordered():
                self._core.update_values(held.memory.view(values), REUSES.index(reuse))

    def set_fields(self, labels: Array) -> None:
        """An optional hint on the matrix that is set: a label for each row, which names its field."""
        with self._turn():
            with self._ranks:
                given = Host().vector("labels", labels, self._memory_and_rows()[1])
                if not (np.abs(given) < 2**31).all() or (given % 1).any():
                    raise ValueError("labels must be whole numbers of 32 bits")
            self._core.set_fields(given.astype(np.intc))

    def set_coordinates(self, points: Array) -> None:
        """An optional hint for elasticity: ``points[i]`` is the position of the unknown of row i."""
        with self._turn():
            with self._ranks:
                by_axis = Host().columns("points", points, self._memory_and_rows()[1])
            self._core.set_coordinates(len(by_axis), np.ascontiguousarray(by_axis.T))

    def set_operator(self, multiply: Matrix | Function | None) -> None:
        """Uses `multiply` for A x. The matrix then only builds the preconditioner. None undoes this."""
        with self._turn():
            with self._ranks:
                function = function_of("the operator", multiply)
            self._core.forget_functions()
            self._operator = function

    def set_preconditioner(self, M: Matrix | Function | None) -> None:
        """Preconditions with this rough inverse of A, while the option `precond` is auto."""
        with self._turn():
            with self._ranks:
                function = function_of("M", M)
            self._core.forget_functions()
            self._preconditioner = function

    def set_monitor(self, monitor: Callable[[int, float], object] | None) -> None:
        """Calls ``monitor(iteration, relative_residual)`` after each iteration. Return False to stop."""
        with self._turn():
            with self._ranks:
                if monitor is not None and not callable(monitor):
                    raise ValueError(f"monitor must be a function, not this {type(monitor).__name__}")
            self._monitor = monitor

    def solve(
        self,
        b: Array,
        x0: Array = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        weights: Array = None,
        transpose: Transpose | None = None,
    ) -> tuple[Array, Result]:
        """Returns the best iterate and how the solve went. Failing to converge raises nothing.

        `rtol` and `atol` override the options for this solve. `weights` has a positive value for each row,
        which multiplies the residual and b in the stopping test. ``transpose=True`` solves A^T x = b, and
        ``transpose="conjugate"`` solves A^H x = b, with the same preconditioner.
        """
        with self._turn():
            with self._ranks:
                memory, rows = self._memory_and_rows()
                b = memory.vector("b", b, rows)
                x = memory.xp.zeros_like(b) if x0 is None else memory.vector("x0", x0, rows).copy()
                terms = self._terms(rtol, atol, weights, transpose)
            (result,) = self._run(1, b, x, *terms)
        warn_caller(result.warnings)
        return x, result

    def solve_many(
        self,
        B: Array,
        X0: Array = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        weights: Array = None,
        transpose: Transpose | None = None,
    ) -> tuple[Array, list[Result]]:
        """As `solve`, for each column of B."""
        with self._turn():
            with self._ranks:
                memory, rows = self._memory_and_rows()
                b = memory.columns("B", B, rows)
                x = memory.xp.zeros_like(b) if X0 is None else memory.columns("X0", X0, rows).copy()
                if x.shape != b.shape:
                    raise ValueError(f"X0 has {len(x)} columns, but B has {len(b)}")
                terms = self._terms(rtol, atol, weights, transpose)
            results = self._run(len(b), b, x, *terms)
        warn_caller(text for result in results for text in result.warnings)
        return x.T, results

    # With these, SciPy and Krylith take a solver for an operator that applies its preconditioner.
    @property
    def shape(self) -> tuple[int, int]:
        return (self._memory_and_rows()[1],) * 2

    @property
    def dtype(self) -> Any:
        return self._memory_and_rows()[0].dtype

    def matvec(self, x: Array) -> Array:
        return self._precondition(x, adjoint=False)

    def rmatvec(self, x: Array) -> Array:
        return self._precondition(x, adjoint=True)

    def as_operator(self) -> Any:
        """A LinearOperator that applies the preconditioner, and follows later updates of the values."""
        package = "scipy" if self._memory_and_rows()[0].xp is np else "cupyx.scipy"
        linalg = importlib.import_module(f"{package}.sparse.linalg")
        return linalg.LinearOperator(self.shape, self.matvec, self.rmatvec, dtype=self.dtype)

    def _precondition(self, x: Array, adjoint: bool) -> Array:
        if is_complex(x) and self.dtype is DOUBLE:
            return self._precondition(x.real, adjoint) + 1j * self._precondition(x.imag, adjoint)
        with self._turn():
            with self._ranks:
                memory, rows = self._memory_and_rows()
                x = memory.vector("x", x if self.dtype is DOUBLE else x + 0j, rows)
                y = memory.xp.empty_like(x)
            with memory.ordered():
                self._core.precondition(memory.view(x), memory.view(y), adjoint)
        return y

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Solver cannot be copied or pickled; make another from the matrix")

    def _turn(self) -> AbstractContextManager[object]:
        """Waits for other threads' calls."""
        if self._core.is_calling_back():
            raise ValueError("a solver cannot be used from its own operator, preconditioner or monitor")
        if self._process != os.getpid():
            if not self._lock.acquire(blocking=False):  # The thread that holds it is not in this process.
                raise ValueError("another thread was using this solver at the fork; make a new one")
            self._process = os.getpid()
            self._lock.release()
        return self._lock

    def _memory_and_rows(self) -> tuple[Host, int]:
        if self._matrix is None:
            raise ValueError("there is no matrix to solve with; call set_matrix first")
        return self._matrix.memory, self._matrix.rows

    def _terms(
        self, rtol: float | None, atol: float | None, weights: Array, transpose: Transpose | None
    ) -> tuple[float | None, float | None, Array, Transpose | None]:
        is_adjoint = isinstance(transpose, str) and transpose == "conjugate"
        if transpose is not None and not is_adjoint and not isinstance(transpose, bool | np.bool_):
            raise ValueError(f"transpose must be True or False, or 'conjugate', not {transpose!r}")
        if weights is not None:
            memory, rows = self._memory_and_rows()
            weights = memory.of_type(DOUBLE).vector("weights", weights, rows)
        return tolerance_of("rtol", rtol), tolerance_of("atol", atol), weights, transpose

    def _run(
        self,
        count: int,
        b: Array,
        x: Array,
        rtol: float | None = None,
        atol: float | None = None,
        weights: Array = None,
        transpose: Transpose | None = None,
    ) -> list[Result]:
        assert self._matrix is not None
        memory, rows = self._memory_and_rows()
        A = self._matrix.multiply if self._operator is None else self._operator
        M = self._preconditioner
        with memory.ordered():
            fields = self._core.solve(
                count,
                memory.view(b),
                memory.view(x),
                rtol,
                atol,
                memory.view(weights),
                None if transpose is None else (False, True, "conjugate").index(transpose),
                None if A is None else memory.on_addresses("the operator", A, rows),
                None if M is None else memory.on_addresses("M", M, rows),
                self._monitor,
            )
        return [Result(*of_one) for of_one in fields]

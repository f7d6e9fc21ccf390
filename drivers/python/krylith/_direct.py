"""SciPy's spsolve, splu and factorized, over Solver."""

import importlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, NoReturn

import numpy as np

from ._memory import Array, is_cupy, memory_of
from ._pattern import Matrix, is_operator, is_sparse, shape_of
from ._result import Result, warn_caller
from ._solver import Option, Solver

# The backward error decides, as for any direct solver: rounding may keep the residual from falling far.
EXACTLY: dict[str, Option] = {"precond": "lu", "method": "gmres", "rtol": 1e-4, "backward_tol": 1e-14}
MOST_DENSE_VALUES = 2**22  # of a sparse right-hand side at a time


def numbers(name: str, given: Any, like: Matrix) -> Any:
    """A sparse matrix or an array, as it is."""
    if is_operator(given):
        raise ValueError(f"{name} is a LinearOperator, which has no entries; use gmres")
    memory = memory_of(like)
    memory.require_own(name, given)
    array = given if is_sparse(given) else memory.xp.asarray(given)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must be an array of numbers, not this {type(given).__name__}")
    return array


def floating(dtype: Any) -> Any:
    """The type that SciPy would factorise in."""
    return np.promote_types(dtype, np.float32)


def is_solved(result: Result) -> bool:
    """Where rows differ widely in size, even the rounded solution may leave a large residual."""
    return result.converged or (result.backward_error <= 1e-12 and "singular" not in result.explanation)


def singularity(result: Result) -> str | None:
    """The solver's message, if it has found the matrix singular."""
    if is_solved(result) and result.error_estimate != 1:  # The estimate is set to 1 for a singular matrix.
        return None
    return next((text for text in [result.explanation, *result.warnings] if "singular" in text), None)


class Factors:
    """A solver that takes and returns SciPy's shapes."""

    def __init__(self, A: Matrix, options: Mapping[str, Option]) -> None:
        if "comm" in options:
            raise ValueError("spsolve, splu and factorized take no comm; use a Solver with precond='lu'")
        if any(
            name.lower() == "transpose" and on not in (None, False, "off") for name, on in options.items()
        ):
            raise ValueError("spsolve, splu and factorized take no transpose; give A.T instead")
        self.rows, columns = shape_of("A", A)
        if self.rows != columns:
            raise ValueError(f"can only factor square matrices, and A has shape {A.shape}")
        self.xp, self.is_complex = memory_of(A).xp, A.dtype.kind == "c"
        self.solver = Solver(A if self.rows > 0 else None, comm=None, **{**EXACTLY, **options})

    def require_shape(self, b: Any) -> None:
        if b.ndim not in (1, 2) or b.shape[0] != self.rows:
            raise ValueError(f"b is of incompatible size: its shape is {b.shape}, and A has {self.rows} rows")

    def solve(self, b: Array, transpose: bool = False) -> tuple[Array, list[Result]]:
        """Warns of nothing. A column that is not solved is NaN."""
        if b.dtype.kind == "c" and not self.is_complex:
            (real, first), (imaginary, second) = self.solve(b.real, transpose), self.solve(b.imag, transpose)
            return real + 1j * imaginary, first + second
        b = b.astype(complex if self.is_complex else float, copy=False)
        if b.size == 0:
            return b.copy(), []
        columns = self.xp.ascontiguousarray(b.reshape(self.rows, -1).T)
        x = self.xp.zeros_like(columns)
        with self.solver._turn():
            results = self.solver._run(len(x), columns, x, transpose=transpose)
        for column, result in zip(x, results, strict=True):
            if not is_solved(result):
                column[:] = np.nan
        return x.T.reshape(b.shape), results

    def probe(self) -> Result:
        """Factorises, and solves for a random b, which almost surely has no solution if A is singular."""
        b = self.xp.asarray(np.random.default_rng(0).standard_normal(self.rows))
        return self.solve(b)[1][0]


def doubts_about(results: list[Result]) -> list[str]:
    return [
        text
        for result in results
        for text in (result.warnings if is_solved(result) else [result.explanation])
    ]


def spsolve(
    A: Matrix, b: Any, permc_spec: str | None = None, use_umfpack: bool = True, **options: Option
) -> Any:
    """Solves A x = b with exact factors, as scipy.sparse.linalg.spsolve does.

    `b` is a vector or a matrix, dense or sparse. A singular A gives a `MatrixRankWarning`, and NaN where
    there is no solution. `permc_spec` and `use_umfpack` have no effect. Other keywords are those of `Solver`.
    """
    A = numbers("A", A, A)
    b = numbers("b", b, A)
    factors = Factors(A, options)
    factors.require_shape(b)
    dtype = np.promote_types(floating(A.dtype), b.dtype)
    is_vector = b.ndim == 1 or b.shape[1] == 1
    if is_sparse(b) and not is_vector:
        x, results = solve_sparse(factors, b.tocsc(), dtype)
        x = type(A)(x) if getattr(A, "format", None) in ("csr", "csc") else x
    else:
        b = b.toarray() if is_sparse(b) else b
        x, results = factors.solve(b.ravel() if is_vector else b)
        x = x.astype(dtype, copy=False)
    if why := next(filter(None, map(singularity, results)), None):
        from scipy.sparse.linalg import MatrixRankWarning

        warnings.warn(f"Matrix is exactly singular, or nearly so: {why}", MatrixRankWarning, stacklevel=2)
    else:
        warn_caller(doubts_about(results))
    return x


def solve_sparse(factors: Factors, B: Matrix, dtype: Any) -> tuple[Matrix, list[Result]]:
    sparse = importlib.import_module("cupyx.scipy.sparse" if is_cupy(B) else "scipy.sparse")
    width = max(1, MOST_DENSE_VALUES // max(1, factors.rows))
    pieces, results = [], []
    for first in range(0, max(1, B.shape[1]), width):
        X, more = factors.solve(B[:, first : first + width].toarray())
        pieces.append(type(B)(X.astype(dtype, copy=False)))
        results += more
    return type(B)(sparse.hstack(pieces)), results


class LU:
    """What `splu` returns: exact factors, which stay within the solver."""

    def __init__(self, A: Matrix, options: Mapping[str, Option]) -> None:
        A = numbers("A", A, A)
        self._factors, self._dtype = Factors(A, options), floating(A.dtype)
        self.shape = shape_of("A", A)
        self.nnz, self._doubts = 0, []
        if self._factors.rows == 0:
            return
        probe = self._factors.probe()
        if why := singularity(probe):
            raise RuntimeError(f"Factor is exactly singular, or nearly so: {why}")
        if not is_solved(probe):
            raise RuntimeError(f"A could not be factorised: {probe.explanation}")
        self.nnz = round(probe.fill * int(A.nnz if is_sparse(A) else (A != 0).sum()))
        self._doubts = probe.warnings
        if "estimate_error" not in options:  # The probe has judged the matrix.
            self._factors.solver.set_options(estimate_error=False)

    def solve(self, rhs: Array, trans: Literal["N", "T", "H"] = "N") -> Array:
        """Solves with A, its transpose or its adjoint, for a vector or for the columns of an array."""
        if trans not in ("N", "T", "H", "n", "t", "h"):
            raise ValueError(f"trans must be N, T, or H, not {trans!r}")
        b = numbers("b", rhs, self._factors.xp.empty(0))
        if is_sparse(b):
            raise ValueError("b is sparse; give b.toarray(), or use spsolve")
        if b.dtype.kind == "c" and not self._factors.is_complex:
            raise TypeError(
                f"Cannot cast array data from {b.dtype} to {self._dtype}: b is complex, but A is real"
            )
        self._factors.require_shape(b)
        is_adjoint = trans.upper() == "H"
        x, results = self._factors.solve(b.conj() if is_adjoint else b, trans.upper() != "N")
        warn_caller(doubts_about(results))
        return (x.conj() if is_adjoint else x).astype(np.promote_types(self._dtype, b.dtype), copy=False)

    def __getattr__(self, name: str) -> NoReturn:
        why = "; the factors stay within the solver" if name in ("L", "U", "perm_r", "perm_c") else ""
        raise AttributeError(f"what krylith.splu returns has no attribute {name!r}{why}")


def splu(
    A: Matrix,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Mapping[str, object] | None = None,
    **solver_options: Option,
) -> LU:
    """Factorises A, as scipy.sparse.linalg.splu does. The result has `solve`, `shape` and `nnz`.

    A singular A raises `RuntimeError`. SuperLU's settings have no effect. Other keywords are `Solver`'s.
    """
    lu = LU(A, solver_options)
    warn_caller(lu._doubts)
    return lu


def factorized(A: Matrix, **options: Option) -> Callable[[Array], Array]:
    """Factorises A, and returns a function that solves with it, as scipy.sparse.linalg.factorized does."""
    lu = LU(A, options)
    warn_caller(lu._doubts)
    return lu.solve

"""SciPy's gmres, cg and bicgstab, over Solver."""

import math
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._memory import Array, is_complex, memory_of
from ._pattern import Matrix, is_operator, is_sparse
from ._result import Result, warn_caller
from ._solver import Option, Solver

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

MOST_ITERATIONS = 2**31 - 1
LONGEST_CYCLE = 10_000
BREAKDOWN = -10  # the `info` of SciPy's bicgstab


def count_of(name: str, given: int | None, default: int) -> int:
    try:
        count = default if given is None else operator.index(given)
    except TypeError:
        count = 0
    if count < 1:
        raise ValueError(f"{name} takes a whole number of 1 or more, not {given!r}")
    return count


def as_complex(thing: Any) -> Any:
    """SciPy takes a system as complex if any part of it is. A Solver wants all to be."""
    if thing is None or isinstance(thing, str) or is_complex(thing):
        return thing
    if is_operator(thing):
        return ComplexOperator(thing)
    return (thing if is_sparse(thing) else memory_of(thing).xp.asarray(thing)).astype(complex)


class ComplexOperator:
    """A real operator, on complex vectors."""

    dtype = np.dtype(complex)

    def __init__(self, real: Matrix) -> None:
        self._real, self.shape = real, real.shape

    def matvec(self, x: Array) -> Array:
        return self._real.matvec(x.real.copy()) + 1j * self._real.matvec(x.imag.copy())


class Call:
    """What the three functions share: a solver, and its b and x."""

    def __init__(
        self,
        A: Matrix,
        b: Array,
        x0: Array,
        M: Matrix,
        callback: object,
        comm: "Intracomm | None",
        options: dict[str, Option],
    ) -> None:
        for name in ("rtol", "atol"):
            if isinstance(options[name], float) and options[name] == math.inf:
                options[name] = sys.float_info.max
        self.solver = solver = Solver(comm=comm, **options)
        with solver._ranks:
            if callback is not None and not callable(callback):
                raise ValueError(f"callback must be a function, not this {type(callback).__name__}")
            if "max_iters" in options:
                raise ValueError("this function takes maxiter, not max_iters")
            M = getattr(A, "psolve", None) if M is None else M
            if any(map(is_complex, (A, b, x0, M))):
                A, b, x0 = map(as_complex, (A, b, x0))
        solver.set_preconditioner(M)
        solver.set_matrix(A)
        memory, rows = solver._memory_and_rows()
        self.size = max(solver._ranks.place(rows)[1], 1)
        with solver._ranks:
            self.b = memory.vector("b", b, rows)
        with solver._ranks:
            if isinstance(x0, str) and x0 == "Mb":
                x0 = self.b if solver._preconditioner is None else solver._preconditioner(self.b.copy())
            self.x = memory.xp.zeros_like(self.b) if x0 is None else memory.vector("x0", x0, rows).copy()

    def solve(self, max_iters: int, monitor: Callable[[int, float], None] | None) -> Result:
        self.solver.set_options(max_iters=min(max_iters, MOST_ITERATIONS))
        self.solver.set_monitor(monitor)
        (result,) = self.solver._run(1, self.b, self.x)
        return result


def doubts_about(result: Result) -> list[str]:
    says_why = result.status in ("converged", "max_iterations")  # then `info` explains itself
    return result.warnings if says_why else [*result.warnings, result.explanation]


class IterateWatcher:
    """Passes on each new iterate. The solver changes x in place, at the end of a cycle."""

    def __init__(self, x: Array, callback: Callable[[Array], object]) -> None:
        self._x, self._seen, self._callback = x, x.copy(), callback

    def __call__(self, *progress: float) -> None:
        if (self._x != self._seen).any():
            self._seen = self._x.copy()
            self._callback(self._x.copy())


def gmres(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: Literal["x", "pr_norm", "legacy"] | None = None,
    comm: "Intracomm | None" = None,
    **options: Option,
) -> tuple[Array, int]:
    """Solves A x = b, with the arguments of scipy.sparse.linalg.gmres, and returns ``x, info``.

    `info` is 0 if ``norm(b - A @ x) <= max(rtol * norm(b), atol)``, and else the restart cycles done, which
    `maxiter` limits. Without `M`, Krylith chooses a preconditioner. Other keywords are those of `Solver`.
    A doubt about x, and the cause of a failure other than `maxiter`, come as a `SolverWarning`.
    """
    call = Call(A, b, x0, M, callback, comm, {"method": "gmres", "rtol": rtol, "atol": atol, **options})
    with call.solver._ranks:
        if callback_type not in (None, "x", "pr_norm", "legacy"):
            raise ValueError(f"callback_type takes one of x, pr_norm, legacy, not {callback_type!r}")
        if callback is not None and callback_type == "x" and comm is not None:
            raise ValueError("callback_type 'x' cannot be used with comm; use 'pr_norm'")
        restart = min(count_of("restart", restart, 20), call.size)
        counts_iterations = callback is not None and callback_type in (None, "legacy")
        step = 1 if counts_iterations else restart
        max_iters = count_of("maxiter", maxiter, 10 * call.size) * step
    call.solver.set_options(restart=min(restart, LONGEST_CYCLE))

    def pass_residual(iteration: int, residual: float) -> None:
        assert callback is not None
        callback(np.float64(residual))  # What it returns must not stop the solve.

    watcher = IterateWatcher(call.x, callback) if callback is not None and callback_type == "x" else None
    result = call.solve(max_iters, None if callback is None else watcher or pass_residual)
    if watcher:
        watcher()
    warn_caller(doubts_about(result))
    return call.x, 0 if result.converged else max(1, -(-result.iterations // step))


def short_recurrence(
    method: str,
    A: Matrix,
    b: Array,
    x0: Array,
    maxiter: int | None,
    M: Matrix,
    callback: Callable[[Array], object] | None,
    comm: "Intracomm | None",
    options: dict[str, Option],
) -> tuple[Array, Result]:
    call = Call(A, b, x0, M, callback, comm, {**options, "method": method})
    with call.solver._ranks:
        if "method" in options:
            raise ValueError(f"{method} takes no method; use a Solver")
        if options["atol"] is None:
            raise ValueError("atol must be a number of 0 or more, not None")
        max_iters = count_of("maxiter", maxiter, 10 * call.size)
    if callback is None:
        return call.x, call.solve(max_iters, None)
    iterations = 0

    def pass_iterate(iteration: int, residual: float) -> None:
        nonlocal iterations
        if iterations > 0:  # One step late, so that the last call has the answer.
            callback(call.x.copy())
        iterations += 1

    result = call.solve(max_iters, pass_iterate)
    pass_iterate(result.iterations, result.relative_residual)
    return call.x, result


def cg(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: Callable[[Array], object] | None = None,
    comm: "Intracomm | None" = None,
    **options: Option,
) -> tuple[Array, int]:
    """Solves A x = b for a symmetric and definite A, with the arguments of scipy.sparse.linalg.cg.

    Returns ``x, info``, where `info` is 0 on convergence, and else the number of iterations done. The rest
    is as for `gmres`.
    """
    options.update(rtol=rtol, atol=atol)
    x, result = short_recurrence("cg", A, b, x0, maxiter, M, callback, comm, options)
    warn_caller(doubts_about(result))
    return x, 0 if result.converged else max(1, result.iterations)


def bicgstab(
    A: Matrix,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Matrix = None,
    callback: Callable[[Array], object] | None = None,
    comm: "Intracomm | None" = None,
    **options: Option,
) -> tuple[Array, int]:
    """Solves A x = b, with the arguments of scipy.sparse.linalg.bicgstab.

    Returns ``x, info``, where `info` is 0 on convergence, negative after a breakdown, and else the number of
    iterations done. The rest is as for `gmres`.
    """
    options.update(rtol=rtol, atol=atol)
    x, result = short_recurrence("bicgstab", A, b, x0, maxiter, M, callback, comm, options)
    warn_caller(doubts_about(result))
    if result.status == "breakdown":
        return x, BREAKDOWN
    return x, 0 if result.converged else max(1, result.iterations)

"""SciPy's gmres, over Solver."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from ._memory import Array
from ._pattern import Matrix
from ._result import warn_caller
from ._solver import Option, Solver

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

MOST_ITERATIONS = 2**31 - 1
LONGEST_CYCLE = 10_000


def count_of(name: str, given: int | None, default: int) -> int:
    try:
        count = default if given is None else operator.index(given)
    except TypeError:
        count = 0
    if count < 1:
        raise ValueError(f"{name} takes a whole number of 1 or more, not {given!r}")
    return count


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
    solver = Solver(comm=comm, rtol=rtol, atol=atol, **{"method": "gmres", **options})
    solver.set_preconditioner(getattr(A, "psolve", None) if M is None else M)
    solver.set_matrix(A)
    memory, rows = solver._memory_and_rows()
    size = max(solver._ranks.place(rows)[1], 1)
    with solver._ranks:
        if callback_type not in (None, "x", "pr_norm", "legacy"):
            raise ValueError(f"callback_type takes one of x, pr_norm, legacy, not {callback_type!r}")
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function, not this {type(callback).__name__}")
        if callback is not None and callback_type == "x" and comm is not None:
            raise ValueError("callback_type 'x' cannot be used with comm; use 'pr_norm'")
        if "max_iters" in options:
            raise ValueError("gmres takes maxiter, not max_iters")
        restart = min(count_of("restart", restart, 20), size)
        counts_iterations = callback is not None and callback_type in (None, "legacy")
        step = 1 if counts_iterations else restart
        max_iters = min(count_of("maxiter", maxiter, 10 * size) * step, MOST_ITERATIONS)
        b = memory.vector("b", b, rows)
    with solver._ranks:
        if isinstance(x0, str) and x0 == "Mb":
            x0 = b if solver._preconditioner is None else solver._preconditioner(b.copy())
        x = memory.xp.zeros(rows) if x0 is None else memory.vector("x0", x0, rows).copy()
    solver.set_options(restart=min(restart, LONGEST_CYCLE), max_iters=max_iters)

    def pass_residual(iteration: int, residual: float) -> None:
        assert callback is not None
        callback(residual)  # What it returns must not stop the solve.

    watcher = IterateWatcher(x, callback) if callback is not None and callback_type == "x" else None
    solver.set_monitor(None if callback is None else watcher or pass_residual)
    (result,) = solver._run(1, b, x)
    if watcher:
        watcher()
    warn_caller(result.warnings)
    if result.status not in ("converged", "max_iterations"):  # `info` would not say what went wrong.
        warn_caller([result.explanation])
    return x, 0 if result.converged else max(1, -(-result.iterations // step))

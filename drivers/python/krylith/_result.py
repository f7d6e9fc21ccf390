"""What a solve reports."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


class SolverWarning(RuntimeWarning):
    """A doubt about a system or its solution, such as that few digits may be right."""


def warn_caller(texts: Iterable[str]) -> None:
    """Warns of each text once, in the name of the line that called the function that calls this."""
    for text in dict.fromkeys(texts):
        warnings.warn(text, SolverWarning, stacklevel=3)


@dataclass(frozen=True, repr=False)
class Result:
    """How one solve went. The figures are those of the x that it returned."""

    status: Literal["converged", "max_iterations", "stagnated", "breakdown", "interrupted"]
    explanation: str
    warnings: list[str]
    iterations: int
    relative_residual: float
    backward_error: float
    error_estimate: float | None
    history: list[float]
    preconditioner: str
    choice: str
    reused: Literal["preconditioner", "analysis", "nothing"]
    fill: float
    setup_seconds: float
    solve_seconds: float

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def __repr__(self) -> str:
        return (
            f"<Result: {self.status} after {self.iterations} iterations of {self.preconditioner}, "
            f"relative residual {self.relative_residual:.1e}>"
        )

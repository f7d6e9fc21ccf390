"""Krylith solves large sparse linear systems on GPUs and CPUs."""

from . import _core
from ._batch import BatchSolver
from ._core import release_memory
from ._direct import factorized, splu, spsolve
from ._iterative import bicgstab, cg, gmres
from ._result import Result, SolverWarning
from ._solver import Solver

__all__ = [
    "BatchSolver",
    "Result",
    "Solver",
    "SolverWarning",
    "bicgstab",
    "cg",
    "factorized",
    "gmres",
    "release_memory",
    "splu",
    "spsolve",
]
__version__ = _core.version()

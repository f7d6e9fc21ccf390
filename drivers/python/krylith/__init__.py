"""Krylith solves large sparse linear systems on GPUs and CPUs."""

from . import _core
from ._gmres import gmres
from ._result import Result, SolverWarning
from ._solver import Solver

__all__ = ["Result", "Solver", "SolverWarning", "gmres"]
__version__ = _core.version()

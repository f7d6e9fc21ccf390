"""Keeps the ranks of a communicator together when one of them fails."""

import sys
from types import TracebackType
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Ranks:
    """As a context, it is collective: an exception within it on any rank is raised on all."""

    def __init__(self, comm: "Intracomm | None") -> None:
        self._comm: Intracomm | None = None
        self.handle: int | None = None
        if comm is not None:
            self._mpi: Any = sys.modules.get("mpi4py.MPI")  # Importing it would start MPI.
            if self._mpi is None or not isinstance(comm, self._mpi.Intracomm) or not comm:
                raise ValueError("comm must be an mpi4py intracommunicator, such as MPI.COMM_WORLD")
            if not self._mpi.Is_initialized() or self._mpi.Is_finalized():
                raise ValueError("comm was given, but MPI is not running")
            self._comm = comm.Dup()  # The caller may free its own, or use it in another thread.
            self.handle = self._comm.py2f()

    def __del__(self) -> None:
        if self._comm is not None and not self._mpi.Is_finalized():
            self._comm.Free()

    def place(self, rows: int) -> tuple[int, int]:
        """This rank's first row, and the rows of all ranks."""
        if self._comm is None:
            return 0, rows
        counts = self._comm.allgather(rows)
        return sum(counts[: self._comm.rank]), sum(counts)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        comm = self._comm
        if comm is None:
            return
        failures = np.empty(1, dtype=np.intc)
        comm.Allreduce(np.array([error is not None], dtype=np.intc), failures)
        if failures[0] == 0:
            return
        is_input = isinstance(error, ValueError)
        text = str(error) if is_input else repr(error)
        reports = comm.allgather(None if error is None else (is_input, f"rank {comm.rank}: {text}"))
        if error is None:
            is_input, text = next(filter(None, reports))
            raise (ValueError if is_input else RuntimeError)(text)

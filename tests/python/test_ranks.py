"""Run under mpirun."""

import ctypes
import signal
from contextlib import nullcontext

import numpy as np
import pytest
from mpi4py import MPI
from scipy.sparse import linalg
from systems import (
    assert_close,
    ctrl_c_once_signals_are_being_handled,
    cube,
    cupy_or_skip,
    manual_code,
    transport,
)

import krylith

comm = MPI.COMM_WORLD
last = comm.rank == comm.size - 1
A, b, solution = transport()


def share(ranks, rank):
    return np.array_split(np.arange(len(b)), ranks)[rank] if rank < ranks else np.arange(0)


mine = share(comm.size, comm.rank)


def whole(x, over=comm):
    return np.concatenate(over.allgather(x))


def test_the_manuals_code_runs():
    exec(manual_code("mpi4py"), {})


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("rows", [mine, share(max(1, comm.size - 1), comm.rank)], ids=["even", "one idle"])
@pytest.mark.parametrize("gather", ["off", "on"])
def test_solves_and_updates(form, rows, gather):
    solver = krylith.Solver(A[rows].asformat(form), comm=comm, rtol=1e-10, gather_ranks=gather)
    assert_close(whole(solver.solve(b[rows])[0]), solution)
    solver.update_values(2 * A[rows])
    assert_close(whole(solver.solve_many(b[rows, None])[0])[:, 0], solution / 2)


def test_gmres_on_a_communicator_that_is_split():
    part = comm.Split(comm.rank % 2, -comm.rank)
    rows = share(part.size, part.rank)
    x, info = krylith.gmres(A[rows], b[rows], rtol=1e-10, comm=part)
    assert info == 0
    assert_close(whole(x, part), solution)
    part.Free()


def test_a_solver_outlives_the_callers_communicator_and_frees_its_own():
    own = comm.Dup()
    copies = []
    key = MPI.Comm.Create_keyval(lambda *_: copies.append(1) or True, lambda *_: copies.append(-1))
    own.Set_attr(key, True)
    solver = krylith.Solver(comm=own)
    own.Free()
    solver.set_matrix(A[mine])
    x, result = solver.solve(b[mine])
    assert_close(whole(x), solution)
    assert all(theirs.converged for theirs in comm.allgather(result))
    del solver
    assert sum(copies) == -1


def test_an_operator_may_communicate():
    operator = linalg.LinearOperator((len(mine),) * 2, lambda x: A[mine] @ whole(x), dtype=float)
    x, info = krylith.gmres(operator, b[mine], rtol=1e-10, comm=comm)
    assert info == 0
    assert_close(whole(x), solution)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: krylith.Solver(comm=comm, precond="best" if last else "auto"), "precond"),
        (lambda s: s.set_options(restart=0 if last else 30), "restart"),
        (lambda s: s.set_matrix(A[mine] * (1j if last else 1)), "complex"),
        (lambda s: s.set_matrix(A[mine][:, mine] if last else A[mine]), "rows over all ranks"),
        (lambda s: s.set_matrix(A[mine] * (np.nan if last else 1)), "finite|NaN|nan"),
        (lambda s: s.update_values(A[mine][:, ::-1] if last else A[mine]), "outside the pattern"),
        (lambda s: s.solve(b[mine][1:] if last else b[mine]), "b has shape"),
        (lambda s: s.solve_many(np.ones((len(mine), 1 + last))), "right-hand sides|count"),
        (lambda s: krylith.gmres(A[mine], b[mine], maxiter=-1 if last else 5, comm=comm), "maxiter"),
    ],
)
def test_one_ranks_bad_input_raises_on_all(call, message):
    solver = krylith.Solver(A[mine], comm=comm)
    with pytest.raises(ValueError, match=message):
        call(solver)
    assert_close(whole(solver.solve(b[mine])[0]), solution)


def test_options_that_one_rank_refuses_are_taken_by_none():
    solver = krylith.Solver(comm=comm)
    with pytest.raises(ValueError, match="max-iters"):
        solver.set_options(max_iters=-1 if last else 0)
    solver.set_matrix(A[mine])
    assert_close(whole(solver.solve(b[mine])[0]), solution)


@pytest.mark.parametrize("kind", [LookupError, KeyboardInterrupt])
@pytest.mark.parametrize("setter", ["set_operator", "set_preconditioner", "set_monitor"])
def test_one_ranks_exception_raises_on_all(setter, kind):
    calls = []

    def callback(x, *_):
        y = A[mine] @ whole(x) if setter == "set_operator" else x
        calls.append(x)
        if last and len(calls) == 2:
            raise kind("mine")
        return y

    solver = krylith.Solver(A[mine], comm=comm, precond="none" if setter == "set_monitor" else "auto")
    getattr(solver, setter)(callback)
    with pytest.raises(kind if last else ValueError, match="mine"):
        solver.solve(b[mine], rtol=1e-12)
    getattr(solver, setter)(None)
    assert_close(whole(solver.solve(b[mine])[0]), solution)


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_cupy_rows(form):
    cupy = cupy_or_skip()
    from cupyx.scipy import sparse

    solver = krylith.Solver(sparse.csr_matrix(A[mine]).asformat(form), comm=comm, rtol=1e-10)
    assert_close(whole(solver.solve(cupy.asarray(b[mine]))[0].get()), solution)


def test_ctrl_c_on_a_rank_that_waits_ends_the_set_up_on_all():
    rows = cube(60)[np.array_split(np.arange(60**3), comm.size)[comm.rank]]
    solver = krylith.Solver(rows, comm=comm, precond="lu", device="cpu")
    expected = (
        pytest.raises(KeyboardInterrupt) if last else pytest.raises(ValueError, match="KeyboardInterrupt")
    )
    iterations = []
    solver.set_monitor(lambda iteration, _: iterations.append(iteration))
    with expected, ctrl_c_once_signals_are_being_handled() if last else nullcontext():
        solver.solve(np.ones(rows.shape[0]))
    assert not any(iterations)
    solver.set_options(precond="jacobi")
    assert solver.solve(np.ones(rows.shape[0]))[1].converged


def test_partitioning_leaves_the_programs_random_numbers_and_handlers_alone():
    libc = ctypes.CDLL(None)

    def handling_of_sigterm():
        action = ctypes.create_string_buffer(256)
        libc.sigaction(signal.SIGTERM, None, action)
        return action.raw[:8], action.raw[136:140]  # glibc's sa_handler and sa_flags

    before = signal.signal(signal.SIGTERM, lambda *_: None)
    handling = handling_of_sigterm()
    libc.srand(7)
    first = libc.rand()
    libc.srand(7)
    result = krylith.Solver(A[mine], comm=comm, precond="ilu0", partition="graph").solve(b[mine])[1]
    untouched = libc.rand() == first, handling_of_sigterm() == handling
    signal.signal(signal.SIGTERM, before)
    assert result.converged
    assert comm.allgather(untouched) == [(True, True)] * comm.size

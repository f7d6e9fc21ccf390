import copy
import gc
import pickle
import subprocess
import sys
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from systems import assert_close, manual_code, transport

import krylith

A, b, solution = transport()
n = len(b)


def test_the_manuals_code_runs():
    exec(manual_code(), {})


def test_takes_hints_and_refuses_those_that_do_not_fit():
    solver = krylith.Solver(A)
    points = np.random.default_rng(0).random((n, 3))
    solver.set_fields(np.arange(n) % 2)
    solver.set_coordinates(points)
    with pytest.raises(ValueError, match="labels must be whole"):
        solver.set_fields(np.full(n, 0.5))
    with pytest.raises(ValueError, match="points has shape"):
        solver.set_coordinates(points.T)
    points[4, 1] = np.nan
    with pytest.raises(ValueError, match="coordinates holds nan at row 5 "):
        solver.set_coordinates(points)
    assert_close(solver.solve(b)[0], solution)


def test_solves_with_the_transpose_for_one_call_or_for_all():
    solver = krylith.Solver(A, precond="lu")
    assert_close(solver.solve(A.T @ solution, transpose=True)[0], solution)
    assert_close(solver.solve(b)[0], solution)
    X = np.column_stack([np.roll(solution, k) for k in range(11)])
    assert_close(solver.solve_many(A.T @ X, transpose=True)[0], X)
    solver.set_options(transpose=True)
    assert_close(solver.solve(A.T @ solution)[0], solution)
    assert_close(solver.solve(b, transpose=False)[0], solution)
    with pytest.raises(ValueError, match="transpose must be True or False"):
        solver.solve(b, transpose="N")


def test_a_monitor_sees_the_columns_in_turn():
    seen = []
    solver = krylith.Solver(A, precond="jacobi")
    solver.set_monitor(lambda iteration, _: seen.append(iteration))
    results = solver.solve_many(np.column_stack([b, solution]))[1]
    assert seen == [k + 1 for result in results for k in range(result.iterations)]


def test_takes_the_options_of_a_part():
    plain = krylith.Solver(A, precond="chebyshev").solve(b)[1]
    tuned = krylith.Solver(A, precond="chebyshev", **{"chebyshev.degree": 1}).solve(b)[1]
    assert tuned.converged
    assert tuned.iterations > plain.iterations


def test_importing_and_solving_start_no_mpi():
    code = """
import sys, krylith
assert krylith.gmres([[2]], [4])[1] == 0 and "mpi4py" not in sys.modules
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
assert not MPI.Is_initialized()
MPI.Init()
solver = krylith.Solver([[2]], comm=MPI.COMM_WORLD)
MPI.Finalize()
del solver
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_result_describes_the_solution():
    x, result = krylith.Solver(A, precond="jacobi", max_iters=5).solve(b)
    assert (result.converged, result.status, result.iterations) == (False, "max_iterations", 5)
    assert (result.preconditioner, len(result.history)) == ("jacobi", 6)
    assert result.relative_residual == pytest.approx(np.linalg.norm(b - A @ x) / np.linalg.norm(b))
    assert "limit" in result.explanation and "max_iterations after 5" in repr(result)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_result_can_go_to_another_process_but_a_solver_cannot(protocol):
    solver = krylith.Solver(A)
    result = solver.solve(b)[1]
    assert pickle.loads(pickle.dumps(result, protocol)) == result
    for duplicate in copy.copy, lambda it: pickle.dumps(it, protocol):
        with pytest.raises(TypeError, match="cannot be copied"):
            duplicate(solver)


@pytest.mark.parametrize("first", ["csr", "csc", "coo"])
@pytest.mark.parametrize("later", ["data", "csr", "csc", "coo", "lil", "dense"])
def test_updates_from_values_or_any_format(first, later):
    solver = krylith.Solver(A.asformat(first), rtol=1e-10)
    changed = A.asformat(first, copy=True)
    changed.data *= 1 + np.cos(np.arange(A.nnz)) / 10
    special = {"data": changed.data, "dense": changed.toarray()}
    solver.update_values(special[later] if later in special else changed.asformat(later))
    assert_close(solver.solve(changed @ solution)[0], solution)


def test_an_update_may_leave_entries_out():
    solver = krylith.Solver(A, rtol=1e-10)
    lower = sparse.tril(A, format="csr")
    solver.update_values(lower)
    assert_close(solver.solve(lower @ solution)[0], solution)


@pytest.mark.parametrize("kind", [sparse.dia_matrix, sparse.dia_array])
def test_zeros_on_a_stored_diagonal_are_in_the_pattern(kind):
    solver = krylith.Solver(kind(sparse.diags([0.0, 4.0, 0.0], [-1, 0, 2], (n, n))))
    later = kind(sparse.diags([np.arange(n - 1) / n, 4 + solution, -solution[2:]], [-1, 0, 2]))
    solver.update_values(later)
    assert_close(solver.solve(later.toarray() @ solution)[0], solution)


def test_values_that_scipy_has_sorted_in_place_are_refused():
    own = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 0, 1], [0, 2, 3]))
    solver = krylith.Solver(own)
    solver.update_values(own.data)
    own.sort_indices()
    with pytest.raises(ValueError, match="give A itself"):
        solver.update_values(own.data)
    solver.update_values(own)
    assert_close(solver.solve([4, 6])[0], np.array([1.0, 2.0]))


@pytest.mark.parametrize("wrong", [np.eye(3), linalg.aslinearoperator(np.eye(3))])
@pytest.mark.parametrize(("setter", "name"), [("set_operator", "the operator"), ("set_preconditioner", "M")])
def test_an_operator_of_the_wrong_size_is_named(setter, name, wrong):
    solver = krylith.Solver(A)
    getattr(solver, setter)(wrong)
    with pytest.raises(ValueError, match=rf"{name} has shape \(3, 3\)"):
        solver.solve(b)


def test_a_changed_pattern_is_refused_even_if_changed_in_place():
    own = A.copy()
    solver = krylith.Solver(own)
    own.indices[1] = n - 1
    with pytest.raises(ValueError, match=rf"A\[0, {n - 1}\] is outside the pattern"):
        solver.update_values(own)
    assert_close(solver.solve(b)[0], solution)


@pytest.mark.parametrize("reuse", ["preconditioner", "analysis", "nothing"])
def test_reuse_can_be_forced(reuse):
    solver = krylith.Solver(A, precond="ilu0")
    solver.solve(b)
    solver.update_values(2 * A, reuse=reuse)
    x, result = solver.solve(b)
    assert result.reused == reuse
    assert_close(x, solution / 2)


def test_a_tolerance_serves_one_solve():
    solver = krylith.Solver(A, precond="none", backward_tol=0)
    assert 1e-4 < solver.solve(b, rtol=1e-2)[1].relative_residual <= 1e-2
    assert solver.solve(b)[1].relative_residual <= 1e-8
    weights = np.linspace(1e3, 1e4, n)
    x, _ = solver.solve(b, rtol=0, atol=1, weights=weights)
    assert 1e-2 < np.linalg.norm(weights * (b - A @ x)) <= 1


@pytest.mark.parametrize("order", "CF")
def test_solves_many(order):
    X = np.array(np.column_stack([solution, solution[::-1], solution**2]), order=order)
    solver = krylith.Solver(A, rtol=1e-10)
    found, results = solver.solve_many(np.array(A @ X, order=order))
    assert [result.converged for result in results] == [True] * 3
    assert_close(found, X)
    again, results = solver.solve_many(A @ X, X)
    assert [result.iterations for result in results] == [0] * 3 and not np.shares_memory(again, X)


def test_an_operator_takes_the_matrixs_place_until_undone():
    solver = krylith.Solver(A, rtol=1e-10)
    solver.set_operator(lambda x: 2 * (A @ x))
    assert_close(solver.solve(b)[0], solution / 2)
    solver.set_operator(None)
    assert_close(solver.solve(b)[0], solution)
    solver.set_matrix(linalg.aslinearoperator(4 * A))
    assert_close(solver.solve(b)[0], solution / 4)
    solver.set_matrix(A)
    assert_close(solver.solve(b)[0], solution)


def test_a_function_may_keep_and_change_its_argument():
    kept = []

    def multiply(x):
        y = A @ x
        x[:] = len(kept)
        kept.append(x)
        return y

    solver = krylith.Solver(A, rtol=1e-10)
    solver.set_operator(multiply)
    assert_close(solver.solve(b)[0], solution)
    assert kept and all((x == call).all() for call, x in enumerate(kept))


def test_a_monitor_sees_each_iteration_and_can_stop():
    seen = []
    solver = krylith.Solver(A, precond="none")
    solver.set_monitor(lambda iteration, residual: seen.append(iteration))
    result = solver.solve(b)[1]
    assert result.converged and seen == list(range(1, result.iterations + 1))
    solver.set_monitor(lambda iteration, residual: np.less(iteration, 3))
    assert solver.solve(b)[1].status == "interrupted"


@pytest.mark.parametrize("setter", ["set_operator", "set_preconditioner", "set_monitor"])
def test_a_callbacks_own_exception_comes_through(setter):
    @dataclass(frozen=True)  # so that nothing on its way may change it
    class Frozen(LookupError):
        pass

    own = Frozen()

    def fail(*_):
        raise own

    solver = krylith.Solver(A)
    getattr(solver, setter)(fail)
    with pytest.raises(LookupError) as caught:
        solver.solve(b)
    assert caught.value is own
    getattr(solver, setter)(None)
    assert_close(solver.solve(b)[0], solution)


def test_a_cycle_through_a_callback_is_collected():
    solver = krylith.Solver(A)
    solver.set_operator(lambda x, owner=solver: A @ x)
    solver.solve(b)
    alive = weakref.ref(solver)
    del solver
    gc.collect()
    assert alive() is None


def test_an_options_value_stays_text(tmp_path):
    path = tmp_path / 'it\'s a "b\\c" --max-iters=99 é.h5'
    solver = krylith.Solver(A, precond="none", max_iters=np.int64(1), flexible=True, save_failure=path)
    assert solver.solve(b)[1].iterations == 1
    assert list(tmp_path.iterdir()) == [path]


def with_offset(offset):
    bad = A.tocsc()
    bad.indptr[3] = offset
    return bad


def with_index(index):
    bad = A.copy()
    bad.indices[3] = index
    return bad


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.set_options(precond="best"), "precond"),
        (lambda s: s.set_options(**{"rtol 1 --atol": 1}), "no option"),
        (lambda s: s.set_matrix(with_index(n)), "column"),
        (lambda s: s.set_matrix(with_index(-1)), "column"),
        (lambda s: s.set_matrix(with_offset(0)), "indptr"),
        (lambda s: s.update_values(with_offset(2**31 - 1)), "indptr"),
        (lambda s: s.set_options(save_failure="notes.txt\0.h5"), "save_failure holds a null"),
        (lambda s: s.update_values(A.data[1:]), "values has shape"),
        (lambda s: s.update_values(A[:5, :5]), "A has shape"),
        (lambda s: s.update_values(A * np.nan), "finite|NaN|nan"),
        (lambda s: s.update_values(A, reuse="all"), "reuse"),
        (lambda s: s.solve(b, rtol="tight"), "rtol"),
        (lambda s: s.solve(b, atol=-1), "atol"),
        (lambda s: s.solve(b, weights=0 * b), "weight"),
        (lambda s: s.solve_many(b), "B has shape"),
        (lambda s: s.solve_many(np.ones((n, 2)), np.ones((n, 3))), "X0 has 3 columns"),
        (lambda s: s.set_monitor(1), "monitor"),
        (lambda s: s.set_preconditioner("ilu0"), "M must be"),
        (lambda s: krylith.Solver().solve(b), "call set_matrix"),
        (lambda s: krylith.Solver().update_values(A), "call set_matrix"),
    ],
)
def test_a_bad_call_is_named_and_leaves_the_solver_usable(call, message):
    solver = krylith.Solver(A)
    with pytest.raises(ValueError, match=message):
        call(solver)
    assert_close(solver.solve(b)[0], solution)


def test_a_missing_gpu_is_a_runtime_error(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = "import krylith; krylith.gmres([[2]], [4], device='gpu')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "\nRuntimeError: " in run.stderr and "GPU" in run.stderr

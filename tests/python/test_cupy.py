from dataclasses import dataclass

import numpy as np
import pytest
from systems import assert_close, cupy_or_skip, manual_code, transport

import krylith

cupy = cupy_or_skip()
sparse = pytest.importorskip("cupyx.scipy.sparse")
linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")

host_A, host_b, solution = transport(20)
A, b = sparse.csr_matrix(host_A), cupy.asarray(host_b)
FORMS = {
    "csr": lambda: A,
    "csc": A.tocsc,
    "coo": A.tocoo,
    "single": lambda: A.astype(np.float32),
    "dense": A.toarray,
    "operator": lambda: linalg.aslinearoperator(A),
}
late_copy = cupy.ElementwiseKernel(
    "float64 x", "float64 y", "for (long long end = clock64() + 200000000; clock64() < end;) {} y = x", "late"
)


def test_the_manuals_code_runs():
    exec(manual_code("cupy"), {})


@pytest.mark.parametrize("form", FORMS)
def test_gmres_returns_a_cupy_array(form):
    x, info = krylith.gmres(FORMS[form](), cupy.repeat(b, 2)[::2], rtol=1e-10)
    assert info == 0 and isinstance(x, cupy.ndarray)
    assert_close(x.get(), solution)


def test_gmres_passes_each_cycles_iterate():
    seen = []
    x, info = krylith.gmres(
        A, b, restart=4, maxiter=3, precond="none", callback=seen.append, callback_type="x"
    )
    assert (info, len(seen)) == (3, 3) and (seen[-1] == x).all()


def test_updates_and_solves_many():
    solver = krylith.Solver(A, rtol=1e-10)
    for scale, update in (2, 2 * A.data), (3, 3 * A), (4, 4 * A.tocsc()):
        solver.update_values(update)
        X, _ = solver.solve_many(cupy.stack([b, -b], axis=1))
        assert_close(X.get(), np.column_stack([solution, -solution]) / scale)
    with pytest.raises(ValueError, match="outside the pattern"):
        solver.update_values(sparse.csr_matrix(host_A[::-1]))


@pytest.mark.parametrize("same_stream", [True, False])
def test_waits_for_work_on_the_current_stream(same_stream):
    first = cupy.cuda.Stream(non_blocking=True)
    values, rhs = cupy.zeros_like(A.data), cupy.zeros_like(b)
    cupy.cuda.Device().synchronize()
    with first:
        solver = krylith.Solver(A, rtol=1e-10)
    with first if same_stream else cupy.cuda.Stream(non_blocking=True):
        solver.update_values(late_copy(2 * A.data, values))
        assert_close(solver.solve(late_copy(b, rhs))[0].get(), solution / 2)
        solver.set_operator(lambda x: A @ x)
        solver.set_preconditioner(lambda x: x / 8)
        assert_close(solver.solve(b)[0].get(), solution)


def test_a_callbacks_own_exception_comes_through_from_another_stream():
    @dataclass(frozen=True)
    class Frozen(LookupError):
        pass

    def fail(_):
        raise Frozen

    solver = krylith.Solver(A)
    solver.set_preconditioner(fail)
    with cupy.cuda.Stream(non_blocking=True) as other:
        with pytest.raises(Frozen):
            solver.solve(b)
        assert cupy.cuda.get_current_stream().ptr == other.ptr


def test_host_arrays_can_be_solved_on_the_gpu():
    solver = krylith.Solver(host_A, device="gpu", rtol=1e-10)
    solver.set_operator(lambda x: 2 * (host_A @ x))
    assert_close(solver.solve(host_b)[0], solution / 2)


def test_mixed_places_are_refused():
    with pytest.raises(ValueError, match="b is on the host"):
        krylith.gmres(A, host_b)
    with pytest.raises(ValueError, match="b is on a GPU"):
        krylith.gmres(host_A, b)


def test_cells_stay_on_the_gpu():
    random = np.random.default_rng(0)
    mask = np.eye(20) + np.eye(20, k=1) + np.eye(20, k=-3)
    J, B = random.standard_normal((30, 20, 20)) * mask, random.standard_normal((30, 20))
    expected = np.linalg.solve(np.eye(20) - 0.1 * J, B[..., None])[..., 0]
    J[4, 2, 2], expected[4] = np.nan, 0
    pattern = sparse.csr_matrix(cupy.asarray(mask)).get()
    for given in [(cupy.asarray(J),), (pattern, cupy.asarray(J[:, mask != 0]))]:
        X, ok = krylith.BatchSolver(*given, gamma=0.1).solve(cupy.asarray(B))
        assert cupy.flatnonzero(~ok).tolist() == [4]
        assert_close(X.get(), expected)


def test_complex_systems_and_their_adjoints():
    w = 0.6 + 0.8j
    assert_close(krylith.spsolve(w * A, b).get(), solution / w)
    solver = krylith.Solver(w * A, rtol=1e-10)
    x, _ = solver.solve(1j * (A.T @ b), transpose="conjugate")
    assert_close(x.get(), 1j * host_b / w.conjugate())


def test_a_solver_preconditions_cupys_own_gmres():
    M = krylith.Solver(A, precond="lu").as_operator()
    assert_close((M @ b).get(), solution)
    x, info = linalg.gmres(A, b, M=M, maxiter=40)
    assert info == 0
    assert_close(x.get(), solution, 1e-4)


def test_memory_is_kept_for_the_next_solver_until_it_is_released():
    large = sparse.identity(4_000_000, format="csr")
    ones = cupy.ones(large.shape[0])
    krylith.gmres(large, ones)
    free = cupy.cuda.Device().mem_info[0]
    krylith.release_memory()
    assert cupy.cuda.Device().mem_info[0] > free + ones.nbytes
    assert_close(krylith.spsolve(A, b).get(), solution)

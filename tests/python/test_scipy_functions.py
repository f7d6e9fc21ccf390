from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from systems import assert_close, cube, transport

import krylith

A, b, x = transport()
n = len(b)
SINGULAR = sparse.csc_matrix([[1.0, 2.0], [2.0, 4.0]])


@pytest.mark.parametrize(
    "matrix", [A.tocsc(), A.tocsc() * (1 + 2j), A.tocsc().astype(np.float32), A.tocsc().astype(int)]
)
@pytest.mark.parametrize(
    "rhs", [b, b[:, None], np.column_stack([b, x]), b * 1j, sparse.eye(n, 3, format="csc")]
)
def test_spsolve_returns_what_scipys_does(matrix, rhs):
    found, expected = krylith.spsolve(matrix, rhs), linalg.spsolve(matrix, rhs)
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    assert_close(*(M.toarray() if sparse.issparse(M) else M for M in (found, expected)), 1e-12)


@pytest.mark.parametrize("trans", "NTH")
@pytest.mark.parametrize("matrix", [A.tocsc(), A.tocsc() + 1j * sparse.eye(n, k=1, format="csc")])
def test_splu_solves_as_scipys_does(matrix, trans):
    lu = krylith.splu(matrix)
    assert lu.shape == (n, n) and lu.nnz >= matrix.nnz
    for rhs in (b, np.column_stack([b, x])):
        assert_close(lu.solve(rhs, trans), linalg.splu(matrix).solve(rhs, trans), 1e-12)
    assert_close(matrix @ krylith.factorized(matrix)(b), b, 1e-12)


@pytest.mark.parametrize("call", [krylith.splu, krylith.factorized, partial(krylith.spsolve, b=b)])
@pytest.mark.parametrize("option", [{"transpose": True}, {"Transpose": "on"}, {"transpose": "conjugate"}])
def test_the_option_transpose_is_refused_and_not_ignored(call, option):
    with pytest.raises(ValueError, match="no transpose"):
        call(A, **option)


def test_a_singular_matrix_is_told_as_scipy_tells_it():
    with pytest.warns(linalg.MatrixRankWarning):
        assert np.isnan(krylith.spsolve(SINGULAR, [1.0, 0.0])).all()
    with pytest.raises(RuntimeError, match="singular"):
        krylith.splu(SINGULAR)


def test_rows_in_very_unlike_units_are_solved():
    S = sparse.csc_matrix([[3e-9, 1e-9], [1e9, 7e9]])
    assert_close(krylith.spsolve(S, np.ones(2)), np.array([3.5e8, -5e7]), 1e-12)
    assert_close(krylith.splu(S).solve(np.ones(2)), np.array([3.5e8, -5e7]), 1e-12)


def test_an_empty_matrix_has_an_empty_solution():
    empty = sparse.csc_matrix((0, 0))
    assert krylith.spsolve(empty, np.ones(0)).shape == krylith.splu(empty).solve(np.ones(0)).shape == (0,)


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match="A has shape"):
        krylith.splu(A[:5])
    with pytest.raises(ValueError, match="b is of incompatible size"):
        krylith.spsolve(A, b[1:])


@pytest.mark.parametrize("solve", [krylith.cg, krylith.bicgstab])
def test_short_recurrences_call_back_once_an_iteration_and_count_those_in_vain(solve):
    S, seen = cube(6), []
    ones = np.ones(S.shape[0])
    found, info = solve(S, S @ ones, rtol=1e-10, precond="none", callback=seen.append)
    assert info == 0 and len(seen) > 5
    assert_close(found, ones)
    assert_close(seen[-1], found, 0)
    assert solve(S, S @ ones, rtol=1e-10, precond="none", maxiter=2)[1] == 2


def test_a_residual_callback_gets_numpy_scalars():
    seen = []
    krylith.gmres(A, b, precond="none", callback=seen.append, callback_type="pr_norm")
    assert seen and all(type(value) is np.float64 for value in seen)


@pytest.mark.parametrize("gmres", [krylith.gmres, linalg.gmres])
@pytest.mark.parametrize("factor", [1, 1 + 1j])
def test_a_solver_serves_as_a_preconditioner(gmres, factor):
    solver = krylith.Solver(A * factor, precond="lu")
    for M in (solver, solver.as_operator()):
        seen = []
        nearby = linalg.aslinearoperator((A + 0.01 * sparse.eye(n)) * factor)
        found, info = gmres(
            nearby, nearby @ x, M=M, rtol=1e-10, callback=seen.append, callback_type="pr_norm"
        )
        assert info == 0 and len(seen) < 10
        assert_close(found, x)


def test_as_operator_applies_the_preconditioner_and_its_adjoint():
    assert_close(krylith.Solver(A, precond="jacobi").as_operator() @ b, b / A.diagonal(), 1e-15)
    assert_close(krylith.Solver(A, precond="none").as_operator() @ b, b, 0)
    assert_close(A.T @ krylith.Solver(A, precond="lu").as_operator().rmatvec(b), b, 1e-12)

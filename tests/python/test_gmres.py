import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from systems import assert_close, transport

import krylith

A, b, solution = transport()
n = len(b)
PLAIN = {"precond": "none", "backward_tol": 0}


def with_long_indices(matrix):
    matrix = matrix.copy()
    matrix.indptr, matrix.indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return matrix


def with_repeats(matrix):
    coo = matrix.tocoo()
    return sparse.coo_matrix((np.tile(coo.data / 2, 2), (np.tile(coo.row, 2), np.tile(coo.col, 2))))


FORMS = {
    **{name: A.asformat(name) for name in ("csr", "csc", "coo", "dia", "lil", "dok")},
    "bsr": A.tobsr((3, 3)),
    "array": sparse.csc_array(A),
    "long indices": with_long_indices(A),
    "repeats": with_repeats(A),
    "integer": A.astype(np.int16),
    "single": A.astype(np.float32),
    "dense": A.toarray(),
    "fortran": np.asfortranarray(A.toarray()),
    "numpy matrix": A.todense(),
    "lists": A.toarray().tolist(),
    "operator": linalg.aslinearoperator(A),
}


@pytest.mark.parametrize("form", FORMS)
def test_takes_every_kind_of_matrix(form):
    x, info = krylith.gmres(FORMS[form], b, rtol=1e-10)
    assert (info, type(x), x.dtype) == (0, np.ndarray, np.float64)
    assert_close(x, solution)


@pytest.mark.parametrize(
    "given",
    [b[:, None], b.tolist(), np.repeat(b, 2)[::2], b.astype(">f8"), b.astype("f4"), b.astype(int), b > 0],
)
def test_takes_every_kind_of_vector(given):
    x, info = krylith.gmres(A, given, x0=given, rtol=1e-10)
    assert info == 0
    assert_close(A @ x, np.asarray(given, dtype=float).ravel())


def test_changes_no_input():
    unsorted = sparse.csr_matrix(([1.0, 2.0, 3.0, 1.0], [1, 0, 1, 1], [0, 2, 4]))
    rhs, guess = np.array([4.0, 8.0]), np.array([5.0, 5.0])
    arrays = unsorted.data, unsorted.indices, unsorted.indptr, rhs, guess
    before = [array.tolist() for array in arrays]
    x, _ = krylith.gmres(unsorted, rhs, guess, rtol=1e-12)
    assert_close(x, np.array([1.0, 2.0]))
    assert [array.tolist() for array in arrays] == before


def test_meets_either_tolerance():
    assert np.linalg.norm(b - A @ krylith.gmres(A, b, **PLAIN)[0]) <= 1e-5 * np.linalg.norm(b)
    x, info = krylith.gmres(A, b, rtol=0, atol=0.1, **PLAIN)
    assert info == 0
    assert 1e-3 < np.linalg.norm(b - A @ x) <= 0.1


def test_restart_may_be_the_size_of_a_large_system():
    size = 10_001
    x, info = krylith.gmres(2 * sparse.identity(size), np.ones(size), restart=size)
    assert info == 0
    assert_close(x, np.full(size, 0.5))


def test_zero_right_hand_side_gives_zero():
    x, info = krylith.gmres(A, 0 * b, x0=b)
    assert info == 0 and not x.any()


@pytest.mark.parametrize(("kind", "restart", "calls"), [("pr_norm", 4, 8), ("legacy", 4, 2), ("x", 4, 2)])
def test_limits_and_callbacks_match_scipy(kind, restart, calls):
    ours, theirs = [], []
    limits = {"restart": restart, "maxiter": 2, "callback_type": kind, "atol": 0}
    x, info = krylith.gmres(A, b, callback=ours.append, **limits, **PLAIN)
    _, expected_info = linalg.gmres(A, b, callback=lambda seen: theirs.append(np.copy(seen)), **limits)
    assert (info, len(ours)) == (2, calls)
    assert info == expected_info
    if kind != "x":
        assert np.linalg.norm(b - A @ x) / np.linalg.norm(b) == pytest.approx(theirs[-1])
    assert_close(np.array(ours), np.array(theirs[-calls:]))  # SciPy 1.10 passes x0 too.


def test_a_callback_cannot_stop_or_spoil_the_solve():
    for kind, callback in ("pr_norm", lambda _: False), ("x", lambda x: x.fill(np.nan)):
        x, info = krylith.gmres(A, b, rtol=1e-10, callback=callback, callback_type=kind, **PLAIN)
        assert info == 0
        assert_close(x, solution)


INVERSE = np.linalg.inv(A.toarray())


@pytest.mark.parametrize("matrix", [A, FORMS["operator"]])
@pytest.mark.parametrize("M", [INVERSE, sparse.coo_matrix(INVERSE), linalg.aslinearoperator(INVERSE)])
def test_uses_the_callers_preconditioner(matrix, M):
    steps = []
    x, info = krylith.gmres(matrix, b, M=M, callback=steps.append)
    assert (info, len(steps)) == (0, 1)
    assert_close(x, solution)
    krylith.gmres(matrix, b, x0="Mb", M=M, callback=steps.append)
    assert len(steps) == 1


def test_a_singular_system_gives_positive_info_and_finite_x():
    with pytest.warns(RuntimeWarning, match="singular"):
        x, info = krylith.gmres([[1, -1], [-1, 1]], [1, 0])
    assert info > 0 and np.isfinite(x).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": A[:5]}, "must be square"),
        ({"A": b}, "two dimensions"),
        ({"A": "A.mtx"}, "A must be an array of real numbers"),
        ({"A": A * np.nan}, "finite|NaN|nan"),
        ({"b": b * np.inf}, "finite|inf"),
        ({"b": b[1:]}, r"b has shape \(143,\)"),
        ({"b": np.ones((n, 2))}, "b has shape"),
        ({"x0": b[1:]}, "x0 has shape"),
        ({"M": np.eye(3)}, "M has shape"),
        ({"rtol": -1}, "rtol"),
        ({"restart": 0}, "restart"),
        ({"maxiter": 2.5}, "maxiter"),
        ({"max_iters": 5}, "takes maxiter"),
        ({"callback": 3}, "callback"),
        ({"callback_type": "y"}, "callback_type"),
        ({"tol": 1e-3}, "tol"),
        ({"comm": 0}, "comm"),
    ],
)
def test_names_a_bad_argument(change, message):
    with pytest.raises(ValueError, match=message):
        krylith.gmres(**{"A": A, "b": b, **change})

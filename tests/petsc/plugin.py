"""petsc4py programs that know nothing of Krylith but its options, against PETSc's direct solver."""

import ctypes
import re
import tempfile
import unittest
from pathlib import Path

import numpy as np
from petsc4py import PETSc

WORLD = PETSc.COMM_WORLD
Reason = PETSc.KSP.ConvergedReason
KRYLITH = "-ksp_type krylith -ksp_rtol 1e-11"


def matrix(dense, kind="aij", block=1):
    A = PETSc.Mat().create()
    A.setSizes(dense.shape, bsize=block)
    A.setType(kind)
    A.setUp()
    for i in range(*A.getOwnershipRange()):
        columns = np.flatnonzero(dense[i]).astype(PETSc.IntType)
        columns = columns[columns // block >= i // block] if kind == "sbaij" else columns
        A.setValues([i], columns, dense[i, columns])
    A.assemble()
    return A


def chain(n=60, wind=0.0, shift=0.1):
    return (2 + shift) * np.eye(n) - (1 + wind) * np.eye(n, k=-1) - (1 - wind) * np.eye(n, k=1)


def configured(solver, options):
    database = PETSc.Options()
    before = set(database.getAll())
    database.insertString(options)
    solver.setFromOptions()
    if not isinstance(solver, PETSc.SNES):
        solver.setUp()
    for name in set(database.getAll()) - before:
        database.delValue(name)
    return solver


def solver_for(A, options=KRYLITH, P=None):
    ksp = PETSc.KSP().create()
    ksp.setOperators(A, P)
    return configured(ksp, options)


def solve_block(ksp, B, X):
    """petsc4py 3.18 has no method for this."""
    return ctypes.CDLL(PETSc.__file__).KSPMatSolve(*(ctypes.c_void_p(part.handle) for part in (ksp, B, X)))


def described(solver):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "view")
        viewer = PETSc.Viewer().createASCII(str(path))
        solver.view(viewer)
        viewer.destroy()
        return path.read_text() if WORLD.rank == 0 else None


class Plugin(unittest.TestCase):
    def assert_solves(self, ksp, transposed=False, tolerance=1e-8):
        A = ksp.getOperators()[0]
        expected, b = A.createVecs()
        expected.array[:] = np.sin(np.arange(*expected.getOwnershipRange()) + 1.0)
        (A.multTranspose if transposed else A.mult)(expected, b)
        x = b.duplicate()
        (ksp.solveTranspose if transposed else ksp.solve)(b, x)
        self.assertGreater(ksp.getConvergedReason(), 0)
        self.assertLess((x - expected).norm(), tolerance * expected.norm())

    def assert_says(self, solver, words):
        if (text := described(solver)) is not None:
            self.assertIn(words, text)

    def test_each_type_of_matrix(self):
        for kind, block, wind in (
            ("aij", 1, 0.5),
            ("baij", 2, 0.5),
            ("sbaij", 1, 0),
            ("sbaij", 3, 0),
            ("dense", 1, 0.5),
        ):
            with self.subTest(kind=kind, block=block):
                ksp = solver_for(matrix(chain(wind=wind), kind, block))
                self.assert_solves(ksp)
                self.assert_solves(ksp, transposed=True)

    def test_a_nest_with_a_zero_block_and_new_values(self):
        F, D = matrix(chain(wind=0.3)), (np.eye(60) - np.eye(60, k=1))[::3]
        A = PETSc.Mat().createNest([[F, matrix(D.T)], [matrix(D), None]])
        A.assemble()
        ksp = solver_for(A)
        self.assert_solves(ksp)
        F.shift(1)
        A.assemble()
        self.assert_solves(ksp)
        F.scale(3)  # which the nest is not told of
        self.assert_solves(ksp)

    def test_a_newton_loop_agrees_with_the_direct_solver_and_keeps_its_analysis(self):
        L = matrix(chain(shift=0))

        def residual(_, u, f):
            L.mult(u, f)
            f.array[:] -= 8e-4 * np.exp(u.array_r)

        def jacobian(_, u, operator, J):
            L.copy(J, PETSc.Mat.Structure.SAME_NONZERO_PATTERN)
            source = u.copy()
            source.array[:] = -8e-4 * np.exp(u.array_r)
            J.setDiagonal(source, PETSc.InsertMode.ADD_VALUES)
            J.assemble()
            operator.assemble()

        answers = []
        by_differences = "-ksp_type krylith -ksp_rtol 1e-2 -snes_mf_operator"
        for options in "-ksp_type preonly -pc_type redundant", by_differences, KRYLITH:
            snes = PETSc.SNES().create()
            snes.setFunction(residual, L.createVecLeft())
            snes.setJacobian(jacobian, L.duplicate(copy=True))
            answers.append(L.createVecRight())
            configured(snes, options + " -snes_rtol 1e-12").solve(None, answers[-1])
            self.assertGreater(snes.getConvergedReason(), 0)
            self.assertLess((answers[-1] - answers[0]).norm(), 1e-8 * answers[0].norm())
        if (text := described(snes.getKSP())) is not None:
            self.assertRegex(text, "kept the (analysis|preconditioner)")

    def test_a_new_matrix_on_the_same_pattern_is_an_update_and_a_new_pattern_is_followed(self):
        ksp = solver_for(matrix(chain()))
        self.assert_solves(ksp)
        A = matrix(chain(shift=0.2))
        ksp.setOperators(A)
        self.assert_solves(ksp)
        self.assert_says(ksp, "kept the")
        A.setOption(PETSc.Mat.Option.NEW_NONZERO_ALLOCATION_ERR, False)
        A.setValue(0, 59, 0.5)
        A.assemble()
        self.assert_solves(ksp)
        self.assert_says(ksp, "kept nothing")

    def test_tolerances_monitors_and_reasons(self):
        A = matrix(chain(wind=0.5))
        ksp = solver_for(A, "-ksp_type krylith -ksp_rtol 1e-3 -ksp_krylith_options precond=none")
        x, b = A.createVecs()
        b.set(3)
        seen = []
        ksp.setMonitor(lambda _, iteration, norm: seen.append((iteration, norm)))
        ksp.solve(b, x)
        self.assertEqual(ksp.getConvergedReason(), Reason.CONVERGED_RTOL)
        self.assertEqual([iteration for iteration, _ in seen], list(range(ksp.getIterationNumber() + 1)))
        self.assertAlmostEqual(seen[0][1], b.norm())
        self.assertAlmostEqual(ksp.getResidualNorm() / (b - A * x).norm(), 1)
        self.assertTrue(1e-4 < ksp.getResidualNorm() / b.norm() <= 1e-3)

        ksp.setInitialGuessNonzero(True)
        ksp.setTolerances(rtol=1e-14, atol=1)
        ksp.solve(b, x)
        self.assertEqual((ksp.getConvergedReason(), ksp.getIterationNumber()), (Reason.CONVERGED_ATOL, 0))
        ksp.setTolerances(atol=0, max_it=3)
        ksp.solve(b, x)
        self.assertEqual((ksp.getConvergedReason(), ksp.getIterationNumber()), (-3, 3))

    def test_nan_is_a_reason_and_no_error(self):
        for options in KRYLITH, "-ksp_type preonly -pc_type krylith":
            A = matrix(chain())
            ksp = solver_for(A, options)
            x, b = A.createVecs()
            b.set(1)
            A.setValue(5, 5, np.nan)
            A.assemble()
            ksp.solve(b, x)
            self.assertLess(ksp.getConvergedReason(), 0)
            A.setValue(5, 5, 3)
            A.assemble()
            self.assert_solves(ksp)

    def test_a_null_space_is_taken_out_of_the_answer(self):
        floating = chain(shift=0)
        floating[0, 0] = floating[-1, -1] = 1
        A = matrix(floating)
        A.setNullSpace(PETSc.NullSpace().create(constant=True))
        x, b = A.createVecs()
        b.array[:] = np.arange(*b.getOwnershipRange()) - 29.5
        ksp = solver_for(A, "-ksp_type krylith -ksp_rtol 1e-9")
        ksp.solve(b, x)
        self.assertGreater(ksp.getConvergedReason(), 0)
        self.assertLess(abs(x.sum()), 1e-10 * x.norm())
        self.assertLess((b - A * x).norm(), 1e-8 * b.norm())

    def test_rigid_body_modes_speed_up_a_slender_truss(self):
        points = np.indices((60, 3, 3)).reshape(3, -1).T * 1.0
        K = np.zeros((points.size,) * 2)
        for i, j in np.argwhere(np.triu(np.abs(points[:, None] - points).max(axis=2) == 1)):
            along, places = points[j] - points[i], np.r_[3 * i : 3 * i + 3, 3 * j : 3 * j + 3]
            K[np.ix_(places, places)] += np.kron(
                [[1, -1], [-1, 1]], np.outer(along, along) / (along @ along) ** 1.5
            )
        K[:27, :27] += 10 * np.eye(27)
        counts = []
        for has_modes in False, True:
            A = matrix(K, block=3)
            if has_modes:
                coordinates = A.createVecRight()
                coordinates.array[:] = points.ravel()[slice(*coordinates.getOwnershipRange())]
                A.setNearNullSpace(PETSc.NullSpace().createRigidBody(coordinates))
            ksp = solver_for(A, KRYLITH + " -ksp_krylith_options precond=amg")
            self.assert_solves(ksp, tolerance=1e-4)
            counts.append(ksp.getIterationNumber())
        self.assertLess(counts[1], 0.8 * counts[0])

    def test_as_a_preconditioner(self):
        A = matrix(chain(600))
        for method in "cg", "gmres", "bicg", "preonly":
            with self.subTest(method=method):
                ksp = solver_for(
                    A, f"-ksp_type {method} -ksp_rtol 1e-11 -pc_type krylith -pc_krylith_options precond=amg"
                )
                self.assert_solves(ksp, tolerance=1e-6)
                self.assertIn(ksp.getIterationNumber(), [1] if method == "preonly" else range(3, 30))

    def test_under_preonly_each_column_of_a_block_is_solved_or_the_block_fails(self):
        A = matrix(chain(600))
        B = matrix(np.column_stack([np.ones(600), np.arange(600.0)]), "dense")
        X = B.duplicate()
        ksp = solver_for(A, "-ksp_type preonly -pc_type krylith -pc_krylith_options precond=jacobi")
        self.assertEqual(solve_block(ksp, B, X), 0)
        self.assertGreater(ksp.getConvergedReason(), 0)
        self.assertLess((A.matMult(X) - B).norm(), 1e-7 * B.norm())
        B.setValue(0, 0, np.nan)
        B.assemble()
        # PETSc 3.18 ends in an error of its own where it would fill X with infinity.
        self.assertTrue(solve_block(ksp, B, X) != 0 or ksp.getConvergedReason() < 0)

    def test_a_matrix_without_entries_and_a_wrong_option_are_refused_by_name(self):
        A = matrix(chain())
        x, b = A.createVecs()
        for call, words in [
            (
                lambda: solver_for(PETSc.Mat().createNormal(A), KRYLITH + " -pc_type none").solve(b, x),
                "type normal",
            ),
            (lambda: solver_for(A, KRYLITH + " -ksp_krylith_options precond=magic"), "magic"),
        ]:
            with self.assertRaises(PETSc.Error) as caught:
                call()
            for name in "ksp_type", "ksp_rtol", "pc_type", "ksp_krylith_options":
                PETSc.Options().delValue(name)
            if WORLD.rank == 0:
                self.assertTrue(re.search(words, str(caught.exception)), str(caught.exception))


unittest.main()

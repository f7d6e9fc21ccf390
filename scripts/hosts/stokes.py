"""FEniCSx: Stokes flow in a channel, by Taylor-Hood elements. Saves a row for velocity and for pressure."""

import sys

import numpy as np
import ufl
from basix.ufl import element, mixed_element
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI
from petsc4py import PETSc

channel = mesh.create_rectangle(MPI.COMM_WORLD, [[0, 0], [2, 1]], [160, 80])
cell = channel.basix_cell()
W = fem.functionspace(channel, mixed_element([element("P", cell, 2, shape=(2,)), element("P", cell, 1)]))
V, _ = W.sub(0).collapse()

inflow = fem.Function(V)
inflow.interpolate(lambda x: np.vstack([np.isclose(x[0], 0) * np.sin(np.pi * x[1]) ** 2, 0 * x[0]]))
walls = mesh.locate_entities_boundary(
    channel, 1, lambda x: (x[0] < 2 - 1e-9) | np.isclose(x[1] * (1 - x[1]), 0)
)
held = fem.dirichletbc(inflow, fem.locate_dofs_topological((W.sub(0), V), 1, walls), W.sub(0))

(u, p), (v, q) = ufl.TrialFunctions(W), ufl.TestFunctions(W)
a = (ufl.inner(ufl.grad(u), ufl.grad(v)) - p * ufl.div(v) - ufl.div(u) * q) * ufl.dx
L = ufl.inner(fem.Constant(channel, (0.0, -1.0)), v) * ufl.dx

problem = LinearProblem(a, L, bcs=[held], petsc_options_prefix="stokes_")
problem.solver.setType("preonly")
problem.solver.getPC().setType("lu")
problem.solver.getPC().setFactorSolverType("mumps")
problem.solver.setOptionsPrefix(None)
problem.solver.setFromOptions()
solution = problem.solve()
assert problem.solver.getConvergedReason() > PETSc.KSP.ConvergedReason.ITERATING

fields = []
for part in solution.split():  # by position, since the partition differs from run to run
    field = part.collapse()
    points = field.function_space.tabulate_dof_coordinates()
    table = np.vstack(MPI.COMM_WORLD.allgather(np.c_[points, field.x.array.reshape(len(points), -1)]))
    fields.append(table[np.unique(table[:, :3].round(9), axis=0, return_index=True)[1], 3:].ravel())
if MPI.COMM_WORLD.rank == 0:
    np.save(sys.argv[1], [np.resize(field, len(fields[0])) for field in fields])

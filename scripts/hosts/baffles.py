"""FEniCSx: creeping flow through a 3D duct with two baffles. Saves NAME.npy, and draws NAME.png."""

import sys
import time

import numpy as np
import ufl
from basix.ufl import element, mixed_element
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from matplotlib.figure import Figure
from mpi4py import MPI

n = 12  # cells across the duct; a multiple of 6, so that the baffles lie on the grid
box = mesh.create_box(MPI.COMM_WORLD, [[0, 0, 0], [2, 1, 1]], [2 * n, n, n])
cells = np.arange(box.topology.index_map(3).size_local, dtype=np.int32)
x, y, _ = mesh.compute_midpoints(box, 3, cells).T
solid = (abs(x - 7 / 12) < 1 / 12) & (y < 0.5) | (abs(x - 17 / 12) < 1 / 12) & (y > 0.5)
duct = mesh.create_submesh(box, 3, cells[~solid])[0]
cell = duct.basix_cell()
W = fem.functionspace(duct, mixed_element([element("P", cell, 2, shape=(3,)), element("P", cell, 1)]))
V, _ = W.sub(0).collapse()

ends = mesh.locate_entities_boundary(duct, 2, lambda x: np.isclose(abs(x[0] - 1), 1))
walls = np.setdiff1d(mesh.exterior_facet_indices(duct.topology), ends)
no_slip = fem.dirichletbc(fem.Function(V), fem.locate_dofs_topological((W.sub(0), V), 2, walls), W.sub(0))

(u, p), (v, q) = ufl.TrialFunctions(W), ufl.TestFunctions(W)
a = (ufl.inner(ufl.grad(u), ufl.grad(v)) - p * ufl.div(v) - ufl.div(u) * q) * ufl.dx
L = 100 * (2 - ufl.SpatialCoordinate(duct)[0]) * v[0] * ufl.ds  # pressure: 200 at the inlet, 0 at the outlet

problem = LinearProblem(a, L, bcs=[no_slip], petsc_options_prefix="duct_")
problem.solver.setType("preonly")
problem.solver.getPC().setType("lu")
problem.solver.getPC().setFactorSolverType("mumps")
problem.solver.setErrorIfNotConverged(True)
problem.solver.setOptionsPrefix(None)
problem.solver.setFromOptions()
start = time.process_time()
solution = problem.solve()
seconds = time.process_time() - start
flow = duct.comm.allreduce(fem.assemble_scalar(fem.form(solution[0] / 2 * ufl.dx)))

nodal = fem.Function(fem.functionspace(duct, ("P", 2, (4,))))
nodal.interpolate(fem.Expression(solution, nodal.function_space.element.interpolation_points))
places = np.rint(2 * n * nodal.function_space.tabulate_dof_coordinates()).astype(int)
grid = np.full((4 * n + 1, 2 * n + 1, 2 * n + 1, 4), np.nan)  # velocity and pressure; NaN inside a baffle
for place, values in duct.comm.allgather((places, nodal.x.array.reshape(-1, 4))):
    grid[tuple(place.T)] = values

if duct.comm.rank == 0:
    print(f"flow rate {flow:.8f}; assembly and solve took {seconds:.1f} s of CPU time")
    np.save(sys.argv[1], grid)
    x, y, middle = np.linspace(0, 2, 4 * n + 1), np.linspace(0, 1, 2 * n + 1), grid[:, :, n].T
    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.add_subplot(aspect=1, facecolor="0.7", title="The duct's middle plane")
    speed = axes.contourf(x, y, np.linalg.norm(middle[:3], axis=0), 12, corner_mask=False)
    inlet = np.c_[np.zeros(9), np.linspace(0.1, 0.9, 9)]
    axes.streamplot(x, y, middle[0], middle[1], start_points=inlet, broken_streamlines=False, color="w")
    figure.colorbar(speed, label="speed", shrink=0.8)
    figure.savefig(f"{sys.argv[1]}.png")

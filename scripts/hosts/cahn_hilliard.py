"""FiPy: the Cahn-Hilliard equation as two coupled ones. Saves a row for composition and for potential."""

import sys

import numpy as np
from fipy import CellVariable, DiffusionTerm, Grid2D, ImplicitSourceTerm, TransientTerm, parallelComm
from fipy.solvers.petsc import LinearLUSolver

grid = Grid2D(nx=100, ny=100, dx=0.25, dy=0.25)
x, y = grid.cellCenters.value
phi = CellVariable(mesh=grid, value=0.5 + 0.1 * np.sin(x) * np.cos(0.7 * y + 0.3 * x))
psi = CellVariable(mesh=grid)

slope, curvature = phi * (1 - phi) * (1 - 2 * phi), 1 - 6 * phi * (1 - phi)
transport = TransientTerm(var=phi) == DiffusionTerm(coeff=1.0, var=psi)
potential = ImplicitSourceTerm(coeff=1.0, var=psi) == (
    ImplicitSourceTerm(coeff=curvature, var=phi) - curvature * phi + slope - DiffusionTerm(coeff=1.0, var=phi)
)
equations = transport & potential

solver = LinearLUSolver(tolerance=1e-10)
for _ in range(5):
    equations.solve(dt=0.1, solver=solver)

fields = [phi.globalValue, psi.globalValue]
if parallelComm.procID == 0:
    np.save(sys.argv[1], fields)

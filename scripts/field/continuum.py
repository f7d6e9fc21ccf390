#!/usr/bin/env python3
"""Write a linear system from continuum simulation in Krylith's HDF5 layout.

    continuum.py NAME SIZE OUT.h5 [--real]

SIZE is roughly the number of rows. Beside `A` and `b`, the file has `meta/field`, the
physical unknown of each row, and `meta/points`, where it lives. Needs numpy, scipy, h5py
and scikit-fem.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TypeAlias

import h5py
import numpy as np
import scipy.sparse as sp
import skfem as fem
from scipy import ndimage
from scipy.sparse.linalg import spsolve
from skfem.helpers import dot

Array = np.ndarray
Matrix: TypeAlias = sp.csr_matrix


@dataclass
class System:
    """A x = b, with the field number and the position of each unknown."""

    A: Matrix
    b: Array
    field: Array
    points: Array

    def pinned(self, fixed: Array) -> System:
        """Hold unknowns at zero by identity rows and columns, keeping the pattern."""
        A = self.A.copy()
        rows = np.repeat(np.arange(A.shape[0], dtype=np.int32), np.diff(A.indptr))
        hit = fixed[rows] | fixed[A.indices]
        A.data[hit] = rows[hit] == A.indices[hit]
        return System(A, np.where(fixed, 0, self.b), self.field, self.points)

    def condensed(self, fixed: Array, values: Array | float = 0.0) -> System:
        """Eliminate unknowns whose values are known."""
        free = ~fixed
        b = self.b - self.A @ (fixed * values)
        return System(self.A[free][:, free], b[free], self.field[free], self.points[free])

    def as_real(self) -> System:
        """The real system of twice the size, with real and imaginary parts adjacent."""
        re, im = self.A.real, self.A.imag
        return nodal([[re, -im], [im, re]], [self.b.real, self.b.imag], self.points.T)


def nodal(blocks: Sequence[Sequence[Matrix | None]], loads: Sequence[Array], x: Array) -> System:
    """Fields on the same nodes, numbered node by node as scikit-fem's vector elements are."""
    m, n = len(loads), x.shape[1]
    A = sp.bmat(blocks, format="csr")
    A = A[np.arange(m * n).reshape(m, n).T.ravel()]
    A.indices = A.indices % n * m + A.indices // n
    A.has_sorted_indices = False
    A.sort_indices()
    return System(A, np.column_stack(loads).ravel(), np.tile(np.arange(m), n), x.T.repeat(m, 0))


def saddle(flow: System, B: Matrix, load: Array, x: Array) -> System:
    """Append pressures at the points x, constrained by B."""
    return System(
        sp.bmat([[flow.A, B.T], [B, None]], format="csr"),
        np.concatenate([flow.b, load]),
        np.concatenate([flow.field, np.full(len(load), flow.field.max() + 1)]),
        np.vstack([flow.points, x.T]),
    )


def divisions(cells: float, *aspect: float) -> list[int]:
    """Cells along each axis of a box with about that many in all."""
    unit = (cells / np.prod(aspect)) ** (1 / len(aspect))
    return [max(2, round(unit * a)) for a in aspect]


def simplices(shape: Sequence[int], warp: Callable[[Array], Array] = np.asarray) -> fem.Mesh:
    """The unit square or cube in simplices, with inner vertices shaken, and then warped."""
    kind = fem.MeshTri if len(shape) == 2 else fem.MeshTet
    mesh = kind.init_tensor(*(np.linspace(0, 1, n + 1) for n in shape))
    shake = np.random.default_rng(0).uniform(-0.15, 0.15, mesh.p.shape) / np.c_[list(shape)]
    return kind(warp(mesh.p + shake * ((mesh.p > 0) & (mesh.p < 1))), mesh.t)


def noise(x: Array, lattice: Sequence[int], seed: int = 1) -> Array:
    """A correlated random field of about unit variance on the unit cube, on any mesh."""
    white = np.random.default_rng(seed).standard_normal([n + 1 for n in lattice])
    at = [xi * n for xi, n in zip(x, lattice, strict=True)]
    return ndimage.map_coordinates(white, at, order=1, mode="nearest") * 1.5 ** (len(lattice) / 2)


def linear_tets(mesh: fem.Mesh) -> fem.Basis:
    """P1 with one quadrature point, which is exact for stiffness and quick on large meshes."""
    centroid = np.full((3, 1), 0.25), np.array([1 / 6])
    return fem.Basis(mesh, fem.ElementTetP1(), quadrature=centroid)


def stiffness(basis: fem.Basis, k: Array | float = 1.0) -> Matrix:
    return fem.BilinearForm(lambda u, v, _: k * dot(u.grad, v.grad)).assemble(basis)


def mass(basis: fem.Basis, k: Array | float = 1.0) -> Matrix:
    return fem.BilinearForm(lambda u, v, _: k * u * v).assemble(basis)


def load(basis: fem.Basis, f: Array | float = 1.0) -> Array:
    return fem.LinearForm(lambda v, _: f * v).assemble(basis)


def divergence(velocity: fem.Basis, pressure: fem.Basis) -> Matrix:
    """Minus the divergence of a velocity whose components are numbered node by node."""
    dim = velocity.mesh.dim()
    forms = [fem.BilinearForm(lambda u, q, _, i=i: -u.grad[i] * q) for i in range(dim)]
    parts = [form.assemble(velocity, pressure) for form in forms]
    return sum(sp.kron(part, sp.eye(1, dim, i), format="csr") for i, part in enumerate(parts))


def stokes(rows: int) -> System:
    """Creeping flow through a duct with a throat: parabolic inlet, free outlet.
    Taylor-Hood tetrahedra; symmetric indefinite, velocities by node and then pressures."""

    def duct(p: Array) -> Array:
        width = 1 - 0.5 * np.exp(-(((p[0] - 0.5) / 0.15) ** 2))
        return np.array([3 * p[0], (p[1] - 0.5) * width, p[2]])

    shape = divisions(rows / 23, 3, 1, 1)
    u = fem.Basis(simplices(shape, duct), fem.ElementTetP2(), intorder=2)
    p = u.with_element(fem.ElementTetP1())
    K, zero = stiffness(u), u.zeros()
    flow = nodal([[K, None, None], [None, K, None], [None, None, K]], [zero] * 3, u.doflocs)
    system = saddle(flow, divergence(u, p), p.zeros(), p.doflocs)
    box = simplices(shape).p
    unit = np.hstack([box, box[:, u.mesh.edges].mean(axis=1)])  # the nodes before warping
    wall = (unit[0] == 0) | np.isin(unit[1:], (0, 1)).any(axis=0)
    inflow = (unit[0] == 0) * 16 * np.prod(unit[1:] * (1 - unit[1:]), axis=0)
    values = np.concatenate([np.column_stack([inflow, zero, zero]).ravel(), p.zeros()])
    return system.condensed(np.concatenate([wall.repeat(3), np.zeros(p.N, bool)]), values)


def cavity_newton(n: int, dim: int, reynolds: float, guess: Array) -> tuple[System, Array]:
    """The Newton system of a driven cavity about a velocity given on any regular grid.
    Also returns that velocity at the nodes."""
    kind, quadratic, linear = (
        (fem.MeshTri, fem.ElementTriP2, fem.ElementTriP1)
        if dim == 2
        else (fem.MeshTet, fem.ElementTetP2, fem.ElementTetP1)
    )
    u = fem.Basis(kind.init_tensor(*[np.linspace(0, 1, n + 1)] * dim), quadratic(), intorder=4)
    p = u.with_element(linear())
    x = u.doflocs
    wall, inside = (np.abs(x - 0.5) > 0.5 - 1e-9).any(axis=0), np.abs(x - 0.5) < 0.5 - 1e-9
    state = np.array([ndimage.map_coordinates(g, x * (len(g) - 1), mode="nearest") for g in guess])
    state[:, wall] = 0
    state[0, (x[-1] > 1 - 1e-9) & inside[:-1].all(axis=0)] = 1
    fields = [u.interpolate(component) for component in state]
    wind = np.array(fields)
    F = fem.BilinearForm(lambda a, v, _: dot(wind, a.grad) * v).assemble(u)
    F += stiffness(u, 1 / reynolds)
    blocks = [[mass(u, f.grad[j]) for j in range(dim)] for f in fields]
    for i in range(dim):
        blocks[i][i] += F
    B = divergence(u, p)
    system = saddle(nodal(blocks, [-F @ c for c in state], x), B, -B @ state.T.ravel(), p.doflocs)
    return system.condensed(np.concatenate([wall.repeat(dim), np.arange(p.N) == 0])), state


def cavity_flow(n: int, dim: int, continuation: Sequence[float]) -> Array:
    """A coarse cavity's velocity on its regular grid, by a Newton step at each Reynolds number."""
    grid = np.zeros((dim,) + (2 * n + 1,) * dim)
    grid[(0,) + (slice(1, -1),) * (dim - 1) + (-1,)] = 1
    for reynolds in continuation:
        system, _ = cavity_newton(n, dim, reynolds, grid)
        step, moving = spsolve(system.A.tocsc(), system.b), system.field < dim
        at = np.rint(system.points[moving] * 2 * n).astype(int)
        grid[(system.field[moving], *at.T)] += step[moving]
    return grid


def navier_stokes_2d(rows: int) -> System:
    """Steady driven cavity at Re 400: the Newton step from a coarse mesh's solution.
    Taylor-Hood triangles, no stabilisation; velocities by node, then pressures, one pinned."""
    guess = cavity_flow(24, 2, [1, 100, 200, 400, 400, 400])
    return cavity_newton(round((rows / 9) ** 0.5), 2, 400, guess)[0]


def navier_stokes_3d(rows: int) -> System:
    """Steady driven cube at Re 100: the Newton step from a coarse mesh's solution.
    Taylor-Hood tetrahedra, no stabilisation; velocities by node, then pressures, one pinned."""
    guess = cavity_flow(5, 3, [1, 50, 100, 100])
    return cavity_newton(round((rows / 25) ** (1 / 3) + 0.4), 3, 100, guess)[0]


def darcy(rows: int) -> System:
    """A pressure drop across layered rock whose permeability spans about eight decades.
    Lowest Raviart-Thomas tetrahedra; symmetric indefinite, face fluxes and then cell pressures."""
    mesh = simplices(divisions(rows / 18, 1, 1, 1))
    u = fem.Basis(mesh, fem.ElementTetRT0(), intorder=2)
    p = u.with_element(fem.ElementTetP0())
    centres, faces = mesh.p[:, mesh.t].mean(axis=1), mesh.p[:, mesh.facets].mean(axis=1)
    resistance = np.exp(-2.5 * noise(centres, (8, 8, 24)))[:, None]
    M = fem.BilinearForm(lambda a, v, _: resistance * dot(a, v)).assemble(u)
    B = fem.BilinearForm(lambda a, q, _: -a.div * q).assemble(u, p)
    inlet = (faces[0] == 0) * (B.T @ np.ones(p.N))
    system = saddle(System(M, inlet, np.zeros(u.N, int), faces.T), B, p.zeros(), centres)
    sealed = np.isin(faces[1:], (0, 1)).any(axis=0)
    return system.condensed(np.concatenate([sealed, np.zeros(p.N, bool)]))


def nernst_planck(rows: int) -> System:
    """Steady 1:1 electrolyte over a charged patch of wall, under an axial field: Newton's step
    from Gouy-Chapman. P1 tetrahedra graded to the wall; cation, anion and potential by node."""
    debye, zeta, bias = 0.02, -3.0, 5.0  # in channel heights and thermal voltages

    def channel(p: Array) -> Array:
        return np.array([2 * p[0], p[1], np.expm1(4 * p[2]) / np.expm1(4)])

    basis = linear_tets(simplices(divisions(rows / 3.3, 1, 1, 1), channel))
    x = basis.doflocs
    patch = zeta * np.sin(np.pi * x[0] / 2) ** 2 * (0.75 + 0.25 * np.cos(np.pi * x[1]))
    layer = 4 * np.arctanh(np.tanh(patch / 4) * np.exp(-x[2] / debye))
    potential, cation, anion = layer + bias * x[0] / 2, np.exp(-layer), np.exp(layer)
    field = basis.interpolate(potential).grad
    K, volume = stiffness(basis), sp.diags(load(basis) / 2)
    drift = fem.BilinearForm(lambda c, v, _: c * dot(field, v.grad)).assemble(basis)
    plus, minus = (stiffness(basis, np.asarray(basis.interpolate(c))) for c in (cation, anion))
    blocks = [[K + drift, None, plus], [None, K - drift, -minus], [-volume, volume, debye**2 * K]]
    charge = volume @ (cation - anion) - debye**2 * (K @ potential)
    system = nodal(blocks, [-(K + drift) @ cation, -(K - drift) @ anion, charge], x)
    along, _, height = system.points.T
    return system.pinned((np.abs(along - 1) > 1 - 1e-9) | ((height < 1e-9) & (system.field == 2)))


def cahn_hilliard(rows: int) -> System:
    """Coarsening after spinodal decomposition: first Newton step of backward Euler, at half the
    step that keeps it unique. P1 tetrahedra; composition and chemical potential by node."""
    width = 0.04
    dt = 2 * width**2
    basis = fem.Basis(simplices(divisions(rows / 2.2, 1, 1, 1)), fem.ElementTetP1(), intorder=2)
    c = np.tanh(2 * noise(basis.doflocs, (5, 5, 5)))
    cq = np.asarray(basis.interpolate(c))
    M, K = mass(basis), stiffness(basis)
    blocks = [[M, dt * K], [-mass(basis, 3 * cq**2 - 1) - width**2 * K, M]]
    force = load(basis, cq**3 - cq) + width**2 * (K @ c)
    return nodal(blocks, [basis.zeros(), force], basis.doflocs)


def elasticity(rows: int) -> System:
    """A quarter of a steel vessel's wall (radius 1 m, 0.1 m thick) at 10 MPa, clamped at one end.
    P2 tetrahedra in SI units; positive definite, displacements by node, identity rows."""
    lame, shear, pressure = 115e9, 77e9, 10e6

    def shell(p: Array) -> Array:
        radius, angle = 1 + 0.1 * p[0], np.pi / 2 * p[1]
        return np.array([radius * np.cos(angle), radius * np.sin(angle), 2 * p[2]])

    shape = divisions(rows / 28, 1, 8, 10)
    basis = fem.Basis(simplices(shape, shell), fem.ElementTetP2(), intorder=2)
    G = {}
    for i, j in combinations_with_replacement(range(3), 2):
        form = fem.BilinearForm(lambda u, v, _, i=i, j=j: v.grad[i] * u.grad[j])
        G[i, j] = form.assemble(basis)
        G[j, i] = G[i, j].T.tocsr()
    blocks = [[lame * G[i, j] + shear * G[j, i] for j in range(3)] for i in range(3)]
    for i in range(3):
        blocks[i][i] += shear * (G[0, 0] + G[1, 1] + G[2, 2])
    inner = basis.mesh.facets_satisfying(lambda x: np.hypot(x[0], x[1]) < 1 + 1e-9, True)
    bore = fem.FacetBasis(basis.mesh, basis.elem, facets=inner)
    loads = [load(bore, -pressure * normal) for normal in np.asarray(bore.normals)]
    system = nodal(blocks, loads, basis.doflocs)
    on_plane = np.abs(system.points) < 1e-9
    return system.pinned(on_plane[:, 2] | on_plane[np.arange(len(on_plane)), system.field])


def supg(rows: int) -> System:
    """A reactant fed to half of a swirling duct flow, at Peclet 100,000 and Damkoehler 1.
    SUPG on P1 tetrahedra, with the inlet eliminated."""
    diffusivity, rate = 1e-5, 0.25
    shape = divisions(rows / 1.08, 2, 1, 1)
    basis = linear_tets(simplices(shape, lambda p: p * np.c_[[4, 1, 1]]))
    _, y, z = np.pi * np.asarray(basis.global_coordinates())
    wind = np.array([2.5 * np.sin(y) * np.sin(z), np.sin(y) * np.cos(z), -np.cos(y) * np.sin(z)])
    h = np.asarray(basis.mesh_parameters())
    tau = (4 * dot(wind, wind) / h**2 + (12 * diffusivity / h**2) ** 2 + rate**2) ** -0.5

    def transport(c: fem.DiscreteField, v: fem.DiscreteField, _: object) -> Array:
        return (dot(wind, c.grad) + rate * c) * (v + tau * dot(wind, v.grad))

    A = fem.BilinearForm(transport).assemble(basis) + stiffness(basis, diffusivity)
    x = basis.doflocs
    return nodal([[A]], [basis.zeros()], x).condensed(x[0] == 0, 1.0 * (x[1] < 0.5))


def heat(rows: int) -> System:
    """A heated copper block in a corner of insulation, cooled at the far face; contrast 10,000.
    P2 tetrahedra graded 50 to 1 towards the corner on each axis; vertices and then edges."""
    mesh = simplices(divisions(rows / 8.6, 1, 1, 1), lambda p: np.expm1(4 * p) / np.expm1(4))
    basis = fem.Basis(mesh, fem.ElementTetP2(), intorder=2)
    copper = (mesh.p[:, mesh.t].mean(axis=1) < 0.12).all(axis=0)[:, None]
    K, x = stiffness(basis, np.where(copper, 400, 0.04)), basis.doflocs
    return nodal([[K]], [load(basis, 1e3 * copper)], x).condensed(x[2] > 1 - 1e-9)


def impedance(rows: int) -> System:
    """Impedance of brine around insulating grains: div((sigma + i omega eps) grad phi) = 0.
    P1 tetrahedra; complex symmetric, with 1 V across the cell."""
    basis = linear_tets(simplices(divisions(rows / 1.05, 1, 1, 1)))
    grain = noise(np.asarray(basis.global_coordinates()), (10, 10, 10)) > 0
    conductivity, susceptance = np.where(grain, 1e-6, 1), np.where(grain, 1e-2, 1e-3)
    A = stiffness(basis, conductivity) + 1j * stiffness(basis, susceptance)
    x = basis.doflocs
    return nodal([[A]], [np.zeros(basis.N, complex)], x).condensed(np.isin(x[0], (0, 1)), x[0])


def helmholtz(rows: int) -> System:
    """A sonicated bath four wavelengths wide, with rigid walls, a free surface and 2% damping.
    P2 tetrahedra; complex symmetric and indefinite, vertices and then edges."""
    basis = fem.Basis(simplices(divisions(rows / 8.6, 1, 1, 1)), fem.ElementTetP2(), intorder=4)
    A = stiffness(basis) - (8 * np.pi) ** 2 * (1 + 0.02j) * mass(basis)
    offset = np.asarray(basis.global_coordinates()) - np.reshape([0.4, 0.5, 0.3], (3, 1, 1))
    horn, x = load(basis, np.exp(-dot(offset, offset) / 0.05**2)), basis.doflocs
    return nodal([[A]], [horn.astype(complex)], x).condensed(x[2] > 1 - 1e-9)


@dataclass
class Reservoir:
    """Two-point fluxes in a quarter five-spot with SPE10's extent, in SI units."""

    centres: Array  # in the unit cube
    left: Array  # the cells on each side of each face
    right: Array
    transmissibility: Array
    well_index: Array
    well_pressure: Array
    pore_volume: float

    @classmethod
    def on_grid(cls, shape: Sequence[int]) -> Reservoir:
        h = np.array([366, 670, 52]) / shape
        centres = (np.indices(shape).reshape(3, -1) + 0.5) / np.c_[list(shape)]
        k = 2e-14 * np.exp(2.5 * noise(centres, (12, 22, 40)))
        cell = np.arange(k.size).reshape(shape)
        lefts, rights = ([np.delete(cell, end, a).ravel() for a in range(3)] for end in (-1, 0))
        factors = h.prod() / h**2 * [1, 1, 0.1]
        T = [2 * f / (1 / k[i] + 1 / k[j]) for f, i, j in zip(factors, lefts, rights, strict=True)]
        bottom_hole = np.zeros(shape)
        bottom_hole[0, 0], bottom_hole[-1, -1] = 500e5, 275e5
        peaceman = 2 * np.pi * k * h[2] / np.log(0.14 * np.hypot(h[0], h[1]) / 0.1)
        wells = peaceman * (bottom_hole.ravel() > 0), bottom_hole.ravel()
        faces = np.concatenate(lefts), np.concatenate(rights), np.concatenate(T)
        return cls(centres, *faces, *wells, 0.2 * h.prod())

    def select(self, cells: Array) -> Matrix:
        """The matrix that takes cell values to faces."""
        n = len(cells)
        return Matrix((np.ones(n), cells, np.arange(n + 1)), (n, self.centres.shape[1]))

    def difference(self) -> Matrix:
        return self.select(self.left) - self.select(self.right)

    def steady_pressure(self) -> Array:
        D = self.difference()
        A = D.T @ sp.diags(self.transmissibility) @ D + sp.diags(self.well_index)
        return spsolve(A.tocsc(), self.well_index * self.well_pressure)


def two_phase(rows: int) -> System:
    """Water flooding oil, fully implicit over 30 days, about a coarse grid's pressure and a front.
    Upwind finite volumes by hand; water and oil balances, pressure and saturation, by cell."""
    dt, compressibility, viscosities = 30 * 86400, 1e-9, (3e-4, 3e-3)
    coarse, shape = (12, 22, 20), divisions(rows / 2, 12, 22, 20)
    rock = Reservoir.on_grid(shape)
    p = Reservoir.on_grid(coarse).steady_pressure().reshape(coarse)
    p = ndimage.map_coordinates(p, rock.centres * np.c_[list(coarse)] - 0.5, order=1, mode="nearest")
    s = 0.05 + 0.85 * np.clip(2.5 * p.argsort().argsort() / p.size - 1.5, 0, 1) ** 0.5
    D = rock.difference()
    drop, drawdown = D @ p, p - rock.well_pressure
    upwind = rock.select(np.where(drop > 0, rock.left, rock.right))
    injector = rock.well_pressure == rock.well_pressure.max()
    blocks, loads = [], []
    for sign, saturation, viscosity in zip((1, -1), (s, 1 - s), viscosities, strict=True):
        mobility, slope = saturation**2 / viscosity, 2 * sign * saturation / viscosity
        face = rock.transmissibility * (upwind @ mobility)
        well = rock.well_index * np.where(injector, (sign > 0) / viscosity, mobility)
        storage = rock.pore_volume / dt
        by_p = D.T @ sp.diags(face) @ D + sp.diags(storage * compressibility * saturation + well)
        by_s = D.T @ sp.diags(rock.transmissibility * drop) @ upwind @ sp.diags(slope)
        by_s += sp.diags(sign * storage + ~injector * rock.well_index * slope * drawdown)
        blocks.append([by_p, by_s])
        loads.append(-(D.T @ (face * drop)) - well * drawdown)
    return nodal(blocks, loads, rock.centres)


SYSTEMS: dict[str, Callable[[int], System]] = {
    make.__name__: make
    for make in (
        stokes,
        navier_stokes_2d,
        navier_stokes_3d,
        darcy,
        nernst_planck,
        cahn_hilliard,
        elasticity,
        supg,
        heat,
        impedance,
        helmholtz,
        two_phase,
    )
}


def write(system: System, path: str) -> None:
    A = system.A
    A.sum_duplicates()
    with h5py.File(path, "w") as file:
        group = file.create_group("A")
        group["indptr"], group["indices"], group["data"] = A.indptr, A.indices, A.data
        group.attrs.update({"shape": A.shape, "encoding-type": "csr_matrix"})
        file["b"] = system.b
        file["meta/field"], file["meta/points"] = system.field.astype(np.int8), system.points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=SYSTEMS)
    parser.add_argument("size", type=float, help="roughly the number of rows, such as 2e5")
    parser.add_argument("out")
    parser.add_argument("--real", action="store_true", help="write a complex system in real form")
    args = parser.parse_args()
    system = SYSTEMS[args.name](int(args.size))
    if args.real and np.iscomplexobj(system.A):
        system = system.as_real()
    write(system, args.out)
    print(f"{args.name}: {system.A.shape[0]} rows, {system.A.nnz} entries")


if __name__ == "__main__":
    main()

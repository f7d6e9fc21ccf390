#!/usr/bin/env python3
"""Write a system to try changes on, in Krylith's HDF5 layout.

    held_out.py NAME SIZE OUT.h5

These are of the same kinds as those of `continuum.py`, in other discretisations, orders and units.
SIZE is roughly the number of rows. Needs numpy, scipy, h5py and scikit-fem.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import skfem as fem
from continuum import (
    Array,
    Matrix,
    Reservoir,
    System,
    divergence,
    divisions,
    load,
    mass,
    nodal,
    noise,
    saddle,
    simplices,
    stiffness,
    write,
)


def reordered(system: System, order: Array) -> System:
    return System(system.A[order][:, order], system.b[order], system.field[order], system.points[order])


def by_field(system: System) -> System:
    return reordered(system, np.argsort(system.field, kind="stable"))


def on_wall(x: Array) -> Array:
    """Which points lie on the boundary of the unit square or cube."""
    return (np.abs(x - 0.5) > 0.5 - 1e-9).any(axis=0)


def solid(basis: fem.Basis, lame: float, shear: float, weight: float) -> System:
    """Isotropic elasticity under its own weight along the last axis, by node, with no supports."""
    axes = range(basis.mesh.dim())
    G = {
        (i, j): fem.BilinearForm(lambda u, v, _, i=i, j=j: v.grad[i] * u.grad[j]).assemble(basis)
        for i in axes
        for j in axes
    }
    blocks = [[lame * G[i, j] + shear * G[j, i] for j in axes] for i in axes]
    for i in axes:
        blocks[i][i] += shear * sum(G[k, k] for k in axes)
    return nodal(blocks, [load(basis, -weight * (i == axes[-1])) for i in axes], basis.doflocs)


def stokes_mini(rows: int) -> System:
    """Creeping flow in a closed square, stirred by a body force; the pressure floats.
    MINI triangles with their bubbles kept; velocities by node, then pressures."""
    mesh = simplices(divisions(rows / 7, 1, 1))
    u = fem.Basis(mesh, fem.ElementTriMini())
    p = u.with_element(fem.ElementTriP1())
    x = np.hstack([mesh.p, mesh.p[:, mesh.t].mean(axis=1)])
    K, force = stiffness(u), load(u, np.asarray(u.global_coordinates())[1] ** 2)
    system = saddle(nodal([[K, None], [None, K]], [force, u.zeros()], x), divergence(u, p), p.zeros(), mesh.p)
    return system.condensed(on_wall(system.points.T) & (system.field < 2))


def stokes_p1p1(rows: int) -> System:
    """Water stirred in a closed cube of 1 mm, in SI units; the pressure floats.
    P1-P1 tetrahedra with Brezzi-Pitkaranta stabilisation; velocity and pressure by node, identity rows."""
    viscosity, side = 1e-3, 1e-3
    shape = divisions(rows / 4.6, 1, 1, 1)
    basis = fem.Basis(simplices(shape, lambda p: side * p), fem.ElementTetP1())
    K, B, zero = stiffness(basis), divergence(basis, basis), basis.zeros()
    D = [B[:, i::3] for i in range(3)]
    blocks = [[viscosity * K if i == j else None for j in range(3)] + [D[i].T] for i in range(3)]
    blocks.append([*D, -0.05 * (side / shape[0]) ** 2 / viscosity * K])
    force = load(basis, 1e3 * (np.asarray(basis.global_coordinates())[2] / side) ** 2)
    system = nodal(blocks, [force, zero, zero, zero], basis.doflocs)
    return system.pinned(on_wall(system.points.T / side) & (system.field < 3))


def staggered(n: int, dim: int, reynolds: float) -> System:
    """Flow in a closed box on a MAC grid, by field, upwinded about a vortex; the pressure floats."""

    def along(axis: int, operator: Matrix, shape: list[int]) -> Matrix:
        before, after = int(np.prod(shape[:axis])), int(np.prod(shape[axis + 1 :]))
        return sp.kron(sp.eye(before), sp.kron(operator, sp.eye(after), format="csr"), format="csr")

    blocks, parts, places = [], [], []
    for c in range(dim):
        shape = [n - (a == c) for a in range(dim)]
        x = (np.indices(shape).reshape(dim, -1) + 0.5 + 0.5 * np.eye(dim)[:, [c]]) / n
        sin, cos = np.sin(np.pi * x), np.cos(np.pi * x)
        wind = reynolds * np.array([sin[0] * cos[1], -cos[0] * sin[1], 0 * x[0]])
        F = Matrix((x.shape[1],) * 2)
        for a, m in enumerate(shape):
            centre = np.full(m, 2.0)
            centre[[0, -1]] += a != c
            F += n**2 * along(a, sp.diags([-1, centre, -1], [-1, 0, 1], (m, m), dtype=float), shape)
            for sign in (1, -1):
                upwind = along(a, sp.eye(m) - sp.eye(m, k=-sign), shape)
                F += n * sp.diags(np.maximum(sign * wind[a], 0)) @ upwind
        blocks.append(F)
        parts.append(n * along(c, sp.eye(n, n - 1, -1) - sp.eye(n, n - 1), shape))
        places.append(x.T)
    field, points = np.repeat(np.arange(dim), len(places[0])), np.vstack(places)
    flow = System(sp.block_diag(blocks, format="csr"), (field == 0) * points[:, -1] ** 2, field, points)
    centres = (np.indices([n] * dim).reshape(dim, -1) + 0.5) / n
    return saddle(flow, sp.hstack(parts, format="csr"), np.zeros(n**dim), centres)


def stokes_mac(rows: int) -> System:
    """Creeping flow in a closed cube, stirred by a body force; the pressure floats.
    Staggered differences; symmetric indefinite, by field."""
    return staggered(round((rows / 4) ** (1 / 3)), 3, 0)


def oseen_mac(rows: int) -> System:
    """A Picard step about a vortex in a closed square, at Re 100; the pressure floats.
    Staggered upwind differences, by field."""
    return staggered(round((rows / 3) ** 0.5), 2, 100)


def biot(rows: int) -> System:
    """An hour's consolidation of a 10 m cube of uneven clay, drained at the top, in SI units.
    Taylor-Hood tetrahedra; symmetric quasi-definite, displacements by node and then pressures."""
    side, dt, storage = 10, 3600, 1e-10
    mesh = simplices(divisions(rows / 30, 1, 1, 1), lambda p: side * p)
    u = fem.Basis(mesh, fem.ElementTetP2(), intorder=2)
    p = u.with_element(fem.ElementTetP1())
    mobility = 1e-12 * np.exp(noise(np.asarray(p.global_coordinates()) / side, (4, 4, 8)))
    system = saddle(solid(u, 1.5e7, 1e7, 1e4), divergence(u, p), p.zeros(), p.doflocs)
    flow = stiffness(p, dt * mobility) + mass(p, storage)
    system.A = system.A - sp.block_diag([Matrix((3 * u.N, 3 * u.N)), flow], format="csr")
    height = system.points[:, 2]
    return system.condensed(np.where(system.field < 3, height < 1e-9, height > side - 1e-9))


def darcy_2d(rows: int) -> System:
    """A source in a square of rock, one side held at 1 bar; mobility spans five decades, in SI units.
    Lowest Raviart-Thomas triangles; cell pressures come first, and then edge fluxes."""
    mesh = simplices(divisions(rows / 5, 1, 1))
    u = fem.Basis(mesh, fem.ElementTriRT0(), intorder=2)
    p = u.with_element(fem.ElementTriP0())
    centres, edges = mesh.p[:, mesh.t].mean(axis=1), mesh.p[:, mesh.facets].mean(axis=1)
    resistance = 1e10 * np.exp(2 * noise(centres, (10, 20)))[:, None]
    M = fem.BilinearForm(lambda a, v, _: resistance * (a[0] * v[0] + a[1] * v[1])).assemble(u)
    B = fem.BilinearForm(lambda a, q, _: -a.div * q).assemble(u, p)
    inlet = 1e5 * (edges[0] == 0) * (B.T @ np.ones(p.N))
    system = saddle(System(M, inlet, np.zeros(u.N, int), edges.T), B, load(p, -1e-5), centres)
    return reordered(system, np.argsort(-system.field, kind="stable"))


def three_phase(rows: int) -> System:
    """Water, gas and oil in a quarter five-spot, fully implicit over 10 days, with pressure in bar.
    Upwind finite volumes; by cell, two saturations and then the pressure."""
    dt, bar = 10 * 86400, 1e5
    rock = Reservoir.on_grid(divisions(rows / 3, 12, 22, 10))
    x, D = rock.centres, rock.difference()
    p = bar * (480 - 90 * (x[0] + x[1]) + 2 * noise(x, (6, 6, 6)))
    water, gas = 0.15 + 0.5 * np.clip(2 - 3 * np.hypot(x[0], x[1]), 0, 1), 0.05 + 0.2 * x[2] ** 2
    drop, storage = D @ p, rock.pore_volume / dt
    upwind = rock.select(np.where(drop > 0, rock.left, rock.right))
    drawdown = p - rock.well_pressure
    phases = (water, 5e-4, 4e-10, (1, 0)), (gas, 3e-5, 2e-8, (0, 1)), (1 - water - gas, 3e-3, 1e-9, (-1, -1))
    blocks, loads = [], []
    for saturation, viscosity, compressibility, signs in phases:
        mobility, slope = saturation**2 / viscosity, 2 * saturation / viscosity
        face, well = rock.transmissibility * (upwind @ mobility), rock.well_index * mobility
        by_p = D.T @ sp.diags(face) @ D + sp.diags(storage * compressibility * saturation + well)
        by_s = D.T @ sp.diags(rock.transmissibility * drop) @ upwind @ sp.diags(slope)
        by_s += sp.diags(storage + rock.well_index * slope * np.maximum(drawdown, 0))
        blocks.append([sign * by_s if sign else None for sign in signs] + [bar * by_p])
        loads.append(-(D.T @ (face * drop)) - well * drawdown)
    return nodal(blocks, loads, x)


def beam_hex(rows: int) -> System:
    """An aluminium cantilever, ten times as long as thick, under its own weight, in mm and MPa.
    Trilinear hexahedra; positive definite, by node, with the clamped end eliminated."""
    shape = divisions(rows / 3.6, 10, 1, 1)
    mesh = fem.MeshHex.init_tensor(*map(np.linspace, (0, 0, 0), (1000, 100, 100), np.add(shape, 1)))
    system = solid(fem.Basis(mesh, fem.ElementHex1(), intorder=3), 5.1e4, 2.6e4, 2.7e-5)
    return system.condensed(system.points[:, 0] == 0)


def plate_2d(rows: int) -> System:
    """A 4 by 1 polymer cantilever in plane strain, with Poisson's ratio 0.45, in SI units.
    P2 triangles; positive definite, by field, with the clamped end eliminated."""
    mesh = simplices(divisions(rows / 8, 4, 1), lambda p: p * np.c_[[4, 1]])
    system = solid(fem.Basis(mesh, fem.ElementTriP2()), 9e9, 1e9, 1e4)
    return by_field(system.condensed(system.points[:, 0] == 0))


def cahn_hilliard_2d(rows: int) -> System:
    """Phase separation with a mobility that falls in the pure phases: a Newton step of convex splitting.
    P1 triangles; all compositions, and then all chemical potentials."""
    width, dt = 0.02, 1e-3
    basis = fem.Basis(simplices(divisions(rows / 2, 1, 1)), fem.ElementTriP1())
    c = np.tanh(2 * noise(basis.doflocs, (8, 8)))
    cq = np.asarray(basis.interpolate(c))
    M, K = mass(basis), stiffness(basis)
    blocks = [[M, stiffness(basis, dt * (1.05 - cq**2))], [-mass(basis, 3 * cq**2) - width**2 * K, M]]
    force = load(basis, cq**3 - cq) + width**2 * (K @ c)
    return by_field(nodal(blocks, [basis.zeros(), force], basis.doflocs))


def reacting_cells(rows: int) -> System:
    """100 species that diffuse over a square and react at rates spanning six decades: an implicit step.
    Finite volumes, by cell; each species turns into about 15 others, and mass is conserved."""
    species, rng = 100, np.random.default_rng(0)
    n = round((rows / species) ** 0.5)
    step = sp.eye(n - 1, n, 1) - sp.eye(n - 1, n)
    laplacian = sp.kronsum(step.T @ step, step.T @ step)
    rates = (rng.random((species, species)) < 0.15) * 10 ** rng.uniform(-2, 4, (species, species))
    reactions = Matrix(np.diag(rates.sum(axis=0)) - rates)
    x = (np.indices((n, n)).reshape(2, -1) + 0.5) / n
    A = sp.kron(sp.diags(np.exp(noise(x, (4, 4)))), reactions, format="csr") + sp.eye(n * n * species)
    A += sp.kron(laplacian, sp.diags(0.05 * n**2 * rng.uniform(0.2, 2, species)), format="csr")
    return System(A, rng.random(A.shape[0]), np.tile(np.arange(species), n * n), x.T.repeat(species, 0))


SYSTEMS: dict[str, Callable[[int], System]] = {
    make.__name__: make
    for make in (
        stokes_mini,
        stokes_p1p1,
        stokes_mac,
        oseen_mac,
        biot,
        darcy_2d,
        three_phase,
        beam_hex,
        plate_2d,
        cahn_hilliard_2d,
        reacting_cells,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=SYSTEMS)
    parser.add_argument("size", type=float, help="roughly the number of rows, such as 2e5")
    parser.add_argument("out")
    args = parser.parse_args()
    system = SYSTEMS[args.name](int(args.size))
    write(system, args.out)
    print(f"{args.name}: {system.A.shape[0]} rows, {system.A.nnz} entries")


if __name__ == "__main__":
    main()

"""Linear systems from process and reaction engineering: `process.py NAME SIZE OUT.h5`, with about SIZE rows.

Needs NumPy, SciPy, h5py and the files that extract.py makes in data/.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
from scipy import sparse

System = tuple[sparse.csr_array | sparse.csr_matrix, np.ndarray]
FIELDS = 54  # temperature and GRI-3.0's mass fractions


def load(name: str) -> dict[str, np.ndarray]:
    path = Path(__file__).parent / "data" / f"{name}.npz"
    if not path.exists():
        raise SystemExit(f"{path} is missing; make it with: extract.py {name}")
    return dict(np.load(path))


def sample(table: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Rows of the table at fractional positions, by linear interpolation."""
    low = np.minimum(position.astype(int), len(table) - 2)
    values = np.diff(table, axis=0)[low]
    values *= (position - low).reshape(-1, *[1] * (table.ndim - 1))
    values += table[low]
    return values


def block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    index = np.arange(len(blocks) + 1, dtype=np.int32)
    return sparse.bsr_array((blocks, index[:-1], index)).tocsr()


def tile(
    at: np.ndarray, values: np.ndarray, stride: tuple[int, int], shape: tuple[int, int]
) -> sparse.csr_array:
    """One copy of the pattern `at` for each row of values, each a stride further down and right."""
    copy = np.arange(len(values))[:, None]
    rows, columns = at[0] + stride[0] * copy, at[1] + stride[1] * copy
    inside = columns >= 0
    return sparse.csr_array((values[inside], (rows[inside], columns[inside])), shape=shape)


def wrinkled_flame(rows: int, dimensions: int) -> tuple[np.ndarray, int, float]:
    """Each cell's position in the flame table, the cells on a side, and their width, for a 4 mm box."""
    z, side = load("flame")["z"], max(2, round((rows / FIELDS) ** (1 / dimensions)))
    *across, along = np.meshgrid(*[(np.arange(side) + 0.5) / side] * dimensions, indexing="ij")
    distance = 4e-3 * (along - 0.4 + sum(0.12 * np.sin(2 * np.pi * s + i) for i, s in enumerate(across)))
    return np.interp(z[40] + distance.ravel(), z, np.arange(len(z))), side, 4e-3 / side


def reacting(rows: int, dimensions: int, gamma: float) -> System:
    flame = load("flame")
    position, side, width = wrinkled_flame(rows, dimensions)
    state, density = sample(flame["state"], position), sample(flame["density"], position)
    conductance = density[:, None] * sample(flame["diffusivity"], position) / width**2
    index = np.arange(state.size, dtype=np.int32).reshape(*[side] * dimensions, FIELDS)
    transport = sparse.csr_array((state.size, state.size))
    for axis in range(dimensions):
        low, high = np.delete(index, -1, axis).ravel(), np.delete(index, 0, axis).ravel()
        face = (conductance.flat[low] + conductance.flat[high]) / 2
        upwind = face + (flame["mass_flux"] / width if axis == dimensions - 1 else 0)
        at = np.r_[low, low, high, high], np.r_[low, high, high, low]
        transport += sparse.csr_array((np.r_[-face, face, -upwind, upwind], at), shape=transport.shape)
    transport = sparse.diags(1 / np.repeat(density, FIELDS)) @ transport
    chemistry = block_diagonal(sample(np.eye(FIELDS) - gamma * flame["jacobian"], position))
    rate = sample(flame["source"], position).ravel() + transport @ state.ravel()
    return chemistry - gamma * transport, gamma * rate


def flame2d(rows: int, gamma: float = 1e-5) -> System:
    """A backward Euler step, I - gamma (J + transport), of a wrinkled methane flame in a 4 mm square.
    Cells hold T in K and 53 mass fractions; J is Cantera's GRI-3.0 Jacobian at their depth in the flame."""
    return reacting(rows, 2, gamma)


def flame3d(rows: int, gamma: float = 1e-5) -> System:
    """The same flame and step in a 4 mm cube.
    Each species has its own diffusivity, and convection is upwind."""
    return reacting(rows, 3, gamma)


def batch(rows: int, gamma: float = 1e-5) -> System:
    """The cells of flame2d with no transport, as operator splitting solves them.
    Independent 54 by 54 blocks I - gamma J, and the right-hand side gamma times the chemical source."""
    flame = load("flame")
    position = wrinkled_flame(rows, 2)[0]
    matrix = block_diagonal(sample(np.eye(FIELDS) - gamma * flame["jacobian"], position))
    matrix.eliminate_zeros()
    return matrix, gamma * sample(flame["source"], position).ravel()


def flame1d(rows: int) -> System:
    """The steady Newton system of a free flame: block tridiagonal, with (mass flux, T, Y) at each point.
    The flux is an eigenvalue, fixed by pinning T at one point, which leaves one zero on the diagonal."""
    flame, size = load("flame"), FIELDS + 1
    points = max(20, rows // size)
    position = np.linspace(0, len(flame["z"]) - 1, points)
    z, state, density = (sample(flame[key], position) for key in ("z", "state", "density"))
    conductance, gap = density[:, None] * sample(flame["diffusivity"], position), np.diff(z)[:, None]
    face, width = (conductance[1:] + conductance[:-1]) / (2 * gap), (gap[1:] + gap[:-1]) / 2
    west, east = np.zeros((2, points, size))
    west[1:-1, 1:], east[1:-1, 1:] = face[:-1] / width + flame["mass_flux"] / gap[:-1], face[1:] / width
    pinned = int(np.searchsorted(state[:, 0], 750.0))
    west[-1, 1:] = west[pinned + 1 :, 0] = east[:pinned, 0] = 1
    centre = west + east
    centre[0, 1:] = 1
    transport = sparse.diags(
        [-west[1:].ravel(), centre.ravel(), -east[:-1].ravel()], offsets=[-size, 0, size]
    )
    blocks = np.zeros((points, size, size))
    blocks[1:-1, 1:, 1:] = -density[1:-1, None, None] * sample(flame["jacobian"], position[1:-1])
    blocks[1:-1, 1:, 0] = (np.diff(state, axis=0) / gap)[:-1]
    blocks[pinned, 0, 1] = 1
    b = -(transport @ np.c_[np.full(points, flame["mass_flux"]), state].ravel()).reshape(points, size)
    b[:, 1:] += density[:, None] * sample(flame["source"], position)
    b[[0, -1]] = 0
    return block_diagonal(blocks) + transport.tocsr(), b.ravel()


def battery(rows: int, step: float = 10.0, age: float = 0.0) -> System:
    """An implicit step, M / step - J, of a pack of PyBaMM DFN cells at unequal states of charge.
    Groups of 8 share a voltage, whose row is Kirchhoff's law, and are in series through 0.1 mOhm."""
    cell = load("battery")
    size = len(cell["mass"])
    groups = max(1, round(rows / (8 * size)))
    cells, rng = 8 * groups, np.random.default_rng(0)
    position = 30 * age + np.repeat(rng.uniform(0, 8, groups), 8) + rng.uniform(0, 1, cells)
    values, inner, n = -sample(cell["jacobian"], position), cell["column"] < size, cells * size
    at = np.array([cell["row"], cell["column"]])
    own = tile(at[:, inner], values[:, inner], (size, size), (n, n))
    own += sparse.diags(np.tile(cell["mass"], cells) / step)
    member = sparse.kron(sparse.eye(groups), np.ones((8, 1)), format="csr")
    voltage = tile(at[:, ~inner] * [[1], [0]], values[:, ~inner], (size, 1), (n, cells)) @ member
    meter = np.array([[0], [cell["current"]]])
    current = member.T @ tile(meter, np.full((cells, 1), cell["amperes"]), (1, size), (cells, n))
    ones = np.ones((groups, 1))  # the last unknown is the pack's current, and the last row its resistive load
    load_row = np.array([[-groups * (3.7 / 40 + 1e-4)]])
    matrix = sparse.bmat(
        [[own, voltage, None], [current, None, -ones], [None, ones.T, load_row]], format="csr"
    )
    return matrix, np.r_[sample(cell["residual"], position).ravel(), np.zeros(groups + 1)]


def horizon(rows: int) -> tuple[dict[str, np.ndarray], np.ndarray, sparse.csr_array]:
    """The saved elements, which one each element of a longer horizon repeats, and the Jacobian."""
    plant = load("column")
    equations, unknowns = plant["residual"].shape[1], plant["x"].shape[1]
    count = max(2, round(rows / equations))
    pick = np.arange(count) * len(plant["x"]) // count
    at, shape = plant["jacobian_at"] - [[0], [unknowns]], (count * equations, count * unknowns)
    return plant, pick, tile(at, plant["jacobian"][pick], (equations, unknowns), shape)


def column(rows: int) -> System:
    """A Newton step for a reactor, a 30-stage column and their recycle, collocated over the whole horizon.
    CasADi's Jacobian in SI units with the controls fixed; equations and unknowns in declared order."""
    plant, pick, jacobian = horizon(rows)
    free = np.arange(jacobian.shape[1]) % plant["x"].shape[1] >= 2
    return jacobian[:, free], -plant["residual"][pick].ravel()


def kkt(rows: int) -> System:
    """The interior-point system [H + Z / X, J'; J, 0] of that plant's optimal control; indefinite.
    The Hessian, multipliers and residuals are those of IPOPT's sixth iterate."""
    plant, pick, jacobian = horizon(rows // 2)
    x, bound_duals, duals, gradient = (
        plant[key][pick].ravel() for key in ("x", "bound_duals", "duals", "gradient")
    )
    unknowns = plant["x"].shape[1]
    hessian = tile(plant["hessian_at"], plant["hessian"][pick], (unknowns, unknowns), (x.size, x.size))
    barrier = np.mean(x * bound_duals) / 5
    top = hessian + sparse.diags(bound_duals / x)
    b = -np.r_[gradient + jacobian.T @ duals - barrier / x, plant["residual"][pick].ravel()]
    return sparse.bmat([[top, jacobian.T], [jacobian, None]], format="csr"), b


SYSTEMS = {system.__name__: system for system in (flame2d, flame3d, batch, flame1d, battery, column, kkt)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SYSTEMS)
    parser.add_argument("size", type=int, help="about this many rows")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    matrix, b = SYSTEMS[arguments.name](arguments.size)
    matrix.sum_duplicates()
    with h5py.File(arguments.out, "w") as file:
        group = file.create_group("A")
        group["indptr"], group["indices"], group["data"] = matrix.indptr, matrix.indices, matrix.data
        group.attrs.update({"shape": matrix.shape, "encoding-type": "csr_matrix"})
        file["b"] = b
    print(f"{arguments.name}: {matrix.shape[0]} rows, {matrix.nnz} entries")


if __name__ == "__main__":
    main()

"""A column that splits four alkanes at 1 atm: the MESH equations of all stages, by Newton's method.

Stage 0 is a partial condenser and the last is the reboiler. Liquid and vapour are ideal mixtures.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import krylith

Array = NDArray[Any]

NAMES = "pentane", "hexane", "heptane", "octane"
BOILING = np.array([309.2, 341.9, 371.6, 398.8])  # K
LATENT = np.array([25.8, 28.9, 31.8, 34.4])  # kJ/mol
CAPACITY = np.array([0.167, 0.196, 0.225, 0.254])  # kJ/(mol K), taken for both phases
GAS_CONSTANT = 8.314e-3  # kJ/(mol K)

STAGES, FEED_STAGE = 30, 14
FEED, FEED_TEMPERATURE = np.array([15.0, 30.0, 35.0, 20.0]), 340.0  # mol/s of liquid, K
REFLUX_RATIO, BOTTOMS = 1.2, 55.0  # mol/s
WIDTH = len(NAMES) + 3  # a stage's unknowns: the liquid's mole fractions x, then T, and the flows L and V


def unpack(state: Array) -> tuple[Array, Array, Array, Array, Array]:
    x, T, L, V = np.split(state, [-3, -2, -1], axis=1)
    y = x * np.exp(LATENT / GAS_CONSTANT * (1 / BOILING - 1 / T))  # Raoult, and Clausius-Clapeyron
    return x, y, T, L, V


def net_inflow(down: Array, up: Array, feed: Array) -> Array:
    net: Array = -down - up
    net[1:] += down[:-1]
    net[:-1] += up[1:]
    net[FEED_STAGE] += feed
    return net


def residual(state: Array) -> Array:
    x, y, T, L, V = unpack(state)
    material = net_inflow(L * x, V * y, FEED)
    enthalpy = CAPACITY * (T - FEED_TEMPERATURE)  # of each liquid; the feed's is zero
    heat = net_inflow(L * x * enthalpy, V * y * (enthalpy + LATENT), 0 * FEED).sum(axis=1)
    # The two duties are free, so specifications take the place of their stages' heat balances.
    heat[0] = L[0, 0] - REFLUX_RATIO * V[0, 0]
    heat[-1] = L[-1, 0] - BOTTOMS
    return np.column_stack([material, y.sum(axis=1) - 1, x.sum(axis=1) - 1, heat])


def jacobian(state: Array) -> Any:
    """Block tridiagonal. Exact by complex steps, taken on every third stage at once."""
    stage, neighbour = np.nonzero(abs(np.arange(STAGES)[:, None] - np.arange(STAGES)) <= 1)
    slopes = np.empty((3, STAGES, WIDTH, WIDTH))
    for colour, unknown in np.ndindex(3, WIDTH):
        nudged = state.astype(complex)
        nudged[colour::3, unknown] += 1e-30j
        slopes[colour, :, :, unknown] = residual(nudged).imag / 1e-30
    row_start = np.searchsorted(stage, np.arange(STAGES + 1))
    return sparse.bsr_matrix((slopes[neighbour % 3, stage], neighbour, row_start)).tocsr()


def first_guess() -> Array:
    """The feed's composition everywhere, a straight temperature profile, and constant molar overflow."""
    distillate = FEED.sum() - BOTTOMS
    L = REFLUX_RATIO * distillate + FEED.sum() * (np.arange(STAGES) >= FEED_STAGE)
    V = np.full(STAGES, (REFLUX_RATIO + 1) * distillate)
    V[0], L[-1] = distillate, BOTTOMS
    return np.column_stack([np.tile(FEED / FEED.sum(), (STAGES, 1)), np.linspace(330, 380, STAGES), L, V])


def newton(solve: Callable[[Any, Array], Array]) -> Array:
    state = first_guess()
    for _ in range(50):
        error = residual(state)
        if abs(error).max() < 1e-9:
            return state
        step = solve(jacobian(state), -error.ravel()).reshape(state.shape)
        step *= 10 / max(10, abs(step[:, -3]).max())  # No temperature moves by more than 10 K,
        state = np.maximum(state + step, state / 10)  # and nothing turns negative.
    raise RuntimeError("Newton's method did not converge")


def simulate() -> Array:
    solver = krylith.Solver(jacobian(first_guess()), rtol=1e-10)

    def solve(J: Any, b: Array) -> Array:
        solver.update_values(J)
        step, result = solver.solve(b)
        if not result.converged:
            raise RuntimeError(result.explanation)
        print(f"|F| = {np.linalg.norm(b):.1e}: {result.iterations} iterations, reused {result.reused}")
        return np.asarray(step)

    return newton(solve)


if __name__ == "__main__":
    x, y, T, L, V = unpack(simulate())
    print(f"\n{'':10}{'top':>8}{'bottom':>8}\n{'T, K':10}{T[0, 0]:8.2f}{T[-1, 0]:8.2f}")
    for name, top, bottom in zip(NAMES, y[0], x[-1], strict=True):
        print(f"{name:10}{top:8.4f}{bottom:8.4f}")

"""Make the small files in data/ that process.py reads: `extract.py flame|battery|column`.

Only this step needs Cantera, PyBaMM or CasADi.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(__file__).parent / "data"


def flame() -> dict[str, Any]:
    """Cantera's stoichiometric methane-air flame with GRI-3.0, at 100 states from fresh to burnt.
    Each has the source of (T, Y1..Y53), its Jacobian by central differences, and the diffusivities."""
    import cantera as ct

    gas = ct.Solution("gri30.yaml")
    gas.set_equivalence_ratio(1.0, "CH4", "O2:1, N2:3.76")
    gas.TP = 300.0, ct.one_atm
    burner = ct.FreeFlame(gas, width=0.02)
    burner.set_refine_criteria(ratio=3, slope=0.08, curve=0.15)
    burner.solve(loglevel=0)

    def source(state: np.ndarray) -> np.ndarray:
        gas.set_unnormalized_mass_fractions(state[1:])
        gas.TP = state[0], ct.one_atm
        rates = gas.net_production_rates / gas.density
        return np.r_[-gas.partial_molar_enthalpies @ rates / gas.cp_mass, rates * gas.molecular_weights]

    picks = np.linspace(0, len(burner.grid) - 1, 100).round().astype(int)
    states = np.vstack([burner.T, burner.Y]).T[picks]
    steps = np.r_[1e-3, np.full(gas.n_species, 1e-8)]
    jacobians, sources, densities, diffusivities = [], [], [], []
    for state in states:
        differences = [source(state + step) - source(state - step) for step in np.diag(steps)]
        jacobians.append(np.transpose(differences) / (2 * steps))
        sources.append(source(state))
        densities.append(gas.density)
        diffusivities.append(
            np.r_[gas.thermal_conductivity / gas.density / gas.cp_mass, gas.mix_diff_coeffs_mass]
        )
    return dict(z=burner.grid[picks], state=states, jacobian=jacobians, source=sources, density=densities,
                diffusivity=diffusivities, mass_flux=burner.velocity[0] * burner.density[0])  # fmt: skip


def battery() -> dict[str, Any]:
    """PyBaMM's DFN cell (Chen2020, lumped thermal) at 40 times of a 1C discharge, in PyBaMM's order.
    The cell is voltage-driven, so its current is an unknown; the Jacobian's last column is d/d(voltage)."""
    import casadi as ca
    import pybamm

    def setup(mode: str) -> Any:
        values = pybamm.ParameterValues("Chen2020")
        values.update({"Voltage function [V]": "[input]"})
        model = pybamm.lithium_ion.DFN({"thermal": "lumped", "operating mode": mode})
        simulation = pybamm.Simulation(model, parameter_values=values)
        simulation.build()
        return simulation

    times = np.linspace(20, 3400, 40)
    discharge = setup("current").solve([0, 3450], t_interp=np.r_[0, times, 3450])
    cell = setup("voltage").built_model
    where = {variable.name: slices[0] for variable, slices in cell.y_slices.items()}
    known = {variable.name: slices[0] for variable, slices in discharge.all_models[0].y_slices.items()}
    current = next(variable for variable in cell.y_slices if variable.name not in known)
    y, voltage = ca.MX.sym("y", cell.len_rhs_and_alg), ca.MX.sym("voltage")
    parts = cell.concatenated_rhs, cell.concatenated_algebraic
    f = ca.vertcat(*(part.to_casadi(0, y, inputs={"Voltage function [V]": voltage}) for part in parts))
    evaluate = ca.Function("cell", [y, voltage], [f, ca.jacobian(f, ca.vertcat(y, voltage))])
    saved, residuals, jacobians = np.hstack(discharge.all_ys), [], []
    for index in range(1, 41):
        state = np.full(cell.len_rhs_and_alg, 5.0 / current.scale.evaluate())
        for name, source in known.items():
            state[where[name]] = saved[source, index]
        residual, jacobian = evaluate(state, discharge["Voltage [V]"].entries[index])
        residuals.append(residual.full().ravel())
        jacobians.append(jacobian.nonzeros())
    row, column = evaluate.sparsity_out(1).get_triplet()
    mass = cell.mass_matrix.entries.diagonal()
    return dict(row=row, column=column, jacobian=jacobians, residual=residuals, mass=mass,
                current=where[current.name].start, amperes=current.scale.evaluate())  # fmt: skip


def plant() -> tuple[Any, np.ndarray, int]:
    """A stirred reactor and a 30-stage column of four alcohols with a recycle, as an index-1 DAE in SI.
    Returns f(unknowns, controls), a rough steady state, and how many leading unknowns are differential."""
    import casadi as ca

    stages, feed = 30, 15
    boiling, latent = np.array([337.7, 351.4, 370.3, 390.8]), np.array([35.2e3, 38.6e3, 41.4e3, 43.3e3])
    heat = np.array([81.0, 112.0, 144.0, 177.0])
    reactor, controls = ca.SX.sym("reactor", 4), ca.SX.sym("controls", 2)
    n, x, y = (ca.SX.sym(name, 4, stages) for name in "nxy")
    U, T, P, M, L, V = (ca.SX.sym(name, stages) for name in "UTPMLV")  # V[0] is the distillate
    liquid = [ca.dot(x[:, i], heat) * (T[i] - 298) for i in range(stages)]
    vapour = [ca.dot(y[:, i], heat * (T[i] - 298) + latent) for i in range(stages)]
    out = [(x[:, 0], liquid[0])] + [(y[:, i], vapour[i]) for i in range(1, stages)]
    rates = np.array([3e-3, 2e-3, 1e-3]) * reactor[:3]
    outflow = reactor / 500
    stirred = (
        np.array([10.0, 0, 0, 0])
        + 0.7 * V[0] * x[:, 0]
        - outflow
        + ca.vertcat(0, rates)
        - ca.vertcat(rates, 0)
    )
    moles, energy, equilibrium, weir, drop = [], [], [], [], []
    for i in range(stages):
        streams = [(-L[i], x[:, i], liquid[i]), (-V[i], *out[i])]
        streams += [(L[i - 1], x[:, i - 1], liquid[i - 1])] if i else []
        streams += [(V[i + 1], *out[i + 1])] if i < stages - 1 else []
        streams += [(1, outflow, ca.dot(outflow, heat) * 57)] if i == feed else []
        duty = {0: -2.2e4 * (T[0] - 300), stages - 1: 1e6 * controls[1]}.get(i, 0)
        moles.append(sum(flow * fractions for flow, fractions, _ in streams))
        energy.append(sum(flow * enthalpy for flow, _, enthalpy in streams) + duty)
        activity = ca.exp(0.15 * (1 - x[:, i]) ** 2)
        saturation = 101325 * ca.exp(latent / 8.314 * (1 / boiling - 1 / T[i]))
        equilibrium.append(y[:, i] * P[i] - x[:, i] * activity * saturation)
        weir.append(L[i] - {0: controls[0], stages - 1: M[i] / 300}.get(i, 25 * (M[i] / 200) ** 1.5))
        drop.append(P[i] - P[i - 1] - 0.8 * V[i] ** 2 if i else V[0] - M[0] / 300)
    f = ca.veccat(stirred, *moles, *energy, n - x * ca.repmat(M.T, 4), U - M * ca.vertcat(*liquid),
                  *equilibrium, ca.sum1(x) - 1, ca.sum1(y) - 1, *weir, *drop)  # fmt: skip
    unknowns = ca.veccat(reactor, n, U, T, P, M, L, V, x, y)
    holdup, flat = np.r_[2000, np.full(stages - 2, 200.0), 2400], np.ones(stages)
    guess = np.r_[np.full(4, 1800.0), np.repeat(holdup / 4, 4), 7e3 * holdup, 355 * flat,
                  1e5 + 500 * np.arange(stages), holdup, 25 * flat, 25 * flat,
                  np.full(8 * stages, 0.25)]  # fmt: skip
    return ca.Function("plant", [unknowns, controls], [f]), guess, 4 + 5 * stages


def column() -> dict[str, Any]:
    """Twelve Radau elements of the plant's optimal grade change, at IPOPT's sixth iterate.
    An element's columns are the unknowns of the one before, and then its own: 2 controls and 3 points."""
    import casadi as ca

    f, guess, states = plant()
    size, elements, step, nominal = len(guess), 12, 60.0, np.array([19.0, 1.0])
    quiet = {"ipopt.print_level": 0, "print_time": False, "ipopt.sb": "yes", "ipopt.bound_relax_factor": 0}
    z = ca.SX.sym("z", size)
    steady = ca.nlpsol("steady", "ipopt", {"x": z, "g": f(z * guess, nominal)}, quiet | {"ipopt.tol": 1e-6})
    start = guess * steady(x0=1, lbx=0, lbg=0, ubg=0)["x"].full().ravel()
    assert abs(f(start, nominal).full()).max() < 1e-2, steady.stats()["return_status"]

    own = 2 + 3 * size
    before, w, multipliers = ca.SX.sym("before", own), ca.SX.sym("w", own), ca.SX.sym("multipliers", 3 * size)
    points = ca.reshape(w[2:], size, 3)
    slope = ca.collocation_coeff(ca.collocation_points(3, "radau"))[0]
    derivative = ca.horzcat(before[-size:], points)[:states, :] @ slope / step
    g = ca.veccat(
        *(f(points[:, j], w[:2]) - ca.vertcat(derivative[:, j], ca.DM(size - states, 1)) for j in range(3))
    )
    sensors = [states + 5, states + 24]  # two tray temperatures
    cost = ca.sumsqr(points[sensors, :] - start[sensors] - [1.0, 3.0]) + 200 * ca.sumsqr(w[:2] / nominal - 1)
    hessian, gradient = ca.hessian(cost + ca.dot(multipliers, g), w)
    element = ca.Function("element", [before, w], [g, cost])
    jacobian = ca.jacobian(g, ca.vertcat(before, w))
    newton = ca.Function("newton", [before, w, multipliers], [jacobian, hessian, g, ca.gradient(cost, w)])

    first = np.r_[nominal, np.tile(start, 3)]
    W = ca.MX.sym("W", own, elements)
    G, costs = element.map(elements)(ca.horzcat(first, W[:, :-1]), W)
    options = quiet | {"ipopt.max_iter": 6, "ipopt.bound_push": 1e-10}
    optimise = ca.nlpsol("optimise", "ipopt", {"x": ca.vec(W), "f": ca.sum2(costs), "g": ca.vec(G)}, options)
    result = optimise(x0=np.tile(first, elements), lbx=0, lbg=0, ubg=0)
    x, bounds, duals = (result[key].full().reshape(elements, -1) for key in ("x", "lam_x", "lam_g"))
    blocks = [newton(a, b, c) for a, b, c in zip(np.vstack([first, x[:-1]]), x, duals, strict=True)]
    return dict(jacobian_at=jacobian.sparsity().get_triplet(), hessian_at=hessian.sparsity().get_triplet(),
                jacobian=[b[0].nonzeros() for b in blocks], hessian=[b[1].nonzeros() for b in blocks],
                residual=[b[2].nonzeros() for b in blocks], gradient=[b[3].full().ravel() for b in blocks],
                x=x, bound_duals=-bounds, duals=duals)  # fmt: skip


if __name__ == "__main__":
    name = sys.argv[1]
    DATA.mkdir(exist_ok=True)
    np.savez_compressed(
        DATA / f"{name}.npz", **{"flame": flame, "battery": battery, "column": column}[name]()
    )

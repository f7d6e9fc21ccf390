#pragma once

#include <array>
#include <cmath>

#include <sundials/sundials_nvector.h>
#include <sunmatrix/sunmatrix_sparse.h>

// A cooled tubular reactor with axial dispersion, by finite volumes, in mol, m, s and K. The feed A gives
// the product P through a radical R that lives for microseconds, and both of those can end as waste W.
namespace reactor {

enum Unknown { A, R, P, W, T, per_cell };
constexpr int cells = 100, unknowns = cells * per_cell, entries = unknowns * (per_cell + 2);
constexpr double length = 1, velocity = 0.1, dispersion = 1e-3, cooling = 1, wall = 500;
constexpr std::array<double, per_cell> feed = {1000, 0, 0, 0, 500};

// The rate is k exp(activation (1/500 - 1/T)) c^order.
struct Reaction {
    Unknown reactant;
    int order;
    double k, activation;
    std::array<double, per_cell> yield;  // with the rise in temperature
};
constexpr std::array<Reaction, 4> reactions = {{{A, 1, 0.15, 9000, {-1, 1, 0, 0, -0.02}},
                                                {R, 1, 1e5, 1000, {0, -1, 1, 0, 0.16}},
                                                {R, 2, 1e6, 0, {0, -2, 0, 2, 0.3}},
                                                {P, 1, 0.004, 12000, {0, 0, -1, 1, 0.1}}}};

// What crosses a face between cells, for each unit on its upstream side and on its downstream side.
constexpr double width = length / cells, flow = velocity / width;
constexpr double backward = dispersion / (width * width), forward = flow + backward;

inline double rate_constant(const Reaction& reaction, const double* cell) {
    return reaction.k * std::exp(reaction.activation * (1 / 500.0 - 1 / cell[T]));
}

// The tube starts full of inert gas.
inline void start(N_Vector state) {
    for (int i = 0; i < unknowns; ++i) N_VGetArrayPointer(state)[i] = i % per_cell == T ? wall : 0;
}

inline int rates(double /*time*/, N_Vector state, N_Vector derivative, void* /*user*/) {
    const double* y = N_VGetArrayPointer(state);
    double* dy = N_VGetArrayPointer(derivative);
    for (int c = 0; c < cells; ++c, y += per_cell, dy += per_cell) {
        for (int u = 0; u < per_cell; ++u) {
            const double in = c == 0 ? flow * feed[u] : forward * y[u - per_cell] - backward * y[u];
            const double out = c == cells - 1 ? flow * y[u] : forward * y[u] - backward * y[u + per_cell];
            dy[u] = in - out;
        }
        dy[T] += cooling * (wall - y[T]);
        for (const Reaction& reaction : reactions) {
            const double rate = rate_constant(reaction, y) * std::pow(y[reaction.reactant], reaction.order);
            for (int u = 0; u < per_cell; ++u) dy[u] += reaction.yield[u] * rate;
        }
    }
    return 0;
}

// In CSR: a full block for each cell, and one entry of a row for each neighbour.
inline int jacobian(double /*time*/, N_Vector state, N_Vector /*rates*/, SUNMatrix J, void* /*user*/,
                    N_Vector, N_Vector, N_Vector) {
    const double* y = N_VGetArrayPointer(state);
    sunindextype* row_start = SUNSparseMatrix_IndexPointers(J);
    sunindextype count = *row_start = 0;
    const auto add = [&](int column, double value) {
        SUNSparseMatrix_IndexValues(J)[count] = column;
        SUNSparseMatrix_Data(J)[count++] = value;
    };
    for (int c = 0; c < cells; ++c, y += per_cell) {
        double block[per_cell][per_cell] = {};
        block[T][T] = -cooling;
        for (const Reaction& reaction : reactions) {
            const double amount = y[reaction.reactant];
            const double per_amount = rate_constant(reaction, y) * std::pow(amount, reaction.order - 1);
            for (int u = 0; u < per_cell; ++u) {
                block[u][reaction.reactant] += reaction.yield[u] * per_amount * reaction.order;
                block[u][T] += reaction.yield[u] * per_amount * amount * reaction.activation / (y[T] * y[T]);
            }
        }
        for (int u = 0; u < per_cell; ++u) {
            block[u][u] -= (c == 0 ? 0 : backward) + (c == cells - 1 ? flow : forward);
            if (c > 0) add((c - 1) * per_cell + u, forward);
            for (int v = 0; v < per_cell; ++v) add(c * per_cell + v, block[u][v]);
            if (c < cells - 1) add((c + 1) * per_cell + u, backward);
            *++row_start = count;
        }
    }
    return 0;
}

}  // namespace reactor

#pragma once

#include "tests/solver/sparse.hpp"

// Finite volumes for coupled equations on the unit square, in `side` cells each way, ordered by field.
namespace krylith::test {

struct Coupled {
    Sparse A{0};
    std::vector<int> field;
    std::vector<double> solution;  // smooth, and in the unknowns' units
};

// On a staggered grid: two velocities, and then the pressure.
struct Flow {
    enum class Pressure { open, pinned, floating, of_zero_mean };

    double viscosity = 1, inertia = 0, wind = 0;
    double bulk = 0;       // couples the components, as in a solid
    double seepage = 0;    // diffuses the pressure, as in a porous one
    double roughness = 0;  // decades by which the inertia varies each way
    Pressure pressure = Pressure::open;
};
Coupled staggered_flow(int side, const Flow& flow);

// Stokes with all three at the same points, and a pressure Laplacian to make that stable. With the other two,
// which are as in Flow, it is a porous solid.
Coupled collocated_flow(int side, double bulk = 0, double seepage = 0);
// Pressure and water saturation in SI units, under a water and an oil balance.
Coupled water_flood(int side);
// Cations, anions and the potential, over a charged wall.
Coupled electrolyte(int side);
// Composition and chemical potential.
Coupled cahn_hilliard(int side);

enum class Order { by_field, backwards_by_field, by_node, backwards_by_node, mingled };
// With `decades`, each field's equations and unknowns are scaled apart, over that range.
Coupled rearranged(const Coupled& system, Order order, double decades = 0);

}  // namespace krylith::test

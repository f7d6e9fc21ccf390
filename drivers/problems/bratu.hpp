#pragma once

#include <array>
#include <span>

#include "kernels/types.hpp"

namespace krylith {

// Thermal ignition, -laplace(u) = lambda exp(u) on the unit square: the first Newton step from u = 0,
// with n^2 biquadratic elements. Wall nodes keep their columns, and their rows are the identity's.
class Bratu {
public:
    static constexpr int block_size = 1;
    static double rows(double n) { return (2 * n + 1) * (2 * n + 1); }
    static double entries(double n) { return (8 * n - 5) * (8 * n - 5) + 8 * n; }

    Bratu(GlobalIndex n, double lambda) : side_(2 * n + 1), lambda_(lambda) {
        const double h = 1 / static_cast<double>(n);
        const auto coupling = [&](double stiffness, double mass) {
            return Coupling{stiffness / (3 * h), mass * h / 30};
        };
        vertex_ = {coupling(1, -1), coupling(-8, 2), coupling(14, 8), coupling(-8, 2), coupling(1, -1)};
        midpoint_ = {coupling(-8, 2), coupling(16, 16), coupling(-8, 2)};
    }

    Index row_length(GlobalIndex node) const {
        const GlobalIndex y = node / side_, x = node % side_;
        return on_wall(x, y) ? 1 : static_cast<Index>(stencil(x).size() * stencil(y).size());
    }

    template <class Add>
    void make_block(GlobalIndex node, Add add, double* b) const {
        const GlobalIndex y = node / side_, x = node % side_;
        double load = 0;
        if (on_wall(x, y)) {
            add(node, 1);
        } else {
            const auto along_x = stencil(x), along_y = stencil(y);
            GlobalIndex line = node - std::ssize(along_y) / 2 * side_ - std::ssize(along_x) / 2;
            for (const Coupling& in_y : along_y) {
                GlobalIndex column = line;
                for (const Coupling& in_x : along_x) {
                    const double heat = lambda_ * in_y.mass * in_x.mass;
                    add(column++, in_y.stiffness * in_x.mass + in_y.mass * in_x.stiffness - heat);
                    load += heat;
                }
                line += side_;
            }
        }
        *b = load;
    }

private:
    // An entry of the assembled one-dimensional matrices, whose tensor products give the plane's.
    struct Coupling {
        double stiffness, mass;
    };

    bool on_wall(GlobalIndex x, GlobalIndex y) const {
        return x == 0 || y == 0 || x == side_ - 1 || y == side_ - 1;
    }
    std::span<const Coupling> stencil(GlobalIndex i) const {
        if (i % 2 == 0) return vertex_;
        return midpoint_;
    }

    GlobalIndex side_;
    double lambda_;
    std::array<Coupling, 5> vertex_{};
    std::array<Coupling, 3> midpoint_{};
};

}  // namespace krylith

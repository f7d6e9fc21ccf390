#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/types.hpp"

namespace krylith {

// Convection, diffusion and first-order reactions of `Species` species on the n^3 inner points of the
// unit cube, with zero walls and a unit source of the first species. Seven-point upwind differences,
// times h^2. A block is one point, and x runs fastest.
template <int Species>
class Transport {
public:
    static constexpr int block_size = Species;
    static double rows(double n) { return n * n * n * Species; }
    static double entries(double n) { return rows(n) * Species + 6 * n * n * (n - 1) * Species; }

    // `shift` is added to the diagonal, as by an implicit time step.
    Transport(GlobalIndex n, double peclet, double shift)
        : n_(n), h_(1 / static_cast<double>(n + 1)), peclet_(peclet), shift_(shift), axis_(n) {
        for (GlobalIndex i = 0; i < n; ++i) {
            const auto angle = [&](int side) {
                return std::numbers::pi * static_cast<double>(2 * (i + 1) + side) * h_ / 2;
            };
            axis_[i] = {std::sin(angle(0)), std::cos(angle(0)), std::sin(2 * angle(-1)),
                        std::sin(2 * angle(0)), std::sin(2 * angle(1))};
        }
    }

    Index row_length(GlobalIndex point) const {
        Index length = Species;
        for (const GlobalIndex i : coordinates(point)) length += (i > 0 ? 1 : 0) + (i < n_ - 1 ? 1 : 0);
        return length;
    }

    // Gives the block's entries to `add(column, value)`, row by row, and its right-hand sides to `b`.
    template <class Add>
    void make_block(GlobalIndex point, Add add, double* b) const {
        const auto at = coordinates(point);
        const Wave &x = axis_[at[0]], &y = axis_[at[1]], &z = axis_[at[2]];
        const std::array<GlobalIndex, 3> step{Species, Species * n_, Species * n_ * n_};
        const std::array velocity{x.sine * y.cosine, -x.cosine * y.sine, 0.5};
        const std::array face_before{conductivity(x.before, y.here, z.here),
                                     conductivity(x.here, y.before, z.here),
                                     conductivity(x.here, y.here, z.before)};
        const std::array face_after{conductivity(x.after, y.here, z.here),
                                    conductivity(x.here, y.after, z.here),
                                    conductivity(x.here, y.here, z.after)};
        const double activity = Species > 1 ? std::exp(4 * (x.sine * y.sine * z.sine - 1)) : 0;

        const GlobalIndex first = point * Species;
        for (int s = 0; s < Species; ++s) {
            const double diffusivity = 1 / (1 + 0.5 * s);
            std::array<double, 3> to_before{}, to_after{};
            double outflow = shift_;
            for (int d = 0; d < 3; ++d) {
                const double flow = peclet_ * h_ * velocity[d];
                to_before[d] = diffusivity * face_before[d] + std::max(flow, 0.0);
                to_after[d] = diffusivity * face_after[d] + std::max(-flow, 0.0);
                outflow += to_before[d] + to_after[d];
            }
            for (int product = 0; product < Species; ++product)
                if (product != s) outflow += activity * rate_constant(s, product);

            for (const int d : {2, 1, 0})
                if (at[d] > 0) add(first + s - step[d], -to_before[d]);
            for (int other = 0; other < Species; ++other)
                add(first + other, other == s ? outflow : -activity * rate_constant(other, s));
            for (const int d : {0, 1, 2})
                if (at[d] < n_ - 1) add(first + s + step[d], -to_after[d]);
            b[s] = s == 0 ? h_ * h_ : 0;
        }
    }

private:
    // At a point t of an axis: sin(pi t), cos(pi t), and sin(2 pi t) there and half a step to each side.
    struct Wave {
        double sine, cosine, before, here, after;
    };

    static double conductivity(double x, double y, double z) { return 1 + 0.5 * x * y * z; }
    // Six decades, which makes the system stiff.
    static double rate_constant(int reactant, int product) {
        static constexpr std::array constants{1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001};
        return constants[(3 * reactant + 5 * product) % constants.size()];
    }
    std::array<GlobalIndex, 3> coordinates(GlobalIndex point) const {
        const GlobalIndex line = point / n_;
        return {point % n_, line % n_, line / n_};
    }

    GlobalIndex n_;
    double h_, peclet_, shift_;
    std::vector<Wave> axis_;
};

}  // namespace krylith

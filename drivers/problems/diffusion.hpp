#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/types.hpp"

namespace krylith {

using GridPoint = std::array<GlobalIndex, 3>;

// Diffusion on n^3 points of the unit cube: seven-point differences, times h^2, with x running fastest.
// The medium gives the conductivity at a point and the source. A face takes the harmonic mean of its sides.
template <class Medium>
class Diffusion {
public:
    static constexpr int block_size = 1;
    static double rows(double n) { return n * n * n; }
    static double entries(double n) { return rows(n) + 6 * n * n * (n - 1); }

    explicit Diffusion(GlobalIndex n)
        : n_(n), h_(1 / static_cast<double>(Medium::zero_walls ? n + 1 : n)), medium_(n) {}

    Index row_length(GlobalIndex point) const {
        Index length = 1;
        for (const GlobalIndex i : coordinates(point)) length += (i > 0 ? 1 : 0) + (i < n_ - 1 ? 1 : 0);
        return length;
    }

    template <class Add>
    void make_block(GlobalIndex point, Add add, double* b) const {
        const GridPoint at = coordinates(point), step{1, n_, n_ * n_};
        std::array<double, 3> to_before{}, to_after{};
        double outflow = 0;
        for (int d = 0; d < 3; ++d) {
            to_before[d] = face(at, d, -1);
            to_after[d] = face(at, d, 1);
            outflow += to_before[d] + to_after[d];
        }
        for (const int d : {2, 1, 0})
            if (at[d] > 0) add(point - step[d], -to_before[d]);
        add(point, outflow);
        for (const int d : {0, 1, 2})
            if (at[d] < n_ - 1) add(point + step[d], -to_after[d]);
        *b = h_ * h_ * medium_.source(at);
    }

private:
    double face(GridPoint at, int axis, int side) const {
        const double here = medium_.conductivity(at, axis);
        at[axis] += side;
        if (at[axis] < 0 || at[axis] == n_) return Medium::zero_walls ? here : 0;
        return 2 / (1 / here + 1 / medium_.conductivity(at, axis));
    }
    GridPoint coordinates(GlobalIndex point) const { return {point % n_, point / n_ % n_, point / n_ / n_}; }

    GlobalIndex n_;
    double h_;
    Medium medium_;
};

// Conducts 1000 times better along z than across it.
struct Fibres {
    static constexpr bool zero_walls = true;
    explicit Fibres(GlobalIndex) {}

    static double conductivity(const GridPoint&, int axis) { return axis == 2 ? 1000 : 1; }
    static double source(const GridPoint&) { return 1; }
};

// 5^3 blocks that conduct 1 and 1e6 by turns, so that the inner good conductors float.
class Chequerboard {
public:
    static constexpr bool zero_walls = true;
    explicit Chequerboard(GlobalIndex n) : n_(n) {}

    double conductivity(const GridPoint& at, int) const {
        return (block_of(at[0]) + block_of(at[1]) + block_of(at[2])) % 2 == 0 ? 1e6 : 1;
    }
    // A unit source alone would drown in the rounding of A x in the floating blocks. So each block
    // also holds a dipole that is as strong as it conducts, which raises |b| and not |x|.
    double source(const GridPoint& at) const {
        const GlobalIndex first = start_of(block_of(at[0])), end = start_of(block_of(at[0]) + 1);
        const double dipole =
            static_cast<double>(2 * at[0] + 1 - first - end) / static_cast<double>(end - first);
        return 1 + conductivity(at, 0) * dipole;
    }

private:
    static constexpr GlobalIndex blocks = 5;
    GlobalIndex block_of(GlobalIndex i) const { return i * blocks / n_; }
    GlobalIndex start_of(GlobalIndex block) const { return divide_up(block * n_, blocks); }

    GlobalIndex n_;
};

// The pressure in a closed box of fluid whose density varies smoothly, by a factor of 19. The points are
// the centres of cells. The source is odd about the middle of x, so it sums to zero.
class ClosedBox {
public:
    static constexpr bool zero_walls = false;
    explicit ClosedBox(GlobalIndex n) : offset_(n), wave_(n) {
        for (GlobalIndex i = 0; i < n; ++i) {
            offset_[i] = static_cast<double>(2 * i + 1 - n) / static_cast<double>(n);
            wave_[i] = std::sin(std::numbers::pi * offset_[i]);
        }
    }

    double conductivity(const GridPoint& at, int) const {
        return 1 / (1 + 0.9 * wave_[at[0]] * wave_[at[1]] * wave_[at[2]]);
    }
    double source(const GridPoint& at) const { return offset_[at[0]] * (2 + offset_[at[1]] + wave_[at[2]]); }

private:
    std::vector<double> offset_, wave_;  // from the middle, in (-1, 1), and its sine
};

}  // namespace krylith

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "drivers/problems/transport.hpp"
#include "kernels/portable/hash.hpp"

// The diffusive problem in the shapes that sparse products find hardest.
namespace krylith {

// With its points in a random order.
class Shuffled {
public:
    static constexpr int block_size = 1;
    static double rows(double n) { return Transport<1>::rows(n); }
    static double entries(double n) { return Transport<1>::entries(n); }

    Shuffled(GlobalIndex n, double peclet)
        : grid_(n, peclet, 0), points_(n * n * n), half_bits_((std::bit_width(points_) + 1) / 2) {}

    Index row_length(GlobalIndex row) const { return grid_.row_length(swapped(row)); }

    template <class Add>
    void make_block(GlobalIndex row, Add add, double* b) const {
        std::array<std::pair<GlobalIndex, double>, 7> found{};
        auto end = found.begin();
        const auto insert = [&](GlobalIndex point, double value) {
            *end = {swapped(point), value};
            std::rotate(std::upper_bound(found.begin(), end, *end), end, end + 1);
            ++end;
        };
        grid_.make_block(swapped(row), insert, b);
        for (auto entry = found.begin(); entry != end; ++entry) add(entry->first, entry->second);
    }

private:
    // A random pairing of the numbers, and so its own inverse: a shuffle, a reflection, and the shuffle
    // undone.
    GlobalIndex swapped(GlobalIndex number) const {
        return static_cast<GlobalIndex>(shuffled(points_ - 1 - shuffled(number, {0, 1, 2, 3}), {3, 2, 1, 0}));
    }

    // Feistel rounds, repeated until the number is in range again. The rounds in reverse undo them.
    std::uint64_t shuffled(std::uint64_t number, std::array<int, 4> rounds) const {
        const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
        do {
            std::array halves{number & mask, number >> half_bits_};
            for (const int round : rounds)
                halves[round % 2] ^= scramble(4 * halves[1 - round % 2] + round) & mask;
            number = halves[1] << half_bits_ | halves[0];
        } while (number >= points_);
        return number;
    }

    Transport<1> grid_;
    std::uint64_t points_;
    std::uint64_t half_bits_;
};

// With four more unknowns, each the mean of every fourth point, on which those points depend weakly.
class Bordered {
public:
    static constexpr int block_size = 1, means = 4;
    static double rows(double n) { return Transport<1>::rows(n) + means; }
    static double entries(double n) { return Transport<1>::entries(n) + Transport<1>::rows(n) + rows(n); }

    Bordered(GlobalIndex n, double peclet)
        : grid_(n, peclet, 0), points_(n * n * n), weak_(1 / static_cast<double>((n + 1) * (n + 1))) {}

    Index row_length(GlobalIndex row) const {
        return 1 + (row < points_ ? grid_.row_length(row) : points_of(row - points_));
    }

    template <class Add>
    void make_block(GlobalIndex row, Add add, double* b) const {
        if (row < points_) {
            grid_.make_block(row, add, b);
            return add(points_ + row % means, -weak_);
        }
        for (GlobalIndex point = row - points_; point < points_; point += means)
            add(point, -1.0 / points_of(row - points_));
        add(row, 1);
        *b = 0;
    }

private:
    Index points_of(GlobalIndex mean) const {
        return static_cast<Index>((points_ - mean + means - 1) / means);
    }

    Transport<1> grid_;
    GlobalIndex points_;
    double weak_;
};

}  // namespace krylith

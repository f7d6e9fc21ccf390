#pragma once

#include <span>

#include "kernels/csr.hpp"

// The steps of PMIS coarsening (De Sterck, Yang and Heys, 2006). Arrays over points have a place for
// each local column, halo included; a step writes only this rank's own unless it says otherwise.
namespace krylith {

template <class T>
struct Strength {
    Csr<T> couplings;   // -a_ij / a_ii, for the j on which i depends strongly
    Array<T> diagonal;  // 1, with the weak couplings lumped in
};

// A coupling is strong if it opposes the diagonal and is at least `threshold` times the strongest such.
struct StrengthRule {
    double threshold;
    // Whether a row's threshold rises with its couplings of the same sign as its diagonal. In a stretched
    // element those cancel some of the opposing ones, which then only look strong.
    bool rises = false;
};

// A row that its diagonal far outweighs has no strong couplings.
template <class T>
Strength<T> find_strength(const Device& device, CsrView<T> matrix, StrengthRule rule);

// A point's state. While it is undecided, the state is its priority, which is not negative.
inline constexpr Index coarse_point = -1, fine_point = -2;
inline constexpr Index isolated_point = -3;  // depends on nothing, so smoothing alone settles it

struct Pattern {
    Index rows;
    const Index *row_start, *column;
};

// Adds to the halo's places too.
void count_dependants(const Device& device, Pattern strong, std::span<Index> dependants);
// Turns the counts into states. Ties are broken by a hash of the global number.
void set_priorities(const Device& device, Pattern strong, GlobalIndex first_row, std::span<Index> states);
// Marks, in the halo too, each undecided point that has an undecided neighbour of higher priority.
void mark_beaten(const Device& device, Pattern strong, std::span<const Index> states,
                 std::span<Index> beaten);
void make_unbeaten_coarse(const Device& device, Index rows, std::span<const Index> beaten,
                          std::span<Index> states);
// Returns how many stay undecided.
Index make_dependants_fine(const Device& device, Pattern strong, std::span<Index> states);

// For each own point, the coarse points before it; and last, their total.
Array<Index> count_coarse_points(const Device& device, Index rows, std::span<const Index> states);

// values[position[k]] += terms[k]
void add_at(const Device& device, std::span<const Index> position, std::span<const Index> terms,
            std::span<Index> values);

}  // namespace krylith

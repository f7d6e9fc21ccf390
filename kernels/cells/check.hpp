#pragma once

#include <cmath>
#include <cstddef>

#include "kernels/cells/cells.hpp"
#include "kernels/magnitude.hpp"
#include "kernels/portable/team.hpp"

// When a pivot or an answer is accepted, on either device. docs/cells.md gives the rules.
namespace krylith {

// A pivot above 2^-30 of its row's size needs no further test. Nor does one above 2^-30 of the largest entry
// in its column of U, once each row is divided by its size.
inline constexpr int trusted_pivot_exponent = -30;
inline constexpr int most_cell_refinements = 3;

// Exchanging rows spreads rounding from large unknowns to small ones. So where the diagonal seems to lead, as
// in I - gamma J, it is the pivot unless another candidate is 2^7 times as large.
inline constexpr int diagonal_bonus_exponent = 7;

// Whether |a(i,i) a(i+1,i+1)| >= |a(i,i+1) a(i+1,i)|, which no scaling changes. The matrix is row-major.
KRYLITH_PORTABLE inline bool diagonal_leads(const double* a, int stride, int i) {
    const double* pair = a + std::ptrdiff_t{i} * stride + i;
    return std::abs(pair[0] * pair[stride + 1]) >= std::abs(pair[1] * pair[stride]);
}

// Whether changes of a few roundings in L and U could make pivot k zero, which does not depend on any units.
// To first order they move it by |w|^T |L| |U| |z|, where w and z would be the null vectors.
// The factors lie by rows, with the earlier pivots inverted, and each row has two `spare` columns. One warp
// calls it.
KRYLITH_PORTABLE inline bool pivot_is_rounding(double* factors, int stride, int spare, int k) {
    const auto F = [=](int i, int j) -> double& { return factors[i * stride + j]; };
    const int w = spare, z = spare + 1;
    team::sync_warp();
    for (int i = team::lane(); i <= k; i += team::lanes) F(i, w) = F(i, z) = i == k ? 1 : 0;
    for (int t = k; t > 0; --t) {
        team::sync_warp();
        const double of_w = F(t, w), of_z = t == k ? 1 : F(t, z) * F(t, t);
        for (int i = team::lane(); i < t; i += team::lanes)
            F(i, w) -= F(t, i) * of_w, F(i, z) -= F(i, t) * of_z;
    }
    team::sync_warp();
    double reach = 0;
    for (int t = team::lane(); t < k; t += team::lanes) {
        double left = std::abs(F(t, w)), right = std::abs(F(t, z));
        for (int i = t + 1; i <= k; ++i) {
            left += std::abs(F(i, w) * F(i, t));
            right += std::abs(F(t, i) * (i == k ? 1 : F(i, z) * F(i, i)));
        }
        reach += left * right;
    }
    return !(std::abs(F(k, k)) > std::fmax(0x1p-50 * team::sum_in_warp(reach), 0x1p-1024));
}

// What is known of one answer, as the largest of each measure over its rows.
class CellCheck {
public:
    CellCheck() = default;
    // `before` is of the answer that this one refines, if any.
    KRYLITH_PORTABLE CellCheck(double largest_x, const CellCheck& before)
        : largest_x_(largest_x), has_settled_(std::abs(largest_x - before.largest_x_) <= 1e-5 * largest_x) {}

    // `sum` is of |a_ij|, and `terms` of |a_ij x_j|.
    KRYLITH_PORTABLE void add_row(double residual, double b, double terms, double sum) {
        constexpr double underflow = 0x1p-1022;
        const double size = std::abs(residual), scale = terms + std::abs(b) + underflow * (1 + sum);
        merge(size / scale, size / (scale + 1e-16 * sum * largest_x_),
              (std::abs(b) >= 1e-14 * scale || largest_x_ == 0 ? b_shows : 0) |
                  (std::abs(b) >= 1e-12 * sum * largest_x_ ? b_explains_x : 0));
    }
    // Merges the checks within each group of `lanes` lanes of a warp, which is a power of two.
    KRYLITH_PORTABLE void merge_among(int lanes) {
        for (int apart = lanes / 2; apart > 0; apart /= 2) {
            const int other = team::lane() ^ apart;
            merge(team::from_lane(backward_error_, other), team::from_lane(lenient_error_, other),
                  team::from_lane(signs_, other));
        }
    }
    KRYLITH_PORTABLE bool wants_refinement() const {
        return (backward_error_ > 1e-13 || may_be_noise()) && backward_error_ < INFINITY;
    }
    KRYLITH_PORTABLE CellOutcome outcome() const {
        if (!(backward_error_ < INFINITY)) return CellOutcome::not_finite;
        if (lenient_error_ > 1e-11) return CellOutcome::inaccurate;
        return (signs_ & b_shows) == 0 || may_be_noise() ? CellOutcome::singular : CellOutcome::solved;
    }

private:
    // A huge null vector has a small backward error too, so two signs tell a solution from one. b_shows: in
    // some row, b stands out from the rounding of A x. b_explains_x: in some row, b is not tiny beside the
    // row's norm times the largest unknown.
    static constexpr int b_shows = 1, b_explains_x = 2;

    // Rounding can grow until a zero pivot looks sound. A regular but ill-conditioned system can give a huge
    // x too, but refinement then leaves x's size unchanged.
    KRYLITH_PORTABLE bool may_be_noise() const { return (signs_ & b_explains_x) == 0 && !has_settled_; }

    // NaN counts as infinite.
    KRYLITH_PORTABLE void merge(double backward_error, double lenient_error, int signs) {
        const auto larger = [](double known, double next) {
            return next <= known ? known : next > known ? next : INFINITY;
        };
        backward_error_ = larger(backward_error_, backward_error);
        lenient_error_ = larger(lenient_error_, lenient_error);
        signs_ |= signs;
    }

    double largest_x_ = 0;
    double backward_error_ = 0;  // componentwise
    // Rounding leaves a trace in an unknown that should be zero. Here a row's terms count as no less than
    // 1e-16 of what they would be if all unknowns were the largest.
    double lenient_error_ = 0;
    int signs_ = 0;
    bool has_settled_ = false;
};

}  // namespace krylith

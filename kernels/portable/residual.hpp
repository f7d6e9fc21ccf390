#pragma once

#include <span>
#include <vector>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

namespace krylith {

struct ResidualSize {
    Norm norm;
    Largest<double> backward_error;

    KRYLITH_PORTABLE void merge(const ResidualSize& other) {
        norm.merge(other.norm);
        backward_error.merge(other.backward_error);
    }
};

// For unknowns whose units differ: 1 / (|A| units), and the largest of x / units.
struct InUnits {
    const double* row_weight = nullptr;
    double x_largest = 0;
};

// r = b - A x, summed with its rounding errors, so that cancellation cannot make a wrong x look right.
// Each row is measured by the larger of that and of the plain sum, which is what a user would compute;
// that goes into `measured` too, if there is one.
// The backward error is max |r_i| / (|A||x| + |b| + 1e-3 |A_i|_1 x_largest)_i; the last term keeps rows
// whose solution vanishes from blocking it. If that term is smaller in units, it is taken so.
ResidualSize measure_residual(const Device& device, CsrView<double> A, SplitVector<double> x,
                              double x_largest, const double* b, double* r, double* measured = nullptr,
                              InUnits in_units = {});

// The same for up to most_vectors, with no halo and the same row weights. Each gets the bits that it gets
// alone.
struct ResidualTerms {
    const double* x;
    double x_largest;
    const double* b;
    double* r;
    InUnits in_units;
};
std::vector<ResidualSize> measure_residuals(const Device& device, CsrView<double> A,
                                            std::span<const ResidualTerms> terms);

// The largest of |x|, or of |weights x| if there are any. A NaN counts as infinite.
double largest_size(const Device& device, std::span<const double> x, std::span<const double> weights = {});

// The weights that are not positive and finite, counted from `first`.
Occurrences find_bad_weights(const Device& device, std::span<const double> weights, GlobalIndex first);

// Adds to r what rounding A and b to double precision may have done to it, about eps (|A||x| + |b|). Its
// signs and sizes are drawn from the global row numbers, so that it does not cancel between two like rows.
void add_rounding_noise(const Device& device, CsrView<double> A, SplitVector<double> x, const double* b,
                        GlobalIndex first_row, double* r);

// Zeroes the rows of r that are no larger than that.
void drop_rounding_noise(const Device& device, CsrView<double> A, SplitVector<double> x, const double* b,
                         double* r);

}  // namespace krylith

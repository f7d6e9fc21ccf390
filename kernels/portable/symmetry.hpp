#pragma once

#include <span>

#include "kernels/complex.hpp"
#include "kernels/csr.hpp"

// On a whole square matrix with sorted rows. No result depends on the device or the threads.
namespace krylith {

struct FoundSymmetry {
    // To within the rounding of an assembly, judged by the size of each entry's two rows.
    bool of_values = true;
    double of_pattern = 1;  // the share of the nonzeros whose mirror image is one too
};
// For a complex matrix, `complex_value` holds the entries and A their moduli. The test is then for A = A^T,
// not for A = A^H.
FoundSymmetry symmetry_of(const Device& device, CsrView<double> A, const Complex* complex_value = nullptr);

// Scales that bring the largest entry of each row and column near 1 (Ruiz, 2001). They are alike for a
// symmetric matrix, so then only the rows are looked at.
struct Scales {
    Array<double> of_rows, of_columns;
};
Scales equilibrating_scales(const Device& device, CsrView<double> A, bool is_symmetric);

// With S = |diag(scale) A diag(scale)|: the entries of S above `least`, in the rows where S's diagonal is
// below `least`. The other rows are empty.
Csr<float> rivals_of_weak_diagonals(const Device& device, CsrView<double> A, std::span<const double> scale,
                                    double least);

}  // namespace krylith

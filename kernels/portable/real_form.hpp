#pragma once

#include <span>

#include "kernels/complex.hpp"
#include "kernels/csr.hpp"

// The real form R of a complex matrix has the block [a -b; b a] for each entry a + b i, with its zeros
// stored. It multiplies complex vectors as they lie in memory, and its transpose is the conjugate transpose.
// Complex values are pairs of doubles here.
namespace krylith {

// A has two values for each of its entries.
template <class Column>
Csr<double, Column> real_form(const Device& device, CsrView<double, Column> A);
// New values for R, from those of the complex matrix.
Array<double> real_form_values(const Device& device, CsrView<double> R, const double* pairs);

// The way back: the moduli of the complex matrix's entries, and those entries.
Csr<double> moduli_of(const Device& device, CsrView<double> R, Array<Complex>& entries);

// A value for each row of R, from one for each complex row.
Array<double> each_twice(const Device& device, std::span<const double> values);
// The numbers of R's rows, for those of complex ones.
Array<double> each_pair(const Device& device, std::span<const double> numbers);

// The phase of `sign` times each entry on the complex diagonal.
Array<double> diagonal_phases(const Device& device, CsrView<double> R, double sign);

void multiply_pairs(const Device& device, Complex factor, std::span<double> pairs);
void conjugate(const Device& device, std::span<double> pairs);

}  // namespace krylith

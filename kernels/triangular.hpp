#pragma once

#include <span>

#include "kernels/csr.hpp"

namespace krylith {

enum class Side { lower, upper };

// An order of the rows in which each comes after those that it needs. On a GPU the rows that can be
// solved together, a level, are side by side; the CPU takes them as they come.
struct Schedule {
    Array<Index> rows;
    Index at_once = 1;  // how many rows are worth having in progress
};
Schedule schedule(const Device& device, CsrView<double> pattern, Side side);

// One substitution, with rows and columns numbered by their place in the schedule:
//   solved[k] = (rhs[source[k]] - sum of value * solved[column]) * inverse_pivot[k],
// which is also stored in result[target[k]]. With no pivots they are 1, and there is no target.
template <class T>
struct Substitution {
    CsrView<T> entries;
    const Index* source;
    const T* inverse_pivot;
    const Index* target;
    const T* rhs;
    T* solved;
    T* result;
};

// Solves L U y = x, with L and U side by side in one matrix. L's diagonal is 1 and U's is `pivots`.
template <class T>
class TriangularFactors {
public:
    TriangularFactors(const Device& device, CsrView<double> factors, std::span<const double> pivots,
                      Schedule lower);

    void solve(std::span<const T> x, std::span<T> y);
    GlobalIndex entries() const { return GlobalIndex{L_.entries()} + U_.entries() + L_.rows(); }

private:
    Device device_;
    Schedule lower_, upper_;
    Csr<T> L_, U_;
    Array<Index> upper_source_;
    Array<T> inverse_pivots_;
    Array<T> solved_;  // L's results, U's, and a place for each one's ticket
};

namespace cpu {
template <class T>
void substitute(const Substitution<T>& step);
}
namespace cuda {
Schedule schedule(const Device& device, CsrView<double> pattern, Side side);
// `solved` and the ticket start with all bits set.
template <class T>
void substitute(const Device& device, const Substitution<T>& step, Index at_once, void* ticket);
}  // namespace cuda

}  // namespace krylith

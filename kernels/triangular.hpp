#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/multivector.hpp"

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
//   solved[k] = (rhs[source[k]] - sum of value * solved[column]) * inverse_pivot[k].
// With no pivots they are 1. The first of a pair reads x; the second reads what the first has solved, and
// also stores solved[k] in y[target[k]]. The vectors lie interleaved in `solved` and `earlier`.
template <class T>
struct Substitution {
    CsrView<T> entries;
    const Index* source;
    const T* inverse_pivot;
    const Index* target;  // null in the first
    const T* earlier;     // null in the first
    T* solved;
    MultiVector<const T> x;
    MultiVector<T> y;
};

// Solves L U y = x, with L and U side by side in one matrix. L's diagonal is 1 and U's is `pivots`.
template <class T>
class TriangularFactors {
public:
    TriangularFactors(const Device& device, CsrView<double> factors, std::span<const double> pivots,
                      Schedule lower);
    // Those of (L U)^T, with room for one vector.
    TriangularFactors transposed() const;

    void make_room(int count);
    // In one pass over the factors; y may be x.
    void solve(MultiVector<const T> x, MultiVector<T> y);
    GlobalIndex entries() const {
        return GlobalIndex{L_.entries.entries()} + U_.entries.entries() + L_.entries.rows();
    }

private:
    struct Factor {
        Schedule order;
        Csr<T> entries;
        Array<T> inverse_pivots;  // empty if they are 1
    };

    TriangularFactors(const Device& device, Factor L, Factor U);
    Factor transposed(const Factor& factor) const;
    int stride_for(int count) const;

    Device device_;
    Factor L_, U_;
    Array<Index> upper_source_;
    Array<T> solved_;  // L's results, U's, and a place for each one's ticket
};

namespace cpu {
// The vectors are padded to `stride`, a power of two.
template <class T>
void substitute(const Substitution<T>& step, int stride);
}  // namespace cpu
namespace cuda {
Schedule schedule(const Device& device, CsrView<double> pattern, Side side);
// `solved` and the ticket start with all bits set.
template <class T>
void substitute(const Device& device, const Substitution<T>& step, Index at_once, void* ticket);
}  // namespace cuda

}  // namespace krylith

#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/fronts/flops.hpp"
#include "kernels/fronts/front.hpp"
#include "kernels/fronts/pivot_rule.hpp"

// The steps of the multifrontal method. T is the type of the factors; matrices and vectors are in double
// precision.
namespace krylith::fronts {

// Whether it is a GPU with the shared memory and the tensor cores that they need: Ampere or later.
bool suit(const Device& device);

// Without the stored zeros, which would only cause fill. It has no values.
Csr<double> nonzero_pattern(const Device& device, CsrView<double> A);

// Where each front's border, and each entry of the matrix, is to be added.
struct Places {
    Array<Index> border_place, entry_start;
    Array<PlacedEntry> entry;
    Array<Index> left_out;  // the entries that no front has a place for, which must be zero
};
Places find_places(const Device& device, CsrView<double> A, std::span<const FrontShape> shapes,
                   std::span<const Index> order, std::span<const Index> border, bool is_symmetric);
bool are_zero(const Device& device, CsrView<double> A, std::span<const Index> entries);

// Bytes, by how long they are needed.
struct FrontBytes {
    std::int64_t factors = 0, schur = 0, workspace = 0;

    KRYLITH_PORTABLE void merge(const FrontBytes& other) {
        factors += other.factors, schur += other.schur, workspace += other.workspace;
    }
};

template <class T>
KRYLITH_PORTABLE FrontBytes bytes_of_front(Index candidates, Index border, bool is_symmetric) {
    constexpr std::int64_t word = sizeof(InDouble<T>);
    const auto aligned = [](std::int64_t values) {
        return divide_up<std::int64_t>(values * sizeof(T), word) * word;
    };
    const std::int64_t sheets = is_symmetric ? 1 : 2, size = candidates + border, count = candidates;
    const std::int64_t panel = packed(candidates + border, candidates);
    return {word * (size + 2 * count) + aligned(sheets * panel + 2 * count),
            aligned(sheets * packed(border, border)), is_symmetric ? aligned(panel) : 0};
}

// What a batch needs, now that its children have shown what they delay.
struct Demand {
    FrontBytes bytes;
    double flops = 0;  // if nothing more is delayed
    Index most_size = 0, most_candidates = 0, most_border = 0;
    Magnitude largest = 0;  // entry that the children met

    KRYLITH_PORTABLE void merge(const Demand& other) {
        bytes.merge(other.bytes);
        flops += other.flops;
        most_size = std::max(most_size, other.most_size);
        most_candidates = std::max(most_candidates, other.most_candidates);
        most_border = std::max(most_border, other.most_border);
        largest = std::max(largest, other.largest);
    }
};
template <class T>
Demand size_up(const Device& device, const Forest<T>& forest, Batch batch);

// Gives each front its share of that memory, and adds it up from the matrix and its children. `shift` is
// added to the size of the diagonal.
struct FrontMemory {
    std::byte *factors, *schur, *workspace;
};
template <class T>
void assemble(const Device& device, const Forest<T>& forest, Batch batch, FrontMemory memory,
              const InDouble<T>* values, double shift);

// Takes all the pivots that are stable, and leaves the rest of each front updated for its parent.
template <class T>
void eliminate(const Device& device, const Forest<T>& forest, Batch batch, PivotRule rule);
template <class T>
std::size_t bytes_to_eliminate(Batch batch);

struct Summary {
    double flops = 0, entries = 0;
    GlobalIndex delays = 0, zeros = 0, negatives = 0;
    Magnitude largest = 0;  // infinite if a root has failed

    // The operations and entries alone.
    KRYLITH_PORTABLE static Summary of_front(Index size, Index pivots, bool is_symmetric) {
        const auto stored = static_cast<double>(packed(size, pivots));
        return {elimination_flops(pivots, size - pivots, is_symmetric),
                is_symmetric ? stored : 2 * stored - pivots};
    }
    KRYLITH_PORTABLE void merge(const Summary& other) {
        flops += other.flops, entries += other.entries;
        delays += other.delays, zeros += other.zeros, negatives += other.negatives;
        largest = std::max(largest, other.largest);
    }
};
template <class T>
Summary summarise(const Device& device, const Forest<T>& forest, Index fronts);

// x = A^-1 b or A^-T b, with the batches from the leaves up. x may be b.
template <class T>
void substitute(const Device& device, const Forest<T>& forest, std::span<const Batch> batches,
                const double* b, double* x, bool transposed);

}  // namespace krylith::fronts

#include "solver/prepare/symmetry.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solver/prepare/graph.hpp"

namespace krylith {
namespace {

double entry_or_zero(const HostMatrix& A, Index i, Index j) {
    const auto begin = A.column.begin() + A.row_start[i], end = A.column.begin() + A.row_start[i + 1];
    const auto found = std::lower_bound(begin, end, j);
    return found != end && *found == j ? A.value[found - A.column.begin()] : 0;
}

}  // namespace

std::vector<Index> greedy_partners(const Device& device, CsrView<double> A, std::span<const double> scale) {
    std::vector<Index> partners(A.rows);
    std::iota(partners.begin(), partners.end(), 0);
    const Csr<float> rivals = rivals_of_weak_diagonals(device, A, scale, 0.01);
    const std::vector<Index> start = to_host(device, rivals.row_start),
                             column = to_host(device, rivals.column);
    const std::vector<float> size = to_host(device, rivals.value);
    for (Index i = 0; i < A.rows; ++i) {
        if (partners[i] != i) continue;
        float strongest = 0;
        for (Index p = start[i]; p < start[i + 1]; ++p) {
            if (partners[column[p]] != column[p] || size[p] <= strongest) continue;
            strongest = size[p];
            partners[i] = column[p];
        }
        partners[partners[i]] = i;
    }
    return partners;
}

SymmetricMatching symmetrised(const Matching& matching, const HostMatrix& A) {
    const Index n = A.rows();
    SymmetricMatching found{std::vector<double>(n), std::vector<Index>(n)};
    for (Index i = 0; i < n; ++i)
        found.scale[i] = std::sqrt(matching.row_scale[i]) * std::sqrt(matching.column_scale[i]);
    const auto diagonal = [&](Index i) {
        return std::abs(entry_or_zero(A, i, i)) * found.scale[i] * found.scale[i];
    };

    // Neighbours in a cycle of the matching share an entry of 1. In one of odd length, the best diagonal goes
    // alone.
    std::iota(found.partners.begin(), found.partners.end(), 0);
    std::vector<bool> is_seen(n);
    std::vector<Index> cycle;
    for (Index start = 0; start < n; ++start, cycle.clear()) {
        for (Index i = start; !is_seen[i]; i = matching.column_of_row[i]) {
            is_seen[i] = true;
            cycle.push_back(i);
        }
        if (cycle.size() % 2 == 1)
            std::rotate(cycle.begin(), std::ranges::max_element(cycle, {}, diagonal) + 1, cycle.end());
        for (std::size_t k = 0; k + 1 < cycle.size(); k += 2) {
            const Index i = cycle[k], j = cycle[k + 1];
            if (std::min(diagonal(i), diagonal(j)) >= 0.1 || entry_or_zero(A, i, j) == 0) continue;
            found.partners[i] = j;
            found.partners[j] = i;
        }
    }
    return found;
}

}  // namespace krylith

#include "solver/prepare/symmetry.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solver/stages.hpp"

namespace krylith {
namespace {

double entry_or_zero(const HostMatrix& A, Index i, Index j) {
    const auto begin = A.column.begin() + A.row_start[i], end = A.column.begin() + A.row_start[i + 1];
    const auto found = std::lower_bound(begin, end, j);
    return found != end && *found == j ? A.value[found - A.column.begin()] : 0;
}

}  // namespace

// Rows are sorted, so each one's entries are asked for in order, by the rows that mirror them.
Symmetry symmetry_of(const HostMatrix& A) {
    Symmetry found;
    double nonzeros = 0, unmirrored = 0;
    std::vector<double> largest(A.rows());
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            largest[i] = std::max(largest[i], std::abs(A.value[p]));
    std::vector<Index> next(A.row_start.begin(), A.row_start.end() - 1);
    for (Index i = 0; i < A.rows(); ++i) {
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const Index j = A.column[p], end = A.row_start[j + 1];
            Index& q = next[j];
            while (q < end && A.column[q] < i) ++q;
            const double mirrored = q < end && A.column[q] == i ? A.value[q] : 0;
            nonzeros += A.value[p] != 0 ? 1 : 0;
            unmirrored += A.value[p] != 0 && mirrored == 0 ? 1 : 0;
            if (std::abs(A.value[p] - mirrored) > 1e-14 * std::min(largest[i], largest[j]))
                found.of_values = false;
        }
        interruption_point(A.row_start[i + 1] - A.row_start[i]);
    }
    found.of_pattern = 1 - unmirrored / std::max(nonzeros, 1.0);
    return found;
}

// Each sweep halves the logarithm of what is left to do.
Scales equilibrating_scales(const HostMatrix& A) {
    const Index n = A.rows();
    Scales scales{std::vector<double>(n, 1), std::vector<double>(n, 1)};
    std::vector<double> in_row(n), in_column(n);
    for (int sweep = 0, uneven = 1; sweep < 16 && uneven > 0; ++sweep) {
        std::ranges::fill(in_column, 0);
        for (Index i = 0; i < n; ++i) {
            double largest = 0;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                const double size = std::abs(A.value[p]) * scales.of_rows[i] * scales.of_columns[A.column[p]];
                largest = std::max(largest, size);
                in_column[A.column[p]] = std::max(in_column[A.column[p]], size);
            }
            in_row[i] = largest;
            interruption_point(A.row_start[i + 1] - A.row_start[i]);
        }
        uneven = 0;
        const auto level = [&](double largest, double& scale) {
            if (!std::isnormal(largest)) return;
            scale /= std::sqrt(largest);
            if (largest < 0.5 || largest > 2) uneven = 1;
        };
        for (Index i = 0; i < n; ++i) {
            level(in_row[i], scales.of_rows[i]);
            level(in_column[i], scales.of_columns[i]);
        }
    }
    return scales;
}

std::vector<Index> greedy_partners(const HostMatrix& A, const std::vector<double>& scale) {
    std::vector<Index> partners(A.rows());
    std::iota(partners.begin(), partners.end(), 0);
    for (Index i = 0; i < A.rows(); ++i) {
        if (partners[i] != i || std::abs(entry_or_zero(A, i, i)) * scale[i] * scale[i] >= 0.01) continue;
        double strongest = 0.01;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const Index j = A.column[p];
            const double size = std::abs(A.value[p]) * scale[i] * scale[j];
            if (j == i || partners[j] != j || size <= strongest) continue;
            strongest = size;
            partners[i] = j;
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

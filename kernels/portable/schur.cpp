#include "kernels/portable/schur.hpp"

#include <cmath>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"

namespace krylith {

Array<double> mark_below(const Device& device, std::span<const double> x, double limit) {
    Array<double> marks(device, x.size());
    double* mark = marks.data();
    const double* value = x.data();
    for_each(device, static_cast<Index>(x.size()),
             [=] KRYLITH_PORTABLE(Index i) { mark[i] = value[i] < limit ? 1 : 0; });
    return marks;
}

Csr<double, GlobalIndex> elimination(const Device& device, CsrView<double> GC, SplitNumbers columns,
                                     std::span<const double> sides, std::span<const Index> constraints,
                                     std::span<const double> weight, std::span<const double> diagonal) {
    Csr<double, GlobalIndex> E{Array<Index>(device, GC.rows + std::size_t{1})};
    Index* start = E.row_start.data();
    const double *side = sides.data(), *share = weight.data(), *own = diagonal.data();
    for_each(device, GC.rows, [=] KRYLITH_PORTABLE(Index i) {
        start[i] = side[i] != 0 ? 1 : share[i] != 0 ? GC.row_start[i + 1] - GC.row_start[i] : 0;
    });
    allocate_entries(device, E);
    GlobalIndex* column = E.column.data();
    double* value = E.value.data();
    const Index* constraint = constraints.data();
    for_each(device, GC.rows, [=] KRYLITH_PORTABLE(Index i) {
        if (side[i] != 0) {
            column[start[i]] = columns.first + first_not_below(constraint, 0, columns.owned, i);
            value[start[i]] = 1;
            return;
        }
        const double factor = own[i] != 0 ? -share[i] / own[i] : 0;
        for (Index p = GC.row_start[i], q = start[i]; q < start[i + 1]; ++p, ++q) {
            column[q] = columns[GC.column[p]];
            value[q] = factor * GC.value[p];
        }
    });
    return E;
}

Csr<double, GlobalIndex> with_diagonal(const Device& device, CsrView<double> A, SplitNumbers columns,
                                       std::span<const double> diagonal) {
    Csr<double, GlobalIndex> B{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = B.row_start.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index count = 1;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) count += A.column[p] != i ? 1 : 0;
        start[i] = count;
    });
    allocate_entries(device, B);
    GlobalIndex* column = B.column.data();
    double* value = B.value.data();
    const double* own = diagonal.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index before = 0;
        for (Index p = A.row_start[i], q = start[i]; p < A.row_start[i + 1]; ++p) {
            if (A.column[p] == i) continue;
            const GlobalIndex j = columns[A.column[p]];
            const Index place = j < columns[i] ? q : q + 1;
            before += j < columns[i] ? 1 : 0;
            column[place] = j;
            value[place] = own[i] != 0 ? A.value[p] : 0;
            ++q;
        }
        column[start[i] + before] = columns[i];
        value[start[i] + before] = own[i] != 0 ? own[i] : 1;
    });
    return B;
}

Csr<double, GlobalIndex> short_rows(const Device& device, CsrView<double> A, SplitNumbers columns,
                                    std::span<const Index> rows, Index length) {
    Csr<double, GlobalIndex> taken{Array<Index>(device, rows.size() + 1)};
    Index* start = taken.row_start.data();
    const Index* row = rows.data();
    for_each(device, taken.rows(), [=] KRYLITH_PORTABLE(Index k) {
        const Index count = A.row_start[row[k] + 1] - A.row_start[row[k]];
        start[k] = count > length ? 0 : count;
    });
    allocate_entries(device, taken);
    GlobalIndex* column = taken.column.data();
    double* value = taken.value.data();
    for_each(device, taken.rows(), [=] KRYLITH_PORTABLE(Index k) {
        for (Index p = A.row_start[row[k]], q = start[k]; q < start[k + 1]; ++p, ++q) {
            column[q] = columns[A.column[p]];
            value[q] = A.value[p];
        }
    });
    return taken;
}

Array<double> relaxed(const Device& device, CsrView<double> matrix, std::span<const double> x) {
    Array<double> result(device, matrix.rows);
    double* after = result.data();
    const double* before = x.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A) {
        double own = 0, others = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            if (A.column[p] == i)
                own = A.value[p];
            else
                others += A.value[p] * before[A.column[p]];
        }
        const double ratio = own != 0 && others != 0 ? 0.3 - 0.7 * others / (own * before[i]) : 1;
        after[i] = before[i] * (ratio < 0.7 ? 0.7 : ratio > 1.5 ? 1.5 : ratio);
    });
    return result;
}

Array<double> magnitude_product(const Device& device, CsrView<double> matrix, std::span<const double> x) {
    Array<double> result(device, matrix.rows);
    double* y = result.data();
    const double* factor = x.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A) {
        double sum = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            sum += std::abs(A.value[p]) * factor[A.column[p]];
        y[i] = sum;
    });
    return result;
}

Array<double> responses(const Device& device, std::span<const double> sides, std::span<const double> force,
                        std::span<const double> diagonal, double otherwise) {
    Array<double> result(device, sides.size());
    double* response = result.data();
    const double *side = sides.data(), *push = force.data(), *own = diagonal.data();
    for_each(device, static_cast<Index>(sides.size()), [=] KRYLITH_PORTABLE(Index i) {
        response[i] = side[i] != 0 ? 1 : push[i] > 0 && own[i] != 0 ? push[i] / std::abs(own[i]) : otherwise;
    });
    return result;
}

LogMoments log_moments(const Device& device, std::span<const double> x, std::span<const Index> positions) {
    const double* value = x.data();
    const Index* position = positions.data();
    const auto add = [=] KRYLITH_PORTABLE(Index k, LogMoments & moments) {
        if (!(value[position[k]] > 0)) return;
        const double logarithm = std::log(value[position[k]]);
        moments.count.add(1);
        moments.sum.add(logarithm);
        moments.squares.add(logarithm * logarithm);
    };
    return reduce<LogMoments>(device, static_cast<Index>(positions.size()), add);
}

Csr<double, GlobalIndex> decoupling(const Device& device, std::span<const double> inverse,
                                    GlobalIndex first_row, int size, int normalised) {
    const auto rows = static_cast<Index>(inverse.size() / size);
    Csr<double, GlobalIndex> E{Array<Index>(device, rows + std::size_t{1})};
    Index* start = E.row_start.data();
    for_each(device, rows, [=] KRYLITH_PORTABLE(Index i) { start[i] = size; });
    allocate_entries(device, E);
    GlobalIndex* column = E.column.data();
    double* value = E.value.data();
    const double* entry = inverse.data();
    const BlockRows blocks{first_row, rows, size};
    for_each(device, rows, [=] KRYLITH_PORTABLE(Index i) {
        double sum = 0;
        for (int c = 0; c < size; ++c) sum += std::abs(entry[blocks.position(i, c)]);
        for (int c = 0; c < size; ++c) {
            column[start[i] + c] = first_row + (i - i % size) + c;
            value[start[i] + c] = entry[blocks.position(i, c)] / (i % size == normalised ? sum : 1);
        }
    });
    return E;
}

}  // namespace krylith

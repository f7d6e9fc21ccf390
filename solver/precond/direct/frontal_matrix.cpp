#include "solver/precond/direct/frontal_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/threads.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

using cpu::DenseView;

constexpr Index narrowest_window = 8;  // of columns, which are eliminated one at a time
constexpr Index pivots_between_stops = 512;

// These three are the loops over a column.
template <class T>
KRYLITH_VECTORISED double largest_in_column(const T* x, Index count) {
    double largest = 0, sum = 0;
#pragma omp simd reduction(max : largest) reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
        largest = size_of(x[i]) > largest ? size_of(x[i]) : largest;
        sum += size_of(x[i]);
    }
    return std::isnan(sum) ? INFINITY : largest;
}

template <class T>
KRYLITH_VECTORISED void scale_column(T* x, T factor, Index count) {
    for (Index i = 0; i < count; ++i) x[i] *= factor;
}

template <class T>
KRYLITH_VECTORISED void subtract_column(T* __restrict y, const T* __restrict x, T factor, Index count) {
    for (Index i = 0; i < count; ++i) y[i] -= factor * x[i];
}

template <class T>
void swap_rows_of(DenseView<T> A, Index i, Index j) {
    for (Index p = 0; p < A.columns; ++p) std::swap(A(i, p), A(j, p));
}

// C -= A B^T, in pieces after each of which the work can be stopped.
template <class T>
void update_block(DenseView<T> C, DenseView<T> A, DenseView<T> B, int threads,
                  cpu::Part part = cpu::Part::whole) {
    for (Index first = 0; first < A.columns; first += pivots_between_stops) {
        const Index depth = std::min(pivots_between_stops, A.columns - first);
        cpu::subtract_product(C, A.block(0, first, A.rows, depth), B.block(0, first, B.rows, depth), threads,
                              part);
        interruption_point(0.05 * C.rows * C.columns * depth);
    }
}

// What LU and L D L^T share: halving the columns, so that nearly all the work is in products, and moving
// those that find no pivot to the end. In a window [first, end), every column has the updates of all the
// pivots before `first`, and it has those of the new ones again on return. The result is where the pivots now
// end.
template <class Method>
Index eliminate_window(Method& method, Index first, Index end) {
    if (end - first <= narrowest_window) return method.one_at_a_time(first, end);
    const Index middle = first + divide_up(end - first, 2 * narrowest_window) * narrowest_window;
    const Index so_far = eliminate_window(method, first, middle), failed = middle - so_far;
    method.update(first, so_far, middle, end);
    for (Index k = 0; k < std::min(failed, end - middle); ++k)
        method.swap_candidates(so_far + k, end - 1 - k);
    const Index pivots = eliminate_window(method, so_far, end - failed);
    method.update(so_far, pivots, end - failed, end);
    return pivots;
}

// A column that failed may pass once others have been eliminated, or with a partner from another window.
template <class Method>
Index eliminate_candidates(Method& method, Index candidates) {
    Index pivots = 0;
    for (Index before = -1; pivots > before && candidates - pivots > narrowest_window;)
        before = std::exchange(pivots, eliminate_window(method, pivots, candidates));
    for (Index before = -1; pivots > before && pivots < candidates;)
        before = std::exchange(pivots, method.one_at_a_time(pivots, candidates));
    return pivots;
}

template <class T>
struct FrontLu {
    FrontalMatrix<T>& front;
    PivotRule rule;
    int threads;
    DenseView<T> F = front.panel;
    PivotRecord record{};

    void swap_rows(Index i, Index j) {
        swap_rows_of(F, i, j);
        swap_rows_of(front.upper.transposed(), i, j);
        std::swap(front.rows[i], front.rows[j]);
    }
    // With its row, so that the diagonal stays the one that matching chose.
    void swap_candidates(Index i, Index j) {
        if (i == j) return;
        swap_rows_of(F.transposed(), i, j);
        std::swap(front.columns[i], front.columns[j]);
        swap_rows(i, j);
    }

    Index one_at_a_time(Index k, Index end) {
        for (Index j = k; j < end; ++j) {
            const double largest = largest_in_column(&F(k, j), F.rows - k);
            Index row = j;
            if (!rule.keeps_diagonal(F(j, j), largest)) {
                const auto is_smaller = [](T a, T b) { return size_of(a) < size_of(b); };
                row = static_cast<Index>(std::max_element(&F(k, j), F.column(j) + F.columns, is_smaller) -
                                         F.column(j));
                const bool can_wait = std::isfinite(largest) && largest >= rule.least_pivot;
                if (size_of(F(row, j)) < rule.threshold * largest && can_wait) continue;
            }
            if (row != j) swap_rows(row, j);
            swap_candidates(k, j);
            record.largest = std::max<double>(record.largest, largest);
            if (largest < rule.least_pivot) {
                F(k, k) = std::copysign(rule.least_pivot, real_part(F(k, k)));
                ++record.zeros;
            }
            T* below = &F(k, k) + 1;
            scale_column(below, 1 / F(k, k), F.rows - k - 1);
            for (Index c = k + 1; c < end; ++c) subtract_column(&F(k, c) + 1, below, F(k, c), F.rows - k - 1);
            ++k;
            interruption_point(1.0 * F.rows * (end - k));
        }
        return k;
    }

    // Gives columns [from, to) the updates of pivots [first, last).
    void update(Index first, Index last, Index from, Index to) {
        const Index count = last - first;
        if (count == 0 || from == to) return;
        const DenseView<T> U = F.block(first, from, count, to - from).transposed();
        cpu::divide_by_transposed(U, F.block(first, first, count, count), threads);
        update_block(F.block(last, from, F.rows - last, to - from),
                     F.block(last, first, F.rows - last, count), U, threads);
    }
};

template <class T>
struct FrontLdlt {
    FrontalMatrix<T>& front;
    DenseView<T> LD;  // the pivots' columns before they were divided by D
    PivotRule rule;
    int threads;
    DenseView<T> F = front.panel;
    PivotRecord record{};
    Index done = 0;  // pivots

    T at(Index i, Index j) const { return i >= j ? F(i, j) : F(j, i); }

    void swap_candidates(Index i, Index j) {
        if (i == j) return;
        swap_rows_of(F.block(0, 0, F.rows, i), i, j);
        swap_rows_of(LD.block(0, 0, F.rows, done), i, j);
        std::swap(F(i, i), F(j, j));
        for (Index p = i + 1; p < j; ++p) std::swap(F(p, i), F(j, p));
        std::swap_ranges(&F(j, i) + 1, F.column(i) + F.rows, &F(j, j) + 1);
        std::swap(front.rows[i], front.rows[j]);
    }

    // In what is left of column j, apart from its diagonal and row `other`.
    double largest_beside(Index j, Index other) const {
        double largest = 0;
        for (Index p = done; p < j; ++p)
            if (p != other) largest = std::max(largest, size_of(F(j, p)));
        if (other <= j) return std::max(largest, largest_in_column(&F(j, j) + 1, F.rows - j - 1));
        return std::max({largest, largest_in_column(&F(j, j) + 1, other - j - 1),
                         largest_in_column(&F(other, j) + 1, F.rows - other - 1)});
    }

    Index one_at_a_time(Index, Index end) {
        for (Index j = done; j < end; j = std::max(j + 1, done)) {
            const double beside = largest_beside(j, j), largest = std::max(beside, size_of(F(j, j)));
            const bool is_noise = largest < rule.least_pivot;
            record.largest =
                std::isnan(size_of(F(j, j))) ? INFINITY : std::max<double>(record.largest, largest);
            if (is_noise || !std::isfinite(record.largest) || size_of(F(j, j)) >= rule.threshold * beside) {
                swap_candidates(done, j);
                take_single(is_noise, end);
                continue;
            }
            Index t = j;
            for (Index p = done; p < end; ++p)
                if (p != j && (t == j || size_of(at(p, j)) > size_of(at(t, j)))) t = p;
            if (t == j ||
                !rule.takes_pair(F(j, j), at(t, j), F(t, t), largest_beside(j, t), largest_beside(t, j)))
                continue;
            swap_candidates(done, std::min(j, t));
            swap_candidates(done + 1, std::max(j, t));
            take_pair(end);
        }
        return done;
    }

    void take_single(bool is_noise, Index end) {
        const Index k = done++, below = F.rows - done;
        if (is_noise) F(k, k) = std::copysign(rule.least_pivot, real_part(F(k, k)));
        record.zeros += is_noise ? 1 : 0;
        if constexpr (parts_of<T> == 1) record.negatives += !is_noise && F(k, k) < 0 ? 1 : 0;
        front.inverse_pivots(k, 0) = 1 / F(k, k);
        front.inverse_pivots(k, 1) = 0;
        std::copy_n(&F(k, k) + 1, below, &LD(k, k) + 1);
        scale_column(&F(k, k) + 1, 1 / F(k, k), below);
        update_in_window(k, end);
    }

    void take_pair(Index end) {
        const Index k = std::exchange(done, done + 2);
        const T a = F(k, k), b = std::exchange(F(k + 1, k), 0), c = F(k + 1, k + 1),
                determinant = a * c - b * b;
        if constexpr (parts_of<T> == 1) record.negatives += determinant < 0 ? 1 : a > 0 ? 0 : 2;
        const DenseView<T> inverse = front.inverse_pivots.block(k, 0, 2, 2);
        inverse(0, 0) = c / determinant, inverse(0, 1) = -b / determinant;
        inverse(1, 0) = a / determinant, inverse(1, 1) = 0;
        for (Index i = done; i < F.rows; ++i) {
            const T first = LD(i, k) = F(i, k), second = LD(i, k + 1) = F(i, k + 1);
            F(i, k) = inverse(0, 0) * first + inverse(0, 1) * second;
            F(i, k + 1) = inverse(0, 1) * first + inverse(1, 0) * second;
        }
        update_in_window(k, end);
    }

    void update_in_window(Index first, Index end) {
        for (Index c = done; c < end; ++c)
            for (Index p = first; p < done; ++p) subtract_column(&F(c, c), &F(c, p), LD(c, p), F.rows - c);
        interruption_point(1.0 * F.rows * (end - done));
    }

    void update(Index first, Index last, Index from, Index to) {
        update_block(F.block(from, from, F.rows - from, to - from),
                     F.block(from, first, F.rows - from, last - first),
                     LD.block(from, first, to - from, last - first), threads, cpu::Part::lower);
    }
};

}  // namespace

template <class T>
PivotRecord eliminate_lu(FrontalMatrix<T>& front, PivotRule rule, int threads) {
    FrontLu<T> lu{front, rule, threads};
    const Index pivots = front.pivots = eliminate_candidates(lu, front.candidates());
    const Index border = front.border(), delayed = front.delayed();
    const DenseView<T> U = front.upper.block(0, 0, border, pivots);
    cpu::divide_by_transposed(U, front.panel.block(0, 0, pivots, pivots), threads);
    update_block(front.upper.block(0, pivots, border, delayed), U,
                 front.panel.block(pivots, 0, delayed, pivots), threads);
    update_block(front.schur, front.panel.block(front.candidates(), 0, border, pivots), U, threads);
    return lu.record;
}

template <class T>
PivotRecord eliminate_ldlt(FrontalMatrix<T>& front, T* workspace, PivotRule rule, int threads) {
    const Index first = front.candidates();
    FrontLdlt<T> ldlt{front, {workspace, front.size(), first, front.size()}, rule, threads};
    front.pivots = eliminate_candidates(ldlt, first);
    update_block(front.schur, front.panel.block(first, 0, front.border(), front.pivots),
                 ldlt.LD.block(first, 0, front.border(), front.pivots), threads, cpu::Part::lower);
    return ldlt.record;
}

template PivotRecord eliminate_lu(FrontalMatrix<double>&, PivotRule, int);
template PivotRecord eliminate_ldlt(FrontalMatrix<double>&, double*, PivotRule, int);
template PivotRecord eliminate_lu(FrontalMatrix<Complex>&, PivotRule, int);
template PivotRecord eliminate_ldlt(FrontalMatrix<Complex>&, Complex*, PivotRule, int);

}  // namespace krylith

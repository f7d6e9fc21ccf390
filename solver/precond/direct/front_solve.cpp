#include "solver/precond/direct/front_solve.hpp"

#include <algorithm>

#include "kernels/cpu/threads.hpp"

namespace krylith {
namespace {

// The steps of one front, on its own rows of the vectors. Each column of the factors serves all the vectors
// while it is in the cache.
template <class T>
struct FrontSubstitution {
    const FrontalMatrix<T>& front;
    std::span<const Index> border;
    cpu::DenseView<T> v;
    Index pivots = front.pivots, candidates = front.candidates(), size = front.size();

    void load(cpu::DenseView<T> from, const Index* unknown, Index first, Index end) const {
        for (Index k = 0; k < v.columns; ++k)
            for (Index i = first; i < end; ++i) v.column(k)[i] = from.column(k)[unknown[i - first]];
    }
    void store(cpu::DenseView<T> to, const Index* unknown, Index first, Index end) const {
        for (Index k = 0; k < v.columns; ++k)
            for (Index i = first; i < end; ++i) to.column(k)[unknown[i - first]] = v.column(k)[i];
    }
    // v[first, end) -= factor v[p]
    void spread(Index p, const T* __restrict factor, Index first, Index end) const {
        for (Index k = 0; k < v.columns; ++k) {
            const T known = v.column(k)[p];
            T* __restrict to = v.column(k) + first;
            for (Index i = 0; i < end - first; ++i) to[i] -= factor[i] * known;
        }
    }
    // v[p] -= factor . v[first, end)
    void collect(Index p, const T* factor, Index first, Index end) const {
        for (Index k = 0; k < v.columns; ++k) {
            const T* from = v.column(k) + first;
            T sum = 0;
#pragma omp simd reduction(+ : sum)
            for (Index i = 0; i < end - first; ++i) sum += factor[i] * from[i];
            v.column(k)[p] -= sum;
        }
    }
    void divide_by_pivot(Index p) const {
        for (Index k = 0; k < v.columns; ++k) v.column(k)[p] /= front.panel(p, p);
    }

    void apply_inverse_pivots() const {
        const cpu::DenseView<T>& inverse = front.inverse_pivots;
        for (Index k = 0; k < v.columns; ++k) {
            T *y = v.column(k), before = 0;
            for (Index p = 0; p < pivots; ++p) {
                const T own = y[p];
                y[p] = inverse(p, 0) * own + before;
                before = 0;
                if (inverse(p, 1) == 0) continue;
                y[p] += inverse(p, 1) * y[p + 1];
                before = inverse(p, 1) * own;
            }
        }
    }

    // With L, and then D if there is one; or with U^T.
    void forward(FrontSolve kind, cpu::DenseView<T> b) const {
        const Index* equations = kind == FrontSolve::lu_transposed ? front.columns : front.rows;
        load(b, equations, 0, candidates);
        load(b, border.data(), candidates, size);
        if (kind == FrontSolve::lu_transposed) {
            for (Index c = 0; c < candidates; ++c) {
                collect(c, front.panel.column(c), 0, std::min(c, pivots));
                if (c >= pivots) continue;
                divide_by_pivot(c);
                spread(c, front.upper.column(c), candidates, size);
            }
        } else {
            for (Index p = 0; p < pivots; ++p) spread(p, front.panel.column(p) + p + 1, p + 1, size);
            if (kind == FrontSolve::ldlt) apply_inverse_pivots();
        }
        store(b, equations, 0, candidates);
        store(b, border.data(), candidates, size);
    }

    // With U, or with L^T.
    void backward(FrontSolve kind, cpu::DenseView<T> b, cpu::DenseView<T> x) const {
        const Index* equations = kind == FrontSolve::lu_transposed ? front.columns : front.rows;
        const Index* unknowns = kind == FrontSolve::lu_transposed ? front.rows : front.columns;
        load(b, equations, 0, pivots);
        load(x, unknowns + pivots, pivots, candidates);
        load(x, border.data(), candidates, size);
        if (kind == FrontSolve::lu) {
            for (Index p = 0; p < pivots; ++p) collect(p, front.upper.column(p), candidates, size);
            for (Index c = candidates - 1; c >= 0; --c) {
                if (c < pivots) divide_by_pivot(c);
                spread(c, front.panel.column(c), 0, std::min(c, pivots));
            }
        } else {
            for (Index p = pivots - 1; p >= 0; --p) collect(p, front.panel.column(p) + p + 1, p + 1, size);
        }
        store(x, unknowns, 0, pivots);
    }
};

template <class T>
[[gnu::flatten]] KRYLITH_VECTORISED void sweep_fronts(const AssemblyTree& tree,
                                                      std::span<const FrontalMatrix<T>> fronts,
                                                      FrontSolve kind, cpu::DenseView<T> b,
                                                      cpu::DenseView<T> x, cpu::DenseView<T> work) {
    for (Index f = 0; f < tree.fronts(); ++f)
        FrontSubstitution<T>{fronts[f], tree.border_of(f), work}.forward(kind, b);
    for (Index f = tree.fronts() - 1; f >= 0; --f)
        FrontSubstitution<T>{fronts[f], tree.border_of(f), work}.backward(kind, b, x);
}

}  // namespace

template <class T>
void solve_by_fronts(const AssemblyTree& tree, std::span<const FrontalMatrix<T>> fronts, FrontSolve kind,
                     cpu::DenseView<T> b, cpu::DenseView<T> x, cpu::DenseView<T> work) {
    sweep_fronts(tree, fronts, kind, b, x, work);
}

template void solve_by_fronts(const AssemblyTree&, std::span<const FrontalMatrix<double>>, FrontSolve,
                              cpu::DenseView<double>, cpu::DenseView<double>, cpu::DenseView<double>);

}  // namespace krylith

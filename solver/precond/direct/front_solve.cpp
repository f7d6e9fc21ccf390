#include "solver/precond/direct/front_solve.hpp"

#include <algorithm>

#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/threads.hpp"

namespace krylith {
namespace {

double products_of(const double* a, const double* x, Index count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) sum += a[i] * x[i];
    return sum;
}

Complex products_of(const Complex* a, const Complex* x, Index count) {
    double re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
    for (Index i = 0; i < count; ++i)
        re += a[i].re * x[i].re - a[i].im * x[i].im, im += a[i].re * x[i].im + a[i].im * x[i].re;
    return {re, im};
}

// The steps of one front, on its own rows of the vectors. Each column of the factors serves all the vectors
// while it is in the cache.
template <class T>
struct FrontSubstitution {
    const FrontSweeps<T>& sweeps;
    Index number;
    cpu::DenseView<T> v;
    const FrontalMatrix<T>& front = sweeps.fronts[number];
    FrontSolve kind = sweeps.kind;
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
        for (Index k = 0; k < v.columns; ++k)
            v.column(k)[p] -= products_of(factor, v.column(k) + first, end - first);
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

    T* passed_on_by(Index other, Index k) const {
        return sweeps.passed_on + k * std::ssize(sweeps.tree.border) + sweeps.tree.border_start[other];
    }
    // The candidates have moved since the front was assembled, so theirs go by way of b.
    void add_children(Index k) const {
        T *const own = v.column(k), *const b = sweeps.b.column(k);
        std::fill(own + candidates, own + size, T{});
        for (const Index child : sweeps.schedule.children_of(number)) {
            const std::span<const Index> border = sweeps.tree.border_of(child);
            const Index* const place = sweeps.place_in_parent.data() + sweeps.tree.border_start[child];
            const T* const from = passed_on_by(child, k);
            std::size_t i = 0;
            for (; i < border.size() && place[i] < candidates; ++i) b[border[i]] += from[i];
            for (; i < border.size(); ++i) own[place[i]] += from[i];
        }
    }

    // With L, and then D if there is one; or with U^T.
    void forward() const {
        const Index* equations = kind == FrontSolve::lu_transposed ? front.columns : front.rows;
        for (Index k = 0; k < v.columns; ++k) add_children(k);
        load(sweeps.b, equations, 0, candidates);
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
        store(sweeps.b, equations, 0, candidates);
        for (Index k = 0; k < v.columns; ++k)
            std::copy(v.column(k) + candidates, v.column(k) + size, passed_on_by(number, k));
    }

    // With U, or with L^T.
    void backward() const {
        const Index* equations = kind == FrontSolve::lu_transposed ? front.columns : front.rows;
        const Index* unknowns = kind == FrontSolve::lu_transposed ? front.rows : front.columns;
        load(sweeps.b, equations, 0, pivots);
        load(sweeps.x, unknowns + pivots, pivots, candidates);
        load(sweeps.x, sweeps.tree.border_of(number).data(), candidates, size);
        if (kind == FrontSolve::lu) {
            for (Index p = 0; p < pivots; ++p) collect(p, front.upper.column(p), candidates, size);
            for (Index c = candidates - 1; c >= 0; --c) {
                if (c < pivots) divide_by_pivot(c);
                spread(c, front.panel.column(c), 0, std::min(c, pivots));
            }
        } else {
            for (Index p = pivots - 1; p >= 0; --p) collect(p, front.panel.column(p) + p + 1, p + 1, size);
        }
        store(sweeps.x, unknowns, 0, pivots);
    }
};

// A small front is over before the processor sees what to fetch.
template <class T>
void fetch_early(const T* data, std::size_t count) {
    constexpr std::size_t cache_line = 64, most_bytes = 8192;
    for (std::size_t at = 0; at < std::min(count * sizeof(T), most_bytes); at += cache_line)
        __builtin_prefetch(reinterpret_cast<const char*>(data) + at, 0, 2);
}

template <class T>
[[gnu::flatten]] KRYLITH_VECTORISED void sweep_fronts(const FrontSweeps<T>& sweeps,
                                                      std::span<const Index> list, int thread,
                                                      bool is_forward) {
    const cpu::DenseView<T> v =
        sweeps.work.block(0, thread * sweeps.b.columns, sweeps.work.rows, sweeps.b.columns);
    for (std::size_t k = 0; k < list.size(); ++k) {
        const auto front_at = [&](std::size_t turn) {
            return list[is_forward ? turn : list.size() - 1 - turn];
        };
        if (k + 2 < list.size()) fetch_early(&sweeps.fronts[front_at(k + 2)], 1);
        if (k + 1 < list.size()) {
            const FrontalMatrix<T>& next = sweeps.fronts[front_at(k + 1)];
            const bool takes_upper = sweeps.kind == (is_forward ? FrontSolve::lu_transposed : FrontSolve::lu);
            const cpu::DenseView<T>& part = takes_upper ? next.upper : next.panel;
            fetch_early(part.data, std::size_t(part.rows) * part.columns);
            fetch_early(next.rows, next.candidates());
        }
        const FrontSubstitution<T> steps{sweeps, front_at(k), v};
        is_forward ? steps.forward() : steps.backward();
    }
}

}  // namespace

template <class T>
void FrontSweeps<T>::run(int threads) const {
    const auto sweep = [&](const std::vector<std::vector<Index>>& stage, bool is_forward) {
        cpu::run_tasks(threads, static_cast<int>(stage.size()),
                       [&](int task, int thread) { sweep_fronts(*this, stage[task], thread, is_forward); });
    };
    for (const auto& stage : schedule.stages) sweep(stage, true);
    for (std::size_t k = schedule.stages.size(); k-- > 0;) sweep(schedule.stages[k], false);
}

template struct FrontSweeps<double>;
template struct FrontSweeps<Complex>;

}  // namespace krylith

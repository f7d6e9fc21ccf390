#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/cpu/tasks.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"

namespace krylith {

// Adds up a front, which starts as zeros.
template <class T>
class FrontAssembly {
public:
    FrontAssembly(const FrontalMatrix<T>& front, bool is_symmetric, int threads)
        : front_(front), is_symmetric_(is_symmetric), threads_(threads) {
        for (const cpu::DenseView<T>& part : {front.panel, front.upper, front.schur})
            for_columns(part, [&](Index j) {
                std::fill(part.column(j) + (is_symmetric ? j : 0), part.column(j) + part.rows, T{});
            });
    }

    T& at(Index i, Index j) const {
        if (is_symmetric_ && i < j) std::swap(i, j);
        const Index first = front_.candidates();
        return j < first   ? front_.panel(i, j)
               : i < first ? front_.upper(j - first, i)
                           : front_.schur(i - first, j - first);
    }

    // The "extend-add". `places` are of the child's border, and what it delayed goes from `first_delayed` on.
    void add_child(const FrontalMatrix<T>& child, std::span<const Index> places, Index first_delayed) const {
        const Index candidates = front_.candidates(), border = child.border();
        const Index* place = places.data();
        const auto among_candidates =
            static_cast<Index>(std::ranges::lower_bound(places, candidates) - places.begin());
        for_columns(child.schur, [&](Index j) {
            const T* from = child.schur.column(j);
            Index i = is_symmetric_ ? j : 0;
            if (j < among_candidates) {
                T* to = front_.panel.column(place[j]);
                for (; i < border; ++i) to[place[i]] += from[i];
                return;
            }
            for (; i < among_candidates; ++i) front_.upper(place[j] - candidates, place[i]) += from[i];
            T* to = front_.schur.column(place[j] - candidates);
            for (; i < border; ++i) to[place[i] - candidates] += from[i];
        });

        const auto place_of = [&](Index k) {
            return k < child.candidates() ? first_delayed + k - child.pivots : place[k - child.candidates()];
        };
        for (Index j = child.pivots; j < child.candidates(); ++j) {
            front_.rows[place_of(j)] = child.rows[j];
            front_.columns[place_of(j)] = child.columns[j];
            for (Index i = is_symmetric_ ? j : child.pivots; i < child.size(); ++i)
                at(place_of(i), place_of(j)) += child.panel(i, j);
            for (Index i = 0; i < border && !is_symmetric_; ++i)
                at(place_of(j), place[i]) += child.upper(i, j);
        }
    }

private:
    template <class Work>
    void for_columns(const cpu::DenseView<T>& A, const Work& work) const {
        constexpr Index at_once = 32;
        cpu::run_tasks(1.0 * A.rows * A.columns < 5e4 ? 1 : threads_, divide_up(A.columns, at_once),
                       [&](int task, int) {
                           for (Index j = task * at_once; j < std::min(A.columns, (task + 1) * at_once); ++j)
                               work(j);
                       });
    }

    const FrontalMatrix<T>& front_;
    bool is_symmetric_;
    int threads_;
};

}  // namespace krylith

#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "kernels/cpu/tasks.hpp"
#include "kernels/cpu/threads.hpp"
#include "kernels/cpu/vectorised.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"

namespace krylith {

// Adds up a front, which starts as zeros.
template <class T>
class FrontAssembly {
public:
    FrontAssembly(const FrontalMatrix<T>& front, bool is_symmetric, int threads)
        : front_(front), is_symmetric_(is_symmetric), threads_(threads) {
        for (const cpu::DenseView<T>& part : {front.panel, front.upper, front.schur})
            for_columns(part, [&](Index first, Index last) {
                if (!is_symmetric) return std::fill(part.column(first), part.column(last), T{});
                for (Index j = first; j < last; ++j) std::fill(part.column(j) + j, part.column(j + 1), T{});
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
    void add_child(const FrontalMatrix<T>& child, std::span<const Index> places, Index first_delayed,
                   std::vector<Index>& runs) const {
        const Index border = child.border();
        const Index* place = places.data();
        runs.clear();
        for (Index i = 0; i < border; ++i)
            if (i == 0 || place[i] != place[i - 1] + 1 || place[i] == front_.candidates()) runs.push_back(i);
        runs.push_back(border);
        for_columns(child.schur, [&](Index first, Index last) {
            cpu::vectorised([&] { add_columns(child.schur, place, runs, first, last); });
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
    // Each run of rows goes to consecutive places, all among the candidates or all in the border.
    void add_columns(cpu::DenseView<T> from, const Index* place, std::span<const Index> runs, Index first,
                     Index last) const {
        const Index candidates = front_.candidates();
        const auto among_candidates =
            static_cast<Index>(std::lower_bound(place, place + from.rows, candidates) - place);
        for (Index j = first; j < last; ++j) {
            const bool is_in_panel = j < among_candidates;
            const Index top = is_symmetric_ ? j
                              : is_in_panel ? 0
                                            : among_candidates,
                        shift = is_in_panel ? 0 : candidates;
            T* const column =
                is_in_panel ? front_.panel.column(place[j]) : front_.schur.column(place[j] - candidates);
            const T* __restrict const added = from.column(j);
            if (std::ssize(runs) > from.rows / 8) {
                for (Index i = top; i < from.rows; ++i) column[place[i] - shift] += added[i];
                continue;
            }
            const Index* run_end = std::upper_bound(runs.data(), runs.data() + runs.size(), top);
            for (Index i = top; i < from.rows; i = *run_end++) {
                T* __restrict const to = column + (place[i] - shift);
                for (Index k = 0; k < *run_end - i; ++k) to[k] += added[i + k];
            }
        }
        for (Index i = 0; i < among_candidates && !is_symmetric_; ++i) {
            T* const to = front_.upper.column(place[i]);
            for (Index j = std::max(first, among_candidates); j < last; ++j)
                to[place[j] - candidates] += from.column(j)[i];
        }
    }

    template <class Work>
    void for_columns(const cpu::DenseView<T>& A, const Work& work) const {
        constexpr Index at_once = 32;
        cpu::run_tasks(
            1.0 * A.rows * A.columns < 5e4 ? 1 : threads_, divide_up(A.columns, at_once),
            [&](int task, int) { work(task * at_once, std::min(A.columns, (task + 1) * at_once)); });
    }

    const FrontalMatrix<T>& front_;
    bool is_symmetric_;
    int threads_;
};

}  // namespace krylith

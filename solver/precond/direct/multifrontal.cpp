#include "solver/precond/direct/multifrontal.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <utility>

#include "kernels/cpu/tasks.hpp"
#include "kernels/portable/symmetry.hpp"
#include "solver/precond/direct/front_assembly.hpp"
#include "solver/precond/direct/front_solve.hpp"
#include "solver/precond/direct/job_pool.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// What delays have added to the estimate, on all threads together.
struct Excess {
    std::atomic<double> flops = 0, bytes = 0;
    std::atomic<bool> is_abandoned = false;  // since one thread has failed
};
struct OverBudget {};

std::vector<Index> stored_zeros(const HostMatrix& A) {
    std::vector<Index> zeros;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (A.value[p] == 0 && A.column[p] != i) zeros.push_back(p);
    return zeros;
}

HostMatrix pattern_without(const HostMatrix& A, std::span<const Index> dropped) {
    HostMatrix pattern{A.row_start, {}, {}};
    pattern.column.reserve(A.entries() - dropped.size());
    Index next = 0;
    for (const Index p : dropped)
        pattern.column.insert(pattern.column.end(), A.column.begin() + std::exchange(next, p + 1),
                              A.column.begin() + p);
    pattern.column.insert(pattern.column.end(), A.column.begin() + next, A.column.end());
    Index before = 0;
    for (Index& start : pattern.row_start) {
        while (before < std::ssize(dropped) && dropped[before] < start) ++before;
        start -= before;
    }
    return pattern;
}

}  // namespace

// One thread's workspace.
template <class T>
class Multifrontal<T>::Worker {
public:
    Worker(Multifrontal& factors, PivotRule rule, double shift, Excess& excess)
        : factors_(factors), tree_(factors.tree_), rule_(rule), shift_(shift), excess_(excess) {}

    fronts::Summary run(int number, FrontArena& handed_on, int threads) {
        const FrontSchedule::Job& job = factors_.schedule_.jobs[number];
        if (place_.empty()) {
            place_.resize(tree_.order.size());
            for (const int side : {0, 1}) stacks_[side] = factors_.arena_for(job.stack_peak[side]);
        }
        FrontArena& storage = factors_.storage_[number];
        storage.take_back({});
        fronts::Summary spent;
        try {
            for (const Index front : job.fronts)
                if (!excess_.is_abandoned) factorise(front, storage, handed_on, threads, spent);
        } catch (...) {
            excess_.is_abandoned = true;
            throw;
        }
        return spent;
    }

private:
    void factorise(Index number, FrontArena& storage, FrontArena& handed_on, int threads,
                   fronts::Summary& spent) {
        const FrontSchedule& schedule = factors_.schedule_;
        const bool is_symmetric = factors_.is_symmetric_;
        const int side = schedule.is_at_odd_depth[number] ? 1 : 0;
        Index candidates = tree_.pivots_of(number);
        for (const Index child : schedule.children_of(number))
            candidates += factors_.fronts_[child].delayed();
        hold_to_budget(number, candidates);

        const bool is_stacked = !schedule.is_handed_on(tree_, number);
        if (is_stacked) marks_[side].push_back(stacks_[side].mark());
        FrontalMatrix<T>& front = factors_.fronts_[number] =
            allocated(candidates, tree_.border_size(number), storage, is_stacked ? stacks_[side] : handed_on);
        assemble(number, front, threads);
        for (const Index child : schedule.children_of(number)) {
            if (schedule.is_handed_on(tree_, child)) continue;
            stacks_[1 - side].take_back(marks_[1 - side].back());
            marks_[1 - side].pop_back();
        }

        PivotRecord record;
        if (is_symmetric) {
            const FrontArena::Mark mark = stacks_[1 - side].mark();
            auto* workspace = stacks_[1 - side].template take<T>(std::size_t(front.size()) * candidates);
            record = eliminate_ldlt(front, workspace, rule_, threads);
            stacks_[1 - side].take_back(mark);
        } else {
            record = eliminate_lu(front, rule_, threads);
        }
        if (tree_.parent[number] < 0) {
            marks_[side].pop_back();
            if (front.delayed() > 0) record.largest = INFINITY;  // nothing is left to wait for
        }
        spent.merge(fronts::Summary::of_front(front.size(), front.pivots, is_symmetric));
        spent.merge({0, 0, front.delayed(), record.zeros, record.negatives, magnitude(record.largest)});
        interruption_point(1.0 * front.size() * front.size());
    }

    void hold_to_budget(Index number, double candidates) const {
        const double planned = tree_.pivots_of(number), border = tree_.border_size(number);
        if (candidates == planned) return;
        const bool is_symmetric = factors_.is_symmetric_;
        const auto stored = [&](double count) { return count * (count + (is_symmetric ? 1 : 2) * border); };
        const double bytes = excess_.bytes += sizeof(T) * (stored(candidates) - stored(planned));
        const double flops = excess_.flops += fronts::elimination_flops(candidates, border, is_symmetric) -
                                              fronts::elimination_flops(planned, border, is_symmetric);
        const LuCost &estimate = factors_.estimate_, &most = factors_.budget_;
        const double workspace =
            is_symmetric ? 3 * sizeof(T) * stored(candidates) : 0;  // with its arena's slack
        if (estimate.bytes + bytes + workspace > most.bytes || estimate.flops + flops > most.flops)
            throw OverBudget{};
    }

    FrontalMatrix<T> allocated(Index candidates, Index border, FrontArena& storage,
                               FrontArena& for_schur) const {
        const auto matrix = [](FrontArena& arena, Index rows, Index columns) {
            return cpu::DenseView<T>{arena.template take<T>(std::size_t(rows) * columns), rows, columns,
                                     rows};
        };
        FrontalMatrix<T> front{.panel = matrix(storage, candidates + border, candidates),
                               .schur = matrix(for_schur, border, border)};
        front.rows = front.columns = storage.take<Index>(candidates);
        if (factors_.is_symmetric_) {
            front.inverse_pivots = matrix(storage, candidates, 2);
        } else {
            front.upper = matrix(storage, border, candidates);
            front.columns = storage.take<Index>(candidates);
        }
        return front;
    }

    // The front's own unknowns come first, then those that its children delayed, and then its border.
    void assemble(Index number, FrontalMatrix<T>& front, int threads) {
        const Index first = tree_.first_pivot[number], own = tree_.pivots_of(number);
        for (Index k = 0; k < own; ++k) place_[front.rows[k] = front.columns[k] = first + k] = k;
        Index next = front.candidates();
        for (const Index unknown : tree_.border_of(number)) place_[unknown] = next++;

        FrontAssembly<T> assembly(front, factors_.is_symmetric_, threads);
        const HostMatrix& A = factors_.A_;
        const T* value = view_of(A).values<T>();
        for (Index k = 0; k < own; ++k) {
            // The rest of the row went to earlier fronts, or is there as its mirror image.
            const Index row = tree_.order[first + k], least = factors_.is_symmetric_ ? first + k : first;
            for (Index p = A.row_start[row]; p < A.row_start[row + 1]; ++p)
                if (A.column[p] >= least && value[p] != 0) assembly.at(k, place_[A.column[p]]) = value[p];
        }
        for (Index e = factors_.entry_start_[number]; e < factors_.entry_start_[number + 1]; ++e) {
            const auto [row, p] = factors_.entries_[e];
            front.panel(place_[row], A.column[p] - first) = value[p];
        }
        for (Index k = 0; k < own && shift_ != 0; ++k)
            front.panel(k, k) += std::copysign(shift_, real_part(front.panel(k, k)));
        next = own;
        for (const Index child : factors_.schedule_.children_of(number)) {
            const FrontalMatrix<T>& from = factors_.fronts_[child];
            const std::span<const Index> border = tree_.border_of(child);
            Index* const places = factors_.place_in_parent_.data() + tree_.border_start[child];
            std::ranges::transform(border, places, [&](Index unknown) { return place_[unknown]; });
            assembly.add_child(from, {places, border.size()}, next, runs_);
            next += from.delayed();
        }
    }

    Multifrontal& factors_;
    const AssemblyTree& tree_;
    PivotRule rule_;
    double shift_;
    Excess& excess_;
    std::vector<Index> place_;  // in the front in hand
    std::vector<Index> runs_;
    std::array<FrontArena, 2> stacks_;
    std::array<std::vector<FrontArena::Mark>, 2> marks_;
};

template <class T>
Multifrontal<T>::Multifrontal(HostMatrix A, int threads, bool is_symmetric, std::span<const Index> partners)
    : FrontFactors(A.rows(), is_symmetric),
      A_(std::move(A)),
      threads_(threads),
      dropped_zeros_(stored_zeros(A_)),
      tree_(dropped_zeros_.empty() ? analyse_fronts(A_, threads, partners)
                                   : analyse_fronts(pattern_without(A_, dropped_zeros_), threads, partners)),
      schedule_(tree_, threads, is_symmetric) {
    const double rows = A_.rows();
    estimate_ = {0, sizeof(T) * schedule_.workspace + (16.0 * parts_of<T> + sizeof(Entry)) * A_.entries() +
                        (40 + 4.0 * threads) * rows + 16.0 * static_cast<double>(tree_.border_start.back()) +
                        250.0 * tree_.fronts()};
    for (const FrontSchedule::Job& job : schedule_.jobs) estimate_.bytes += sizeof(T) * job.stored;
    for (Index front = 0; front < tree_.fronts(); ++front)
        estimate_.flops += tree_.flops_of(front) / (is_symmetric ? 2 : 1);
}

// Threads contend for small pages. One thread gains little from huge ones, and loses much in a virtual
// machine that hands them back to its host whenever they are free.
template <class T>
FrontArena Multifrontal<T>::arena_for(double values) const {
    return FrontArena(static_cast<std::size_t>(sizeof(T) * values), threads_ > 1);
}

// An entry goes to the front that eliminates its row or its column, whichever comes first. A front finds the
// former in A's rows, so only the latter are listed, and none of a symmetric matrix.
template <class T>
void Multifrontal<T>::sort_entries_by_front() {
    const Index n = A_.rows();
    std::vector<Index> renumbered(n), front_at(n);
    for (Index front = 0; front < tree_.fronts(); ++front)
        for (Index k = tree_.first_pivot[front]; k < tree_.first_pivot[front + 1]; ++k) {
            renumbered[tree_.order[k]] = k;
            front_at[k] = front;
        }
    JobPool pool(threads_);
    const int parts = pool.parts_for(A_.entries());
    pool.share_range(A_.entries(), parts, [&](Index first, Index last) {
        for (Index p = first; p < last; ++p) A_.column[p] = renumbered[A_.column[p]];
    });
    entry_start_.assign(tree_.fronts() + std::size_t{1}, 0);
    if (is_symmetric_) return;

    std::vector<std::vector<Index>> next(parts);  // first the counts
    const auto for_entries = [&](const auto& visit) {
        pool.share(parts, [&](std::int64_t part) {
            next[part].resize(tree_.fronts());
            for (auto i = static_cast<Index>(n * part / parts); i < n * (part + 1) / parts; ++i) {
                const Index row = renumbered[i], first = tree_.first_pivot[front_at[row]];
                for (Index p = A_.row_start[i], end = A_.row_start[i + 1]; p < end; ++p)
                    if (A_.column[p] < first && A_.value[p] != 0)
                        visit(next[part][front_at[A_.column[p]]]++, Entry{row, p});
                interruption_point(A_.row_start[i + 1] - A_.row_start[i]);
            }
        });
    };
    for_entries([](Index, Entry) {});
    for (Index front = 0, listed = 0; front < tree_.fronts(); entry_start_[++front] = listed)
        for (std::vector<Index>& of_part : next) {
            const Index count = std::exchange(of_part[front], listed);
            listed += count;
        }
    entries_.resize(entry_start_.back());
    for_entries([&](Index place, Entry entry) { entries_[place] = entry; });
}

template <class T>
std::optional<fronts::Summary> Multifrontal<T>::factorise_once(PivotRule rule, double shift, double) {
    const auto top = static_cast<int>(schedule_.jobs.size()) - 1;
    Excess excess;
    std::vector<fronts::Summary> spent(top + 1);
    std::vector<FrontArena> handed_on;
    handed_on.reserve(top + 1);
    for (const FrontSchedule::Job& job : schedule_.jobs) handed_on.push_back(arena_for(job.handed_on));
    try {
        std::vector<Worker> workers;
        workers.reserve(threads_);
        for (int thread = 0; thread < threads_; ++thread) workers.emplace_back(*this, rule, shift, excess);
        cpu::run_tasks(threads_, top, [&](int job, int thread) {
            spent[job] = workers[thread].run(job, handed_on[job], 1);
        });
        workers.clear();
        spent[top] = Worker(*this, rule, shift, excess).run(top, handed_on[top], threads_);
    } catch (const OverBudget&) {
        return std::nullopt;
    }
    fronts::Summary total;
    for (const fronts::Summary& part : spent) total.merge(part);
    largest_front_ = 0;
    for (const FrontalMatrix<T>& front : fronts_) largest_front_ = std::max(largest_front_, front.size());
    make_room(room_);
    return total;
}

template <class T>
void Multifrontal<T>::finish_analysis() {
    list_borders(threads_, tree_);
    sort_entries_by_front();
    place_in_parent_.resize(tree_.border.size());
    fronts_.resize(tree_.fronts());
    for (const FrontSchedule::Job& job : schedule_.jobs)
        storage_.push_back(arena_for(job.stored + 32.0 * static_cast<double>(job.fronts.size())));
}

template <class T>
bool Multifrontal<T>::refactorise(const Device& device, WholeView A) {
    if (is_symmetric_ && !symmetry_of(device, A, A.complex_value).of_values) return false;
    copy(device, std::span(A.value, A.entries), A_.value);
    if (parts_of<T> == 2) copy(device, std::span(A.complex_value, A.entries), A_.complex_value);
    device.wait();
    return std::ranges::all_of(dropped_zeros_, [&](Index p) { return A_.value[p] == 0; }) &&
           factorise_again();
}

template <class T>
void Multifrontal<T>::make_room(int count) {
    solve_space_.resize(std::max(room_, count) * (2 * tree_.order.size() + tree_.border.size() +
                                                  std::size_t(largest_front_) * threads_));
    room_ = std::max(room_, count);
}

template <class T>
void Multifrontal<T>::solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) {
    const auto rows = static_cast<Index>(tree_.order.size());
    const cpu::DenseView<T> given{solve_space_.data(), rows, b.count(), rows};
    const cpu::DenseView<T> solved{given.column(b.count()), rows, b.count(), rows};
    T* const passed_on = solved.column(b.count());
    const cpu::DenseView<T> in_fronts{passed_on + tree_.border.size() * b.count(), largest_front_,
                                      b.count() * threads_, largest_front_};
    for (int k = 0; k < b.count(); ++k)
        for (Index i = 0; i < rows; ++i) given(i, k) = read_value<T>(b.data(k), tree_.order[i]);
    const FrontSolve kind = is_symmetric_ ? FrontSolve::ldlt
                            : transposed  ? FrontSolve::lu_transposed
                                          : FrontSolve::lu;
    FrontSweeps<T>{tree_, schedule_, fronts_, place_in_parent_, kind, given, solved, in_fronts, passed_on}
        .run(threads_);
    for (int k = 0; k < b.count(); ++k)
        for (Index i = 0; i < rows; ++i) write_value(x.data(k), tree_.order[i], solved(i, k));
}

template class Multifrontal<double>;
template class Multifrontal<Complex>;

}  // namespace krylith

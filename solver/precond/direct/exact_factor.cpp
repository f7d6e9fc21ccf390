#include "solver/precond/direct/exact_factor.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>

#include <klu.h>

#include "kernels/cpu/threads.hpp"
#include "solver/prepare/graph.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr Index added = -1;
constexpr double bytes_per_entry = sizeof(double) + sizeof(Index);

// Calls visit(column, place in A) for row i's nonzeros and its diagonal. Stored zeros would hide block
// triangular form, and with a whole diagonal the analysis keeps the caller's matching.
template <class Visit>
void for_nonzeros_and_diagonal(const HostMatrix& A, Index i, const Visit& visit) {
    Index p = A.row_start[i];
    const Index end = A.row_start[i + 1];
    for (; p < end && A.column[p] < i; ++p)
        if (A.value[p] != 0) visit(A.column[p], p);
    visit(i, p < end && A.column[p] == i ? p++ : added);
    for (; p < end; ++p)
        if (A.value[p] != 0) visit(A.column[p], p);
}

// GCC would export the versions of a member function from the library.
template <class Work>
[[gnu::flatten]] KRYLITH_VECTORISED void vectorised(const Work& work) {
    work();
}

struct Analysis {
    std::vector<Index> row_order, column_order, block_start;
    double entries = 0, flops = 0;
};

// KLU reads rows as columns, so its upper block triangular form of A^T is a lower one of A. Its 32-bit
// analysis overflows in counting the fill.
Analysis order_blocks(std::vector<SuiteSparse_long>& row_start, std::vector<SuiteSparse_long>& column) {
    klu_l_common common{};
    klu_l_defaults(&common);
    const auto release = [&](klu_l_symbolic* found) { klu_l_free_symbolic(&found, &common); };
    const SuiteSparse_long n = std::ssize(row_start) - 1;
    const std::unique_ptr<klu_l_symbolic, decltype(release)> found(
        klu_l_analyze(n, row_start.data(), column.data(), &common), release);
    if (common.status == KLU_INVALID) throw std::logic_error("KLU was given a malformed matrix");
    if (!found) throw std::bad_alloc();
    return {{found->Q, found->Q + n},
            {found->P, found->P + n},
            {found->R, found->R + found->nblocks + 1},
            found->lnz + found->unz + static_cast<double>(found->nzoff - n),
            found->est_flops};
}

}  // namespace

ExactFactor::ExactFactor(const HostMatrix& A) : b_(A.rows()), x_(A.rows()) {
    if (A.rows() == 0) return;
    if (GlobalIndex{A.entries()} + A.rows() > most_per_rank) throw std::bad_alloc();
    analyse(A);
    split(A);
    take_values(A);
}

void ExactFactor::analyse(const HostMatrix& A) {
    struct Task {
        std::vector<SuiteSparse_long> row_start{0}, column;
        Analysis found;
    };
    const auto task = std::make_shared<Task>();
    task->column.reserve(A.entries());
    for (Index i = 0; i < A.rows(); ++i) {
        for_nonzeros_and_diagonal(A, i, [&](Index j, Index) { task->column.push_back(j); });
        task->row_start.push_back(std::ssize(task->column));
    }
    run_library_call(A.entries(), [task] { task->found = order_blocks(task->row_start, task->column); });
    row_order_ = std::move(task->found.row_order);
    column_order_ = std::move(task->found.column_order);
    block_start_ = std::move(task->found.block_start);
    estimated_entries_ = task->found.entries;
    estimated_flops_ = task->found.flops;
}

void ExactFactor::split(const HostMatrix& A) {
    std::vector<Index> new_column(A.rows());
    for (Index j = 0; j < A.rows(); ++j) new_column[column_order_[j]] = j;
    blocks_.column.reserve(A.entries());
    block_sources_.reserve(A.entries());
    for (std::size_t block = 0; block + 1 < block_start_.size(); ++block)
        for (Index i = block_start_[block]; i < block_start_[block + 1]; ++i) {
            for_nonzeros_and_diagonal(A, row_order_[i], [&](Index j, Index source) {
                const bool inside = new_column[j] >= block_start_[block];
                (inside ? blocks_ : coupling_).column.push_back(new_column[j]);
                (inside ? block_sources_ : coupling_sources_).push_back(source);
            });
            blocks_.row_start.push_back(static_cast<Index>(blocks_.column.size()));
            coupling_.row_start.push_back(static_cast<Index>(coupling_.column.size()));
        }
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (A.value[p] == 0 && A.column[p] != i) dropped_zeros_.push_back(p);
}

void ExactFactor::take_values(const HostMatrix& A) {
    const auto take = [&](const std::vector<Index>& sources, std::vector<double>& values) {
        values.resize(sources.size());
        std::ranges::transform(sources, values.begin(), [&](Index p) { return p == added ? 0 : A.value[p]; });
    };
    take(block_sources_, blocks_.value);
    take(coupling_sources_, coupling_.value);
}

double ExactFactor::bytes_for(double factor_entries, double matrix_entries, double rows) {
    constexpr double per_row = 120;  // orders, pivots, where the rows lie, and workspace
    return bytes_per_entry * factor_entries + (bytes_per_entry + sizeof(Index)) * matrix_entries +
           per_row * rows;
}

LuCost ExactFactor::estimate() const {
    return {estimated_flops_,
            bytes_for(estimated_entries_, 1.0 * blocks_.entries() + coupling_.entries(), blocks_.rows())};
}

// Pivoting within rows lets the entries of some matrices grow exponentially, even when it takes the largest.
// Pivoting within columns, which is to factorise the transpose, fails on other ones.
LuOutcome ExactFactor::factorise_stably() {
    struct Way {
        bool of_transpose;
        double pivot_tolerance, most_growth;
    };
    const double noise = std::numeric_limits<double>::epsilon() * blocks_.rows();
    LuOutcome outcome = LuOutcome::unstable;
    for (const Way& way : {Way{false, 1e-3, 1e10}, Way{true, 1, 1e10}, Way{false, 1, 1e15}}) {
        of_transpose_ = way.of_transpose;
        const SparseLu::Settings settings{way.pivot_tolerance, way.most_growth, noise, was_singular_,
                                          budget_};
        outcome =
            of_transpose_ ? lu_.factorise(transposed(blocks_), settings) : lu_.factorise(blocks_, settings);
        if (outcome != LuOutcome::unstable) break;
    }
    return outcome;
}

LuOutcome ExactFactor::factorise(const LuCost& most) {
    budget_ = {estimated_entries_ + (most.bytes - estimate().bytes) / bytes_per_entry - coupling_.entries(),
               most.flops};
    if (const LuOutcome outcome = factorise_stably(); outcome != LuOutcome::zero_pivot) return outcome;
    was_singular_ = true;
    for (Index i = 0; i < blocks_.rows(); ++i)
        for (Index p = blocks_.row_start[i]; p < blocks_.row_start[i + 1]; ++p)
            if (blocks_.column[p] == i) blocks_.value[p] += std::copysign(singular_shift, blocks_.value[p]);
    return factorise_stably();
}

bool ExactFactor::refactorise(const HostMatrix& A) {
    if (was_singular_ || std::ranges::any_of(dropped_zeros_, [&](Index p) { return A.value[p] != 0; }))
        return false;
    take_values(A);
    has_new_pivots_ = !(of_transpose_ ? lu_.refactorise(transposed(blocks_)) : lu_.refactorise(blocks_));
    return !has_new_pivots_ || factorise_stably() == LuOutcome::factorised;
}

// b is in the order of the rows and x in that of the columns; if transposed, the other way round.
template <class Value>
void ExactFactor::substitute(bool transposed, Value* b, Value* x) const {
    struct Row {
        const Index* column;
        const double* value;
        Index length;
    };
    const auto coupling = [&](Index i) {
        const Index p = coupling_.row_start[i];
        return Row{coupling_.column.data() + p, coupling_.value.data() + p, coupling_.row_start[i + 1] - p};
    };
    const auto solve_block = [&](Index begin, Index end) {
        if (of_transpose_ != transposed)
            lu_.solve_transposed(begin, end, b, x);
        else
            lu_.solve(begin, end, b, x);
    };
    if (transposed) {
        for (std::size_t block = block_start_.size() - 1; block > 0; --block) {
            const Index begin = block_start_[block - 1], end = block_start_[block];
            solve_block(begin, end);
            for (Index i = begin; i < end; ++i) subtract(coupling(i), x[i], b);
        }
    } else {
        for (std::size_t block = 0; block + 1 < block_start_.size(); ++block) {
            const Index begin = block_start_[block], end = block_start_[block + 1];
            for (Index i = begin; i < end; ++i) b[i] = less_dot(b[i], coupling(i), x);
            solve_block(begin, end);
        }
    }
}

// Spare lanes repeat the last vector, so that no loop depends on their count.
void ExactFactor::solve_several(const MultiVector<const double>& b, const MultiVector<double>& x,
                                bool transposed) {
    static_assert(most_vectors == 8);
    std::array<const double*, most_vectors> from{};
    std::array<double*, most_vectors> to{};
    for (int k = 0; k < most_vectors; ++k) {
        from[k] = b.data(std::min(k, b.count() - 1));
        to[k] = x.data(std::min(k, b.count() - 1));
    }
    // The vectors are walked in order, since a jump costs a cache line in each, and only one in the lanes.
    const std::size_t rows = x_.size();
    Lanes *given = lanes_.data(), *solved = given + rows;
    const Index *given_place = row_place_.data(), *solved_place = column_place_.data();
    if (transposed) std::swap(given_place, solved_place);
    for (std::size_t i = 0; i < rows; ++i)
        given[given_place[i]] = Lanes{{from[0][i], from[1][i], from[2][i], from[3][i]},
                                      {from[4][i], from[5][i], from[6][i], from[7][i]}};
    substitute(transposed, given, solved);
    for (std::size_t i = 0; i < rows; ++i) {
        const Lanes& row = solved[solved_place[i]];
        for (int k = 0; k < 4; ++k) {
            to[k][i] = row.low[k];
            to[k + 4][i] = row.high[k];
        }
    }
}

void ExactFactor::make_room(int count) {
    if (count <= 1 || !lanes_.empty()) return;
    row_place_.resize(x_.size());
    column_place_.resize(x_.size());
    for (Index i = 0; i < std::ssize(x_); ++i)
        row_place_[row_order_[i]] = column_place_[column_order_[i]] = i;
    lanes_.resize(2 * x_.size());
}

void ExactFactor::solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) {
    if (b.count() > 1) vectorised([&] { solve_several(b, x, transposed); });
    if (b.count() != 1) return;
    const std::vector<Index>&given_order = transposed ? column_order_ : row_order_,
          &solved_order = transposed ? row_order_ : column_order_;
    for (std::size_t i = 0; i < b_.size(); ++i) b_[i] = b.data(0)[given_order[i]];
    substitute(transposed, b_.data(), x_.data());
    for (std::size_t i = 0; i < x_.size(); ++i) x.data(0)[solved_order[i]] = x_[i];
}

}  // namespace krylith

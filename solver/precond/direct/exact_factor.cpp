#include "solver/precond/direct/exact_factor.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/cpu/vectorised.hpp"
#include "solver/prepare/transversal.hpp"

namespace krylith {
namespace {

template <class T>
constexpr double bytes_per_entry = sizeof(T) + sizeof(Index);

// Waking threads takes longer than a small matrix does.
int useful_threads(Index entries, int threads) { return entries < 100'000 ? 1 : threads; }

std::vector<Index> places_in(const std::vector<Index>& order) {
    std::vector<Index> place(order.size());
    for (Index k = 0; k < std::ssize(order); ++k) place[order[k]] = k;
    return place;
}

// Transposes the entries' positions as if they were values, and then looks up the complex values by them.
HostMatrix complex_transpose(WholeView A) {
    std::vector<double> numbers(A.entries);
    std::iota(numbers.begin(), numbers.end(), 0);
    HostMatrix transpose =
        transposed(CsrView<double>{A.rows, A.entries, A.row_start, A.column, numbers.data()});
    for (double& value : transpose.value)
        value = modulus(transpose.complex_value.emplace_back(A.complex_value[static_cast<Index>(value)]));
    return transpose;
}

}  // namespace

template <class T>
ExactFactor<T>::ExactFactor(HostMatrix A, int threads, bool is_matched)
    : threads_(useful_threads(A.entries(), threads)), given_(std::move(A)) {
    A_ = view_of(given_);
    analyse(is_matched);
}

template <class T>
ExactFactor<T>::ExactFactor(const Device& device, WholeView A, bool is_matched)
    : threads_(useful_threads(A.entries, device.threads())) {
    bring_to_host(device, A);
    analyse(is_matched);
}

template <class T>
void ExactFactor<T>::analyse(bool is_matched) {
    std::vector<Index> row_of_column = is_matched ? std::vector<Index>(A_.rows) : find_transversal(A_);
    if (std::ssize(row_of_column) != A_.rows) return;
    if (is_matched) std::iota(row_of_column.begin(), row_of_column.end(), 0);
    order_ = order_in_blocks(A_, std::move(row_of_column), threads_);
    column_place_ = places_in(order_.columns);
    list_coupling();
    take_coupling();
    b_.resize(A_.rows);
    x_.resize(A_.rows);
}

// The pattern comes only once.
template <class T>
void ExactFactor<T>::bring_to_host(const Device& device, WholeView A) {
    A_ = A;
    if (!device.is_gpu()) return;
    if (from_gpu_.row_start.empty()) {
        const Device host = Device::cpu(threads_);
        from_gpu_ = {Array<Index>(host, A.rows + std::size_t{1}), Array<Index>(host, A.entries),
                     Array<double>(host, A.entries)};
        copy(device, std::span(A.row_start, A.rows + std::size_t{1}), from_gpu_.row_start);
        copy(device, std::span(A.column, A.entries), from_gpu_.column);
    }
    copy(device, std::span(A.value, A.entries), from_gpu_.value);
    if (A.complex_value != nullptr) {
        complex_from_gpu_ = Array<Complex>(Device::cpu(threads_), A.entries);
        copy(device, std::span(A.complex_value, A.entries), complex_from_gpu_);
    }
    device.wait();
    A_ = {from_gpu_.view(), complex_from_gpu_.data()};
}

// Stored zeros would hide block triangular form, so only those on the diagonal are kept.
template <class T>
void ExactFactor<T>::list_coupling() {
    coupling_.row_start.resize(A_.rows + std::size_t{1});
    for (std::size_t block = 0; block + 1 < order_.block_start.size(); ++block) {
        const Index begin = order_.block_start[block];
        if (begin == 0 && !order_.has_zeros) continue;
        for (Index k = begin; k < order_.block_start[block + 1]; ++k) {
            const Index i = order_.rows[k], end = A_.row_start[i + 1];
            for (Index p = A_.row_start[i]; p < end; ++p) {
                if (A_.value[p] == 0) {
                    if (column_place_[A_.column[p]] != k) dropped_zeros_.push_back(p);
                } else if (begin > 0 && column_place_[A_.column[p]] < begin) {
                    coupling_.column.push_back(column_place_[A_.column[p]]);
                    coupling_sources_.push_back(p);
                }
            }
            coupling_.row_start[k + 1] = static_cast<Index>(coupling_.column.size());
        }
    }
    coupling_values_.resize(coupling_.column.size());
}

template <class T>
void ExactFactor<T>::take_coupling() {
    std::ranges::transform(coupling_sources_, coupling_values_.begin(),
                           [&](Index p) { return A_.values<T>()[p]; });
}

template <class T>
void ExactFactor<T>::place_rows() {
    if (row_place_.empty()) row_place_ = places_in(order_.rows);
}

// What is to be factorised. If that is the transpose, it is made in the argument.
template <class T>
DiagonalBlocks ExactFactor<T>::blocks(HostMatrix& transpose) {
    if (!of_transpose_) return {A_, order_.rows, column_place_, order_.block_start, order_.parts};
    transpose = parts_of<T> == 2 ? complex_transpose(A_) : transposed(A_);
    place_rows();
    return {view_of(transpose), order_.columns, row_place_, order_.block_start, order_.parts};
}

template <class T>
double ExactFactor<T>::bytes_for(double factor_entries, double matrix_entries, double rows) {
    constexpr double per_row = 120;  // orders, pivots, where the rows lie, and workspace
    return bytes_per_entry<T> * (factor_entries + matrix_entries) + per_row * rows;
}

template <class T>
LuCost ExactFactor<T>::estimate() const {
    return {order_.flops, bytes_for(estimated_entries(), A_.entries, A_.rows)};
}

// Pivoting within rows lets the entries of some matrices grow exponentially, even when it takes the largest.
// Pivoting within columns, which is to factorise the transpose, fails on other ones.
template <class T>
LuOutcome ExactFactor<T>::factorise_stably() {
    struct Way {
        bool of_transpose;
        double pivot_tolerance, most_growth;
    };
    const double noise = std::numeric_limits<double>::epsilon() * A_.rows;
    LuOutcome outcome = LuOutcome::unstable;
    for (const Way& way : {Way{false, 1e-3, 1e10}, Way{true, 1, 1e10}, Way{false, 1, 1e15}}) {
        of_transpose_ = way.of_transpose;
        const typename SparseLu<T>::Settings settings{way.pivot_tolerance, way.most_growth, noise,
                                                      was_singular_, budget_};
        HostMatrix transpose;
        do outcome = lu_.factorise(blocks(transpose), settings, threads_);
        while (outcome == LuOutcome::unstable && order_.join_pieces());
        if (outcome != LuOutcome::unstable) break;
    }
    return outcome;
}

template <class T>
LuOutcome ExactFactor<T>::factorise(const LuCost& most) {
    budget_ = {order_.entries + (most.bytes - estimate().bytes) / bytes_per_entry<T>, most.flops};
    LuOutcome outcome = factorise_stably();
    was_singular_ = outcome == LuOutcome::zero_pivot;
    if (was_singular_) outcome = factorise_stably();
    given_ = {};
    return outcome;
}

template <class T>
bool ExactFactor<T>::refactorise(const Device& device, WholeView A) {
    if (was_singular_) return false;
    bring_to_host(device, A);
    if (std::ranges::any_of(dropped_zeros_, [&](Index p) { return A_.value[p] != 0; })) return false;
    take_coupling();
    HostMatrix transpose;
    has_new_pivots_ = !lu_.refactorise(blocks(transpose), threads_);
    return !has_new_pivots_ || factorise_stably() == LuOutcome::factorised;
}

// b is in the order of the rows and x in that of the columns; if transposed, the other way round.
template <class T>
template <class Value>
void ExactFactor<T>::substitute(bool transposed, Value* b, Value* x) const {
    struct Row {
        const Index* columns;
        const T* value;
        Index length;

        const Index* column() const { return columns; }
    };
    const auto coupling = [&](Index i) {
        const Index p = coupling_.row_start[i];
        return Row{coupling_.column.data() + p, coupling_values_.data() + p, coupling_.row_start[i + 1] - p};
    };
    const auto solve_block = [&](Index begin, Index end) {
        if (of_transpose_ != transposed)
            lu_.solve_transposed(begin, end, b, x);
        else
            lu_.solve(begin, end, b, x);
    };
    if (transposed) {
        for (std::size_t block = order_.block_start.size() - 1; block > 0; --block) {
            const Index begin = order_.block_start[block - 1], end = order_.block_start[block];
            solve_block(begin, end);
            for (Index i = begin; i < end; ++i) subtract(coupling(i), x[i], b);
        }
    } else {
        for (std::size_t block = 0; block + 1 < order_.block_start.size(); ++block) {
            const Index begin = order_.block_start[block], end = order_.block_start[block + 1];
            for (Index i = begin; i < end; ++i) b[i] = less_dot(b[i], coupling(i), x);
            solve_block(begin, end);
        }
    }
}

// Spare lanes repeat the last vector, so that no loop depends on their count.
template <class T>
void ExactFactor<T>::solve_several(const MultiVector<const double>& b, const MultiVector<double>& x,
                                   bool transposed) {
    static_assert(most_vectors == 8);
    std::array<const double*, most_vectors> from{};
    std::array<double*, most_vectors> to{};
    for (int k = 0; k < most_vectors; ++k) {
        from[k] = b.data(std::min(k, b.count() - 1));
        to[k] = x.data(std::min(k, b.count() - 1));
    }
    // The permutation is applied on the interleaved side, where a random access costs one cache line and not
    // one for each vector.
    const std::size_t rows = x_.size();
    Lanes *given = lanes_.data(), *solved = given + rows;
    const Index *given_place = row_place_.data(), *solved_place = column_place_.data();
    if (transposed) std::swap(given_place, solved_place);
    for (std::size_t i = 0; i < rows; ++i)
        given[given_place[i]] = Lanes{{from[0][i], from[1][i], from[2][i], from[3][i]},
                                      {from[4][i], from[5][i], from[6][i], from[7][i]}};
    if constexpr (parts_of<T> == 1) substitute(transposed, given, solved);  // complex ones go one by one
    for (std::size_t i = 0; i < rows; ++i) {
        const Lanes& row = solved[solved_place[i]];
        for (int k = 0; k < 4; ++k) {
            to[k][i] = row.low[k];
            to[k + 4][i] = row.high[k];
        }
    }
}

template <class T>
void ExactFactor<T>::make_room(int count) {
    if (count <= 1 || parts_of<T> == 2 || !lanes_.empty()) return;
    place_rows();
    lanes_.resize(2 * x_.size());
}

template <class T>
void ExactFactor<T>::solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) {
    if constexpr (parts_of<T> == 1)
        if (b.count() > 1) return cpu::vectorised([&] { solve_several(b, x, transposed); });
    for (int k = 0; k < b.count(); ++k) solve_one(b.data(k), x.data(k), transposed);
}

template <class T>
void ExactFactor<T>::solve_one(const double* b, double* x, bool transposed) {
    const std::vector<Index>&given_order = transposed ? order_.columns : order_.rows,
          &solved_order = transposed ? order_.rows : order_.columns;
    for (std::size_t i = 0; i < b_.size(); ++i) b_[i] = read_value<T>(b, given_order[i]);
    substitute(transposed, b_.data(), x_.data());
    for (std::size_t i = 0; i < x_.size(); ++i) write_value(x, solved_order[i], x_[i]);
}

template class ExactFactor<double>;
template class ExactFactor<Complex>;

}  // namespace krylith

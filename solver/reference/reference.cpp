#include "solver/reference/reference.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/SparseCore>
#include <Eigen/SparseLU>

#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"

namespace krylith::reference {
namespace {

using Vector = Eigen::VectorXd;
using RowsView = Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, Index>>;
using Columns = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;

Eigen::Map<const Vector> view(std::span<const double> values) { return {values.data(), std::ssize(values)}; }

// A 2-norm as `fraction * 2^exponent`, which cannot overflow.
struct Norm {
    double fraction = 0;
    int exponent = 0;

    double value() const { return std::ldexp(fraction, exponent); }
    double over(const Norm& other) const {
        if (fraction == 0) return 0;
        return std::ldexp(fraction / other.fraction, exponent - other.exponent);
    }
};

Norm norm(const Communicator& comm, const Eigen::Ref<const Vector>& share) {
    if (comm.any(!share.allFinite())) return {INFINITY, 0};
    int exponent = 0;
    std::frexp(comm.max(share.size() > 0 ? share.cwiseAbs().maxCoeff() : 0), &exponent);
    const Vector scaled = share.unaryExpr([&](double value) { return std::ldexp(value, -exponent); });
    const std::vector<double> norms = comm.all_gather(scaled.size() > 0 ? scaled.stableNorm() : 0);
    return {view(norms).stableNorm(), exponent};
}

// The columns that this rank's rows use and other ranks own, in order.
std::vector<GlobalIndex> foreign_columns(const RowBlock& A) {
    std::vector<GlobalIndex> foreign;
    std::ranges::copy_if(A.column, std::back_inserter(foreign),
                         [&](GlobalIndex column) { return !A.partition.owns(column); });
    std::ranges::sort(foreign);
    foreign.erase(std::unique(foreign.begin(), foreign.end()), foreign.end());
    return foreign;
}

// The Cholesky factor of A^T A bounds L and U under any row pivoting (George and Ng, 1985). This counts
// its columns without forming A^T A, and gives up at the limits. `position` is the column ordering.
bool factors_are_affordable(const Columns& A, const Eigen::VectorXi& position) {
    const auto n = static_cast<Index>(A.cols());
    std::vector<Index> column_at(n), first_in_row(n, -1), parent(n, -1), seen_by(n, -1), count(n, 1);
    for (Index j = 0; j < n; ++j) column_at[position[j]] = j;
    double fill = 0, work = 0;
    for (Index j = 0; j < n; ++j) {
        seen_by[j] = j;
        for (Columns::InnerIterator entry(A, column_at[j]); entry; ++entry) {
            Index& first = first_in_row[entry.row()];
            if (first < 0) first = j;
            for (Index k = first; seen_by[k] != j; k = parent[k]) {
                seen_by[k] = j;
                if (parent[k] < 0) parent[k] = j;
                fill += 2;
                work += 2.0 * count[k]++;
            }
        }
        if (fill > direct_fill_limit || work > direct_work_limit) return false;
    }
    return true;
}

// A complex system as a real one of twice the size, which spares compiling Eigen's factorisation again.
RowBlock as_real_system(const Communicator& comm, const RowBlock& A) {
    RowBlock R{real_form(comm, A.partition), 2 * A.columns};
    R.row_start.reserve(R.rows() + 1);
    for (Index i = 0; i < R.rows(); ++i) {
        for (Index p = A.row_start[i / 2]; p < A.row_start[i / 2 + 1]; ++p) {
            const Complex z = A.at(p);
            R.column.insert(R.column.end(), {2 * A.column[p], 2 * A.column[p] + 1});
            R.value.insert(R.value.end(), {i % 2 == 0 ? z.re : z.im, i % 2 == 0 ? -z.im : z.re});
        }
        R.row_start.push_back(static_cast<Index>(R.column.size()));
    }
    return R;
}

// Overwrites the right-hand sides with the solutions, or returns why it cannot.
std::string solve_in_place(const RowBlock& whole, Vectors& vectors) {
    constexpr const char* singular = "the matrix is singular";
    // Besides being singular, so sparse a matrix can hang Eigen 3.4's allocation of the factors.
    if (whole.entries() < whole.rows()) return singular;
    const std::vector<Index> column(whole.column.begin(), whole.column.end());
    const Columns A = RowsView(whole.rows(), whole.rows(), whole.entries(), whole.row_start.data(),
                               column.data(), whole.value.data());
    Eigen::SparseLU<Columns> lu;
    lu.analyzePattern(A);
    if (!factors_are_affordable(A, lu.colsPermutation().indices()))
        return "its factors could take too long or too much memory";
    lu.factorize(A);
    // Eigen leaves info() unset when its first allocation fails.
    if (lu.lastErrorMessage().starts_with("UNABLE")) return "memory for its factors ran out";
    if (lu.info() != Eigen::Success) return singular;
    for (int k = 0; k < vectors.count; ++k) {
        const Vector x = lu.solve(view(vectors[k]));
        if (!x.allFinite()) return singular;
        std::ranges::copy(x, vectors[k].begin());
    }
    return {};
}

}  // namespace

double relative_difference(const Communicator& comm, std::span<const double> x,
                           std::span<const double> expected) {
    Norm difference = norm(comm, view(x) - view(expected));
    if (std::isinf(difference.fraction)) {  // halves cannot overflow, but lose the tiniest values
        difference = norm(comm, view(x) / 2 - view(expected) / 2);
        ++difference.exponent;
    }
    const Norm size = norm(comm, view(expected));
    return size.fraction == 0 ? difference.value() : difference.over(size);
}

std::vector<Residual> residuals(const Communicator& comm, const RowBlock& A, const Vectors& b,
                                const Vectors& x) {
    if (A.is_complex) return residuals(comm, as_real_system(comm, A), b, x);
    const std::vector<GlobalIndex> foreign = foreign_columns(A);
    std::vector<std::int64_t> counts(comm.size());
    for (const GlobalIndex column : foreign) ++counts[A.partition.owner(column)];
    const Parcels<GlobalIndex> asked = comm.exchange<GlobalIndex>(foreign, counts);

    // This rank's own values of x come first, and the fetched ones after them.
    const GlobalIndex first = A.partition.first(), used = A.rows() + std::ssize(foreign);
    require_fits_one_rank(used, A.columns, "columns");
    std::vector<Index> local(A.column.size());
    std::ranges::transform(A.column, local.begin(), [&](GlobalIndex column) {
        if (A.partition.owns(column)) return static_cast<Index>(column - first);
        return static_cast<Index>(A.rows() + (std::ranges::lower_bound(foreign, column) - foreign.begin()));
    });
    const RowsView rows(A.rows(), used, A.entries(), A.row_start.data(), local.data(), A.value.data());

    std::vector<Residual> found;
    std::vector<double> answers(asked.values.size());
    for (int k = 0; k < b.count; ++k) {
        std::ranges::transform(asked.values, answers.begin(), [&](GlobalIndex j) { return x[k][j - first]; });
        const std::vector<double> fetched = comm.exchange<double>(answers, asked.counts).values;
        Vector operand(used);
        operand.head(A.rows()) = view(x[k]);
        operand.tail(std::ssize(fetched)) = view(fetched);
        const Vector product = rows * operand;
        const Norm residual = norm(comm, view(b[k]) - product);
        found.push_back({residual.value(), residual.over(norm(comm, view(b[k])))});
    }
    return found;
}

DirectSolution solve_directly(const Communicator& comm, const RowBlock& A, const Vectors& b) {
    if (A.partition.total() > direct_rows_limit || comm.sum<GlobalIndex>(A.entries()) > direct_entries_limit)
        return {
            {},
            fmt::format("it takes at most {} rows and {} entries", direct_rows_limit, direct_entries_limit)};
    const Partition on_root = all_on_root(comm, A.partition.total());
    RowBlock whole = repartition(comm, A, on_root);
    if (A.is_complex) whole = as_real_system(comm, whole);
    Vectors vectors = repartition(comm, b, on_root);
    std::string why_none = comm.is_root() ? solve_in_place(whole, vectors) : "";
    comm.broadcast(why_none);
    if (!why_none.empty()) return {{}, why_none};
    return {repartition(comm, std::move(vectors), b.partition), {}};
}

}  // namespace krylith::reference

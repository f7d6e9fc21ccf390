#include "io/vectors.hpp"

#include <algorithm>
#include <limits>

#include "solver/errors.hpp"

namespace krylith::io {
namespace {

constexpr GlobalIndex values_per_entry = 100;

}  // namespace

Vectors dense_columns(const Communicator& comm, const RowBlock& A, const std::string& place,
                      GlobalIndex matrix_rows) {
    // A few sparse columns are point loads. Many are a matrix given by mistake, and would fill the memory.
    constexpr GlobalIndex few_columns = 64, small_in_any_case = 10'000'000;
    const GlobalIndex rows = A.partition.total(), entries = comm.sum<GlobalIndex>(A.entries());
    const bool too_sparse = A.columns > (rows <= matrix_rows ? few_columns : 1) &&
                            rows > (small_in_any_case + values_per_entry * entries) / A.columns;
    if (too_sparse || A.columns > std::numeric_limits<int>::max())
        throw input_error("{}: a {} by {} matrix with {} entries has too many columns to be taken as vectors",
                          place, rows, A.columns, entries);
    Vectors vectors{A.partition, static_cast<int>(A.columns),
                    std::vector<double>(A.rows() * A.columns * A.parts()), A.is_complex};
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            std::copy_n(A.value.begin() + std::ptrdiff_t{p} * A.parts(), A.parts(),
                        vectors[static_cast<int>(A.column[p])].begin() + std::ptrdiff_t{i} * A.parts());
    return vectors;
}

GlobalIndex rows_vouched_for(const Communicator& comm, const RowBlock& A) {
    return std::min(A.partition.total(), values_per_entry * comm.sum<GlobalIndex>(A.entries()));
}

Vectors fit_to_rows(const Communicator& comm, Vectors vectors, const Partition& rows, const std::string& name,
                    const std::string& advice) {
    if (vectors.partition.total() == 1 && rows.total() != 1) {  // a row, which is laid out as a column is
        vectors.partition = Partition::of_counts(comm, std::ssize(vectors.values) / vectors.parts());
        vectors.count = 1;
    }
    if (vectors.count == 0) throw input_error("{} has no columns; {}", name, advice);
    if (vectors.partition.total() != rows.total())
        throw input_error("the matrix has {} rows but {} has {} {}; {}", rows.total(), name,
                          vectors.partition.total(), vectors.count == 1 ? "values" : "rows", advice);
    return repartition(comm, std::move(vectors), rows);
}

Vectors vectors_in_role(const Communicator& comm, System system, Role role, const std::string& name,
                        GlobalIndex matrix_rows) {
    // An earlier solution is the usual initial guess.
    std::optional<Vectors>& found = role == Role::rhs                  ? system.b
                                    : role == Role::guess && system.x0 ? system.x0
                                                                       : system.x;
    if (found) return std::move(*found);
    if (system.b || (system.A.columns == system.A.partition.total() && system.A.columns != 1))
        throw input_error("{}: holds a matrix, but no {}; give a file that has one", name, name_of(role));
    return dense_columns(comm, system.A, name, matrix_rows);
}

const char* name_of(Role role) {
    return role == Role::rhs ? "right-hand side" : role == Role::guess ? "initial guess" : "solution";
}

}  // namespace krylith::io

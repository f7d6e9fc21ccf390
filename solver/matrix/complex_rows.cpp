#include "solver/matrix/complex_rows.hpp"

#include <utility>

#include "solver/errors.hpp"

namespace krylith {
namespace {

void add_imaginary_zeros(std::vector<double>& values) {
    std::vector<double> pairs(2 * values.size());
    for (std::size_t k = 0; k < values.size(); ++k) pairs[2 * k] = values[k];
    values = std::move(pairs);
}

}  // namespace

void make_complex(RowBlock& A) {
    if (!std::exchange(A.is_complex, true)) add_imaginary_zeros(A.value);
}

void make_complex(Vectors& vectors) {
    if (!std::exchange(vectors.is_complex, true)) add_imaginary_zeros(vectors.values);
}

void make_complex(System& system) {
    make_complex(system.A);
    for (std::optional<Vectors>* vectors : {&system.b, &system.x0, &system.x})
        if (*vectors) make_complex(**vectors);
}

bool is_complex(const System& system) {
    return system.A.is_complex || (system.b && system.b->is_complex) || (system.x0 && system.x0->is_complex);
}

void spread_parts(RowBlock& A) {
    require_fits_one_rank(std::ssize(A.value), std::ssize(A.value), "real and imaginary parts");
    std::vector<GlobalIndex> column(A.value.size());
    for (Index p = 0; p < std::ssize(column); ++p) column[p] = 2 * A.column[p / 2] + p % 2;
    A.column = std::move(column);
    for (Index& start : A.row_start) start *= 2;
    A.columns *= 2;
    A.is_complex = false;
}

void join_parts(RowBlock& A) {
    std::vector<GlobalIndex> column(A.value.size() / 2);
    for (std::size_t p = 0; p < column.size(); ++p) column[p] = A.column[2 * p] / 2;
    A.column = std::move(column);
    for (Index& start : A.row_start) start /= 2;
    A.columns /= 2;
    A.is_complex = true;
}

Partition real_form(const Communicator& comm, const Partition& rows) {
    std::vector<GlobalIndex> starts(rows.starts().begin(), rows.starts().end());
    for (GlobalIndex& start : starts) start *= 2;
    return {std::move(starts), comm.rank()};
}

Partition complex_form(const Communicator& comm, const Partition& rows) {
    std::vector<GlobalIndex> starts(rows.starts().begin(), rows.starts().end());
    for (GlobalIndex& start : starts) start /= 2;
    return {std::move(starts), comm.rank()};
}

RowBlock complex_form(const Communicator& comm, const RowBlock& R) {
    RowBlock A{.partition = complex_form(comm, R.partition), .columns = R.columns / 2, .is_complex = true};
    A.row_start.reserve(A.rows() + 1);
    A.column.reserve(R.entries() / 4);
    A.value.reserve(R.entries() / 2);
    for (Index i = 0; i < R.rows(); i += 2) {
        for (Index p = R.row_start[i]; p < R.row_start[i + 1]; p += 2) {
            A.column.push_back(R.column[p] / 2);
            A.value.insert(A.value.end(), {R.value[p], -R.value[p + 1]});
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

std::string value_text(Complex z, bool is_complex) {
    return is_complex ? fmt::format("{}{:+}i", z.re, z.im) : fmt::format("{}", z.re);
}

}  // namespace krylith

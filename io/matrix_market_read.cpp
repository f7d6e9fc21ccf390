#include "io/matrix_market.hpp"
#include "io/matrix_market_body.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

using Header = MatrixMarketHeader;

Vectors dense_columns(const RowBlock& A) {
    Vectors vectors{A.partition, static_cast<int>(A.columns), std::vector<double>(A.rows() * A.columns)};
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            vectors[static_cast<int>(A.column[p])][i] = A.value[p];
    return vectors;
}

System read_all(const Communicator& comm, Header header, int threads) {
    MatrixMarketBody body = read_matrix_market_body(comm, header, threads);
    if (!header.is_coordinate && header.symmetry == Header::Symmetry::skew) {
        const Partition even = Partition::even(comm, header.rows);
        for (GlobalIndex i = even.first(); i < even.end(); ++i) body.matrix.add(i, i, 0);
    }
    System system{assemble(comm, std::move(body.matrix), header.rows, header.columns, header.path, threads)};
    const auto appended = [&](Entries& entries, GlobalIndex length) {
        Vectors vectors = dense_columns(assemble(comm, std::move(entries), length, 1, header.path, threads));
        if (length != header.rows)
            throw input_error("{}: an appended solution needs a square matrix, not {} by {}",
                              header.size_line(), header.rows, header.columns);
        return repartition(comm, std::move(vectors), system.A.partition);
    };
    if (header.has_rhs) system.b = appended(body.rhs, header.rows);
    if (header.has_solution) system.x0 = appended(body.solution, header.columns);
    return system;
}

Vectors read_columns(const Communicator& comm, const Header& header, int threads) {
    // A few sparse columns are point loads. Many are a matrix given by mistake, and would fill the memory.
    constexpr GlobalIndex few_columns = 64, small_in_any_case = 10'000'000, values_per_entry = 100;
    const bool too_sparse =
        header.columns > few_columns &&
        header.rows > (small_in_any_case + values_per_entry * header.stored) / header.columns;
    if (too_sparse || header.columns > std::numeric_limits<int>::max())
        throw input_error("{}: a {} by {} matrix with {} entries has too many columns to be taken as vectors",
                          header.size_line(), header.rows, header.columns, header.stored);
    return dense_columns(read_all(comm, header, threads).A);
}

void require_plausible(const Header& header) {
    require_plausible_shape(header.size_line(), header.rows, header.columns, header.stored);
}

}  // namespace

System read_matrix_market(const Communicator& comm, const std::string& path, int threads) {
    const Header header = read_matrix_market_header(path);
    if (!header.has_banner)
        throw input_error(
            "{}:1: no banner; a matrix starts with a line such as "
            "`%%MatrixMarket matrix coordinate real general`",
            path);
    require_plausible(header);
    return read_all(comm, header, threads);
}

Contents read_matrix_market_contents(const Communicator& comm, const std::string& path, int threads) {
    const Header header = read_matrix_market_header(path);
    require_plausible(header);
    const bool dense_and_oblong = !header.is_coordinate && header.rows != header.columns;
    if ((header.is_vector || dense_and_oblong) && !header.has_appendix())
        return {.b = read_columns(comm, header, threads)};
    System system = read_all(comm, header, threads);
    return {std::move(system.A), std::move(system.b), std::move(system.x0)};
}

Vectors read_matrix_market_vectors(const Communicator& comm, const std::string& path, Role role,
                                   GlobalIndex rows, int threads) {
    const Header header = read_matrix_market_header(path);
    // The matrix vouches for its own length, however few entries a vector has.
    if (header.has_appendix() || std::max(header.rows, header.columns) > rows) require_plausible(header);
    if (!header.has_appendix()) return read_columns(comm, header, threads);
    System system = read_all(comm, header, threads);
    std::optional<Vectors>& wanted = system.b && (role == Role::rhs || !system.x0) ? system.b : system.x0;
    return std::move(wanted).value();
}

}  // namespace krylith::io

#include "io/matrix_market/body.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

using Header = MatrixMarketHeader;

System read_all(const Communicator& comm, Header header, int threads) {
    MatrixMarketBody body = read_matrix_market_body(comm, header, threads);
    if (header.is_coordinate && header.symmetry != Symmetry::general)
        require_one_of_each_pair(comm, body.matrix, header.rows, header.input.name);
    if (!header.is_coordinate && header.symmetry == Symmetry::skew) {
        const Partition even = Partition::even(comm, header.rows);
        for (GlobalIndex i = even.first(); i < even.end(); ++i) body.matrix.add_value(i, i, 0);
    }
    System system{
        assemble(comm, std::move(body.matrix), header.rows, header.columns, header.input.name, threads)};
    const auto appended = [&](Entries& entries, GlobalIndex length) {
        const RowBlock column = assemble(comm, std::move(entries), length, 1, header.input.name, threads);
        if (length != header.rows)
            throw input_error("{}: an appended solution needs a square matrix, not {} by {}",
                              header.size_line(), header.rows, header.columns);
        return repartition(comm, dense_columns(comm, column, header.size_line(), length), system.A.partition);
    };
    if (header.has_rhs) system.b = appended(body.rhs, header.rows);
    if (header.has_solution) system.x0 = appended(body.solution, header.columns);
    return system;
}

Vectors read_columns(const Communicator& comm, const Header& header, GlobalIndex matrix_rows, int threads) {
    return dense_columns(comm, read_all(comm, header, threads).A, header.size_line(), matrix_rows);
}

void require_plausible(const Header& header) {
    require_plausible_shape(header.size_line(), header.rows, header.columns, header.stored);
}

}  // namespace

System read_matrix_market(const Communicator& comm, const Input& input, int threads) {
    const Header header = read_matrix_market_header(input);
    if (!header.has_banner)
        throw input_error(
            "{}:1: no banner; a matrix starts with a line such as "
            "`%%MatrixMarket matrix coordinate real general`",
            input.name);
    require_plausible(header);
    return read_all(comm, header, threads);
}

Contents read_matrix_market_contents(const Communicator& comm, const Input& input, int threads) {
    const Header header = read_matrix_market_header(input);
    require_plausible(header);
    const bool dense_and_oblong = !header.is_coordinate && header.rows != header.columns;
    if ((header.is_vector || dense_and_oblong) && !header.has_appendix())
        return {.b = read_columns(comm, header, 0, threads)};
    System system = read_all(comm, header, threads);
    return {std::move(system.A), std::move(system.b), std::move(system.x0)};
}

Vectors read_matrix_market_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows,
                                   int threads) {
    const Header header = read_matrix_market_header(input);
    // The matrix vouches for its own length, however few entries a vector has.
    if (header.has_appendix() || std::max(header.rows, header.columns) > rows) require_plausible(header);
    if (!header.has_appendix()) return read_columns(comm, header, rows, threads);
    System system = read_all(comm, header, threads);
    std::optional<Vectors>& wanted = system.b && (role == Role::rhs || !system.x0) ? system.b : system.x0;
    return std::move(wanted).value();
}

}  // namespace krylith::io

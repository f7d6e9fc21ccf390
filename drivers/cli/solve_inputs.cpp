#include "drivers/cli/solve_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "drivers/cli/common.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith::cli {
namespace {

void require_square(const std::string& name, const RowBlock& A) {
    if (A.partition.total() != A.columns)
        throw input_error("{}: the matrix is {} by {}, not square; only square systems can be solved", name,
                          A.partition.total(), A.columns);
    if (A.columns == 0) throw input_error("{}: the matrix is empty, 0 by 0; there is nothing to solve", name);
}

double x_true(GlobalIndex i) { return 1 + std::sin(static_cast<double>(i)) / 2; }

Vectors product_with_x_true(const RowBlock& A, int threads) {
    const std::vector<double> own = own_x_true(A.partition);
    Vectors b{A.partition, 1, std::vector<double>(A.rows())};
#pragma omp parallel for num_threads(threads)
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const GlobalIndex j = A.column[p];
            b.values[i] += A.value[p] * (A.partition.owns(j) ? own[j - A.partition.first()] : x_true(j));
        }
    return b;
}

RowBlock transposed_rows(const Communicator& comm, const RowBlock& A, int threads) {
    const Device host = Device::cpu(threads);
    CheckedMatrix checked = take_in(comm, host, upload(host, A));
    return to_row_block(transpose_of(checked.matrix).matrix());
}

Error count_mismatch(const std::string& name, const Vectors& vectors, const Vectors& b, const char* option) {
    return input_error("{} holds {} for {}; check {}", name, counted(vectors.count, "vector"),
                       counted(b.count, "right-hand side"), option);
}

// One guess serves all right-hand sides.
Vectors initial_guesses(const std::string& name, std::optional<Vectors> x0, const Vectors& b) {
    if (x0 && x0->count == b.count) return std::move(*x0);
    if (x0 && x0->count != 1) throw count_mismatch(name, *x0, b, "--x0");
    Vectors x{b.partition, b.count, std::vector<double>(b.values.size())};
    for (int k = 0; x0 && k < x.count; ++k) std::ranges::copy(x0->values, x[k].begin());
    return x;
}

}  // namespace

std::vector<double> own_x_true(const Partition& rows) {
    std::vector<double> x(rows.count());
    for (Index i = 0; i < rows.count(); ++i) x[i] = x_true(rows.first() + i);
    return x;
}

Inputs read_inputs(const Context& context, const SolveRequest& request, int threads) {
    const Communicator& comm = context.comm;
    System system = load_system(comm, request.matrix, threads);
    require_square(request.matrix.name(), system.A);
    split_between_blocks(comm, system, request.options.block_size);

    Inputs inputs{std::move(system.A)};
    const auto read = [&](const std::string& name, io::Role role, const char* option) {
        return io::read_vectors(comm, name, role, inputs.A.partition, option,
                                {request.matrix.layout, threads});
    };
    if (!request.rhs.empty()) system.b = read(request.rhs, io::Role::rhs, "--rhs");
    if (!request.x0.empty()) system.x0 = read(request.x0, io::Role::guess, "--x0");
    if (!request.reference.empty())
        inputs.reference = read(request.reference, io::Role::solution, "--reference");

    inputs.b_is_made_up = !system.b;
    const bool is_transposed = request.options.transpose == Transpose::yes;
    if (is_transposed && (inputs.b_is_made_up || request.validate || !request.checkpoint.empty()))
        inputs.transposed = transposed_rows(comm, inputs.A, threads);
    inputs.b = system.b ? std::move(*system.b) : product_with_x_true(inputs.solved_matrix(), threads);
    inputs.x = initial_guesses(request.x0.empty() ? request.matrix.name() : request.x0, std::move(system.x0),
                               inputs.b);
    if (inputs.reference && inputs.reference->count != inputs.b.count)
        throw count_mismatch(request.reference, *inputs.reference, inputs.b, "--reference");
    if (inputs.b_is_made_up)
        context.out
            << fmt::format(
                   "no right-hand side was given: solving for b = {} x_true, with x_true[i] = 1 + sin(i)/2\n",
                   is_transposed ? "A^T" : "A")
            << std::flush;
    return inputs;
}

}  // namespace krylith::cli

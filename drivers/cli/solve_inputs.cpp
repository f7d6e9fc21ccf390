#include "drivers/cli/solve_inputs.hpp"

#include <algorithm>

#include "drivers/cli/common.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith::cli {
namespace {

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
    if (!request.fields.empty()) inputs.fields = read(request.fields, io::Role::rhs, "--fields");
    if (inputs.fields && inputs.fields->count != 1)
        throw input_error("{} holds {}, but --fields takes one whole number for each row", request.fields,
                          counted(inputs.fields->count, "vector"));
    if (!request.coordinates.empty())
        inputs.coordinates = read(request.coordinates, io::Role::rhs, "--coordinates");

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

#include "drivers/cli/solve_inputs.hpp"

#include <algorithm>

#include "drivers/cli/common.hpp"
#include "io/large_vector.hpp"
#include "kernels/portable/real_form.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith::cli {
namespace {

RowBlock transposed_rows(const Communicator& comm, const RowBlock& A, Transpose transpose, int threads) {
    const Device host = Device::cpu(threads);
    CheckedMatrix checked = take_in(comm, host, upload(host, A));
    RowBlock rows = to_row_block(transpose_of(checked.matrix).matrix());
    if (!A.is_complex) return rows;
    rows = complex_form(comm, rows);
    if (transpose == Transpose::yes) conjugate(host, rows.value);
    return rows;
}

Error count_mismatch(const std::string& name, const Vectors& vectors, const Vectors& b, const char* option) {
    return input_error("{} holds {} for {}; check {}", name, counted(vectors.count, "vector"),
                       counted(b.count, "right-hand side"), option);
}

// One guess serves all right-hand sides.
Vectors initial_guesses(const std::string& name, std::optional<Vectors> x0, const Vectors& b, int threads) {
    if (x0 && x0->count == b.count) return std::move(*x0);
    if (x0 && x0->count != 1) throw count_mismatch(name, *x0, b, "--x0");
    Vectors x{b.partition, b.count, io::large_vector<double>(b.values.size(), threads), b.is_complex};
    for (int k = 0; x0 && k < x.count; ++k) std::ranges::copy(x0->values, x[k].begin());
    return x;
}

}  // namespace

Inputs read_inputs(const Context& context, const SolveRequest& request, int threads) {
    const Communicator& comm = context.comm;
    System system = load_system(comm, request.matrix, threads);
    require_square(request.matrix.name(), system.A);
    Inputs inputs{.note = system.note};
    split_between_blocks(comm, system, request.options.block_size);

    const auto read = [&](const std::string& name, io::Role role, const char* option) {
        return io::read_vectors(comm, name, role, system.A.partition, option,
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

    if ((inputs.fields && inputs.fields->is_complex) ||
        (inputs.coordinates && inputs.coordinates->is_complex))
        throw input_error("--fields and --coordinates take real values, not complex ones");
    if (is_complex(system) || (inputs.reference && inputs.reference->is_complex)) {
        make_complex(system);
        if (inputs.reference) make_complex(*inputs.reference);
    }
    inputs.A = std::move(system.A);
    inputs.b_is_made_up = !system.b;
    const bool is_transposed = request.options.transpose != Transpose::no;
    if (is_transposed && (inputs.b_is_made_up || request.validate || !request.checkpoint.empty()))
        inputs.transposed = transposed_rows(comm, inputs.A, request.options.transpose, threads);
    inputs.b = system.b ? std::move(*system.b) : product_with_x_true(inputs.solved_matrix(), threads);
    inputs.x = initial_guesses(request.x0.empty() ? request.matrix.name() : request.x0, std::move(system.x0),
                               inputs.b, threads);
    if (inputs.reference && inputs.reference->count != inputs.b.count)
        throw count_mismatch(request.reference, *inputs.reference, inputs.b, "--reference");
    if (inputs.b_is_made_up)
        context.out
            << fmt::format(
                   "no right-hand side was given: solving for b = {} x_true, with x_true[i] = 1 + sin(i)/2\n",
                   !is_transposed                                                        ? "A"
                   : request.options.transpose == Transpose::yes || !inputs.A.is_complex ? "A^T"
                                                                                         : "A^H")
            << std::flush;
    return inputs;
}

}  // namespace krylith::cli

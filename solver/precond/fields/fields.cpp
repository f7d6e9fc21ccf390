// Finds a coupled system's fields, and builds the split that suits them.
#include <utility>

#include "solver/errors.hpp"
#include "solver/precond/fields/splits.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// A few constraints are only a border. Nearly one for each other unknown, as in optimal control, leave a
// Schur complement that is as hard as the whole.
bool is_promising(const Fields& found, GlobalIndex rows) {
    const auto* split = std::get_if<SaddlePoint>(&found.split);
    if (split == nullptr) return !found.list.empty();
    const double share =
        static_cast<double>(split->constraints.partition().total()) / static_cast<double>(rows);
    return share > 0.01 && (share < 0.45 || split->is_elliptic);
}

Built<double> build_fields(const Problem<double>& problem, const Description& description) {
    if (problem.wants_symmetry())
        throw input_error("precond fields is not symmetric, as cg needs it to be; use gmres or bicgstab");
    run_stage(problem.A.comm(), "looking for fields");
    Fields found = find_fields(problem.A, problem.block_size, problem.fields);
    if (description.is_on("if-promising") && !is_promising(found, problem.A.rows().total()))
        return {.flaw = "it found no fields worth splitting by"};
    if (auto* split = std::get_if<SaddlePoint>(&found.split))
        return {schur_split(problem, description, std::move(*split), std::move(found.list))};
    if (auto* split = std::get_if<NodalFields>(&found.split))
        return {nodal_split(problem, description, std::move(*split), std::move(found.list))};
    throw input_error(
        "precond fields found no fields to split by: the matrix has neither constraints nor an elliptic "
        "field that shares its nodes with others; {}",
        problem.fields ? "check --fields, or use precond auto"
                       : "use precond auto, or give them with --fields");
}

// The blocks, the matrix in other units, and multigrid on nearly all of it.
Cost estimate_fields(const MatrixSize& size, const Description&) {
    return {36 * size.entries + 100 * size.rows + estimate(size, described("amg")).on_device};
}

}  // namespace

Factory fields_factory() {
    const std::vector<const char*> methods{"auto", "jacobi", "chebyshev", "ilu0", "ilut", "amg", "lu"};
    return {.name = "fields",
            .build = build_fields,
            .estimate = estimate_fields,
            .effort = {.setup = 200, .iteration = 6, .launches = 100, .iterations = 40},
            .parameters = {{.name = first_method,
                            .help = "For the fields under a constraint, or else for whole nodes",
                            .words = methods},
                           {.name = second_method,
                            .help = "For the constraints, or a reservoir's pressure",
                            .words = methods}},
            .locality = Locality::by_parts};
}

}  // namespace krylith

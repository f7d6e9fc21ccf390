#include "solver/precond/transformed.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/prepare/preparation.hpp"

namespace krylith {
namespace {

bool needs_graph_partition(const DistributedMatrix<double>& A, Locality locality, const Options& options) {
    if (locality == Locality::by_parts) return false;
    if (A.comm().size() == 1 || options.reproducible || options.partition == Partitioning::rows) return false;
    if (options.partition == Partitioning::graph) return true;
    if (locality == Locality::one_rank || gathered_size(A) > std::min(options.gather_limit, 50'000'000))
        return false;
    // In a small matrix it costs little to find subdomains that cut no strong couplings.
    if (locality == Locality::subdomains && A.total_entries() <= 1'000'000) return true;
    return A.rows().total() >= 10'000 && 2 * A.comm().sum<GlobalIndex>(A.halo().size()) > A.rows().total();
}

bool solves_a_consistent_system(Preconditioner<double>& M, DistributedMatrix<double>& A) {
    const Device& device = A.device();
    Array<double> x(device, A.rows().count()), b(device, x.size()), product(device, x.size());
    A.comm().agree();
    fill_random<double>(device, x, A.rows().first(), 1);
    A.multiply(x, b);
    M.apply(b, x, Transpose::no);
    A.multiply(x, product);
    add_scaled<double, double>(device, -1, b, product);
    return length(A, product) <= length(A, b);
}

Cost estimate_transformed(const MatrixSize& size, const Description& description) {
    Cost cost = estimate(size, description.parts.front());
    // The working matrix, which is made with 64-bit columns. Whether it is needed for other steps is not
    // known yet.
    if (description.is_on("matching")) {
        cost.on_device += 24 * size.entries;
        cost.on_host = std::max(cost.on_host, 50 * size.entries);
    }
    return cost;
}

}  // namespace

Transformed::Transformed(const Problem<double>& problem, const Description& description, Shortcuts allowed)
    : factory_(factory_of(description.parts.front().method)),
      system_(problem.A),
      is_matched_(description.is_on("matching")),
      stays_complex_(problem.is_complex && factory_.is_natively_complex) {
    const Options& options = problem.options;
    if (factory_.require_feasible != nullptr) factory_.require_feasible(problem, description.parts.front());
    rescale(problem, allowed);
    is_partitioned_ = needs_graph_partition(system_.matrix(), factory_.locality, options);
    if (is_partitioned_) {
        require_gatherable(problem.A, options, "graph partitioning");
        const bool is_rescaled = !system_.is_as_given();
        partition_by_graph(system_, problem.block_size);
        if (!is_rescaled) {
            dimensions_ = problem.dimensions;
            coordinates_ = problem.moved_coordinates(
                system_.matrix().rows().count(), [&](auto from, auto to) { system_.to_working(from, to); });
        }
        partners_.clear();  // they are by the old numbers
    }
    system_.matrix().pack();
    Transformed::make_room(1);
}

void Transformed::rescale(const Problem<double>& problem, Shortcuts allowed) {
    if (is_matched_) {
        require_gatherable(problem.A, problem.options,
                           "the diagonal is weak, so the matrix needs matching, which");
        problem.A.device().give_back_spare();  // matching takes its memory from outside the pool
    }
    const FoundSymmetry symmetry =
        factory_.uses_symmetry && allowed != Shortcuts::none && is_gatherable(problem.A, problem.options)
            ? find_symmetry(problem.A, stays_complex_)
            : FoundSymmetry{false, 0};
    is_symmetric_ = symmetry.of_values;
    has_symmetric_pattern_ = symmetry.of_pattern > 0.9 || allowed == Shortcuts::only_scaling;
    // On a large matrix, matching takes longer than exact factors do, and would spoil a symmetric pattern.
    skips_matching_ = is_matched_ && factory_.uses_symmetry && allowed == Shortcuts::no_matching &&
                      problem.A.total_entries() > (stays_complex_ ? 1'200'000 : 300'000);
    skips_matching_ = skips_matching_ || allowed == Shortcuts::only_scaling;
    if (skips_matching_) {
        equilibrate(system_, stays_complex_, is_symmetric_, partners_);
    } else if (is_matched_) {
        deficiency_ = is_symmetric_ ? match_symmetrically(system_, stays_complex_, partners_)
                                    : match_and_scale(system_, stays_complex_);
    } else if (factory_.needs_scaling != nullptr) {
        const Diagonal diagonal = problem.diagonal ? *problem.diagonal : assess_diagonal(problem.A);
        if (factory_.needs_scaling(diagonal))
            scale_diagonal_to_one(system_,
                                  is_symmetric_ || problem.wants_symmetry() ? 0.5 : diagonal.row_power);
    }
}

Preconditioner<double>* Transformed::open() {
    workspace_.reset();
    return M_.get();
}

Built<double> Transformed::build(const Problem<double>& problem, const Description& description) {
    std::unique_ptr<Transformed> node;
    Built<double> built;
    for (Shortcuts allowed = Shortcuts::no_matching;;) {
        built = {};
        node.reset();
        node = std::unique_ptr<Transformed>(new Transformed(problem, description, allowed));
        // An unknown that has no match would be delayed through every front.
        if (node->is_symmetric_ && !node->deficiency_.empty())
            built.wants_matching = true;
        else
            built = krylith::build(node->inner_problem(problem), description.parts.front());
        // Only matching can say why a matrix is singular, and its scaling may show that it is not.
        if (node->skips_matching_ && (built.wants_matching || built.singularity.is_found))
            allowed = Shortcuts::no_permutation;
        else if (built.wants_matching)
            allowed = Shortcuts::none;
        else
            break;
    }
    // To match a dependent row, a long chain of others may have to leave their diagonals, and the inverse of
    // such a chain can overflow.
    if (built.M && built.singularity.is_found && node->factory_.is_exact && node->is_matched_ &&
        node->deficiency_.empty() && !solves_a_consistent_system(*built.M, node->system_.matrix())) {
        std::unique_ptr<Transformed> scaled(new Transformed(problem, description, Shortcuts::only_scaling));
        Description if_cheap = description.parts.front();
        if_cheap.parameters.emplace("most-flops", 3e4 * static_cast<double>(problem.A.total_entries()));
        if (Built<double> other = krylith::build(scaled->inner_problem(problem), if_cheap); other.M) {
            built.M = std::move(other.M);
            node = std::move(scaled);
        }
    }
    if (!node->deficiency_.empty())
        built.singularity = {true, problem.is_complex && !node->stays_complex_
                                       ? explain_deficiency(problem.A, true)
                                       : node->deficiency_};
    if (!built.flaw.empty()) return built;
    node->M_ = std::move(built.M);
    node->adopt_units();
    built.M = std::move(node);
    return built;
}

void Transformed::adopt_units() {
    std::optional<Rescaling> units = M_ && system_.is_as_given() ? M_->change_units() : std::nullopt;
    if (!units) return;
    has_methods_units_ = true;
    system_.rescale(std::move(*units));
    system_.matrix().pack();
    Transformed::make_room(1);
}

Problem<double> Transformed::inner_problem(const Problem<double>& problem) const {
    if (system_.is_as_given() || has_methods_units_) return problem;
    return {.A = system_.matrix(),
            .options = problem.options,
            .block_size = problem.block_size,
            .is_matched = is_matched_ || problem.is_matched,
            .wants_smoother = problem.wants_smoother,
            .skipped_matching = skips_matching_,
            .has_symmetric_pattern = skips_matching_ && has_symmetric_pattern_,
            .is_symmetric = is_symmetric_,
            .partners = partners_,
            .dimensions = dimensions_,
            .coordinates = coordinates_,
            .old_rows = is_partitioned_ ? system_.old_rows() : problem.old_rows,
            .is_complex = stays_complex_ || (problem.is_complex && !is_matched_)};
}

void Transformed::apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
    const WorkingSystem& working = system(transpose);
    if (working.is_as_given()) {
        if (M_) return M_->apply(x, y, transpose);
        return divide_all<double, double>(working.matrix().device(), x, 1, y);
    }
    const MultiVector<double> before = workspace_->x.first(x.count()), after = workspace_->y.first(x.count());
    working.to_working(x, before);
    if (M_) M_->apply(before, after, transpose);
    working.from_working(M_ ? after : before, y);
}

void Transformed::make_room(int vectors) {
    system_.make_room(vectors);
    if (transposed_) transposed_->make_room(vectors);
    if (M_) M_->make_room(vectors);
    if (system_.is_as_given()) return;
    const Device& device = system_.matrix().device();
    const std::size_t rows = system_.matrix().rows().count();
    if (!workspace_) workspace_ = {{device, rows}, {device, rows}};
    workspace_->x.make_room(device, vectors);
    workspace_->y.make_room(device, vectors);
}

void Transformed::prepare_transpose(DistributedMatrix<double>& transposed) {
    if (transposed_)
        transposed_->follow_values();
    else
        transposed_.emplace(system_.transposed(transposed)).matrix().pack();
    if (M_) M_->prepare_transpose(transposed_->matrix());
}

bool Transformed::follow_values() {
    has_followed_ = true;
    return system_.follow_values();
}

bool Transformed::refresh(const Problem<double>& problem) {
    if (!has_followed_ && !follow_values()) return false;
    has_followed_ = false;
    if (!M_) return true;
    // Matching left no entry larger than its pivot. Exact factors pivot for themselves.
    if (is_matched_ && !factory_.is_exact && !(assess_diagonal(system_.matrix()).largest_entry <= 100))
        return false;
    return M_->refresh(inner_problem(problem));
}

void Transformed::describe(Result& result) const {
    if (is_partitioned_) result.partition = "graph";
    // A deficiency explains whatever the method would warn of.
    const std::size_t warnings = result.warnings.size();
    if (M_) M_->describe(result);
    if (!deficiency_.empty()) result.warnings.resize(warnings);
}

Factory transformed_factory() {
    return {.name = "transformed",
            .build = Transformed::build,
            .estimate = estimate_transformed,
            .is_reproducible = true,
            .can_be_named = false};
}

}  // namespace krylith

// The LU factors of the whole matrix, made and applied on the root's host.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/direct/lu_memory.hpp"
#include "solver/precond/direct/multifrontal.hpp"
#include "solver/prepare/preparation.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr const char* factorising_for_lu = "factorising for lu";

// Between host vectors split as `from` and as `to`.
HaloExchange<double> mover(const Communicator& comm, const Partition& from, const Partition& to) {
    std::vector<GlobalIndex> rows(to.count());
    std::iota(rows.begin(), rows.end(), to.first());
    const Device host = Device::cpu();
    return {comm, host, std::make_shared<const HaloPlan>(comm, host, from, std::move(rows))};
}

bool has_little_fill(const ExactFactor& factor) {
    return factor.estimate().flops < std::max(2e7, 40 * factor.estimated_entries());
}

// For an unsymmetric pattern that has not been matched. Null if it must be, as fronts need.
std::unique_ptr<Factors> unmatched_factors(std::unique_ptr<ExactFactor> by_rows) {
    return by_rows->is_analysed() && has_little_fill(*by_rows) ? std::move(by_rows) : nullptr;
}

// Dense fronts do some twenty operations in the time that one takes a row at a time, but cost more to set up,
// and ignore block triangular form. Long rows in a symmetric pattern mean dense fronts, so then the other
// analysis is spared. Null if scaling has shown that the matrix only seemed symmetric.
std::unique_ptr<Factors> analysed_factors(HostMatrix A, const Problem<double>& problem) {
    const int threads = problem.A.device().threads();
    if (problem.is_symmetric)
        return symmetry_of(A).of_values
                   ? std::make_unique<Multifrontal>(std::move(A), threads, true, problem.partners)
                   : nullptr;
    const bool has_long_rows = A.entries() > 100'000 && A.entries() / 16 > A.rows();
    if (problem.skipped_matching || (has_long_rows && symmetry_of(A).of_pattern > 0.9))
        return std::make_unique<Multifrontal>(std::move(A), threads, false);
    auto by_rows = std::make_unique<ExactFactor>(A, threads);
    const double flops = by_rows->estimate().flops;
    if (has_little_fill(*by_rows)) return by_rows;
    auto by_fronts = std::make_unique<Multifrontal>(std::move(A), threads, false);
    if (by_fronts->estimate().flops > 8 * flops) return by_rows;
    return by_fronts;
}

class ExactLu : public Preconditioner<double> {
public:
    // Gathers and analyses; factorise() follows if the cost is acceptable.
    ExactLu(const Problem<double>& problem, bool by_rows)
        : comm_(problem.A.comm()), device_(problem.A.device()) {
        const DistributedMatrix<double>& A = problem.A;
        const bool is_unmatched =
            problem.skipped_matching && !problem.is_symmetric && !problem.has_symmetric_pattern;
        HostMatrix whole = is_unmatched && comm_.size() == 1 ? HostMatrix() : gather_matrix(A);
        run_stage(comm_, "ordering for lu", [&] {
            if (!comm_.is_root()) return;
            if (is_unmatched)
                factor_ = unmatched_factors(
                    comm_.size() == 1
                        ? std::make_unique<ExactFactor>(device_, A.local(), false)
                        : std::make_unique<ExactFactor>(std::move(whole), device_.threads(), false));
            else
                factor_ = by_rows ? std::make_unique<ExactFactor>(std::move(whole), device_.threads())
                                  : analysed_factors(std::move(whole), problem);
            if (factor_) estimate_ = factor_->estimate();
        });
        comm_.broadcast(estimate_);
        share_ = MultiArray<double>(host_, device_.is_gpu() ? A.rows().count() : 0);
        if (comm_.size() == 1) return;
        const Partition root = all_on_root(comm_, A.rows().total());
        whole_ = MultiArray<double>(host_, root.count());
        to_root_.emplace(mover(comm_, A.rows(), root));
        from_root_.emplace(mover(comm_, root, A.rows()));
    }
    LuCost estimate() const { return estimate_; }
    bool is_analysed() const { return comm_.any(factor_ != nullptr); }
    bool is_by_rows() const { return comm_.any(dynamic_cast<const ExactFactor*>(factor_.get()) != nullptr); }

    LuOutcome factorise(const LuCost& most) {
        LuOutcome outcome = LuOutcome::factorised;
        run_stage(comm_, factorising_for_lu, [&] {
            if (factor_) outcome = factor_->factorise(most);
        });
        comm_.broadcast(outcome);
        share_inertia();
        return outcome;
    }
    bool was_singular() const { return comm_.any(factor_ && factor_->was_singular()); }

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        if (!device_.is_gpu()) return solve_on_host(x, y, transpose);
        const MultiVector<double> share = share_.first(x.count());
        for (int k = 0; k < x.count(); ++k) copy(device_, x[k], share[k]);
        device_.wait();
        solve_on_host(share, share, transpose);
        for (int k = 0; k < x.count(); ++k) copy(device_, share[k], y[k]);
    }
    void make_room(int vectors) override {
        if (factor_) factor_->make_room(vectors);
        share_.make_room(host_, vectors);
        if (!to_root_ || !from_root_) return;
        whole_.make_room(host_, vectors);
        to_root_->make_room(vectors);
        from_root_->make_room(vectors);
    }
    bool refresh(const Problem<double>& problem) override {
        const bool reads_in_place = comm_.size() == 1 && is_by_rows();
        const HostMatrix whole = reads_in_place ? HostMatrix() : gather_matrix(problem.A);
        bool serves = true;
        run_stage(comm_, factorising_for_lu, [&] {
            if (factor_)
                serves = reads_in_place ? factor_->refactorise_from(device_, problem.A.local())
                                        : factor_->refactorise(whole);
        });
        has_new_pivots_ = comm_.any(factor_ && factor_->has_new_pivots());
        share_inertia();
        return !comm_.any(!serves);
    }

    GlobalIndex entries() const override { return factor_ ? factor_->entries() : 0; }
    bool has_new_pivots() const override { return has_new_pivots_; }
    double refresh_work() const override { return factor_ ? factor_->refresh_work() : 0; }
    std::optional<Inertia> inertia() const override { return inertia_; }

private:
    void share_inertia() {
        if (factor_) inertia_ = factor_->inertia();
        comm_.broadcast(inertia_);
    }
    void solve_on_host(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
        if (!to_root_ || !from_root_) return factor_->solve(x, y, transpose == Transpose::yes);
        const MultiVector<double> whole = whole_.first(x.count());
        to_root_->start(x);
        to_root_->finish(whole);
        if (factor_) factor_->solve(whole, whole, transpose == Transpose::yes);
        from_root_->start(whole);
        from_root_->finish(y);
    }

    Communicator comm_;
    Device device_, host_ = Device::cpu();
    std::unique_ptr<Factors> factor_;  // on the root
    LuCost estimate_;
    std::optional<Inertia> inertia_;
    bool has_new_pivots_ = false;
    MultiArray<double> share_, whole_;                         // on the host: a GPU's vectors, and the root's
    std::optional<HaloExchange<double>> to_root_, from_root_;  // with several ranks
};

// With a budget of operations it is one choice among others, and what it cannot afford is no error.
bool is_only_choice(const Description& description) { return !description.parameters.contains("most-flops"); }

void require_lu_memory(const char* how_near, double bytes, double allowed, const Options& options) {
    if (bytes > allowed)
        throw lu_memory_refusal(
            fmt::format("an exact LU would take {} {}, over", how_near, readable_bytes(bytes)), options,
            allowed);
}

// The factors lie on the host.
double allowed_lu_bytes(const Problem<double>& problem, const Description& description) {
    const Device& device = problem.A.device();
    return lu_memory_bytes(problem, description, device.is_gpu() ? Device::cpu() : device);
}

// With no fill, which only the ordering can tell.
Cost estimate_lu(const MatrixSize& size, const Description&) {
    return {.on_host = ExactFactor::bytes_for(0, 0, size.rows) + 8 * size.entries};
}

void require_feasible_lu(const Problem<double>& problem, const Description& description) {
    const MatrixSize size{static_cast<double>(problem.A.rows().total()),
                          static_cast<double>(problem.A.total_entries())};
    if (is_only_choice(description))
        require_lu_memory("at least", estimate_lu(size, description).on_host,
                          allowed_lu_bytes(problem, description), problem.options);
}

Built<double> factorised(const Problem<double>& problem, const Description& description, bool by_rows) {
    const Options& options = problem.options;
    require_gatherable(problem.A, options, "an exact LU");
    problem.A.device().give_back_spare();  // the factors take their memory from outside the pool
    const double allowed = allowed_lu_bytes(problem, description);
    auto lu = std::make_unique<ExactLu>(problem, by_rows);
    if (!lu->is_analysed()) return {.wants_matching = true};
    const LuCost estimated = lu->estimate(), most{description.number("most-flops", INFINITY), allowed};
    if (is_only_choice(description)) require_lu_memory("about", estimated.bytes, allowed, options);
    if (estimated.bytes > most.bytes || estimated.flops > most.flops)
        return {.flaw = fmt::format("it would take {:.0e} operations and {}", estimated.flops,
                                    readable_bytes(estimated.bytes))};
    // Pivoting adds some work to any estimate. Delays that add much are a cascade, which matching or pivoting
    // a row at a time does not have.
    const bool has_way_out = !lu->is_by_rows() || problem.skipped_matching;
    const double before_cascade = has_way_out ? 5 * estimated.flops + 3e8 : INFINITY;
    // How much memory happens to be free may decide a refusal, but never which factors are made.
    const double cascade_bytes =
        has_way_out && is_bound_by_free_memory(options) ? 3 * estimated.bytes + 5e8 : INFINITY;
    const LuOutcome outcome =
        lu->factorise({std::min(4 * most.flops, before_cascade), std::min(allowed, cascade_bytes)});
    const bool ran_out =
        outcome == LuOutcome::over_budget && is_bound_by_free_memory(options) && allowed < cascade_bytes;
    if (outcome != LuOutcome::factorised && has_way_out && !ran_out) {
        if (problem.skipped_matching || problem.is_symmetric) return {.wants_matching = true};
        lu.reset();
        return factorised(problem, description, true);
    }
    if (outcome == LuOutcome::over_budget && is_only_choice(description))
        throw lu_memory_refusal("pivoting made the exact LU outgrow", options, allowed);
    if (outcome != LuOutcome::factorised)
        return {.flaw = outcome == LuOutcome::unstable ? "its factors are unstable"
                                                       : "pivoting made its factors too large"};
    const bool was_singular = lu->was_singular();
    return {.M = std::move(lu), .singularity = {was_singular}};
}

}  // namespace

Factory lu_factory() {
    return {.name = "lu",
            .build = [](const Problem<double>& problem,
                        const Description& description) { return factorised(problem, description, false); },
            .estimate = estimate_lu,
            .require_feasible = require_feasible_lu,
            .needs_diagonal = true,
            .needs_scaling = [](const Diagonal&) { return true; },
            .uses_symmetry = true,
            .locality = Locality::one_rank,
            .is_exact = true,
            .is_reproducible = true};
}

}  // namespace krylith

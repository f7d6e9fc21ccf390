// The LU factors of the whole matrix, made and applied by the root.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/whole_matrix.hpp"
#include "solver/policy/costs.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/direct/level_fronts.hpp"
#include "solver/precond/direct/lu_choice.hpp"
#include "solver/precond/direct/lu_memory.hpp"
#include "solver/prepare/preparation.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr const char* factorising_for_lu = "factorising for lu";

// Between vectors split as `from` and as `to`.
HaloExchange<double> mover(const Communicator& comm, const Device& device, const Partition& from,
                           const Partition& to) {
    std::vector<GlobalIndex> rows(to.count());
    std::iota(rows.begin(), rows.end(), to.first());
    return {comm, device, std::make_shared<const HaloPlan>(comm, device, from, std::move(rows))};
}

class ExactLu : public Preconditioner<double> {
public:
    // Analyses; factorise() follows if the cost is acceptable, while `whole` lives.
    ExactLu(const Problem<double>& problem, WholeView whole, LuWay way)
        : comm_(problem.A.comm()), device_(problem.A.device()), is_complex_(problem.is_complex) {
        const DistributedMatrix<double>& A = problem.A;
        run_stage(comm_, "ordering for lu", [&] {
            if (comm_.is_root()) factor_ = analysed_factors(whole, problem, way);
            if (!factor_) return;
            estimate_ = factor_->estimate();
            way_ = factor_->is_on_device() ? LuWay::fronts_on_device
                   : factor_->is_by_rows() ? LuWay::by_rows
                                           : LuWay::fronts_on_host;
        });
        comm_.broadcast(estimate_);
        comm_.broadcast(way_);
        if (device_.is_gpu() && way_ != LuWay::fronts_on_device) holder_ = Device::cpu();
        share_ = MultiArray<double>(holder_, holder_.is_same_as(device_) ? 0 : A.rows().count());
        if (comm_.size() == 1) return;
        const Partition root = all_on_root(comm_, A.rows().total());
        whole_ = MultiArray<double>(holder_, root.count());
        to_root_.emplace(mover(comm_, holder_, A.rows(), root));
        from_root_.emplace(mover(comm_, holder_, root, A.rows()));
    }
    LuCost estimate() const { return {real_terms() * estimate_.flops, estimate_.bytes}; }
    bool is_analysed() const { return comm_.any(factor_ != nullptr); }
    LuWay way() const { return way_; }
    const Device& holder() const { return holder_; }
    double speed_up() const { return holder_.is_gpu() ? gpu_speed_up : 1; }

    // For fronts on the device.
    void use_single_precision() {
        is_single_ = true;
        if (auto* fronts = dynamic_cast<LevelFronts*>(factor_.get())) {
            fronts->use_single_precision();
            estimate_ = fronts->estimate();
        }
        comm_.broadcast(estimate_);
    }

    LuOutcome factorise(const LuCost& most) {
        LuOutcome outcome = LuOutcome::factorised;
        const Resources resources{.has_gpu = holder_.is_gpu(), .threads = holder_.threads()};
        const bool is_long = estimate().flops > flops_within(patient_seconds, resources) * speed_up();
        run_stage(comm_, is_long ? long_factorisation : factorising_for_lu, [&] {
            if (factor_) outcome = factor_->factorise({most.flops / real_terms(), most.bytes});
        });
        comm_.broadcast(outcome);
        share_inertia();
        return outcome;
    }
    bool was_singular() const { return comm_.any(factor_ && factor_->was_singular()); }

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        if (holder_.is_same_as(device_)) return solve_on_holder(x, y, transpose);
        const MultiVector<double> share = share_.first(x.count());
        for (int k = 0; k < x.count(); ++k) copy(device_, x[k], share[k]);
        device_.wait();
        solve_on_holder(share, share, transpose);
        for (int k = 0; k < x.count(); ++k) copy(device_, share[k], y[k]);
    }
    void make_room(int vectors) override {
        if (factor_) factor_->make_room(vectors);
        share_.make_room(holder_, vectors);
        if (!to_root_ || !from_root_) return;
        whole_.make_room(holder_, vectors);
        to_root_->make_room(vectors);
        from_root_->make_room(vectors);
    }
    bool refresh(const Problem<double>& problem) override {
        const WholeMatrix whole(problem.A, is_complex_);
        bool serves = true;
        run_stage(comm_, factorising_for_lu,
                  [&] { serves = !factor_ || factor_->refactorise(device_, whole.view()); });
        has_new_pivots_ = comm_.any(factor_ && factor_->has_new_pivots());
        share_inertia();
        return !comm_.any(!serves);
    }

    void describe(Result& result) const override {
        if (is_single_)
            result.warnings.emplace_back(
                "the factors are in single precision to fit the memory, so an ill-conditioned system may not "
                "converge");
    }
    GlobalIndex entries() const override { return factor_ ? real_terms() * factor_->entries() : 0; }
    bool has_new_pivots() const override { return has_new_pivots_; }
    double refresh_work() const override { return factor_ ? real_terms() * factor_->refresh_work() : 0; }
    std::optional<Inertia> inertia() const override { return inertia_; }

private:
    // A complex entry or operation counts as the four of the real form.
    int real_terms() const { return is_complex_ ? 4 : 1; }

    // The transpose of a real form is the adjoint.
    void substitute(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
        if (!is_complex_ || transpose == Transpose::no)
            return factor_->solve(x, y, transpose == Transpose::yes);
        for (int k = 0; k < x.count(); ++k) {
            if (x.data(k) != y.data(k)) copy(holder_, x[k], y[k]);
            conjugate(holder_, y[k]);
        }
        factor_->solve(y, y, true);
        for (int k = 0; k < x.count(); ++k) conjugate(holder_, y[k]);
    }
    void share_inertia() {
        if (factor_) inertia_ = factor_->inertia();
        comm_.broadcast(inertia_);
    }
    void solve_on_holder(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
        if (!to_root_ || !from_root_) return substitute(x, y, transpose);
        const MultiVector<double> whole = whole_.first(x.count());
        to_root_->start(x);
        to_root_->finish(whole);
        if (factor_) substitute(whole, whole, transpose);
        from_root_->start(whole);
        from_root_->finish(y);
    }

    Communicator comm_;
    Device device_, holder_ = device_;  // of the matrix, and of the factors
    bool is_complex_;
    LuWay way_ = LuWay::by_rows;
    std::unique_ptr<Factors> factor_;  // on the root
    LuCost estimate_;
    std::optional<Inertia> inertia_;
    bool is_single_ = false, has_new_pivots_ = false;
    MultiArray<double> share_, whole_;  // on the holder: this rank's vectors, and the root's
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
    return {.on_host = ExactFactor<double>::bytes_for(0, 0, size.rows) + 8 * size.entries};
}

void require_feasible_lu(const Problem<double>& problem, const Description& description) {
    const MatrixSize size{static_cast<double>(problem.A.rows().total()),
                          static_cast<double>(problem.A.total_entries())};
    if (is_only_choice(description))
        require_lu_memory("at least", estimate_lu(size, description).on_host,
                          allowed_lu_bytes(problem, description), problem.options);
}

// What a GPU may give the factors. Reproducible bits must not depend on what happens to be free.
double room_on_gpu(const Problem<double>& problem, double allowed) {
    double room =
        problem.options.reproducible ? allowed : std::min(allowed, spare_bytes_on(problem.A.device()));
    problem.A.comm().broadcast(room);
    return room;
}

Built<double> factorised(const Problem<double>& problem, const Description& description, LuWay way) {
    const Options& options = problem.options;
    require_gatherable(problem.A, options, "an exact LU");
    problem.A.device().give_back_spare();  // the factors take their memory from outside the pool
    std::optional<WholeMatrix> whole(std::in_place, problem.A, problem.is_complex);
    auto lu = std::make_unique<ExactLu>(problem, whole->view(), way);
    if (!lu->is_analysed()) return {.wants_matching = true};
    const auto instead = [&](LuWay other) {
        lu.reset();
        whole.reset();
        return factorised(problem, description, other);
    };

    const bool is_on_gpu = lu->way() == LuWay::fronts_on_device;
    const double allowed = lu_memory_bytes(problem, description, lu->holder());
    const double room = is_on_gpu ? room_on_gpu(problem, allowed) : allowed;
    const bool may_leave_gpu = is_on_gpu && !(options.reproducible && is_bound_by_free_memory(options));
    if (const LuCost in_double = lu->estimate(); may_leave_gpu && in_double.bytes > room) {
        // The host has more memory, and its tree needs less; but a large matrix would take it minutes.
        if (in_double.flops > 1e11 && is_only_choice(description) && !problem.is_complex)
            lu->use_single_precision();
        if (lu->estimate().bytes > room &&
            (is_bound_by_free_memory(options) || in_double.bytes < 10 * allowed))
            return instead(LuWay::fronts_on_host);
    }
    const LuCost estimated = lu->estimate(),
                 most{description.number("most-flops", INFINITY) * lu->speed_up(), room};
    if (is_only_choice(description)) require_lu_memory("about", estimated.bytes, allowed, options);
    if (estimated.bytes > most.bytes || estimated.flops > most.flops)
        return {.flaw = fmt::format("it would take {:.0e} operations and {}", estimated.flops,
                                    readable_bytes(estimated.bytes))};

    // Pivoting adds some work to any estimate. Far more means that delayed pivots are cascading up the tree.
    // Then it is better to stop, and start again with matching or with the row-by-row LU.
    const bool has_way_out = lu->way() != LuWay::by_rows || problem.skipped_matching;
    LuCost cascade;
    if (has_way_out) cascade.flops = 5 * estimated.flops + 3e8;
    if (has_way_out && is_bound_by_free_memory(options)) cascade.bytes = 3 * estimated.bytes + 5e8;
    const LuOutcome outcome =
        lu->factorise({std::min(4 * most.flops, cascade.flops), std::min(room, cascade.bytes)});
    if (outcome != LuOutcome::factorised && has_way_out) {
        if (problem.skipped_matching) return {.wants_matching = true};
        if (outcome == LuOutcome::unstable ? is_on_gpu : may_leave_gpu && room < 3 * estimated.bytes)
            return instead(LuWay::fronts_on_host);
        return problem.is_symmetric ? Built<double>{.wants_matching = true} : instead(LuWay::by_rows);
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
            .build =
                [](const Problem<double>& problem, const Description& description) {
                    return factorised(problem, description, LuWay::fronts_on_device);
                },
            .estimate = estimate_lu,
            .require_feasible = require_feasible_lu,
            .needs_diagonal = true,
            .needs_scaling = [](const Diagonal&) { return true; },
            .uses_symmetry = true,
            .is_natively_complex = true,
            .locality = Locality::one_rank,
            .is_exact = true,
            .is_reproducible = true};
}

}  // namespace krylith

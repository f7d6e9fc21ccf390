#include "solver/precond/direct/exact_lu.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "solver/matrix/transfer.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr const char* factorising = "factorising for lu";

// Between host vectors split as `from` and as `to`.
HaloExchange<double> mover(const Communicator& comm, const Partition& from, const Partition& to) {
    std::vector<GlobalIndex> rows(to.count());
    std::iota(rows.begin(), rows.end(), to.first());
    const Device host = Device::cpu();
    return {comm, host, std::make_shared<const HaloPlan>(comm, host, from, std::move(rows))};
}

}  // namespace

ExactLu::ExactLu(const DistributedMatrix<double>& A)
    : comm_(A.comm()), device_(A.device()), share_(A.rows().count()) {
    const HostMatrix whole = gather_matrix(A);
    run_stage(comm_, "ordering for lu", [&] {
        if (!comm_.is_root()) return;
        factor_.emplace(whole);
        cost_ = {factor_->estimated_flops(), factor_->estimated_bytes()};
    });
    comm_.broadcast(cost_);
    if (comm_.size() == 1) return;
    const Partition root = all_on_root(comm_, A.rows().total());
    whole_.resize(root.count());
    to_root_.emplace(mover(comm_, A.rows(), root));
    from_root_.emplace(mover(comm_, root, A.rows()));
}

LuOutcome ExactLu::factorise(const Cost& most) {
    LuOutcome outcome = LuOutcome::factorised;
    run_stage(comm_, factorising, [&] {
        if (factor_) outcome = factor_->factorise(most.bytes, most.flops);
    });
    comm_.broadcast(outcome);
    was_singular_ = comm_.any(factor_ && factor_->was_singular());
    if (factor_) cost_.flops = factor_->flops();
    comm_.broadcast(cost_);
    return outcome;
}

bool ExactLu::refresh(const DistributedMatrix<double>& A, double) {
    const HostMatrix whole = gather_matrix(A);
    bool serves = true;
    run_stage(comm_, factorising, [&] { serves = !factor_ || factor_->refactorise(whole); });
    has_new_pivots_ = comm_.any(factor_ && factor_->has_new_pivots());
    return !comm_.any(!serves);
}

void ExactLu::apply(std::span<const double> x, std::span<double> y) {
    copy(device_, x, share_);
    device_.wait();
    if (!to_root_ || !from_root_) {
        factor_->solve(share_);
        return copy(device_, share_, y);
    }
    to_root_->start(share_);
    std::copy_n(to_root_->finish(), whole_.size(), whole_.begin());
    if (factor_) factor_->solve(whole_);
    from_root_->start(whole_);
    copy(device_, std::span(from_root_->finish(), y.size()), y);
}

}  // namespace krylith

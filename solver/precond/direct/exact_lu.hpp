#pragma once

#include <optional>
#include <vector>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// The LU factors of the whole matrix, made and applied on the root's host.
class ExactLu : public Preconditioner<double> {
public:
    struct Cost {
        double flops = 0, bytes = 0;
    };

    // Gathers and analyses; factorise() follows if the cost is acceptable.
    explicit ExactLu(const DistributedMatrix<double>& A);
    // As estimated; after factorise(), the operations are those that it took.
    Cost cost() const { return cost_; }
    LuOutcome factorise(const Cost& most);
    bool was_singular() const { return was_singular_; }

    void apply(std::span<const double> x, std::span<double> y) override;
    GlobalIndex entries() const override { return factor_ ? factor_->entries() : 0; }
    bool refresh(const DistributedMatrix<double>& A, double largest_entry) override;
    bool has_new_pivots() const override { return has_new_pivots_; }
    double refresh_work() const override {
        return factor_ ? cost_.flops / 2 + 2.0 * static_cast<double>(entries()) : 0;
    }

private:
    Communicator comm_;
    Device device_;
    std::optional<ExactFactor> factor_;  // on the root
    Cost cost_;
    bool was_singular_ = false, has_new_pivots_ = false;
    std::vector<double> share_, whole_;
    std::optional<HaloExchange<double>> to_root_, from_root_;  // with several ranks
};

}  // namespace krylith

#pragma once

#include "kernels/fronts/fronts.hpp"
#include "solver/precond/direct/factors.hpp"

namespace krylith {

// Multifrontal LU, or L D L^T of a symmetric matrix (Duff and Reid, 1983). A candidate that finds no stable
// pivot in its front is delayed to the parent. This is what the two ways through the tree share: how strictly
// to pivot, and what to do with a singular matrix.
class FrontFactors : public Factors {
public:
    LuCost estimate() const override { return estimate_; }
    LuOutcome factorise(const LuCost& most) override;

    bool has_new_pivots() const override { return has_new_pivots_; }
    bool was_singular() const override { return was_singular_; }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(spent_.entries); }
    double flops() const override { return spent_.flops; }
    // Dense products do some twenty operations in the time that a sparse one takes for an entry.
    double refresh_work() const override { return spent_.flops / 20 + 10 * spent_.entries; }
    std::optional<Inertia> inertia() const override {
        return is_symmetric_ ? std::optional(inertia_) : std::nullopt;
    }

protected:
    FrontFactors(Index rows, bool is_symmetric) : is_symmetric_(is_symmetric), rows_(rows) {}

    // What is left of the analysis once its estimate has been accepted.
    virtual void finish_analysis() = 0;
    // Nothing if it went over the budget. It may give up once an entry is over `most_growth`.
    virtual std::optional<fronts::Summary> factorise_once(fronts::PivotRule rule, double shift,
                                                          double most_growth) = 0;
    // Once the new values are in place, and fit the analysis.
    bool factorise_again();

    bool is_symmetric_;
    LuCost estimate_, budget_;

private:
    LuOutcome factorise_stably(double shift);
    Inertia counted_inertia() const {
        return {rows_ - spent_.negatives - spent_.zeros, spent_.negatives, spent_.zeros};
    }

    Index rows_;
    fronts::Summary spent_;
    Inertia inertia_;
    bool was_singular_ = false, has_new_pivots_ = false;
};

}  // namespace krylith

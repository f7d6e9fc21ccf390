#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/front_factors.hpp"
#include "solver/precond/direct/level_schedule.hpp"

namespace krylith {

// The fronts on a device, level by level. Only the pattern goes to the host, for the analysis. The vectors
// that it solves for are on the device too.
class LevelFronts : public FrontFactors {
public:
    // A must stay as it is until it is factorised. `partners` are as analyse_fronts takes them.
    LevelFronts(const Device& device, WholeView A, bool is_symmetric, std::span<const Index> partners = {});

    double least_seconds() const { return schedule_.least_seconds(); }
    // For a real matrix, before it is factorised. That halves the memory, and leaves the Krylov method more
    // to do.
    void use_single_precision();

    std::optional<Inertia> inertia() const override {
        return is_single_ ? std::nullopt : FrontFactors::inertia();
    }
    bool is_on_device() const override { return true; }
    bool refactorise(const Device& device, WholeView A) override;
    void make_room(int) override {}
    void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) override;

private:
    void finish_analysis() override;
    std::optional<fronts::Summary> factorise_once(fronts::PivotRule rule, double shift,
                                                  double most_growth) override;
    // work(a value of the factors' type)
    template <class Work>
    auto in_its_type(const Work& work);
    template <class T>
    void forecast();
    template <class T>
    fronts::Forest<T> forest();
    template <class T>
    std::optional<fronts::Summary> factorise_in(const fronts::Forest<T>& forest, fronts::PivotRule rule,
                                                double shift, double most_growth);

    Device device_;
    WholeView A_;
    AssemblyTree tree_;  // until the analysis is finished
    LevelSchedule schedule_;
    std::vector<double> planned_flops_;  // of each batch
    double index_bytes_ = 0;
    bool is_single_ = false;

    Array<fronts::FrontShape> shapes_;
    Array<Index> children_, order_;
    fronts::Places places_;
    Array<fronts::Front<double>> fronts_;    // or of the other types
    std::vector<Array<std::byte>> factors_;  // of each batch
};

}  // namespace krylith

#include "solver/precond/direct/lu_choice.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/rows.hpp"
#include "kernels/portable/symmetry.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/direct/level_fronts.hpp"
#include "solver/precond/direct/multifrontal.hpp"

namespace krylith {
namespace {

// Rough figures for fronts on the host. They are constants so that the choice repeats.
constexpr double host_seconds_an_entry = 5e-8, host_seconds_an_operation = 2e-11;

template <class T>
class LuChooser {
public:
    LuChooser(WholeView A, const Problem<double>& problem, LuWay first_way)
        : A_(A),
          problem_(problem),
          device_(problem.A.device()),
          may_use_gpu_(first_way == LuWay::fronts_on_device && fronts::suit(device_) && A.entries > 200'000) {
    }

    std::unique_ptr<ExactFactor<T>> by_rows() const {
        return std::make_unique<ExactFactor<T>>(device_, A_, !problem_.skipped_matching);
    }

    std::unique_ptr<Factors> best() {
        // Scaling may show that a matrix only seemed symmetric.
        if (problem_.is_symmetric) return symmetry().of_values ? by_fronts() : nullptr;
        if (problem_.has_symmetric_pattern) return by_fronts();
        // A GPU has operations to spare for the mirror images that are missing.
        if (may_use_gpu_ && symmetry().of_pattern > 0.5 && has_most_of_diagonal())
            if (std::unique_ptr<Factors> fronts = on_gpu()) return fronts;
        // Long rows in a symmetric pattern mean dense fronts, so then the other analysis is spared.
        const bool has_long_rows = A_.entries > 100'000 && A_.entries / 16 > A_.rows;
        if (!problem_.skipped_matching && has_long_rows && symmetry().of_pattern > 0.9) return by_fronts();

        // Fronts cost more to set up, ignore block triangular form, and need a diagonal.
        std::unique_ptr<ExactFactor<T>> rows = by_rows();
        if (!rows->is_analysed()) return nullptr;
        const double flops = rows->estimate().flops;
        if (flops < std::max(2e7, 40 * rows->estimated_entries())) return rows;
        if (problem_.skipped_matching) return nullptr;
        std::unique_ptr<Factors> fronts = by_fronts();
        if (fronts->estimate().flops > (fronts->is_on_device() ? 200 : 8) * flops) return rows;
        return fronts;
    }

private:
    FoundSymmetry symmetry() const { return symmetry_of(device_, A_, A_.complex_value); }

    bool has_most_of_diagonal() const {
        const std::vector<double> diagonal = to_host(device_, diagonal_of(device_, A_));
        return 10 * std::ranges::count(diagonal, 0.0) < std::ssize(diagonal);
    }

    // Null for a tree that is mostly one chain, or has one front over thousands.
    std::unique_ptr<Factors> on_gpu() {
        if (!std::exchange(may_use_gpu_, false)) return nullptr;
        auto fronts = std::make_unique<LevelFronts>(device_, A_, problem_.is_symmetric, problem_.partners);
        const double on_host =
            host_seconds_an_entry * A_.entries + host_seconds_an_operation * fronts->estimate().flops;
        return fronts->least_seconds() < on_host ? std::move(fronts) : nullptr;
    }

    std::unique_ptr<Factors> by_fronts() {
        if (std::unique_ptr<Factors> fronts = on_gpu()) return fronts;
        return std::make_unique<Multifrontal<T>>(to_host_matrix(device_, A_), device_.threads(),
                                                 problem_.is_symmetric, problem_.partners);
    }

    WholeView A_;
    const Problem<double>& problem_;
    const Device& device_;
    bool may_use_gpu_;
};

}  // namespace

std::unique_ptr<Factors> analysed_factors(WholeView A, const Problem<double>& problem, LuWay first_way) {
    const auto choose = [&](auto chooser) -> std::unique_ptr<Factors> {
        return first_way == LuWay::by_rows ? chooser.by_rows() : chooser.best();
    };
    return problem.is_complex ? choose(LuChooser<Complex>(A, problem, first_way))
                              : choose(LuChooser<double>(A, problem, first_way));
}

}  // namespace krylith

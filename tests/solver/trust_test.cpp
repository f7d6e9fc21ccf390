#include <cstdlib>
#include <iostream>

#include <fmt/format.h>

#include "solver/option_table.hpp"
#include "tests/solver/hard_systems.hpp"

// That `converged` can be believed, on seeded random systems. KRYLITH_TEST_SEEDS=FIRST:COUNT draws others.
namespace krylith::test {
namespace {

using Trust = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Trust, each_device(), device_name);

constexpr std::array named{Precond::none, Precond::jacobi, Precond::ilu0,
                           Precond::ilut, Precond::amg,    Precond::lu};

std::pair<int, int> seeds() {
    const char* variable = std::getenv("KRYLITH_TEST_SEEDS");
    if (variable == nullptr) return {0, world().size() == 1 ? 120 : 12};
    const std::string text = variable;
    return {std::stoi(text), std::stoi(text.substr(text.find(':') + 1))};
}

std::string told(const Solved& solved) {
    return fmt::format(
        "{} after {} iterations of {}; residual {:.1e}, backward error {:.1e}, estimate {:.1e}. {}",
        name_of(solved.status), solved.iterations, solved.choice, solved.relative_residual,
        solved.backward_error, solved.error_estimate.value_or(NAN), solved.explanation);
}

struct Tally {
    int solves = 0, quiet = 0, warned = 0, needlessly = 0;

    void check(const HardSystem& system, const Solved& solved) {
        ++solves;
        if (!solved.converged()) return;
        const double error = system.error_of(solved.x);
        if (!solved.warnings.empty()) {
            ++warned;
            needlessly += error < 1e-7 && !system.is_singular ? 1 : 0;
            return;
        }
        ++quiet;
        EXPECT_LE(error, 1e-3) << told(solved);
        EXPECT_TRUE(system.is_consistent) << told(solved);
    }
};

void try_seed(const Device& device, int seed, Tally& tally) {
    const HardSystem system = draw_hard_system(seed, seed % 4 == 0 ? 6000 : 600);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, system.recipe));
    const auto solve_with = [&](const Options& options) {
        Solved solved = solve(device, system.A, system.b, options);
        tally.check(system, solved);
        return solved;
    };
    const Solved automatic = solve_with({});
    solve_with({.precond = named[seed % named.size()], .max_iters = 600});
    if (automatic.converged() || !system.is_well_conditioned) return;
    for (const Precond precond : named)
        EXPECT_FALSE(solve_with({.precond = precond}).converged())
            << name_of(precond) << "; auto: " << told(automatic);
}

TEST_P(Trust, NoAnswerIsWrongInSilenceAndAutoSolvesWhatANamedMethodDoes) {
    const auto [first, count] = seeds();
    Tally tally;
    for (int seed = first; seed < first + count; ++seed) try_seed(device(), seed, tally);
    // To warn always, or never to converge, would pass the rest.
    EXPECT_GE(tally.quiet, tally.solves / 4);
    EXPECT_LE(tally.needlessly, 1 + tally.solves / 20);
    if (world().is_root())
        std::cout << fmt::format(
            "{} solves: {} converged with no warning, {} with one, {} of them needless\n", tally.solves,
            tally.quiet, tally.warned, tally.needlessly);
}

TEST_P(Trust, HoldsOnRareDraws) {
    Tally tally;
    // Two with an unknown that only the difference of two like rows tells; two with penalties and mixed
    // units.
    for (const int seed : {25950, 29064, 37886, 51244}) try_seed(device(), seed, tally);
}

}  // namespace
}  // namespace krylith::test

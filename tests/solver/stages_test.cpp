#include "solver/stages.hpp"

#include <set>
#include <thread>

#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

namespace krylith::test {
namespace {

using Stages = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Stages, each_device(), device_name);

TEST_P(Stages, AnyRankCanStopAnyOfThemAndTheSolverStillWorks) {
    const RowBlock A = grid(30, 0, {}, shuffled(900, 1));
    const std::vector<double> b = known_solution(900);
    for (const Precond precond : {Precond::automatic, Precond::ilut, Precond::amg}) {
        std::set<std::string> stages;
        const auto run = [&](const StageMonitor& monitor) {
            std::optional<StageWatch> watch(std::in_place, monitor);
            LinearSolver solver(world(), device(), A, {.precond = precond});
            Solved watched = solve(solver, A.partition, b);
            watch.reset();
            EXPECT_TRUE(solve(solver, A.partition, b).converged());
            return watched;
        };
        EXPECT_TRUE(run([&](const char* stage) { return stages.insert(stage), true; }).converged());
        EXPECT_GE(stages.size(), 3);
        for (const std::string& last : stages) {
            const Solved stopped =
                run([&](const char* stage) { return stage != last || world().rank() + 1 < world().size(); });
            if (last == "estimating the error")
                EXPECT_THAT(stopped.warnings, testing::Contains(testing::HasSubstr("not estimated")));
            else
                EXPECT_EQ(stopped.status, Status::interrupted) << last;
        }
    }
}

TEST_P(Stages, AStoppedSetUpCountsAsSetUp) {
    const RowBlock A = grid(30, 0);
    LinearSolver solver(world(), device(), A, {.precond = Precond::ilut});
    solve(solver, A.partition, known_solution(900));
    solver.update_values_on_device(to_device(device(), A.value), Reuse::nothing);  // the next solve builds
    const StageMonitor stops_slowly = [](const char*) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        return false;
    };
    const StageWatch watch(stops_slowly);
    const Solved stopped = solve(solver, A.partition, known_solution(900));
    EXPECT_EQ(stopped.status, Status::interrupted);
    EXPECT_GE(stopped.setup_seconds, 0.1);
}

}  // namespace
}  // namespace krylith::test

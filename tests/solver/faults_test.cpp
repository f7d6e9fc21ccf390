#include <limits>

#include <malloc.h>

#include "solver/comm/placement.hpp"
#include "solver/memory_budget.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/solving.hpp"

// Cases that have broken other solvers.
namespace krylith::test {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;
using testing::Pointwise;

using Faults = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Faults, each_device(), device_name);

MATCHER(IsFinite, "") { return std::isfinite(arg); }

std::vector<Precond> every_preconditioner() {
    return {Precond::automatic, Precond::none, Precond::jacobi, Precond::block_jacobi,
            Precond::ilu0,      Precond::ilut, Precond::amg,    Precond::lu};
}

bool is_last() { return world().rank() == world().size() - 1; }

TEST_P(Faults, AnUnreachableToleranceStopsSoon) {
    const Dense A = random_system(20, 5);
    for (const Precond precond : every_preconditioner()) {
        const Solved solved =
            solve(device(), A, times(A, known_solution(20)), {.precond = precond, .rtol = 1e-30});
        EXPECT_EQ(solved.status, Status::stagnated);
        EXPECT_LT(solved.iterations, 300);
        EXPECT_LT(relative_distance(solved.x, known_solution(20)), 1e-15);
        EXPECT_THAT(solved.explanation, HasSubstr("double precision"));
    }
}

Dense neumann(int n) {
    Dense A(n, std::vector<double>(n));
    for (int i = 0; i + 1 < n; ++i) {
        const double conductance = 1 + 0.25 * (i % 3);
        A[i][i + 1] = A[i + 1][i] = -conductance;
        A[i][i] += conductance;
        A[i + 1][i + 1] += conductance;
    }
    return A;
}

TEST_P(Faults, ASingularSystemIsNamed) {
    for (const Precond precond : every_preconditioner())
        for (const int n : {2, 12}) {
            std::vector<double> b(n);
            b[0] = 1;
            const Solved solved = solve(device(), neumann(n), b, {.precond = precond});
            EXPECT_FALSE(solved.converged());
            EXPECT_THAT(solved.x, Each(IsFinite()));
            EXPECT_THAT(solved.explanation, HasSubstr("singular"));
            EXPECT_LE(solved.relative_residual, 1);
        }
}

TEST_P(Faults, ASingularButConsistentSystemConverges) {
    for (const Precond precond : every_preconditioner())
        for (const int n : {2, 24}) {
            std::vector<double> b(n);
            b.front() = 1;
            b.back() = -1;
            const Solved solved = solve(device(), neumann(n), b, {.precond = precond});
            EXPECT_TRUE(solved.converged()) << name_of(precond) << " " << n;
            EXPECT_LE(relative_distance(times(neumann(n), solved.x), b), 1e-8);
        }
}

TEST_P(Faults, NothingToDoTakesNoIterations) {
    const Dense A = transport(6);
    const Solved zero = solve(device(), A, std::vector<double>(6), {}, known_solution(6));
    EXPECT_TRUE(zero.converged());
    EXPECT_EQ(zero.iterations, 0);
    EXPECT_EQ(zero.relative_residual, 0);
    EXPECT_THAT(zero.x, Each(0));

    const Solved exact = solve(device(), A, times(A, known_solution(6)), {}, known_solution(6));
    EXPECT_TRUE(exact.converged());
    EXPECT_EQ(exact.iterations, 0);
    EXPECT_EQ(exact.x, known_solution(6));
}

TEST_P(Faults, AZeroDiagonalIsSolved) {
    for (const Precond precond : every_preconditioner()) {
        const Solved solved = solve(device(), {{0, 1}, {1, 0}}, {2, 3}, {.precond = precond});
        EXPECT_THAT(solved.x, Pointwise(DoubleNear(1e-12), {3, 2})) << name_of(precond);
    }
    const Solved jacobi =
        solve(device(), {{1, 1, 0}, {0, 0, 1}, {0, 1, 0}}, {1, 2, 3}, {.precond = Precond::jacobi});
    EXPECT_THAT(jacobi.warnings, Contains(HasSubstr("row 2 has a zero diagonal")));
}

TEST_P(Faults, NonFiniteInputIsRefusedWithItsPosition) {
    const double infinity = std::numeric_limits<double>::infinity();
    const auto message = [](const Dense& A, const std::vector<double>& b, const std::vector<double>& x0) {
        const Error error = error_of([&] { solve(device(), A, b, {}, x0); });
        EXPECT_EQ(error.kind(), ErrorKind::input);
        return std::string(error.what());
    };
    EXPECT_THAT(message({{1, 0, 0}, {0, 1, 0}, {2, NAN, 1}}, {1, 1, 1}, {}),
                HasSubstr("nan at row 3, column 2"));
    EXPECT_THAT(message(transport(3), {1, infinity, 1}, {}), HasSubstr("right-hand side holds inf at row 2"));
    EXPECT_THAT(message(transport(3), {1, 1, 1}, {0, 0, NAN}), HasSubstr("initial guess holds nan at row 3"));
}

TEST_P(Faults, AnEmptyRowOrColumnIsNamed) {
    for (const Precond precond : every_preconditioner()) {
        const Solved row =
            solve(device(), {{1, 1, 1}, {0, 0, 0}, {1, 2, 3}}, {1, 1, 1}, {.precond = precond});
        EXPECT_THAT(row.warnings, Contains(HasSubstr("row 2 is empty")));
        EXPECT_FALSE(row.converged());
        const Solved column =
            solve(device(), {{0, 1, 1}, {0, 1, 2}, {0, 1, 0}}, {1, 0, 0}, {.precond = precond});
        EXPECT_THAT(column.warnings, Contains(HasSubstr("column 1 is empty")));
        EXPECT_FALSE(column.converged());
        EXPECT_THAT(column.x, Each(IsFinite()));
        EXPECT_FALSE(solve(device(), {{0, 0}, {0, 0}}, {1, 1}, {.precond = precond}).converged());
    }
}

TEST_P(Faults, UnsortedAndRepeatedColumnsAreSummed) {
    const Dense A = transport(9);
    const RowBlock clean = rows_of(A);
    RowBlock messy{clean.partition, clean.columns};
    for (Index i = 0; i < clean.rows(); ++i) {
        for (int half = 0; half < 2; ++half)
            for (Index p = clean.row_start[i + 1] - 1; p >= clean.row_start[i]; --p) {
                messy.column.push_back(clean.column[p]);
                messy.value.push_back(clean.value[p] / 2);
            }
        messy.row_start.push_back(static_cast<Index>(messy.column.size()));
    }
    LinearSolver solver(world(), device(), messy, {});
    EXPECT_EQ(solve(solver, messy.partition, known_solution(9)).x, solve(device(), A, known_solution(9)).x);
}

TEST_P(Faults, AMalformedMatrixOnOneRankStopsAll) {
    const auto message = [](const std::function<void(RowBlock&)>& spoil) {
        RowBlock A = rows_of(transport(20));
        if (is_last()) spoil(A);
        return std::string(error_of([&] { LinearSolver(world(), device(), A, {}); }).what());
    };
    EXPECT_THAT(message([](RowBlock& A) { A.column.back() = GlobalIndex{1} << 32; }),
                HasSubstr("row 20 of the matrix"));
    EXPECT_THAT(message([](RowBlock& A) { A.column.back() = -1; }), HasSubstr("column outside"));
    EXPECT_THAT(message([](RowBlock& A) { A.row_start[1] = 1000; }), HasSubstr("offsets must rise"));
    EXPECT_THAT(message([](RowBlock& A) { A.value.pop_back(); }), HasSubstr("do not fit together"));
    EXPECT_THAT(message([](RowBlock& A) { A.columns = 21; }), HasSubstr("square"));
}

TEST_P(Faults, RanksWithNoRowsTakePart) {
    const Dense A{{4, 1, 0}, {1, 4, 2}, {0, 3, 4}};
    for (const Precond precond : every_preconditioner())
        EXPECT_THAT(solve(device(), A, {6, 15, 18}, {.precond = precond}).x,
                    Pointwise(DoubleNear(1e-9), {1, 2, 3}));
}

TEST_P(Faults, AFailedAllocationOnOneRankStopsAll) {
    const Dense A = transport(40);
    const auto b = times(A, known_solution(40));
    for (const Precond precond : every_preconditioner()) {
        // An estimate that lacks memory is only a warning. With no limit of its own, lu is refused before it
        // asks.
        const Options options{.precond = precond, .max_iters = 3, .lu_memory = 1, .estimate_error = false};
        device().reset_peak();
        const std::size_t base = device().bytes_in_use();
        solve(device(), A, b, options);
        std::size_t needed = device().peak_bytes() - base;
        world().broadcast(needed, world().size() - 1);
        for (std::size_t allowed = 0; allowed < needed; allowed += needed / 7) {
            if (is_last()) device().limit_memory(base + allowed);
            const Error error = error_of([&] { solve(device(), A, b, options); });
            EXPECT_EQ(error.kind(), ErrorKind::machine);
            EXPECT_THAT(error.what(), HasSubstr("memory"));
            EXPECT_EQ(device().bytes_in_use(), base);
        }
        device().limit_memory(std::numeric_limits<std::size_t>::max());
    }
}

TEST(Memory, ANodesRanksAreCountedTogether) {
    const Options options{.precond = Precond::none, .restart = 100};
    const RowBlock A = rows_of(transport(600));
    const double all = world().node().sum(bytes_for_solve(false, A.rows(), A.entries(), Settings(options)));
    const TestDevice host(Device::cpu());
    host.limit_memory(static_cast<std::size_t>(0.95 * all));
    const Error error = error_of([&] { const LinearSolver solver(world(), host, A, options); });
    EXPECT_EQ(error.kind(), ErrorKind::machine);
    EXPECT_THAT(error.what(), HasSubstr("host memory on one node"));
}

TEST_P(Faults, ADirtyWorkspaceChangesNoBit) {
    const Dense A = random_system(70, 9);
    const auto b = times(A, known_solution(70));
    for (const Precond precond : every_preconditioner()) {
        const Options options{.precond = precond, .restart = 7};
        const Solved clean = solve(device(), A, b, options);
        device().poison_allocations(true);
        const RowBlock rows = rows_of(A);
        LinearSolver solver(world(), device(), rows, options);
        const Solved dirty = solve(solver, rows.partition, b);
        device().poison_allocations(false);
        EXPECT_EQ(dirty.x, clean.x);
        EXPECT_EQ(dirty.history, clean.history);

        const Solved overflowed = solve(solver, rows.partition, b, std::vector<double>(70, 1e308));
        EXPECT_EQ(overflowed.status, Status::breakdown);
        EXPECT_THAT(overflowed.x, Each(IsFinite()));
        EXPECT_EQ(solve(solver, rows.partition, b).x, clean.x);
    }
}

TEST_P(Faults, ManySolvesDoNotGrow) {
    const RowBlock A = rows_of(transport(4));
    LinearSolver solver(world(), device(), A, {});
    const auto solve_many = [&](int count) {
        for (int k = 0; k < count; ++k) solve(solver, A.partition, {1, 2, 3, 1.0 * k});
        return std::pair{device().bytes_in_use(), static_cast<double>(mallinfo2().uordblks)};
    };
    const auto [device_before, host_before] = solve_many(20);
    // Ranks that share a GPU or a core take turns slowly.
    const auto [device_after, host_after] = solve_many(world().size() == 1 ? 1000 : 30);
    EXPECT_EQ(device_after, device_before);
    EXPECT_LT(host_after - host_before, world().size() == 1 ? 16e3 : 1e6);
}

TEST(Placement, GpusAreDealtOutWithinTheNode) {
    EXPECT_EQ(gpu_for_rank(0, 4), 0);
    EXPECT_EQ(gpu_for_rank(3, 4), 3);
    EXPECT_EQ(gpu_for_rank(5, 4), 1);
    EXPECT_EQ(gpu_for_rank(2, 1), 0);
    EXPECT_EQ(gpu_for_rank(2, 0), -1);
    const RankPlace mine = place_ranks(world())[world().rank()];
    EXPECT_EQ(mine.rank_in_node, world().node().rank());
    EXPECT_EQ(mine.ranks_on_gpu > 0, mine.gpu >= 0);
}

TEST(OptionTable, ReadsWhatPeopleType) {
    Settings options;
    const auto set = [&](const std::string& name, const char* text) {
        std::ranges::find(option_table(), name, &OptionSpec::name)->set(options, text);
    };
    set("precond", "Block_Jacobi");
    set("rtol", "1.0D-6");
    set("max-iters", "+1e3");
    EXPECT_EQ(options.preconditioner, "block-jacobi");
    EXPECT_EQ(options.rtol, 1e-6);
    EXPECT_EQ(options.max_iters, 1000);
    for (const char* bad : {"", "-1", "nan", "inf", "1,5", "1e-8x"})
        EXPECT_THAT(error_of([&] { set("rtol", bad); }).what(), HasSubstr("rtol takes a number"));
    EXPECT_THAT(error_of([&] { set("restart", "2.5"); }).what(), HasSubstr("whole number"));
    EXPECT_THAT(error_of([] { check_options(Settings(Options{.restart = 0})); }).what(),
                HasSubstr("restart"));
}

}  // namespace
}  // namespace krylith::test

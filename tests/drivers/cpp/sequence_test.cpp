#include <malloc.h>

#include "solver/option_table.hpp"
#include "tests/drivers/cpp/bus_traffic.hpp"
#include "tests/drivers/cpp/caller.hpp"

namespace krylith::test {
namespace {

using Sequence = Caller;
INSTANTIATE_TEST_SUITE_P(, Sequence, each_device(), device_name);

// The matrix times a random factor for each entry, of up to 1 +- `change`; the diagonal only grows.
RowBlock perturbed(RowBlock A, double change, std::uint64_t seed) {
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const double random = random_number(seed, (A.partition.first() + i) * A.columns + A.column[p]);
            A.value[p] *= 1 + change * (A.value[p] > 0 ? 1 : random);
        }
    return A;
}

TEST_P(Sequence, TheCallerCanForceWhatIsKept) {
    for (const Precond precond : {Precond::jacobi, Precond::ilu0, Precond::ilut, Precond::amg, Precond::lu})
        for (const bool matched : {false, true}) {
            if (matched && precond == Precond::jacobi) continue;
            SCOPED_TRACE(std::string(name_of(precond)) + (matched ? ", matched" : ""));
            const RowBlock first = grid(12, 0, {}, matched ? shuffled(144, 1) : std::vector<int>());
            const RowBlock A = perturbed(first, 0.3, 1);
            const Options options{.precond = precond};
            Solver solver = solver_for(first, options), fresh = solver_for(A, options);
            const Solved expected = expect_solves(fresh, A);
            expect_solves(solver, first);
            const auto step = [&](Reuse reuse) {
                solver.update_values(held(A.value), reuse);
                Solved solved = expect_solves(solver, A);
                EXPECT_EQ(solved.reused, reuse);
                return solved;
            };
            const int kept = step(Reuse::preconditioner).iterations,
                      refreshed = step(Reuse::analysis).iterations;
            EXPECT_LE(refreshed, expected.iterations + 2);
            if (precond != Precond::jacobi) {
                EXPECT_GT(kept, refreshed);
            }
            EXPECT_EQ(step(Reuse::nothing).x, expected.x);
        }
}

// A solution that is a polynomial of degree 2 in time lies in the span of its last three.
TEST_P(Sequence, PastSolutionsForetellASmoothOne) {
    const RowBlock first = grid(16);
    for (const bool reproducible : {false, true}) {
        Solver solver = solver_for(first, {.precond = Precond::jacobi, .reproducible = reproducible});
        solver.set_options("--past-solutions 5");
        const auto step = [&](int time, Reuse reuse, double rtol) {
            const RowBlock A = perturbed(first, 0.1, time);
            std::vector<double> expected(A.columns);
            for (GlobalIndex i = 0; i < A.columns; ++i)
                expected[i] = random_number(1, i) + time * (random_number(2, i) + time * random_number(3, i));
            solver.update_values(held(A.value), reuse);
            Array<double> x = held(std::vector<double>(A.rows(), time == 3 || time == 4 ? 0 : time));
            const Result result = solver.solve(held(product(A, expected)), x, {.rtol = rtol});
            EXPECT_LT(relative_distance(whole(to_host(device(), x)), expected), 1e-5);
            return result.iterations;
        };
        for (const int time : {0, 1, 2}) EXPECT_GT(step(time, Reuse::automatic, 1e-12), 20);
        for (const int time : {3, 4}) EXPECT_EQ(step(time, Reuse::automatic, 1e-7), 0);
        EXPECT_GT(step(5, Reuse::automatic, 1e-7), 0);  // its guess has a part outside that span
        EXPECT_GT(step(4, Reuse::nothing, 1e-7), 20);
    }
}

TEST_P(Sequence, PastSolutionsThatAreAlikeOrZeroDoNoHarm) {
    const RowBlock A = grid(16);
    Solver solver = solver_for(A, {.precond = Precond::ilu0});
    solver.set_options("--past-solutions 8");
    for (const double scale : {1.0, 0.0, 1.0, 1 + 1e-13, 1e-150, -1e150}) {
        Array<double> x = zeros<double>(device(), A.rows());
        EXPECT_TRUE(solver.solve(held(std::vector(A.rows(), scale)), x).converged()) << scale;
    }
    EXPECT_LE(expect_solves(solver, A).history.front(), 1);
}

TEST_P(Sequence, PastSolutionsNeverSpoilAGuess) {
    const RowBlock A = grid(16);
    Solver solver = solver_for(A, {.precond = Precond::ilu0, .backward_tol = 0});
    solver.set_options("--past-solutions 2");
    std::vector<double> weights(A.rows()), b = product(A, known_solution(A.columns));
    for (Index i = 0; i < A.rows(); ++i) weights[i] = A.partition.first() + i < 100 ? 1e6 : 1;
    Array<double> x = zeros<double>(device(), A.rows());
    solver.solve(held(std::vector(A.rows(), 1.0)), x);
    solver.solve(held(b), x, {.rtol = 1e-5});
    const std::vector<double> good = to_host(device(), x);
    EXPECT_EQ(solver.solve(held(b), x, {.rtol = 1e-5}).iterations, 0);
    EXPECT_EQ(to_host(device(), x), good);

    // The guess fits the heavy rows, and an unweighted fit would trade them for the others.
    for (Index i = 0; i < A.rows(); ++i) b[i] += weights[i] == 1 ? 1 : 0;
    EXPECT_LT(solver.solve(held(b), x, {.weights = held(weights)}).history.front(), 1e-4);
}

TEST_P(Sequence, APastSolutionThatHasBecomeANullVectorIsLeftOut) {
    RowBlock A = grid(16), floating = A;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const bool is_diagonal = A.column[p] == A.partition.first() + i;
            floating.value[p] = is_diagonal ? 0.1 * (A.row_start[i + 1] - A.row_start[i] - 1) : -0.1;
        }
    Solver solver = solver_for(A, {.precond = Precond::ilu0});
    solver.set_options("--past-solutions 2");
    Array<double> x = zeros<double>(device(), A.rows());
    solver.solve(held(product(A, std::vector(A.columns, 0.7))), x, {.rtol = 1e-14});
    solver.update_values(held(floating.value));
    const Solved solved = solve_known(solver, floating);
    EXPECT_TRUE(solved.converged());
    EXPECT_LT(std::abs(solved.x.front()), 100);
}

TEST_P(Sequence, KeepsThePreconditionerUntilThatCostsMoreThanARefresh) {
    const RowBlock first = grid(24);
    Solver solver = solver_for(first, {.precond = Precond::lu});
    expect_solves(solver, first);
    const auto run = [&](double change, int steps) {
        std::pair<int, int> kept_and_iterations;
        for (int step = 0; step < steps; ++step) {
            const RowBlock A = perturbed(first, change, step);
            solver.update_values(held(A.value));
            const Solved solved = expect_solves(solver, A);
            kept_and_iterations.first += solved.reused == Reuse::preconditioner ? 1 : 0;
            kept_and_iterations.second += solved.iterations;
        }
        return kept_and_iterations;
    };
    EXPECT_EQ(run(1e-12, 8).first, 8);
    const auto [kept, iterations] = run(0.9, 12);
    EXPECT_LE(kept, 4);
    EXPECT_LE(iterations, 12 * 4);
}

TEST_P(Sequence, AnalysesAgainWhenAMatchedPivotCollapses) {
    // Two cyclic shifts; each in turn is stored as zeros.
    const auto cycle = [](double first, double second) {
        RowBlock A{Partition::even(world(), 9), 9};
        for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
            A.column.insert(A.column.end(), {(i + 1) % 9, (i + 4) % 9});
            A.value.insert(A.value.end(), {first, second});
            A.row_start.push_back(static_cast<Index>(A.column.size()));
        }
        return A;
    };
    for (const Precond precond : {Precond::automatic, Precond::ilu0, Precond::ilut})
        for (const Reuse reuse : {Reuse::automatic, Reuse::analysis}) {
            Solver solver = solver_for(cycle(2, 0), {.precond = precond});
            expect_solves(solver, cycle(2, 0));
            solver.update_values(held(cycle(0, 3).value), reuse);
            const Solved solved = expect_solves(solver, cycle(0, 3));
            if (reuse == Reuse::analysis) {
                EXPECT_EQ(solved.reused, Reuse::nothing);
            }
        }
}

TEST_P(Sequence, RecoversFromSingularAndRescaledSteps) {
    const RowBlock good = grid(6);
    for (const Precond precond : {Precond::automatic, Precond::none, Precond::ilu0}) {
        Solver solver = solver_for(good, {.precond = precond});
        expect_solves(solver, good);
        for (const double factor : {1e-200, 1.0, 1e-15, 1e200, 0.0, 1.0}) {
            RowBlock A = good;
            for (double& value : A.value) value *= factor;
            solver.update_values(held(A.value));
            if (factor == 0) {
                EXPECT_FALSE(solve_known(solver, good).converged());
            } else {
                EXPECT_THAT(expect_solves(solver, A).warnings, testing::IsEmpty()) << factor;
            }
        }
    }
}

TEST_P(Sequence, StaleScalingsDoNotCostAccuracy) {
    const RowBlock first = grid(20, 0, {}, shuffled(400, 1));
    for (const Reuse reuse : {Reuse::automatic, Reuse::analysis}) {
        Solver solver = solver_for(first, {.precond = Precond::ilut});
        expect_solves(solver, first);
        for (std::uint64_t seed = 0; seed < 3; ++seed) {
            RowBlock A = first;
            for (Index i = 0; i < A.rows(); ++i)
                for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                    A.value[p] *= std::pow(1e7, random_number(seed, A.partition.first() + i));
            solver.update_values(held(A.value), reuse);
            EXPECT_LE(expect_solves(solver, A).backward_error, 1e-10);
        }
    }
}

TEST_P(Sequence, AKeptPreconditionerIsGivenUpInTimeToMeetTheIterationLimit) {
    const RowBlock first = grid(12), A = perturbed(first, 0.9, 1);
    Solver solver = solver_for(first, {.precond = Precond::lu, .max_iters = 4});
    expect_solves(solver, first);
    solver.update_values(held(A.value));
    EXPECT_EQ(expect_solves(solver, A).reused, Reuse::analysis);
}

// It watches the whole GPU, so no other process may be using that.
TEST_P(Sequence, MemoryIsFlatOverAThousandSteps) {
    const RowBlock first = grid(10);
    for (const Precond precond : {Precond::lu, Precond::amg}) {
        Solver solver = solver_for(first, {.precond = precond, .rtol = 1e-3, .backward_tol = 0});
        std::pair<std::size_t, std::size_t> early;
        const auto in_use = [&] {
            device().wait();
            world().agree();
            const struct mallinfo2 heap = mallinfo2();
            return std::pair(heap.uordblks + heap.hblkhd, on_gpu() ? device().bytes_available() : 0);
        };
        const int steps = world().size() == 1 ? 1000 : 60;
        for (int step = 0; step <= steps; ++step) {
            const RowBlock A = perturbed(first, 0.2, step % 4);
            solver.update_values(held(A.value), static_cast<Reuse>(3 - step % 4));
            ASSERT_TRUE(solve_known(solver, A).converged());
            if (step == 20) early = in_use();
            if (step < steps || world().size() > 1) continue;  // MPI's own buffers grow in steps
            EXPECT_LE(in_use().first, early.first + 16'000);
            EXPECT_GE(in_use().second, early.second);
        }
    }
}

TEST_P(Sequence, NoVectorOrMatrixCrossesToTheHost) {
    if (!on_gpu() || world().size() > 1) GTEST_SKIP() << "needs one rank on a GPU";
    for (const Precond precond : {Precond::automatic, Precond::ilu0, Precond::ilut}) {
        const RowBlock first =
            grid(80, 0, {}, precond == Precond::ilut ? shuffled(6400, 1) : std::vector<int>());
        const RowBlock A = perturbed(first, 1e-3, 1);
        Solver solver = solver_for(first, {.precond = precond});
        expect_solves(solver, first);
        const std::size_t at_first = bytes_across_bus();
        const Array<double> values = held(A.value), b = held(product(A, known_solution(A.columns)));
        Array<double> x = zeros<double>(device(), b.size());
        const std::size_t before = bytes_across_bus();
        EXPECT_EQ(before - at_first, sizeof(double) * (values.size() + b.size()));

        solver.update_values(values);
        const Result result = solver.solve(b, x);
        EXPECT_TRUE(result.converged());
        EXPECT_EQ(result.reused, Reuse::preconditioner);
        EXPECT_LT(bytes_across_bus() - before, 100);
    }
}

}  // namespace
}  // namespace krylith::test

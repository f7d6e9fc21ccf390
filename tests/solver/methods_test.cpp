#include <algorithm>
#include <limits>

#include "kernels/array.hpp"
#include "kernels/work_meter.hpp"
#include "solver/memory_budget.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/grids.hpp"

// CG, BiCGStab, and GMRES with single-precision cycles.
namespace krylith::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

using Methods = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Methods, each_device(), device_name);

// Calls `check` for both methods with each preconditioner.
void for_each_setting(const std::function<void(Options)>& check) {
    for (const Method method : {Method::cg, Method::bicgstab})
        for (const Precond precond : {Precond::automatic, Precond::none, Precond::jacobi,
                                      Precond::block_jacobi, Precond::ilu0, Precond::ilut, Precond::lu}) {
            SCOPED_TRACE(std::string(method == Method::cg ? "cg " : "bicgstab ") + name_of(precond));
            check({.method = method, .precond = precond});
        }
}

// Diffusion on a grid with uneven conductances. With no leak it is singular.
Dense diffusion(int width, int height, double leak, double scale = 1) {
    const int n = width * height;
    Dense A(n, std::vector<double>(n));
    const auto link = [&](int i, int j) {
        const double conductance = scale * (1 + 0.25 * ((i + j) % 5));
        A[i][j] = A[j][i] = -conductance;
        A[i][i] += conductance;
        A[j][j] += conductance;
    };
    for (int i = 0; i < n; ++i) {
        if ((i + 1) % width != 0) link(i, i + 1);
        if (i + width < n) link(i, i + width);
    }
    A[0][0] += scale * leak;
    return A;
}

Solved solve_known(const Device& device, const Dense& A, const Options& options) {
    return solve(device, A, times(A, known_solution(A.size())), options);
}

void expect_known_solution(const Solved& solved) {
    EXPECT_TRUE(solved.converged()) << solved.explanation;
    EXPECT_LT(relative_distance(solved.x, known_solution(solved.x.size())), 1e-6);
    EXPECT_EQ(solved.history.size(), solved.iterations + 1);
}

TEST_P(Methods, SolveDefiniteSystemsOfEitherSignAndAnyScale) {
    for_each_setting([](const Options& options) {
        for (const double scale : {1.0, -1.0, 1e250, -1e-250}) {
            SCOPED_TRACE(scale);
            const Solved solved = solve_known(device(), diffusion(7, 6, 1, scale), options);
            expect_known_solution(solved);
            EXPECT_LT(solved.iterations, 80);
        }
    });
}

TEST_P(Methods, SolveWithMoreRanksThanRows) {
    for_each_setting([](const Options& options) {
        for (const int n : {1, 3}) expect_known_solution(solve_known(device(), diffusion(n, 1, 1), options));
    });
}

TEST_P(Methods, CgKeepsABadlyScaledSystemSymmetric) {
    Dense A = diffusion(8, 8, 1);
    for (int i = 0; i < 64; ++i)
        for (int j = 0; j < 64; ++j) A[i][j] = std::ldexp(A[i][j], i % 7 * 3 + j % 7 * 3);
    const Solved solved = solve_known(device(), A, {.method = Method::cg, .precond = Precond::ilu0});
    EXPECT_TRUE(solved.converged());
    EXPECT_LT(solved.iterations, 64);
}

// A restart would lose this property.
TEST_P(Methods, CgTakesAStepForEachEigenvalueWhateverTheRestart) {
    Dense A(40, std::vector<double>(40));
    for (int i = 0; i < 40; ++i) A[i][i] = 1 + i % 6 * 3;
    const Solved solved =
        solve_known(device(), A, {.method = Method::cg, .precond = Precond::none, .restart = 2});
    expect_known_solution(solved);
    EXPECT_EQ(solved.iterations, 6);
    EXPECT_EQ(solve_known(device(), A, {.method = Method::bicgstab, .precond = Precond::none, .restart = 2})
                  .iterations,
              6);
}

TEST_P(Methods, BicgstabSolvesUnsymmetricSystems) {
    for_each_setting([](const Options& options) {
        if (options.method == Method::cg) return;
        for (const Dense& A :
             {transport(60), random_system(40, 3), Dense{{0, 1}, {1, 0}}, Dense{{0, 1}, {-1, 0}}})
            expect_known_solution(solve_known(device(), A, options));
    });
}

TEST_P(Methods, CgRefusesAnUnsymmetricMatrix) {
    for (const double scale : {1.0, 1e250, 1e-250}) {
        Dense A = diffusion(6, 6, 1e30, scale);
        A[20][21] *= 1 + 1e-15;
        EXPECT_NO_THROW(solve_known(device(), A, {.method = Method::cg}));
        A[20][21] *= 1 + 1e-6;
        const Error error = error_of([&] { solve_known(device(), A, {.method = Method::cg}); });
        EXPECT_EQ(error.kind(), ErrorKind::input);
        EXPECT_THAT(error.what(), HasSubstr("--method gmres"));
    }
}

TEST_P(Methods, CgNamesAnIndefiniteMatrix) {
    Dense shifted = diffusion(6, 6, 1);
    for (int i = 0; i < 36; ++i) shifted[i][i] -= 2;
    for (const Precond precond : {Precond::none, Precond::jacobi, Precond::ilu0}) {
        const Solved solved = solve_known(device(), shifted, {.method = Method::cg, .precond = precond});
        EXPECT_EQ(solved.status, Status::breakdown);
        EXPECT_THAT(solved.explanation, HasSubstr("indefinite"));
        EXPECT_LE(solved.relative_residual, 1);
    }
    EXPECT_THAT(solve(device(), {{0, 1}, {1, 0}}, {1, 0}, {.method = Method::cg, .precond = Precond::none})
                    .explanation,
                HasSubstr("indefinite"));

    expect_known_solution(solve_known(device(), shifted, {.method = Method::cg}));
    const Solved without_lu = solve_known(device(), shifted, {.method = Method::cg, .lu_memory = 0});
    EXPECT_THAT(without_lu.explanation, HasSubstr("indefinite"));
    EXPECT_THAT(without_lu.choice, Not(HasSubstr("ilut")));
    EXPECT_THAT(without_lu.choice, Not(HasSubstr("matching")));
}

TEST_P(Methods, ASingularSystemIsNamed) {
    for_each_setting([](const Options& options) {
        for (const Dense& A : {diffusion(2, 1, 0), diffusion(4, 3, 0), Dense{{0, 0}, {0, 0}}}) {
            std::vector<double> b(A.size());
            b[0] = 1;
            const Solved solved = solve(device(), A, b, options);
            EXPECT_FALSE(solved.converged());
            EXPECT_THAT(solved.x, Each(testing::Truly([](double x) { return std::isfinite(x); })));
            EXPECT_THAT(solved.explanation, HasSubstr("singular"));
            EXPECT_LE(solved.relative_residual, 1);
        }
    });
}

TEST_P(Methods, ASingularButConsistentSystemConverges) {
    for_each_setting([](const Options& options) {
        for (const Dense& A : {diffusion(2, 1, 0), diffusion(24, 1, 0), diffusion(6, 5, 0)}) {
            std::vector<double> b(A.size());
            b.front() = 1;
            b.back() = -1;
            const Solved solved = solve(device(), A, b, options);
            EXPECT_TRUE(solved.converged()) << b.size();
            EXPECT_LE(relative_distance(times(A, solved.x), b), 1e-8);
        }
    });
}

TEST_P(Methods, NothingToDoTakesNoIterations) {
    const Dense A = diffusion(3, 2, 1);
    for (const Method method : {Method::cg, Method::bicgstab}) {
        const Solved zero = solve(device(), A, std::vector<double>(6), {.method = method}, known_solution(6));
        const Solved exact =
            solve(device(), A, times(A, known_solution(6)), {.method = method}, known_solution(6));
        EXPECT_TRUE(zero.converged() && exact.converged());
        EXPECT_EQ(zero.iterations + exact.iterations, 0);
        EXPECT_THAT(zero.x, Each(0));
        EXPECT_EQ(exact.x, known_solution(6));
    }
}

TEST_P(Methods, AnUnreachableToleranceStopsSoon) {
    for_each_setting([](Options options) {
        options.rtol = 1e-30;
        for (const double leak : {1.0, 0.0}) {
            const Solved solved = solve_known(device(), diffusion(5, 4, leak), options);
            EXPECT_EQ(solved.status, Status::stagnated) << leak;
            EXPECT_LT(solved.iterations, leak > 0 ? 500 : 5000);
            EXPECT_LT(solved.relative_residual, 1e-13);
            EXPECT_THAT(solved.explanation, HasSubstr("double precision"));
        }
    });
}

TEST_P(Methods, StopAtTheLimitOrWhenOneRankAsks) {
    const Dense A = diffusion(200, 1, 1);
    const RowBlock rows = rows_of(A);
    for (const Method method : {Method::cg, Method::bicgstab}) {
        LinearSolver solver(world(), device(), rows,
                            {.method = method, .precond = Precond::none, .max_iters = 45});
        const std::vector<double> b(200, 1.0);
        const Solved limited = solve(solver, rows.partition, b);
        EXPECT_EQ(limited.status, Status::max_iterations);
        EXPECT_EQ(limited.iterations, 45);
        EXPECT_THAT(limited.explanation, Not(HasSubstr("--restart")));

        const Solved stopped = solve(solver, rows.partition, b, {}, [](const Progress& progress) {
            return progress.iteration < 5 || world().rank() != world().size() - 1;
        });
        EXPECT_EQ(stopped.status, Status::interrupted);
        EXPECT_EQ(stopped.iterations, 6);
    }
}

// The iterations, and the bytes moved in each.
std::pair<int, double> cost_of(const Device& device, const RowBlock& A, const Options& options) {
    const WorkMeter meter(device);
    const Result result = solve_rows(device, A, options);
    EXPECT_TRUE(result.converged()) << result.explanation;
    EXPECT_LE(result.backward_error, backward_tolerance(options));
    return {result.iterations, world().sum(meter.total().bytes) / result.iterations};
}

TEST_P(Methods, SinglePrecisionCyclesGiveADoublePrecisionAnswerAtAnyScale) {
    for (const Precond precond : {Precond::none, Precond::block_jacobi})
        for (const double scale : {1.0, 1e-200, 1e200}) {
            RowBlock A = grid(24, 0.09);
            for (double& value : A.value) value *= scale;
            Options options{.precond = precond,
                            .precision = Precision::double_only,
                            .rtol = 1e-12,
                            .restart = 15,
                            .block_size = 2};
            const auto [iterations, bytes] = cost_of(device(), A, options);
            options.precision = Precision::mixed;
            const auto [mixed_iterations, mixed_bytes] = cost_of(device(), A, options);
            EXPECT_LE(mixed_iterations, 1.15 * iterations);
            EXPECT_LT(mixed_bytes, 0.7 * bytes);
        }
}

TEST_P(Methods, SinglePrecisionGivesWayWhereItCannotTellTheMatrixFromASingularOne) {
    const Dense nearly_singular{{1, 1, 0}, {1, 1 + 1e-9, 0}, {0, 0, 1}}, out_of_range{{1e-60, 0}, {1e-61, 1}};
    for (const auto& [A, precond] :
         {std::pair{nearly_singular, Precond::none}, {out_of_range, Precond::jacobi}}) {
        std::vector<double> b(A.size());
        b[0] = 1;
        const Solved solved =
            solve(device(), A, b, {.precond = precond, .precision = Precision::mixed, .rtol = 1e-6});
        EXPECT_TRUE(solved.converged()) << solved.explanation;
        EXPECT_LE(solved.iterations, 12);
    }
}

TEST_P(Methods, SinglePrecisionCyclesFollowNewValues) {
    const RowBlock first = grid(12), next = grid(12, -20);
    const Options options{.precond = Precond::jacobi, .precision = Precision::mixed};
    LinearSolver solver(world(), device(), first, options), fresh(world(), device(), next, options);
    solver.update_values_on_device(to_device(device(), next.value));
    EXPECT_LE(solve(solver, next.partition, known_solution(144)).iterations,
              solve(fresh, next.partition, known_solution(144)).iterations + 1);
}

TEST_P(Methods, SinglePrecisionCyclesOutliveALackOfMemoryOnOneRank) {
    const RowBlock A = grid(12);
    const Array<double> values = to_device(device(), A.value);
    LinearSolver solver(world(), device(), A, {.precond = Precond::jacobi, .precision = Precision::mixed});
    int failures = 0;
    for (std::size_t room = 0; room < 40'000; room += 1000) {
        solver.update_values_on_device(values);
        if (world().rank() == world().size() - 1) device().limit_memory(device().bytes_in_use() + room);
        try {
            solve(solver, A.partition, known_solution(144));
        } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::machine);
            ++failures;
        }
        device().limit_memory(std::numeric_limits<std::size_t>::max());
        EXPECT_TRUE(solve(solver, A.partition, known_solution(144)).converged());
    }
    EXPECT_GT(failures, 0);
}

TEST_P(Methods, SinglePrecisionCyclesStayInTheMemoryForecast) {
    const RowBlock A = grid(300);
    const Options options{
        .precond = Precond::none, .precision = Precision::mixed, .max_iters = 4, .restart = 2};
    const std::size_t before = device().bytes_in_use();
    LinearSolver solver(world(), device(), A, options);
    const Array<double> b = to_device(device(), std::vector<double>(A.rows(), 1));
    Array<double> x = zeros<double>(device(), b.size());
    solver.solve_on_device(b, x);
    EXPECT_LT(device().bytes_in_use() - before,
              1.05 * bytes_for_solve(on_gpu(), A.rows(), A.entries(), Settings(options)));
}

TEST_P(Methods, SinglePrecisionCyclesTakeAVeryLongRow) {
    RowBlock A = grid(50, -1);
    if (A.partition.end() == A.columns && A.rows() > 0) {
        for (int j = 0; j < A.columns; ++j) {
            A.column.push_back(j);
            A.value.push_back(1e-4);
        }
        A.row_start.back() = static_cast<Index>(A.column.size());
        sort_and_sum(A);
    }
    const auto [iterations, bytes] = cost_of(device(), A, {.precond = Precond::jacobi});
    const auto [mixed_iterations, mixed_bytes] =
        cost_of(device(), A, {.precond = Precond::jacobi, .precision = Precision::mixed});
    EXPECT_LE(mixed_iterations, 1.3 * iterations);
    EXPECT_LT(mixed_bytes, bytes);
}

TEST_P(Methods, RepeatToTheBitInTheMemoryForecast) {
    const Dense A = diffusion(12, 12, 1);
    const RowBlock rows = rows_of(A);
    const auto b = times(A, known_solution(144));
    for (const Method method : {Method::cg, Method::bicgstab}) {
        const Options options{.method = method, .precond = Precond::jacobi, .restart = 100};
        LinearSolver solver(world(), device(), rows, options);
        const Solved first = solve(solver, rows.partition, b);
        solve(solver, rows.partition, std::vector<double>(144, 1.0));

        Array<double> x = zeros<double>(device(), rows.rows());
        const Array<double> rhs = to_device(device(), share_of(b, rows.partition).values);
        device().reset_peak();
        EXPECT_EQ(solver.solve_on_device(rhs, x).history, first.history);
        EXPECT_EQ(device().peak_bytes(), device().bytes_in_use());
        EXPECT_EQ(whole(to_host(device(), x)), first.x);
        EXPECT_LT(bytes_for_solve(on_gpu(), 1000, 0, Settings(options)), 12 * 8000);
    }
}

}  // namespace
}  // namespace krylith::test

#include <cstdlib>

#include "tests/drivers/cpp/caller.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

using Interface = Caller;
INSTANTIATE_TEST_SUITE_P(, Interface, each_device(), device_name);

bool is_last_rank() { return world().rank() == world().size() - 1; }

void expect_refused(const std::function<void()>& call, const std::string& text) {
    const Error error = error_of(call);
    EXPECT_EQ(error.kind(), ErrorKind::input);
    EXPECT_THAT(error.what(), HasSubstr(text));
}

// Each entry in two unequal parts, in falling order; if `scattered`, with the rows mixed too.
template <class T>
struct Scrambled {
    std::vector<T> row_start, row, column;
    std::vector<double> values;

    Scrambled(const RowBlock& A, int base, bool scattered) {
        std::vector<std::tuple<GlobalIndex, GlobalIndex, double>> entries;
        for (Index i = 0; i < A.rows(); ++i)
            for (const double part : {0.25, 0.75})
                for (Index p = A.row_start[i + 1] - 1; p >= A.row_start[i]; --p)
                    entries.emplace_back(A.partition.first() + i, A.column[p], part * A.value[p]);
        if (scattered) std::shuffle(entries.begin(), entries.end(), std::mt19937_64(1));
        for (const Index start : A.row_start) row_start.push_back(2 * start + base);
        for (const auto& [i, j, value] : entries) {
            row.push_back(static_cast<T>(i + base));
            column.push_back(static_cast<T>(j + base));
            values.push_back(value);
        }
    }
};

TEST_P(Interface, TakesEitherFormWidthAndBaseInAnyOrder) {
    const RowBlock A = grid(7), next = grid(7, -3);
    const auto check = [&]<class T>(T base, bool triplets) {
        const Scrambled<T> given(A, base, triplets);
        const auto row_start = held(given.row_start), row = held(given.row), column = held(given.column);
        const auto values = held(given.values);
        Solver solver(triplets ? Matrix::triplets(A.rows(), row, column, values, layout(base))
                               : Matrix::csr(row_start, column, values, layout(base)));
        expect_solves(solver, A);
        solver.update_values(held(Scrambled<T>(next, base, triplets).values));
        expect_solves(solver, next);
    };
    for (const int base : {0, 1})
        for (const bool triplets : {false, true}) {
            check(base, triplets);
            check(static_cast<long long>(base), triplets);
        }
}

TEST_P(Interface, TakesHostArraysForEitherDeviceAndARankWithNoRows) {
    RowBlock A = grid(6);
    A = repartition(world(), A, all_on_root(world(), A.columns));
    Solver solver(Matrix::csr(A.row_start, A.column, A.value, {.comm = world().handle()}),
                  {.device = on_gpu() ? DeviceKind::gpu : DeviceKind::cpu});
    for (double& value : A.value) value *= 3;
    solver.update_values(A.value);
    for (const bool with_operator : {false, true}) {
        if (with_operator)
            solver.set_operator([&](auto x, auto y) { std::ranges::copy(product(A, whole(x)), y.begin()); });
        std::vector<double> x(A.rows());
        EXPECT_TRUE(solver.solve(product(A, known_solution(A.columns)), x).converged());
        EXPECT_LT(relative_distance(whole(x), known_solution(A.columns)), 1e-7);
    }
}

TEST_P(Interface, NamesAWrongArgumentOnEveryRankAndStaysUsable) {
    const RowBlock A = grid(5);
    Solver solver;
    std::vector<double> none;
    expect_refused([&] { solver.solve(none, none); }, "solve was called before the matrix was set");
    expect_refused([&] { solver.update_values(none); }, "update_values was called before");
    expect_refused([&] { solver.set_options("--rtol 1e-3 --restrat 5"); }, "'--restrat' is not an option");
    solver = solver_for(A);

    const auto set_spoilt = [&](const std::function<void(RowBlock&)>& spoil, int base = 0) {
        return [&, spoil, base] {
            RowBlock B = A;
            if (is_last_rank()) spoil(B);
            solver.set_matrix(Matrix::csr(held(B.row_start), held(B.column), held(B.value), layout(base)));
        };
    };
    expect_refused(set_spoilt([](RowBlock& B) { B.column[2] = 25; }), "column holds 25 at position 2");
    expect_refused(set_spoilt([](RowBlock& B) { B.column[2] = 1L << 32; }), "column holds 4294967296");
    expect_refused(set_spoilt([](RowBlock& B) { B.value.pop_back(); }), "values has");
    expect_refused(set_spoilt([](RowBlock& B) { B.value[0] = NAN; }), "the matrix holds nan");
    expect_refused(set_spoilt([](RowBlock& B) { B.row_start[2] = 1; }), "row_start must rise");
    expect_refused(set_spoilt([](RowBlock& B) { ++B.row_start.back(); }), "row_start holds");
    expect_refused(set_spoilt([](RowBlock& B) { B.row_start.clear(); }), "row_start holds one offset more");
    expect_refused(set_spoilt([](RowBlock&) {}, 1), "base is 1");
    expect_refused(set_spoilt([](RowBlock&) {}, 2), "base must be 0 or 1");
    const auto zero = held(std::vector{0}), two = held(std::vector{2 * world().rank() + 2});
    expect_refused(
        [&] { solver.set_matrix(Matrix::triplets(2, two, zero, held(std::vector{1.0}), layout())); },
        "row holds 2 at position 0, but this rank's rows run from 0 to 1");

    const std::size_t n = A.rows(), wrong = n + (is_last_rank() ? 1 : 0);
    const auto ones = [&](std::size_t size, double last = 1) {
        std::vector<double> values(size, 1);
        if (is_last_rank()) values.back() = last;
        return held(values);
    };
    Array<double> x = ones(n), long_x = ones(wrong);
    expect_refused([&] { solver.solve(ones(wrong), x); }, "b has");
    expect_refused([&] { solver.solve(ones(n), long_x); }, "x has");
    expect_refused([&] { solver.solve(x, x); }, "b and x overlap");
    expect_refused([&] { solver.solve(0, ones(n), x); }, "count must be 1 or more");
    expect_refused([&] { solver.solve(ones(n, NAN), x); }, "right-hand side holds nan at row 25");
    expect_refused([&] { solver.solve(ones(n), x, {.rtol = is_last_rank() ? -1 : 1}); }, "rtol");
    expect_refused([&] { solver.solve(ones(n), x, {.weights = ones(n, 0)}); }, "weights must be positive");
    const Array<double> tiny = held(std::vector(n, 1e-200));
    expect_refused([&] { solver.solve(tiny, x, {.weights = tiny}); }, "underflows");
    expect_refused([&] { solver.set_options(std::string("save-failure=notes.txt\0.h5", 26)); },
                   "null character");
    expect_refused([&] { solver.update_values(ones(A.entries() + wrong - n)); }, "values has");
    expect_refused([&] { solver.update_values(ones(A.entries(), INFINITY)); },
                   "values holds NaN or infinity in row 25");
    expect_refused([&] { solver.set_options(is_last_rank() ? "restart=0" : ""); }, "restart takes");
    expect_refused([&] { solver.set_options("--block-size 2"); }, "does not divide");
    expect_refused([&] { solver.set_options("--device gpu"); }, "before the matrix");
    if (on_gpu()) expect_refused([&] { solver.solve(std::vector<double>(n), x); }, "b is not in the memory");
    if (world().size() > 1) {
        expect_refused([&] { solver.solve(ones(n), x, {.atol = 1.0 * world().rank()}); },
                       "atol must be the same");
        expect_refused([&] { solver.set_options(is_last_rank() ? "fill 2" : ""); },
                       "options must be the same");
        expect_refused([&] { is_last_rank() ? solver.update_values(x) : (void)solver.solve(ones(n), x); },
                       "the call must be the same");
    }
    expect_solves(solver, A);
}

TEST_P(Interface, TakesTolerancesAndWeightsForOneSolve) {
    const RowBlock A = grid(12);
    Solver solver = solver_for(A, {.precond = Precond::jacobi, .backward_tol = 0});
    const Solved loose = solve_known(solver, A, {.rtol = 1e-2});
    EXPECT_TRUE(loose.converged());
    EXPECT_THAT(loose.relative_residual, testing::AllOf(testing::Lt(1e-2), testing::Gt(1e-4)));
    EXPECT_LT(solve_known(solver, A).relative_residual, 1e-8);

    std::vector<double> weights(A.rows(), 1e-3);
    if (is_last_rank()) weights.back() = 1e6;
    const Solved weighted = solve_known(solver, A, {.rtol = 0, .atol = 1e-2, .weights = held(weights)});
    EXPECT_TRUE(weighted.converged());
    const auto b = product(A, known_solution(A.columns)), image = product(A, weighted.x);
    double squares = 0;
    for (Index i = 0; i < A.rows(); ++i) squares += std::pow(weights[i] * (b[i] - image[i]), 2);
    EXPECT_LE(std::sqrt(world().sum(squares)), 1e-2);
    EXPECT_EQ(solve_known(solver, A, {.rtol = 0, .atol = 1e-2, .weights = held(std::vector(A.rows(), 1e-6))})
                  .iterations,
              0);
}

TEST_P(Interface, SolvesSeveralRightHandSidesUntilAMonitorStops) {
    const RowBlock A = grid(12);
    Solver solver = solver_for(A, {.precond = Precond::none});
    std::vector<double> b, expected;
    for (const double factor : {1, 0, -2}) {
        for (const double value : product(A, known_solution(A.columns))) b.push_back(factor * value);
        for (const double value : share_of(known_solution(A.columns), A.partition).values)
            expected.push_back(factor * value);
    }
    Array<double> x = zeros<double>(device(), b.size());
    for (const Result& result : solver.solve(3, held(b), x)) EXPECT_TRUE(result.converged());
    EXPECT_THAT(to_host(device(), x), testing::Pointwise(testing::DoubleNear(1e-6), expected));

    solver.set_monitor([](const Progress& progress) { return progress.iteration < 3 || !is_last_rank(); });
    set_zero(device(), x);
    const std::vector<Result> stopped = solver.solve(3, held(b), x);
    ASSERT_EQ(stopped.size(), 3);
    for (const Result& result : stopped) EXPECT_EQ(result.status, Status::interrupted);
    EXPECT_THAT(stopped[0].iterations, testing::AllOf(testing::Gt(3), testing::Le(on_gpu() ? 30 : 4)));
    EXPECT_EQ(stopped[2].iterations, 0);

    solver.set_monitor([&](const Progress&) { return solver.set_options(""), true; });
    expect_refused([&] { solve_known(solver, A); }, "its own callback");
}

TEST_P(Interface, SolvesMoreRightHandSidesThanFitOneBlockAndRefusesBeforeAnyHasChanged) {
    constexpr int count = 19;
    const RowBlock A = grid(12);
    for (const Precond precond : {Precond::ilu0, Precond::lu}) {
        Solver solver = solver_for(A, {.precond = precond});
        std::vector<double> b, expected;
        for (int k = 0; k < count; ++k) {
            std::vector<double> exact = known_solution(A.columns);
            std::rotate(exact.begin(), exact.begin() + k, exact.end());
            for (const double value : product(A, exact)) b.push_back(value);
            for (const double value : share_of(exact, A.partition).values) expected.push_back(value);
        }
        Array<double> x = zeros<double>(device(), b.size());
        std::vector<double> spoilt = b;
        spoilt.back() = NAN;
        expect_refused([&] { solver.solve(count, held(spoilt), x); }, "the right-hand side holds nan");
        EXPECT_THAT(to_host(device(), x), testing::Each(0));
        for (const Result& result : solver.solve(count, held(b), x)) EXPECT_TRUE(result.converged());
        EXPECT_THAT(to_host(device(), x), testing::Pointwise(testing::DoubleNear(1e-6), expected));
    }
}

TEST_P(Interface, OnlyTheFirstRightHandSidePaysForAChoiceThatIsTooWeak) {
    const RowBlock A = grid(72, 1.3);
    Solver solver = solver_for(A);
    std::vector<double> b(4L * A.rows());
    for (std::size_t i = 0; i < b.size(); ++i)
        b[i] = random_number(world().rank(), static_cast<GlobalIndex>(i));
    Array<double> x = zeros<double>(device(), b.size());
    const std::vector<Result> results = solver.solve(4, held(b), x);
    EXPECT_THAT(results[0].choice, testing::StartsWith("amg stalled after"));
    for (const Result& later : std::span(results).subspan(1)) {
        EXPECT_TRUE(later.converged());
        EXPECT_LE(later.iterations, 3);
    }
}

TEST_P(Interface, TheOptionTransposeKeepsThePreconditioner) {
    const RowBlock A = grid(12);
    Solver solver = solver_for(A, {.precond = Precond::ilut});
    solver.update_values(held(A.value));
    const Solved plain = expect_solves(solver, A);
    solver.update_values(held(A.value), Reuse::preconditioner);
    solver.set_options("--transpose");
    const Solved adjoint = solve_known(solver, A);
    EXPECT_TRUE(adjoint.converged());
    EXPECT_EQ(adjoint.reused, Reuse::preconditioner);
    // A^T y = b gives y . A v = b . v for any v.
    const std::vector<double> b = whole(product(A, known_solution(144)));
    std::vector<double> v(144);
    for (int i = 0; i < 144; ++i) v[i] = random_number(1, i);
    const std::vector<double> image = whole(product(A, v));
    EXPECT_NEAR(std::inner_product(image.begin(), image.end(), adjoint.x.begin(), 0.0),
                std::inner_product(b.begin(), b.end(), v.begin(), 0.0), 1e-6);
    solver.set_options("--transpose off");
    EXPECT_EQ(expect_solves(solver, A).x, plain.x);

    setenv("KRYLITH_OPTIONS", "--transpose", 1);
    expect_refused([&] { solver_for(A); }, "only the program may set it");
    unsetenv("KRYLITH_OPTIONS");
}

TEST_P(Interface, ChecksTheAnswerAgainstTheOperatorAndNotItsMatrix) {
    const std::vector<int> columns = shuffled(100, 1);
    const RowBlock A = grid(10, -0.3, {}, columns), near = grid(10, 0, {}, columns), plain = grid(10);
    const auto multiplying = [](const RowBlock& B) {
        return [&B](std::span<const double> x, std::span<double> y) {
            copy(device(), product(B, whole(to_host(device(), x))), y);
        };
    };
    for (const Method method : {Method::gmres, Method::bicgstab}) {
        Solver solver = solver_for(near, {.method = method});
        solver.set_operator(multiplying(A));
        const Solved solved = expect_solves(solver, A);
        EXPECT_EQ(solved.preconditioner, "lu");
        EXPECT_THAT(solved.iterations, testing::AllOf(testing::Gt(2), testing::Lt(25)));
        EXPECT_TRUE(std::isnan(solved.backward_error));
        solver.set_operator({});
        expect_solves(solver, near);
    }
    Solver free(Matrix::empty(plain.rows(), layout()));
    free.set_operator(multiplying(plain));
    EXPECT_THAT(expect_solves(free, plain).warnings, testing::IsEmpty());
    free.set_options("--precond ilu0");
    expect_refused([&] { solve_known(free, plain); }, "needs a matrix");
}

TEST_P(Interface, UsesTheCallersPreconditionerAndSurvivesItsFailure) {
    const RowBlock A = grid(10);
    Solver solver = solver_for(A),
           inner = solver_for(A, {.precond = Precond::jacobi, .rtol = 1e-2, .backward_tol = 0});
    int calls = 0, fails_at = 0;
    solver.set_preconditioner([&](std::span<const double> x, std::span<double> y) {
        set_zero(device(), y);
        inner.solve(x, y);
        if (++calls == fails_at && is_last_rank()) throw std::runtime_error("out of steam");
    });
    const Solved solved = expect_solves(solver, A);
    EXPECT_EQ(solved.preconditioner, "user");
    EXPECT_LE(solved.iterations, 7);

    fails_at = calls + 2;
    expect_refused([&] { solve_known(solver, A); }, "the preconditioner failed: out of steam");
    EXPECT_EQ(expect_solves(solver, A).x, solved.x);
    solver.set_options("precond=ilu0");
    EXPECT_EQ(expect_solves(solver, A).preconditioner, "ilu0");
}

TEST_P(Interface, TheRootsEnvironmentRetunesIt) {
    const RowBlock A = grid(6);
    const auto with = [&](const char* text) {
        if (world().is_root()) setenv("KRYLITH_OPTIONS", text, 1);
        const std::shared_ptr<void> until_the_end(nullptr, [](void*) { unsetenv("KRYLITH_OPTIONS"); });
        return solver_for(A, {.precond = Precond::lu});
    };
    Solver solver = with(" --block-size Auto --Precond=Block_Jacobi\t--flexible -rtol '1D-9'\r\n");
    solver.set_options("--precond ilut");
    EXPECT_EQ(expect_solves(solver, A).preconditioner, "block-jacobi");
    expect_refused([&] { with("--rtol"); }, "KRYLITH_OPTIONS: rtol needs a value");
    expect_refused([&] { with("--save-failure 'a.h5"); }, "never closed");
    expect_refused([&] { with("--save-failure a.mtx"); }, "ends in .h5");
}

TEST_P(Interface, SavesAFailingSystemForReplay) {
    const ScratchFolder folder;
    const std::string path = folder.path("a failure.h5");
    const RowBlock A = grid(9);
    Solver solver = solver_for(A, {.precond = Precond::none, .save_failure = path});
    expect_solves(solver, A);
    EXPECT_FALSE(std::filesystem::exists(path));

    solver.set_options("--max-iters 4");
    const std::vector<double> b(A.rows(), 1), x0(A.rows(), 0.5);
    Array<double> x = held(x0);
    const Result failed = solver.solve(held(b), x, {.rtol = 1e-7});
    EXPECT_THAT(failed.warnings,
                testing::ElementsAre(HasSubstr("--precond none --rtol 1e-07 --max-iters 4")));

    LinearSystem saved = read_system(world().handle(), path);
    EXPECT_EQ(saved.right_hand_sides, 1);
    const Result again = Solver(saved.A, {.precond = Precond::none, .max_iters = 4}).solve(saved.b, saved.x0);
    EXPECT_NEAR(again.relative_residual, failed.relative_residual, 1e-12);

    solver.set_options("--save-failure /absent/folder.h5");
    EXPECT_THAT(solve_known(solver, A).warnings, testing::ElementsAre(HasSubstr("could not be saved")));
}

TEST_P(Interface, SavesEachSystemInTurn) {
    const ScratchFolder folder;
    const RowBlock A = grid(9);
    Solver solver = solver_for(A);
    solver.set_options("--save-each '" + folder.path("a run.h5") + "'");
    for (const double value : {1, 2}) {
        Array<double> x = held(std::vector(A.rows(), -value));
        EXPECT_THAT(solver.solve(held(std::vector(A.rows(), value)), x).warnings, testing::IsEmpty());
    }
    const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder.path("")), {});
    ASSERT_EQ(files.size(), 2);
    for (double value = 1; const std::filesystem::path& file : files) {
        EXPECT_THAT(file.filename().string(), testing::MatchesRegex("a run[.][0-9]+[.]00000[12][.]h5"));
        const LinearSystem saved = read_system(world().handle(), file);
        EXPECT_THAT(saved.b, testing::Each(value));
        EXPECT_THAT(saved.x0, testing::Each(-value++));
    }
    solver.set_options("--save-each /absent/folder.h5");
    EXPECT_THAT(solve_known(solver, A).warnings, testing::ElementsAre(HasSubstr("could not be saved")));
}

TEST(SavingEach, KeepsTheFilesOfEverySolverOnEveryRank) {
    const ScratchFolder folder;
    const std::vector<int> row_start{0, 1}, column{0};
    const std::vector<double> one{1};
    for (int k = 0; k < 2; ++k) {
        Solver solver(Matrix::csr(row_start, column, one, {MPI_COMM_SELF}), {.device = DeviceKind::cpu});
        solver.set_options("--save-each '" + folder.path("run.h5") + "'");
        std::vector<double> x(1);
        solver.solve(one, x);
    }
    MPI_Barrier(world().handle());
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path("")), {}), 2 * world().size());
}

TEST_P(Interface, WaitsForWhatTheCallersStreamHasQueued) {
    if (!on_gpu()) GTEST_SKIP() << "only a GPU queues work";
    const RowBlock A = grid(6);
    Solver solver = solver_for(A);
    const Array<double> real_b = held(product(A, known_solution(A.columns)));
    Array<double> b = zeros<double>(device(), A.rows()), x = zeros<double>(device(), A.rows());
    Array<char> ballast(device(), std::size_t{1} << 30);
    expect_solves(solver, A);
    for (int k = 0; k < 100; ++k) set_zero(device(), ballast);
    copy(device(), real_b, b);
    solver.solve(b, x);
    EXPECT_LT(relative_distance(whole(to_host(device(), x)), known_solution(A.columns)), 1e-7);
}

}  // namespace
}  // namespace krylith::test

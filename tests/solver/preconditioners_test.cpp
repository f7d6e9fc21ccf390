#include <rapidcheck.h>

#include "kernels/portable/auction.hpp"
#include "kernels/portable/ilu0.hpp"
#include "solver/core/registry.hpp"
#include "solver/matrix/diagonal.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

using Preconditioners = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Preconditioners, each_device(), device_name);

// Columns shuffled; rows scaled by up to 10^decades either way, and columns by up to 100.
Dense scrambled(const Dense& A, std::uint64_t seed, double decades) {
    const auto n = static_cast<int>(A.size());
    const std::vector<int> order = shuffled(n, seed);
    Dense B(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j)
            B[i][order[j]] =
                A[i][j] * std::pow(10, decades * random_number(seed, i) + 2 * random_number(seed + 1, j));
    return B;
}

Csr<double> whole_on(const Device& device, const Dense& A) {
    HostMatrix matrix;
    for (const auto& row : A) {
        for (Index j = 0; j < std::ssize(row); ++j) {
            if (row[j] == 0) continue;
            matrix.column.push_back(j);
            matrix.value.push_back(row[j]);
        }
        matrix.row_start.push_back(static_cast<Index>(matrix.column.size()));
    }
    return to_device_matrix(device, matrix);
}

// Gaussian elimination that keeps only the blocks in which A has an entry.
std::vector<double> textbook_ilu0_solve(Dense A, std::size_t block, std::vector<double> x) {
    const std::size_t n = A.size();
    std::vector<std::vector<bool>> kept(n, std::vector<bool>(n));
    for (std::size_t i = 0; i < n * n; ++i)
        if (A[i / n][i % n] != 0) kept[i / n / block][i % n / block] = true;
    for (std::size_t k = 0; k < n; ++k)
        for (std::size_t i = k + 1; i < n; ++i) {
            const double factor = A[i][k] / A[k][k];
            x[i] -= factor * x[k];
            for (std::size_t j = k + 1; factor != 0 && j < n; ++j)
                if (kept[i / block][j / block]) A[i][j] -= factor * A[k][j];
        }
    for (std::size_t i = n; i-- > 0;) {
        for (std::size_t j = i + 1; j < n; ++j) x[i] -= A[i][j] * x[j];
        x[i] /= A[i][i];
    }
    return x;
}

TEST_P(Preconditioners, Ilu0IsTheTextbookFactorisation) {
    for (const Dense& A : {random_system(601, 1), transport(700), Dense{{3}}})
        for (const int block : {1, 3}) {
            const auto x = known_solution(A.size());
            const Csr<double> padded = pad_to_blocks(device(), whole_on(device(), A).view(), block);
            auto factors = factor_ilu0<double>(device(), padded.view(), 1e-4);
            Array<double> y(device(), x.size());
            factors.solve(to_device(device(), x), y);
            EXPECT_LT(relative_distance(to_host(device(), y), textbook_ilu0_solve(A, block, x)), 1e-13);
            EXPECT_EQ(factors.entries(), padded.entries());
        }
}

TEST_P(Preconditioners, ANanThatLooksPendingDoesNotHangTheSolve) {
    auto factors = factor_ilu0<double>(device(), whole_on(device(), transport(40)).view(), 1e-4);
    Array<double> x(device(), 40), y(device(), 40);
    device().set_bytes(x.data(), 0xff, 40 * sizeof(double));
    factors.solve(x, y);
    EXPECT_THAT(to_host(device(), y), testing::Each(testing::IsNan()));
}

TEST_P(Preconditioners, PermutedAndBadlyScaledSystemsAreSolved) {
    EXPECT_TRUE(rc::check([] {
        const int n = *rc::gen::inRange(1, 80);
        const auto seed = *rc::gen::arbitrary<std::uint32_t>();
        const Dense A = scrambled(random_system(n, seed), seed, *rc::gen::element(0.0, 8.0, 100.0));
        const Options options{.precond = *rc::gen::element(Precond::automatic, Precond::ilu0, Precond::ilut),
                              .partition = *rc::gen::element(Partitioning::rows, Partitioning::graph),
                              .overlap = *rc::gen::inRange(0, 3)};
        const auto b = times(A, known_solution(n));
        const Solved solved = solve(device(), A, b, options);
        const double error = relative_distance(solved.x, known_solution(n));
        RC_ASSERT(solved.converged());
        RC_ASSERT(relative_distance(times(A, solved.x), b) <= 1e-8);
        RC_ASSERT(error < 1e-5);
        RC_ASSERT(100 * solved.error_estimate.value_or(0) >= error);
    }));
}

TEST_P(Preconditioners, StructurallySingularSystemsAreExplained) {
    EXPECT_TRUE(rc::check([] {
        // Three equations in two unknowns, which contradict each other.
        const int n = *rc::gen::inRange(4, 40);
        const auto seed = *rc::gen::arbitrary<std::uint32_t>();
        Dense A = random_system(n, seed);
        for (int i = 0; i < 3; ++i) {
            A[i].assign(n, 0);
            A[i][0] = 1;
            A[i][1] = i + 1;
        }
        std::vector<double> b(n, 1);
        b[1] = 5;
        const Options options{.precond = *rc::gen::element(Precond::automatic, Precond::ilu0, Precond::ilut),
                              .max_iters = 60};
        const Solved solved = solve(device(), scrambled(A, seed, 0), b, options);
        RC_ASSERT(!solved.converged());
        RC_ASSERT(std::ranges::all_of(solved.x, [](double value) { return std::isfinite(value); }));
        RC_ASSERT(solved.explanation.starts_with("the matrix is structurally singular"));
    }));
}

TEST_P(Preconditioners, TheAuctionFindsTheHiddenDiagonal) {
    const Dense A = scrambled(random_system(300, 4), 4, 30);
    const std::optional<Rescaling> found = match_by_auction(device(), whole_on(device(), A).view());
    if (!found) FAIL();
    const auto left = to_host(device(), found->row_scale), right = to_host(device(), found->column_scale);
    const auto new_column = to_host(device(), found->new_column);
    const std::vector<int> order = shuffled(300, 4);
    for (int i = 0; i < 300; ++i) {
        EXPECT_EQ(new_column[order[i]], i);
        EXPECT_NEAR(std::abs(left[i] * A[i][order[i]] * right[order[i]]), 1, 1e-14);
        for (int j = 0; j < 300; ++j) ASSERT_LE(std::abs(left[i] * A[i][j] * right[j]), 1.05);
    }
    EXPECT_FALSE(match_by_auction(device(), whole_on(device(), {{1, 0, 0}, {1, 0, 0}, {1, 1, 1}}).view()));
}

TEST_P(Preconditioners, ALargeShuffledSystemIsMatchedOnTheDevice) {
    const Options options{
        .precond = Precond::ilu0, .rtol = 1e-7, .backward_tol = 0, .partition = Partitioning::rows};
    const Result result = solve_rows(device(), grid(320, -2, {}, shuffled(320 * 320, 1)), options);
    EXPECT_TRUE(result.converged());
    EXPECT_LE(result.iterations, 12);
    EXPECT_EQ(result.halo, 2 * 320 * (world().size() - 1));
}

TEST_P(Preconditioners, OverlapSavesIterations) {
    const double fill = 50.0 * world().size();  // of a rank's share, and it has to cover the whole matrix
    const auto with_overlap = [&](int overlap) {
        return solve_rows(
            device(), grid(24),
            {.precond = Precond::ilut, .partition = Partitioning::rows, .overlap = overlap, .fill = fill});
    };
    const Result none = with_overlap(0), some = with_overlap(2), all = with_overlap(30);
    EXPECT_TRUE(none.converged() && some.converged() && all.converged());
    EXPECT_LE(all.iterations, 4);  // every rank has the whole matrix
    if (world().size() > 1) {
        EXPECT_LT(some.iterations, 0.7 * none.iterations);
    }
}

TEST_P(Preconditioners, IlutKeepsItsFillBudget) {
    for (const double fill : {1.5, 3.0}) {
        const Result result = solve_rows(device(), grid(40), {.precond = Precond::ilut, .fill = fill});
        EXPECT_TRUE(result.converged());
        EXPECT_THAT(result.fill, testing::AllOf(testing::Le(fill), testing::Gt(0.6 * fill)));
    }
}

TEST_P(Preconditioners, AGivenBlockSizeMakesIlu0KeepWholeBlocks) {
    const Result scalar = solve_rows(device(), grid(24), {.precond = Precond::ilu0});
    const Result block = solve_rows(device(), grid(24), {.precond = Precond::ilu0, .block_size = 6});
    EXPECT_TRUE(block.converged());
    EXPECT_GT(block.fill, 3 * scalar.fill);
    EXPECT_LT(block.iterations, scalar.iterations);
}

TEST_P(Preconditioners, ARandomOrderIsUndone) {
    const Options options{.precond = Precond::ilu0, .estimate_error = false};
    const Result natural =
        solve_rows(device(), grid(100, -0.5),
                   {.precond = Precond::ilu0, .partition = Partitioning::rows, .estimate_error = false});
    const Result random = solve_rows(device(), grid(100, -0.5, shuffled(10000, 2)), options);
    EXPECT_TRUE(random.converged());
    EXPECT_LE(random.halo, 1.5 * natural.halo);
    EXPECT_LE(random.imbalance, 1.1);
    // Many parts cut the grid both ways, which costs more than slabs do.
    EXPECT_LE(random.iterations, natural.iterations + std::max(2, world().size() / 2));
    EXPECT_EQ(random.partition, world().size() > 1 ? "graph" : "rows");
}

// Every pivot is 1, but solving with L and U multiplies by 1.9 from row to row.
RowBlock with_unstable_factors() {
    constexpr int n = 2000;
    RowBlock A{Partition::even(world(), n), n};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        // A cycle through all rows, which the factors of ILU(0) do not close.
        A.column.insert(A.column.end(), {i, (i + n - 1) % n});
        A.value.insert(A.value.end(), {1, -1.9});
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

TEST_P(Preconditioners, UnstableFactorsAreNoticedAtSetUp) {
    const RowBlock A = with_unstable_factors();
    const Result named = solve_rows(
        device(), A, {.precond = Precond::ilu0, .partition = Partitioning::rows, .gather_limit = 0});
    EXPECT_EQ(named.status, Status::breakdown);
    EXPECT_EQ(named.preconditioner, "ilu0");
    EXPECT_EQ(named.iterations, 0);
    EXPECT_THAT(named.explanation, HasSubstr("unstable"));

    const Result automatic = solve_rows(device(), A, {.partition = Partitioning::rows, .lu_memory = 0});
    EXPECT_THAT(automatic.choice, testing::StartsWith("ilu0 was no use: its factors are unstable; "));
    EXPECT_TRUE(automatic.converged()) << automatic.choice;
    EXPECT_THAT(solve_rows(device(), A, {.precond = Precond::ilu0, .partition = Partitioning::rows}).choice,
                testing::EndsWith("ilu0 after matching"));
}

TEST_P(Preconditioners, AutoMovesOnFromAStall) {
    const Result result =
        solve_rows(device(), grid(20, 0.9), {.restart = 10, .overlap = 20, .fill = 50, .lu_memory = 0});
    EXPECT_TRUE(result.converged());
    EXPECT_THAT(result.choice, testing::StartsWith("ilu0 stalled after"));
    EXPECT_EQ(result.preconditioner, "ilut");
    EXPECT_EQ(std::ssize(result.history), result.iterations + 1);
}

TEST_P(Preconditioners, OnlyEntriesThatOpposeTheDiagonalLookLikeTransport) {
    RowBlock rows = grid(80);
    for (const bool opposing : {true, false}) {
        CheckedMatrix A = take_in(world(), device(), upload(device(), rows), {});
        const Diagonal diagonal = assess_diagonal(A.matrix);
        EXPECT_TRUE(diagonal.is_strong());
        EXPECT_EQ(diagonal.is_diffusive, opposing);
        for (double& value : rows.value) value = std::abs(value);
    }
}

TEST_P(Preconditioners, EntriesOfBothSignsLookLikeTransportIfTheyCancelTheDiagonal) {
    for (const double diagonal : {6.0, 8.0}) {
        Sparse A(100);
        for (int i = 0; i < 100; ++i)
            A[i] = {{(i + 98) % 100, 2},
                    {(i + 99) % 100, -5},
                    {i, diagonal},
                    {(i + 1) % 100, -5},
                    {(i + 2) % 100, 2}};
        CheckedMatrix checked = take_in(world(), device(), upload(device(), rows_of(A)), {});
        EXPECT_EQ(assess_diagonal(checked.matrix).is_diffusive, diagonal == 6);
    }
}

TEST_P(Preconditioners, AutoDoesNotClimbWhereNothingCouldHelp) {
    const Result too_tight = solve_rows(device(), grid(12), {.rtol = 1e-30, .lu_memory = 0});
    EXPECT_EQ(too_tight.status, Status::stagnated);
    EXPECT_THAT(too_tight.choice, testing::StartsWith("ilu0, since"));

    Dense A = transport(40);
    const Solved bad_guess = solve(device(), A, known_solution(40), {.lu_memory = 0}, std::vector(40, 1e308));
    EXPECT_THAT(bad_guess.choice, testing::StartsWith("ilu0, since"));

    A[7].assign(40, 0);
    const Solved singular = solve(device(), A, std::vector<double>(40, 1), {.lu_memory = 0});
    EXPECT_FALSE(singular.converged());
    EXPECT_THAT(singular.choice, testing::StartsWith("ilu0 after matching, since"));
}

TEST_P(Preconditioners, ASingularSystemIsNotCalledAccurate) {
    for (const double copy : {0, 1}) {
        Dense A = transport(40);
        for (int j = 0; j < 40; ++j) A[7][j] = copy * A[9][j];
        const Solved solved = solve(device(), A, times(A, known_solution(40)));
        EXPECT_TRUE(solved.converged());
        EXPECT_EQ(solved.error_estimate, 1);
        EXPECT_THAT(solved.warnings, Contains(HasSubstr("singular")));
    }
}

TEST_P(Preconditioners, LimitsNameTheOptionThatRaisesThem) {
    const auto message = [](const RowBlock& A, const Options& options) {
        return std::string(error_of([&] { solve_rows(device(), A, options); }).what());
    };
    EXPECT_THAT(message(grid(8, 0, {}, shuffled(64, 1)), {.gather_limit = 100}), HasSubstr("--gather-limit"));
    EXPECT_THAT(message(grid(8), {.precond = Precond::lu, .lu_memory = 1e-7}), HasSubstr("--lu-memory"));
    // A strong diagonal needs nothing gathered.
    EXPECT_EQ(solve_rows(device(), grid(8), {.gather_limit = 100}).preconditioner, "ilu0");
}

TEST(LuMemory, IsWhatIsFreeUnlessItIsSet) {
    const TestDevice scarce(Device::cpu());
    auto A = take_in(world(), scarce, upload(scarce, grid(100))).matrix;
    Settings options;
    const auto attempt = [&] {
        return world().collectively([&] { return build<double>({A, options}, described("lu")); });
    };
    // Only the root holds factors, and so only its memory counts.
    if (!world().is_root()) scarce.limit_memory(scarce.bytes_in_use() + 1'000'000);
    EXPECT_TRUE(attempt().M);
    scarce.limit_memory(scarce.bytes_in_use() + 1'000'000);
    EXPECT_THAT(error_of(attempt).what(), HasSubstr("that can be spared"));
    set_options(options, "--lu-memory 8");
    EXPECT_EQ(options_text(options), "--lu-memory 8");
    EXPECT_TRUE(attempt().M);
    set_options(options, "--lu-memory auto");
    EXPECT_EQ(options_text(options), "");
}

TEST_P(Preconditioners, FewRightDigitsAreWarnedOf) {
    Dense hilbert(11, std::vector<double>(11));
    for (int i = 0; i < 11; ++i)
        for (int j = 0; j < 11; ++j) hilbert[i][j] = 1.0 / (i + j + 1);
    const Solved bad = solve(device(), hilbert, times(hilbert, known_solution(11)));
    EXPECT_TRUE(bad.converged());
    EXPECT_THAT(bad.warnings, Contains(HasSubstr("few digits")));
    EXPECT_GT(100 * bad.error_estimate.value_or(0), relative_distance(bad.x, known_solution(11)));

    const Solved good = solve(device(), transport(30), known_solution(30));
    EXPECT_THAT(good.warnings, IsEmpty());
    EXPECT_LT(good.error_estimate.value_or(1), 1e-13);
    EXPECT_FALSE(
        solve(device(), transport(30), known_solution(30), {.estimate_error = false}).error_estimate);

    const Solved loose =
        solve(device(), transport(60, 2), times(transport(60, 2), known_solution(60)),
              {.precond = Precond::jacobi, .rtol = 1e-2, .backward_tol = 0, .estimate_error = true});
    EXPECT_NEAR(loose.error_estimate.value_or(0) / relative_distance(loose.x, known_solution(60)), 1, 0.2);
}

}  // namespace
}  // namespace krylith::test

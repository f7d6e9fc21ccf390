#include <fmt/format.h>

#include "solver/matrix/graph_shape.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/stages.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// What is chosen for real matrices when nothing is named: the Krylov method, and whether to factorise.
namespace krylith::test {
namespace {

using Automatic = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Automatic, each_device(), device_name);

std::optional<GraphShape> shape_of(const Device& device, const Sparse& A) {
    const CheckedMatrix checked = take_in(world(), device, upload(device, rows_of(A)));
    return sample_graph_shape(checked.matrix, checked.block_size);
}

Sparse in_random_order(const Sparse& A) {
    const std::vector<int> number = shuffled(A.rows(), 1);
    Sparse B(A.rows());
    for (int i = 0; i < A.rows(); ++i)
        for (const auto& [j, value] : A[i]) B[number[i]][number[j]] = value;
    return B;
}

// Dense cells of `size` unknowns, of which each meets its like in the cells beside it this strongly.
Sparse chain_of_cells(int cells, int size, double transport) {
    Sparse A(cells * size);
    for (int i = 0; i < A.rows(); ++i) {
        for (int j = i - i % size; j < i - i % size + size; ++j)
            A[i][j] = i == j ? size : random_number(i, j);
        for (const int j : {i - size, i + size})
            if (transport != 0 && j >= 0 && j < A.rows()) A[i][j] = -transport;
    }
    return A;
}

// Nested dissection of a grid with k points each way takes some 20 k^3 operations, or 15 k^6 in a cube.
TEST_P(Automatic, TheSampleTellsTheCostOfAMeshInAnyOrder) {
    for (const auto& [A, flops] :
         {std::pair{laplacian(151), 20 * std::pow(151, 3)}, {laplacian(29, 3), 15 * std::pow(29, 6)}})
        for (const Sparse& ordered : {A, in_random_order(A)}) {
            const GraphShape shape = shape_of(device(), ordered).value_or(GraphShape{});
            EXPECT_NEAR(std::log(shape.factor_flops / flops), 0, std::log(8)) << A.rows();
            EXPECT_EQ(shape.independent_rows, 0);
        }
    EXPECT_LT(shape_of(device(), laplacian(20'011, 1)).value().factor_flops, 20 * 20'011);
}

TEST_P(Automatic, TheSampleFindsIndependentBlocksInAnyOrder) {
    const Sparse apart = chain_of_cells(200, 9, 0);
    EXPECT_EQ(shape_of(device(), apart).value().independent_rows, 9);
    EXPECT_EQ(shape_of(device(), in_random_order(apart)).value().independent_rows, 9);
    EXPECT_EQ(shape_of(device(), chain_of_cells(200, 9, 1)).value().independent_rows, 0);
}

TEST_P(Automatic, TheSampleSaysNothingOfAPatternWithNoSymmetry) {
    EXPECT_FALSE(shape_of(device(), [] {
        Sparse A(5003);
        for (int i = 0; i < A.rows(); ++i)
            for (int k = 0; k < 3; ++k) A[i][static_cast<int>(scramble(3L * i + k) % A.rows())] = 1;
        return A;
    }()));
}

struct Chosen : Solved {
    Chosen(const Device& device, const Sparse& A, const char* options = "") {
        const RowBlock rows = rows_of(A);
        LinearSolver solver(world(), device, rows, {}, options);
        static_cast<Solved&>(*this) = solve(solver, rows.partition, times(A, known_solution(A.rows())));
        method = solver.method();
        EXPECT_TRUE(converged()) << choice;
        EXPECT_LT(relative_distance(x, known_solution(A.rows())), 1e-6) << choice;
    }
    Method method;
};

TEST_P(Automatic, IndependentCellsAreSolvedAtOnceEitherWayRound) {
    for (const auto& [cells, size] : {std::pair{6000, 8}, {60, 13}, {24, 70}}) {
        Sparse A = chain_of_cells(cells, size, 0), transposed(A.rows());
        for (int i = 0; i < A.rows(); i += 3) A[i][i] = 0;
        for (int i = 0; i < A.rows(); ++i)
            for (const auto& [j, value] : A[i]) transposed[j][i] = value;
        const RowBlock rows = rows_of(A);
        LinearSolver solver(world(), device(), rows, {}, "precision double");
        for (const Sparse* solved_with : {&A, &transposed}) {
            const std::vector<double> b =
                share_of(times(*solved_with, known_solution(A.rows())), rows.partition).values;
            std::vector<double> x(b.size());
            const Result result =
                solver.solve(b, x, {}, {.transpose = solved_with == &A ? Transpose::no : Transpose::yes});
            EXPECT_EQ(result.choice, "block-jacobi, since its blocks are independent");
            EXPECT_LE(result.iterations, 2);
            EXPECT_LT(relative_distance(whole(x), known_solution(A.rows())), 1e-9) << size;
        }
    }
}

TEST_P(Automatic, ASingularCellIsNamedWhenItComes) {
    for (const int size : {4, 20}) {
        Sparse A = chain_of_cells(60, size, 0);
        const RowBlock rows = rows_of(A);
        LinearSolver solver(world(), device(), rows, {});
        for (const std::size_t cell : {41, 50}) A[cell * size + 1] = A[cell * size];
        update(solver, device(), A, Reuse::analysis);
        const Solved solved = solve(solver, rows.partition, known_solution(A.rows()));
        EXPECT_FALSE(solved.converged());
        EXPECT_EQ(solved.preconditioner, "block-jacobi");
        EXPECT_THAT(solved.explanation,
                    testing::HasSubstr(
                        fmt::format("block 42 is singular, in rows {} to {} (counting from 1), like 1 more",
                                    41 * size + 1, 42 * size)));
    }
}

TEST_P(Automatic, ADefiniteMatrixOfEitherSignGetsCg) {
    for (const double sign : {1.0, -1.0}) {
        const Sparse A =
            laplacian(73, 2, Walls::held, [&](int i, int j) { return sign * (1 + (i + j) % 3); });
        for (const char* options : {"", "precond amg", "precond jacobi", "precond none", "precond chebyshev"})
            EXPECT_EQ(Chosen(device(), A, options).method, Method::cg) << options;
    }
}

TEST_P(Automatic, GmresStaysWhereItWasAskedForOrIsNeeded) {
    Sparse A = laplacian(23);
    for (const char* options :
         {"precond amg method gmres", "precond amg restart 50", "precond amg flexible on",
          "precond jacobi reproducible on", "precond ilut", "precond lu"})
        EXPECT_EQ(Chosen(device(), A, options).method, Method::gmres) << options;
    A[200][201] *= 1.001;
    EXPECT_EQ(Chosen(device(), A, "precond amg").method, Method::gmres);
}

TEST_P(Automatic, AFloatingSystemIsDiagnosedAsSoonAsUnderGmres) {
    const Sparse A = laplacian(23, 2, Walls::closed);
    const std::vector<double> b = known_solution(A.rows());
    const Solved automatic = solve(device(), A, b, {.precond = Precond::jacobi});
    EXPECT_THAT(automatic.explanation, testing::HasSubstr("singular"));
    EXPECT_EQ(automatic.iterations,
              solve(device(), A, b, {.method = Method::gmres, .precond = Precond::jacobi}).iterations);
}

TEST_P(Automatic, GmresTakesOverIfTheMatrixProvesIndefinite) {
    const Chosen chosen(device(), shifted(laplacian(5), -1.2), "precond jacobi");
    EXPECT_EQ(chosen.method, Method::gmres);
    EXPECT_THAT(chosen.choice, testing::MatchesRegex("cg stalled after [0-9]+ iterations; jacobi"));
}

TEST_P(Automatic, GmresTakesOverIfNewValuesAreUnsymmetric) {
    for (const Reuse reuse : {Reuse::preconditioner, Reuse::analysis, Reuse::nothing}) {
        Sparse A = laplacian(23);
        const RowBlock rows = rows_of(A);
        const std::vector<double> x = known_solution(A.rows());
        LinearSolver solver(world(), device(), rows, {.precond = Precond::amg});
        EXPECT_TRUE(solve(solver, rows.partition, times(A, x)).converged());
        EXPECT_EQ(solver.method(), Method::cg);
        for (int i = 1; i < A.rows(); i += 23) A[i][i - 1] *= 0.5;
        update(solver, device(), A, reuse);
        const Solved solved = solve(solver, rows.partition, times(A, x));
        EXPECT_EQ(solver.method(), Method::gmres);
        EXPECT_EQ(solved.choice, "amg");
        EXPECT_LT(relative_distance(solved.x, x), 1e-7);
    }
}

TEST_P(Automatic, AFactorisationOfMinutesIsAnnouncedBeforeItStarts) {
    if (device().is_gpu()) GTEST_SKIP() << "a GPU would need more memory than it has to take that long";
    const auto announces = [&](const Sparse& A) {
        bool announced = false;
        const StageMonitor monitor = [&](const char* stage) {
            announced = announced || std::string_view(stage) == long_factorisation;
            return !announced;
        };
        const StageWatch watch(monitor);
        const LinearSolver solver(world(), Device::cpu(1), rows_of(A), {.precond = Precond::lu},
                                  "lu-memory 1000");
        return announced;
    };
    EXPECT_FALSE(announces(laplacian(50)));
    Sparse tangle(60'001);  // a random graph has no small separators
    for (int i = 0; i < tangle.rows(); ++i) {
        for (int k = 0; k < 4; ++k) {
            const auto j = static_cast<int>(scramble(4L * i + k) % tangle.rows());
            tangle[i][j] = -1;
            tangle[j][i] = -2;
        }
    }
    EXPECT_TRUE(announces(shifted(tangle, 100)));
}

}  // namespace
}  // namespace krylith::test

#include <numeric>

#include "solver/core/registry.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// What every preconditioner promises to those who hold it. A newly registered one is tested by these as it
// is.
namespace krylith::test {
namespace {

using Nesting = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Nesting, each_device(), device_name);

Description description_from(const char* method, const char* options = "") {
    Settings settings;
    set_options(settings, options);
    return described(method, settings.of_parts);
}

Description matched(const Description& method) { return {"transformed", {{"matching", "on"}}, {method}}; }

std::vector<Description> every_method() {
    std::vector<Description> all;
    for (const Factory& factory : factories()) {
        // fields_test.cpp asks the same of the one method that needs a coupled system.
        if (!factory.can_be_named || factory.name == std::string("fields")) continue;
        all.push_back(matched(described(factory.name)));
        if (factory.name != std::string("none")) all.push_back(described(factory.name));
    }
    for (const char* options :
         {"amg.smoother chebyshev", "amg.smoother jacobi amg.sweeps 2", "amg.coarsest-rows 200"})
        all.push_back(description_from("amg", options));
    return all;
}

std::string label_of(const Description& description) {
    return description.method + (description.parts.empty() ? "" : " of " + label_of(description.parts[0]));
}

// Unsymmetric, in rows of either sign and of several sizes.
RowBlock uneven_grid(double shift) {
    RowBlock A = grid(18, shift);
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            A.value[p] *= std::array{1.0, -3.0, 0.5}[(A.partition.first() + i) % 3];
    return A;
}

struct RandomVectors {
    RandomVectors(const DistributedMatrix<double>& A, int count, int seed)
        : device(A.device()), storage(device, A.rows().count()) {
        storage.make_room(device, count);
        view = storage.first(count);
        for (int k = 0; k < count; ++k) fill_random<double>(device, view[k], A.rows().first(), seed + k);
    }
    std::vector<double> operator[](int k) const { return whole(to_host(device, view[k])); }

    Device device;
    MultiArray<double> storage;
    MultiVector<double> view;
};

double inner(const std::vector<double>& x, const std::vector<double>& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

TEST_P(Nesting, TheTransposeIsTheTransposeBeforeAndAfterARefresh) {
    for (const Description& description : every_method()) {
        SCOPED_TRACE(label_of(description));
        CheckedMatrix A = take_in(world(), device(), upload(device(), uneven_grid(0)));
        DerivedMatrix transpose = transpose_of(A.matrix);
        const Options options;
        const Problem<double> problem{A.matrix, options, 2};
        const Built<double> built = build(problem, description);
        ASSERT_EQ(built.flaw, "");
        const RandomVectors x(A.matrix, 2, 1), y(A.matrix, 2, 5);
        double before = 0;
        for (const bool is_refreshed : {false, true}) {
            if (is_refreshed) {
                replace_values(A, to_device(device(), uneven_grid(-1).value));
                transpose.refresh(A.matrix);
                ASSERT_TRUE(built.M->refresh(problem));
            }
            built.M->prepare_transpose(transpose.matrix());
            built.M->apply(x.view[0], y.view[0], Transpose::no);
            built.M->apply(x.view[1], y.view[1], Transpose::yes);
            const double form = inner(x[1], y[0]);
            EXPECT_NEAR(inner(y[1], x[0]), form, 1e-12 * std::sqrt(inner(x[1], x[1]) * inner(y[0], y[0])));
            if (label_of(description) != "transformed of none") {
                EXPECT_NE(form, before);
            }
            before = form;
        }
    }
}

TEST_P(Nesting, EachVectorOfABlockGetsItsOwnBits) {
    CheckedMatrix A = take_in(world(), device(), upload(device(), uneven_grid(0)));
    DerivedMatrix transpose = transpose_of(A.matrix);
    const Options options;
    for (const Description& description : every_method()) {
        SCOPED_TRACE(label_of(description));
        const Built<double> built = build<double>({A.matrix, options, 2}, description);
        built.M->prepare_transpose(transpose.matrix());
        for (const int count : {3, most_vectors})
            for (const Transpose side : {Transpose::no, Transpose::yes}) {
                const RandomVectors x(A.matrix, count, 1), together(A.matrix, count, 9),
                    alone(A.matrix, 1, 9);
                built.M->make_room(count);
                built.M->apply(x.view, together.view, side);
                for (int k = 0; k < count; ++k) {
                    built.M->apply(x.view[k], alone.view, side);
                    EXPECT_EQ(together[k], alone[0]) << "vector " << k << " of " << count;
                }
            }
    }
}

// As a split by fields would do: the second of two interleaved fields, whose own columns are out of order.
TEST_P(Nesting, AMatchedMethodSolvesAPartOfAMatrixInThatPartsOwnOrder) {
    constexpr int nodes = 60;
    const std::vector<int> column_of = shuffled(nodes, 4);
    const auto coupled = [&](double diagonal) {
        Sparse A(2 * nodes);
        for (int i = 0; i < nodes; ++i) {
            A[2L * i] = {{2 * i, 5}, {2 * i + 1, 1}};
            A[2 * i + 1] = {{2 * i, 7},
                            {2 * column_of[i] + 1, diagonal * (1 + i)},
                            {2 * column_of[(i + 1) % nodes] + 1, -1}};
        }
        return rows_of(A);
    };
    CheckedMatrix A = take_in(world(), device(), upload(device(), coupled(3)));
    std::vector<Index> odd;
    for (Index i = 0; i < A.matrix.rows().count(); ++i)
        if ((A.matrix.rows().first() + i) % 2 == 1) odd.push_back(i);
    const IndexSet field(world(), device(), to_device(device(), odd));
    DerivedMatrix part = submatrix(A.matrix, field, field);
    const Options options{.partition = Partitioning::graph};
    const Problem<double> problem{part.matrix(), options};
    const Built<double> built = build(problem, matched(described("lu")));

    const RandomVectors v(part.matrix(), 3, 1);
    for (const double diagonal : {3.0, 4.0}) {
        replace_values(A, to_device(device(), coupled(diagonal).value));
        part.refresh(A.matrix);
        ASSERT_TRUE(built.M->refresh(problem));
        part.matrix().multiply(v.view[0], v.view[1]);
        built.M->apply(v.view[1], v.view[2], Transpose::no);
        EXPECT_LT(relative_distance(v[2], v[0]), 1e-13);
    }
}

// With the same diagonal everywhere, sines are eigenvectors, and each keeps the share 1 - t p(t) of its
// error.
TEST_P(Nesting, ChebyshevDampsTheUpperSpectrumAsItsPolynomialDoes) {
    constexpr int n = 200;
    CheckedMatrix A = take_in(world(), device(), upload(device(), rows_of(laplacian(n, 1))));
    const Options options;
    for (const auto& [degree, text] : {std::pair{3, "chebyshev.ratio 10 chebyshev.degree 3"},
                                       {40, "chebyshev.ratio 10 chebyshev.degree 40"}}) {
        const Built<double> built = build<double>({A.matrix, options}, description_from("chebyshev", text));
        const double least_most = 1 / std::cosh(degree * std::acosh(11.0 / 9));
        double most = 0;
        for (int mode = 70; mode <= n; ++mode) {  // whose eigenvalues run from over a fifth of the largest
            std::vector<double> sine(n);
            for (int i = 0; i < n; ++i) sine[i] = std::sin(std::numbers::pi * mode * (i + 1) / (n + 1));
            Array<double> x = to_device(device(), share_of(sine, A.matrix.rows()).values),
                          b(device(), x.size());
            A.matrix.multiply(x, b);
            built.M->apply(b, x, Transpose::no);
            most = std::max(most, relative_distance(whole(to_host(device(), x)), sine));
        }
        EXPECT_NEAR(most, least_most, 0.01 * least_most + 1e-12) << "degree " << degree;
    }
}

Solved solve_with(const Device& device, const Sparse& A, const char* options) {
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device, rows, {.backward_tol = 0}, options);
    Solved solved = solve(solver, rows.partition, times(A, known_solution(A.rows())));
    EXPECT_TRUE(solved.converged()) << options;
    EXPECT_LT(relative_distance(solved.x, known_solution(A.rows())), 1e-5) << options;
    return solved;
}

TEST_P(Nesting, ChebyshevAloneSavesMostOfJacobisIterations) {
    Sparse A = laplacian(30);
    for (auto& row : A)
        for (auto& [j, value] : row) value = -value;
    const int jacobi = solve_with(device(), A, "method cg precond jacobi").iterations;
    const Solved solved = solve_with(device(), A, "method cg precond chebyshev");
    EXPECT_EQ(solved.preconditioner, "chebyshev");
    EXPECT_LE(solved.iterations, jacobi / 4);
    EXPECT_LT(solve_with(device(), A, "precond chebyshev chebyshev.degree 24").iterations, solved.iterations);
}

TEST_P(Nesting, ChebyshevIsNotKeptForAMatrixThatHasLeftItsInterval) {
    Sparse A = laplacian(30);
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {}, "precond chebyshev");
    const int fresh = solve(solver, rows.partition, known_solution(900)).iterations;
    for (auto& row : A)
        for (auto& [j, value] : row) value *= 2;
    update(solver, device(), A, Reuse::preconditioner);
    EXPECT_EQ(solve(solver, rows.partition, known_solution(900)).iterations, fresh);
}

TEST_P(Nesting, SchwarzIsExactOnceEachSubdomainReachesEverything) {
    const Sparse A = laplacian(24);
    EXPECT_EQ(solve_with(device(), A, "precond schwarz overlap 48").iterations, 1);
    const int plain = solve_with(device(), A, "precond schwarz").iterations;
    EXPECT_EQ(plain == 1, world().size() == 1);
    EXPECT_LT(plain, solve_with(device(), A, "precond ilu0").iterations);
    EXPECT_LE(plain, solve_with(device(), A, "precond schwarz method cg").iterations);

    const RowBlock rows = rows_of(A),
                   on_root = repartition(world(), rows, all_on_root(world(), rows.columns));
    LinearSolver with_idle_ranks(world(), device(), on_root, {.partition = Partitioning::rows},
                                 "precond schwarz");
    EXPECT_EQ(solve(with_idle_ranks, on_root.partition, known_solution(A.rows())).iterations, 1);
    EXPECT_THAT(error_of([&] { solve_with(device(), A, "precond schwarz lu-memory 1e-6"); }).what(),
                testing::HasSubstr("--lu-memory"));
}

TEST_P(Nesting, MultigridFactorisesALargeLastLevel) {
    const Sparse A = laplacian(64);
    for (const std::string precision : {"precond amg precision mixed", "precond amg precision double"}) {
        const Solved plain = solve_with(device(), A, precision.c_str()),
                     two_levels = solve_with(device(), A, (precision + " amg.coarsest-rows 4000").c_str());
        EXPECT_EQ(two_levels.levels.size(), 2);
        EXPECT_EQ(two_levels.choice, "amg");
        EXPECT_LT(two_levels.history.at(5), plain.history.at(5));
    }
}

TEST_P(Nesting, EachOptionOfMultigridTakesEffect) {
    const Sparse A = laplacian(64);
    const Solved plain = solve_with(device(), A, "precond amg");
    for (const char* stronger : {"precond amg amg.smoother chebyshev", "precond amg amg.sweeps 2"})
        EXPECT_LT(solve_with(device(), A, stronger).history.at(5), 0.95 * plain.history.at(5)) << stronger;
    EXPECT_LT(solve_with(device(), A, "precond amg amg.smoother chebyshev amg.smoother.degree 6").iterations,
              solve_with(device(), A, "precond amg amg.smoother chebyshev").iterations);
    EXPECT_NE(solve_with(device(), A, "precond amg amg.strength 0.9").levels.at(2).rows,
              plain.levels.at(2).rows);
}

}  // namespace
}  // namespace krylith::test

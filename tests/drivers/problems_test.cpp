#include "drivers/problems/problems.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

double norm(const std::vector<double>& share) {
    return std::sqrt(world().sum(std::inner_product(share.begin(), share.end(), share.begin(), 0.0)));
}

TEST(Problems, HaveThePublishedSizesAndNorms) {
    struct Figures {
        const char* name;
        GlobalIndex rows, entries;
        double matrix_norm, rhs_norm;
        double probe;  // |A x - b| for x[i] = 1 + sin(i)/2, which a misplaced entry changes
    };
    for (const Figures& wanted :
         {Figures{"bratu:50", 10201, 156425, 4.4971260158e+02, 2.2133333333e-02, 5.0259739091e+01},
          Figures{"diffusive:20", 8000, 53600, 6.4851756477e+02, 2.0281795714e-01, 1.9445055952e+02},
          Figures{"convective:20", 8000, 53600, 6.8301807057e+04, 2.0281795714e-01, 2.1937149683e+04},
          Figures{"reacting:10", 8000, 107200, 2.5926012638e+04, 2.6134526117e-01, 9.0196036208e+03}}) {
        SCOPED_TRACE(wanted.name);
        const System system = generate_problem(world(), wanted.name);
        EXPECT_EQ(system.A.partition.total(), wanted.rows);
        EXPECT_EQ(system.A.columns, wanted.rows);
        EXPECT_EQ(world().sum<GlobalIndex>(system.A.entries()), wanted.entries);
        EXPECT_NEAR(norm(system.A.value) / wanted.matrix_norm, 1, 1e-10);
        std::vector<double> r = system.b.value_or(Vectors{}).values;
        EXPECT_NEAR(norm(r) / wanted.rhs_norm, 1, 1e-10);
        for (Index i = 0; i < system.A.rows(); ++i)
            for (Index p = system.A.row_start[i]; p < system.A.row_start[i + 1]; ++p)
                r[i] -= system.A.value[p] * (1 + std::sin(system.A.column[p]) / 2);
        EXPECT_NEAR(norm(r) / wanted.probe, 1, 1e-10);
    }
}

TEST(Problems, HaveTheSameBitsOnAnyRanksAndThreads) {
    for (const ProblemName& problem : problem_names())
        for (const char* size : {":1", ":2", ":5"}) {
            const std::string name = std::string(problem.name) + size;
            SCOPED_TRACE(name);
            System serial = generate_problem(Communicator(), name);
            sort_and_sum(serial.A);
            System spread = generate_problem(world(), name, 2);
            spread = repartition(world(), spread, all_on_root(world(), spread.A.columns));
            if (!world().is_root()) continue;
            EXPECT_EQ(spread.A.row_start, serial.A.row_start);
            EXPECT_EQ(spread.A.column, serial.A.column);
            EXPECT_EQ(spread.A.value, serial.A.value);
            EXPECT_EQ(spread.b.value_or(Vectors{}).values, serial.b.value_or(Vectors{}).values);
        }
}

TEST(Problems, OfDiffusionAreSymmetricToTheBit) {
    for (const char* name : {"anisotropic:6", "jumps:7", "neumann:6", "unstructured:15"}) {
        const Dense A = dense(generate_problem(world(), name).A);
        for (std::size_t i = 0; i < A.size(); ++i)
            for (std::size_t j = 0; j < i; ++j) ASSERT_EQ(A[i][j], A[j][i]) << name;
    }
}

TEST(Problems, HaveTheStatedContrasts) {
    EXPECT_THAT(dense(generate_problem(world(), "anisotropic:2").A)[0],
                testing::Pointwise(testing::DoubleEq(), {2004, -1, -1, 0, -1000, 0, 0, 0}));
    const System jumps = generate_problem(Communicator(), "jumps:10");
    const Dense::value_type first_rows(jumps.A.value.begin(), jumps.A.value.begin() + jumps.A.row_start[3]);
    for (const double face : {1e6, 2 / (1 + 1e-6), 1.0})
        EXPECT_THAT(first_rows, testing::Contains(testing::DoubleEq(-face)));
}

TEST(Problems, JumpsPutOnlyTheUnitSourceIntoEachBlock) {
    const int n = 13;
    const std::vector<double> b = whole(generate_problem(world(), "jumps:13").b.value_or(Vectors{}).values);
    std::vector<double> excess(125);
    for (int i = 0; i < n * n * n; ++i)
        excess[i % n * 5 / n + 5 * (i / n % n * 5 / n) + 25 * (i / n / n * 5 / n)] += b[i] * 14 * 14 - 1;
    EXPECT_THAT(excess, testing::Each(testing::DoubleNear(0, 1e-7)));
    EXPECT_GT(std::ranges::max(b) * 14 * 14, 5e5);
}

TEST(Problems, NeumannIsSingularAndConsistent) {
    const System system = generate_problem(world(), "neumann:6");
    for (const auto& row : dense(system.A)) EXPECT_NEAR(std::reduce(row.begin(), row.end()), 0, 1e-14);
    const std::vector<double> b = whole(system.b.value_or(Vectors{}).values);
    EXPECT_NEAR(std::reduce(b.begin(), b.end()), 0, 1e-15);
    EXPECT_GT(std::ranges::max(b), 0.01);
}

TEST(Problems, UnstructuredIsIrregularAndHasTheRightEnergy) {
    const System system = generate_problem(Communicator(), "unstructured:20");
    const RowBlock& A = system.A;
    EXPECT_EQ(A.entries(), 400 + 4 * 20 * 19 + 2 * 19 * 19);
    std::set<Index> lengths;
    for (Index i = 0; i < A.rows(); ++i) lengths.insert(A.row_start[i + 1] - A.row_start[i]);
    EXPECT_THAT(lengths, testing::IsSupersetOf({5, 6, 7, 8, 9}));
    EXPECT_GT(std::ranges::count_if(A.value, [](double a) { return a > 0; }), A.rows() + 100);

    // By Gauss-Seidel. The integral of the exact solution is 0.035144, and elements approach it from below.
    const std::vector<double> b = system.b.value_or(Vectors{}).values;
    std::vector<double> x(b.size());
    for (int sweep = 0; sweep < 1000; ++sweep)
        for (Index i = 0; i < A.rows(); ++i) {
            double r = b[i], diagonal = 0;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                r -= A.value[p] * x[A.column[p]];
                if (A.column[p] == i) diagonal = A.value[p];
            }
            x[i] += r / diagonal;
        }
    EXPECT_NEAR(std::inner_product(b.begin(), b.end(), x.begin(), 0.0), 0.035144 - 2e-4, 2e-4);
}

TEST(Problems, AreSplitBetweenBlocks) {
    const System system = generate_problem(world(), "Reacting:3");
    EXPECT_GT(system.A.rows(), 0);
    EXPECT_EQ(system.A.partition.first() % 8, 0);
}

TEST(Problems, RefuseBadNamesAndSizes) {
    const auto expect_refused = [](const char* name, const char* cause) {
        const Error error = error_of([&] { generate_problem(world(), name); });
        EXPECT_EQ(error.kind(), ErrorKind::input) << name;
        EXPECT_THAT(error.what(), HasSubstr(cause));
    };
    expect_refused("laplace:10", "diffusive, convective, reacting, bratu");
    for (const char* name : {"bratu", "bratu:", "bratu:0", "bratu:-3", "bratu:2.5", "bratu:4x"})
        expect_refused(name, "as in bratu:20");
    expect_refused("diffusive:2000", "need at least 27 ranks");
    expect_refused("diffusive:3000000", "64-bit");
    expect_refused("diffusive:99999999999999999999", "64 bits");
}

TEST(Problems, RefuseWhatMemoryCannotHold) {
    if (world().any(Device::cpu().bytes_available() > 30e9)) GTEST_SKIP() << "this machine could hold it";
    const Error error = error_of([] { generate_problem(world(), "diffusive:670"); });
    EXPECT_EQ(error.kind(), ErrorKind::machine);
    EXPECT_THAT(error.what(), HasSubstr("needs 37.3 GB of host memory"));
}

TEST(Problems, ShuffledIsDiffusiveInAnotherOrderAndBorderedAddsMeans) {
    const Dense plain = dense(generate_problem(world(), "diffusive:5").A),
                shuffled = dense(generate_problem(world(), "shuffled:5").A);
    // Sums over the walks from a point to a neighbour and back are the same under any renumbering.
    const auto walks = [](const Dense& A) {
        std::vector<double> sums(A.size());
        for (std::size_t i = 0; i < A.size(); ++i)
            for (std::size_t j = 0; j < A.size(); ++j) sums[i] += A[i][j] * A[j][j] * A[j][i];
        std::ranges::sort(sums);
        return sums;
    };
    EXPECT_THAT(walks(shuffled), testing::Pointwise(testing::DoubleNear(1e-10), walks(plain)));
    int neighbours = 0;
    for (int i = 0; i < 124; ++i) neighbours += shuffled[i][i + 1] != 0 ? 1 : 0;
    EXPECT_LT(neighbours, 20);

    const Dense bordered = dense(generate_problem(world(), "bordered:5").A);
    ASSERT_EQ(bordered.size(), 129);
    for (int i = 0; i < 125; ++i)
        EXPECT_TRUE(std::equal(plain[i].begin(), plain[i].end(), bordered[i].begin()));
    for (int i = 125; i < 129; ++i)
        EXPECT_NEAR(std::accumulate(bordered[i].begin(), bordered[i].end(), 0.0), 0, 1e-14);
}

}  // namespace
}  // namespace krylith::test

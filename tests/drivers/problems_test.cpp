#include "drivers/problems/problems.hpp"

#include <algorithm>
#include <cmath>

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

}  // namespace
}  // namespace krylith::test

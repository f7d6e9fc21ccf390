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
    };
    for (const Figures& wanted : {Figures{"bratu:50", 10201, 156425, 4.4971260158e+02, 2.2133333333e-02},
                                  Figures{"diffusive:20", 8000, 53600, 6.4851756477e+02, 2.0281795714e-01},
                                  Figures{"convective:20", 8000, 53600, 6.8301807057e+04, 2.0281795714e-01},
                                  Figures{"reacting:10", 8000, 107200, 2.5926012638e+04, 2.6134526117e-01}}) {
        SCOPED_TRACE(wanted.name);
        const System system = generate_problem(world(), wanted.name);
        EXPECT_EQ(system.A.partition.total(), wanted.rows);
        EXPECT_EQ(system.A.columns, wanted.rows);
        EXPECT_EQ(world().sum<GlobalIndex>(system.A.entries()), wanted.entries);
        EXPECT_NEAR(norm(system.A.value) / wanted.matrix_norm, 1, 1e-10);
        EXPECT_NEAR(norm(system.b.value_or(Vectors{}).values) / wanted.rhs_norm, 1, 1e-10);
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

}  // namespace
}  // namespace krylith::test

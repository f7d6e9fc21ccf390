#include "solver/reference/reference.hpp"

#include <cmath>

#include "drivers/problems/problems.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

double difference(const std::vector<double>& x, const std::vector<double>& expected) {
    const Partition rows = Partition::even(world(), std::ssize(x));
    return reference::relative_difference(world(), share_of(x, rows)[0], share_of(expected, rows)[0]);
}

TEST(Reference, DifferenceIsRelativeAtAnyScale) {
    for (const double scale : {1.0, 0x1p1021, 0x1p-1074}) {
        EXPECT_DOUBLE_EQ(difference({3 * scale, 5 * scale}, {3 * scale, 4 * scale}), 0.2);
        EXPECT_DOUBLE_EQ(difference({-7 * scale, -7 * scale}, {7 * scale, 7 * scale}), 2);
        EXPECT_EQ(difference({scale, scale}, {scale, scale}), 0);
    }
}

TEST(Reference, DifferenceFromZeroIsAbsolute) {
    EXPECT_DOUBLE_EQ(difference({3, 4}, {0, 0}), 5);
    EXPECT_EQ(difference({0, 0}, {0, 0}), 0);
}

TEST(Reference, ResidualUsesOtherRanksValuesAndCatchesAWrongAnswer) {
    const RowBlock A = rows_of({{0, 0, 2}, {1, 3, 0}, {4, 0, 1}});
    const auto residual = [&](const std::vector<double>& b, const std::vector<double>& x) {
        return reference::residuals(world(), A, share_of(b, A.partition), share_of(x, A.partition))[0];
    };
    EXPECT_TRUE(residual({6, 7, 7}, {1, 2, 3}).meets(0, 0));
    const reference::Residual wrong = residual({6, 7, 7}, {1, 3, 3});
    EXPECT_DOUBLE_EQ(wrong.norm, 3);
    EXPECT_DOUBLE_EQ(wrong.relative, 3 / std::sqrt(134.0));
    EXPECT_FALSE(wrong.meets(0.2, 2));
    EXPECT_TRUE(wrong.meets(0.3, 0));
    EXPECT_TRUE(wrong.meets(0, 4));
    EXPECT_TRUE(residual({0, 0, 0}, {0, 0, 0}).meets(1e-8, 0));
    EXPECT_FALSE(residual({0, 0, 0}, {1e-20, 0, 0}).meets(1e-8, 0));
}

TEST(Reference, DirectSolvePivots) {
    const RowBlock A = rows_of({{0, 0, 2}, {1, 3, 0}, {4, 0, 1}});
    const auto direct = reference::solve_directly(world(), A, share_of({6, 7, 7}, A.partition));
    EXPECT_THAT(whole(direct.x.value_or(Vectors{}).values),
                testing::Pointwise(testing::DoubleNear(1e-14), std::vector{1.0, 2.0, 3.0}));
}

TEST(Reference, DirectSolveNamesASingularMatrix) {
    Dense nearly_empty(100, std::vector<double>(100));
    nearly_empty[3][5] = 1;
    for (const Dense& matrix :
         {Dense{{1, -1}, {-1, 1}}, Dense{{1, 0}, {1, 0}}, Dense{{0, 0}, {0, 0}}, nearly_empty}) {
        const RowBlock A = rows_of(matrix);
        const Vectors b = share_of(std::vector<double>(matrix.size(), 1), A.partition);
        const auto direct = reference::solve_directly(world(), A, b);
        EXPECT_FALSE(direct.x);
        EXPECT_THAT(direct.why_none, HasSubstr("singular"));
    }
}

TEST(Reference, DirectSolveDeclinesWhatWouldTakeTooLong) {
    for (const auto& [name, cause] :
         {std::pair{"diffusive:60", "at most 200000 rows"}, {"diffusive:45", "too long"}}) {
        const System system = generate_problem(world(), name);
        const auto direct = reference::solve_directly(world(), system.A, system.b.value_or(Vectors{}));
        EXPECT_FALSE(direct.x);
        EXPECT_THAT(direct.why_none, HasSubstr(cause));
    }
}

}  // namespace
}  // namespace krylith::test

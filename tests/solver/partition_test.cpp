#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Row i holds i entries, so equal rows are far from equal work.
Dense lower_triangle(int n) {
    Dense matrix(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < i; ++j) matrix[i][j] = 1 + i + 0.5 * j;
    return matrix;
}

TEST(Partition, SplitsByEntriesBetweenBlocks) {
    const Dense matrix = lower_triangle(120);
    const RowBlock A = rows_of(matrix);
    const auto balanced = Partition::by_entries<Index>(world(), A.partition, A.row_start, 3);
    const RowBlock moved = repartition(world(), A, balanced);
    EXPECT_EQ(balanced.first() % 3, 0);
    EXPECT_NEAR(moved.entries(), 120.0 * 119 / 2 / world().size(), 3 * 120);
    EXPECT_EQ(dense(moved), matrix);
}

TEST(Partition, OwnerSkipsRanksWithNoRows) {
    const Partition partition({0, 0, 2, 2, 5}, 0);
    EXPECT_EQ(partition.owner(0), 1);
    EXPECT_EQ(partition.owner(2), 3);
    EXPECT_EQ(partition.owner(4), 3);
}

TEST(Partition, TooManyEntriesForOneRankNameTheRanksNeeded) {
    const Error error = error_of([] { require_fits_one_rank(5'000'000'000, 5'000'000'000, "entries"); });
    EXPECT_THAT(error.what(), HasSubstr("at least 3 ranks"));
}

TEST(Partition, SeveralVectorsMoveTogether) {
    const auto even = Partition::even(world(), 3);
    Vectors vectors = share_of({1, 2, 3}, even);
    for (const double value : share_of({4, 5, 6}, even).values) vectors.values.push_back(value);
    vectors.count = 2;
    const Vectors moved = repartition(world(), vectors, all_on_root(world(), 3));
    EXPECT_THAT(whole(moved.values), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(RowBlock, RowsAreSortedAndRepeatsSummed) {
    RowBlock A{Partition({0, 3}, 0), 4, {0, 3, 3, 6}, {2, 0, 2, 1, 1, 3}, {1, 2, 3, 4, 5, 6}};
    sort_and_sum(A);
    EXPECT_THAT(A.row_start, ElementsAre(0, 2, 2, 4));
    EXPECT_THAT(A.column, ElementsAre(0, 2, 1, 3));
    EXPECT_THAT(A.value, ElementsAre(2, 4, 9, 6));
}

}  // namespace
}  // namespace krylith::test

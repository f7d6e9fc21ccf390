#include <new>

#include "solver/errors.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

bool is_last() { return world().rank() == world().size() - 1; }

TEST(Communicator, ReducesAndScans) {
    const int rank = world().rank(), size = world().size();
    EXPECT_EQ(world().sum(rank + 1), size * (size + 1) / 2);
    EXPECT_EQ(world().max(rank), size - 1);
    EXPECT_EQ(world().min(rank + 0.5), 0.5);
    EXPECT_EQ(world().sum_before(rank + 1), rank * (rank + 1) / 2);
    EXPECT_TRUE(world().any(is_last()));
}

TEST(Communicator, ExchangeDeliversParcelsInRankOrder) {
    Parcels<int> sent;
    for (int to = 0; to < world().size(); ++to) {
        sent.counts.push_back(to);
        sent.values.insert(sent.values.end(), to, world().rank());
    }
    std::vector<int> expected;
    for (int from = 0; from < world().size(); ++from) expected.insert(expected.end(), world().rank(), from);
    EXPECT_EQ(world().exchange(sent).values, expected);
}

TEST(Communicator, OneRanksFailureStopsTheOthersInTheirNextCollective) {
    bool went_on = false;
    const Error error = error_of([&] {
        world().collectively([&] {
            if (is_last()) throw input_error("bad line {}", 7);
            world().sum(1);
            went_on = true;
        });
    });
    EXPECT_STREQ(error.what(), "bad line 7");
    EXPECT_EQ(error.kind(), ErrorKind::input);
    EXPECT_FALSE(went_on);
    EXPECT_EQ(world().sum(1), world().size());
}

TEST(Communicator, AFailedAllocationInNestedWorkIsReportedOnce) {
    const Error error = error_of([] {
        world().collectively([] {
            world().collectively([] {
                if (is_last()) throw std::bad_alloc();
            });
        });
    });
    EXPECT_THAT(error.what(), HasSubstr("memory ran out"));
    EXPECT_EQ(error.kind(), ErrorKind::machine);
}

TEST(Communicator, AFailureInSerialWorkOnOneRankReachesAll) {
    const auto fail_alone = [] {
        if (is_last()) Communicator().collectively([] { throw input_error("alone"); });
    };
    EXPECT_STREQ(error_of([&] { world().collectively(fail_alone); }).what(), "alone");
}

TEST(Communicator, TheLowestRanksFailureWins) {
    const auto fail = [] { throw input_error("rank {}", world().rank()); };
    EXPECT_STREQ(error_of([&] { world().collectively(fail); }).what(), "rank 0");
}

TEST(Communicator, TheSerialOneWorksAlone) {
    const Communicator serial;
    EXPECT_EQ(serial.sum(3), 3);
    EXPECT_EQ(serial.gather<int>(std::vector{1, 2}), (std::vector{1, 2}));
    EXPECT_EQ(serial.node().size(), 1);
}

}  // namespace
}  // namespace krylith::test

#include <cstdio>
#include <cstdlib>

#include "tests/support/support.hpp"

namespace {

// The root prints GoogleTest's usual output; the other ranks print only their failures.
class FailuresOnly : public testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (result.failed())
            std::fprintf(stderr, "rank %d: %s:%d: %s\n", krylith::test::world().rank(),
                         result.file_name() != nullptr ? result.file_name() : "", result.line_number(),
                         result.message());
    }
};

}  // namespace

int main(int argc, char** argv) {
    // One seed for RapidCheck, so that all ranks draw the same cases, on every run.
    setenv("RC_PARAMS", "seed=1 max_success=40 noshrink=1", 0);
    const krylith::MpiSession mpi(argc, argv);
    testing::InitGoogleTest(&argc, argv);
    if (!krylith::test::world().is_root()) {
        auto& listeners = testing::UnitTest::GetInstance()->listeners();
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new FailuresOnly);
    }
    return RUN_ALL_TESTS();
}

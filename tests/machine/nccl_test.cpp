#include <optional>

#include <dlfcn.h>

#include "solver/comm/transport.hpp"
#include "solver/comm/trials.hpp"
#include "tests/drivers/program.hpp"
#include "tests/machine/machine.hpp"

// NCCL's time limit and its cost, against the stand-in.
namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

void* stand_in = nullptr;

// Once it is loaded, it answers to NCCL's name.
class LoadStandIn : public testing::Environment {
    void SetUp() override {
        if (!has_nccl_stand_in()) return;
        const auto path =
            std::filesystem::canonical("/proc/self/exe").parent_path() / "stand_ins/libnccl.so.2";
        stand_in = dlopen(path.c_str(), RTLD_NOW);
        ASSERT_NE(stand_in, nullptr) << dlerror();
        setenv("NCCL_STAND_IN_FOLDER", folder_.emplace().path("").c_str(), 1);
    }
    void TearDown() override { folder_.reset(); }

    std::optional<ScratchFolder> folder_;
};
const auto* const loading = testing::AddGlobalTestEnvironment(new LoadStandIn);

int count_of(const char* counter) { return reinterpret_cast<int (*)()>(dlsym(stand_in, counter))(); }
int starts() { return count_of("stand_in_starts"); }
int running() { return count_of("stand_in_running"); }

void set_trouble(const char* kind) { setenv("NCCL_STAND_IN_TROUBLE", kind, 1); }
void set_time_limit(const char* seconds) { setenv("KRYLITH_NCCL_TIMEOUT", seconds, 1); }

class NcclStandIn : public Machine {
protected:
    void SetUp() override {
        if (world().size() == 1 || !has_nccl_stand_in())
            GTEST_SKIP() << "needs several ranks, and the stand-in";
        Machine::SetUp();
        pretence.gpu_identity = static_cast<char>(world().rank());
        if (!IsSkipped()) forget_trials();
    }
    void TearDown() override {
        if (!IsSkipped()) forget_trials();
        Machine::TearDown();
    }

    // A trial that passes replaces one that failed, and is then made void.
    static void forget_trials() {
        set_trouble("");
        set_time_limit("1e9");
        connect(world(), device(), Transport::nccl);
        give_up_nccl(world());
    }

    static void pass_round_and_sum(Nccl& nccl) {
        const int rank = world().rank(), size = world().size();
        Array<double> values(device(), 2, Memory::shareable);  // freeing these waits for the whole GPU
        set_zero(device(), values);
        const Nccl::Message out{(rank + 1) % size, values.data(), 8},
            in{(rank + size - 1) % size, values.data() + 1, 8};
        nccl.start(device(), {&out, 1}, {&in, 1});
        nccl.finish(device());
        nccl.reduce(device(), values, false);
        device().wait();
        nccl.require_no_failure();
    }
};
INSTANTIATE_TEST_SUITE_P(, NcclStandIn, each_device(), device_name);

TEST_P(NcclStandIn, AStuckStartEndsOnEveryRank) {
    set_time_limit("0.3");
    if (is_last()) set_trouble("start");
    EXPECT_THAT([] { start_nccl(world(), device()); },
                ThrowsMessage<DeviceFault>(HasSubstr("no answer in 0.3 s")));
    set_trouble("id");
    EXPECT_THAT(error_of([] { start_nccl(world(), device()); }).what(), HasSubstr("no answer in 0.3 s"));
}

TEST_P(NcclStandIn, ARankThatCannotStartEndsTheWaitOfTheOthers) {
    if (is_last()) set_trouble("refusal");
    EXPECT_THAT([] { start_nccl(world(), device()); },
                ThrowsMessage<DeviceFault>(HasSubstr("network is down")));
}

TEST_P(NcclStandIn, AStuckExchangeIsAbortedOnEveryRank) {
    set_time_limit("2");
    for (const auto& [trouble, is_first] : {std::pair{"call", true}, {"stream", false}}) {
        set_trouble("");
        const std::shared_ptr<Nccl> nccl = start_nccl(world(), device());
        if (!is_first) pass_round_and_sum(*nccl);
        if (is_last()) set_trouble(trouble);
        EXPECT_THAT([&] { world().collectively([&] { pass_round_and_sum(*nccl); }); },
                    ThrowsMessage<DeviceFault>(HasSubstr("no answer in 2 s")));
        EXPECT_EQ(running(), 0);
    }
}

TEST_P(NcclStandIn, AnErrorInAnExchangeIsFoundWithNoTimeLimit) {
    const std::shared_ptr<Nccl> nccl = start_nccl(world(), device());
    set_trouble("error");
    EXPECT_THAT([&] { world().collectively([&] { pass_round_and_sum(*nccl); }); },
                ThrowsMessage<DeviceFault>(HasSubstr("network is down")));
}

TEST_P(NcclStandIn, ATimeLimitMustBeAPositiveNumber) {
    for (const char* limit : {"0", "-1", "nan", "1 minute"}) {
        set_time_limit(limit);
        EXPECT_EQ(error_of([] { start_nccl(world(), device()); }).kind(), ErrorKind::input) << limit;
    }
}

TEST_P(NcclStandIn, ATrialHoldsForTheSameRanksAndGpusUntilOneGivesUp) {
    constexpr int gpu = 7;
    const Trial trial{Transport::nccl, gpu, "", start_nccl(world(), device())};
    remember(world(), trial);
    EXPECT_EQ(earlier_trial(Communicator(MPI_COMM_WORLD), Transport::nccl, gpu).value_or(Trial{}).nccl,
              trial.nccl);
    EXPECT_FALSE(earlier_trial(world(), Transport::nccl, is_last() ? gpu + 1 : gpu));
    EXPECT_FALSE(earlier_trial(world().split(is_last() ? 1 : 0), Transport::nccl, gpu));
    if (is_last()) trial.nccl->give_up("");
    EXPECT_FALSE(earlier_trial(world(), Transport::nccl, gpu));
}

class SolvesOverNccl : public NcclStandIn {
protected:
    const RowBlock A = grid(12);
    const Options options{.device = DeviceKind::gpu, .precond = Precond::jacobi};
};
INSTANTIATE_TEST_SUITE_P(, SolvesOverNccl, gpu_only(), device_name);

TEST_P(SolvesOverNccl, StartItOnceForAllMatricesAndSolvers) {
    const int before = starts();
    Solver first(matrix_of(A), options);
    for (int again = 0; again < 3; ++again) {
        first.set_matrix(matrix_of(A));
        Solver second(matrix_of(A), options);
        EXPECT_TRUE(solve_ones(first, A.rows()).converged() && solve_ones(second, A.rows()).converged());
    }
    EXPECT_EQ(starts() - before, 1);
}

TEST_P(SolvesOverNccl, FallBackFromAStuckTrialOrFailIfItWasNamed) {
    for (const char* trouble : {"start", "call", "stream"}) {
        forget_trials();
        set_time_limit("0.5");
        if (is_last()) set_trouble(trouble);
        const int before = starts();
        for (int again = 0; again < 2; ++again) {
            const Reply reply =
                run_program({"solve", "--problem", "bratu:6", "--device", "gpu", "--gather-ranks", "off"});
            EXPECT_EQ(reply.status, 0) << reply.err;
            EXPECT_THAT(reply.out, testing::Not(HasSubstr("nccl")));
        }
        EXPECT_EQ(starts() - before, 1);
        expect_refused({"solve", "--problem", "bratu:6", "--device", "gpu", "--gather-ranks", "off",
                        "--transport", "nccl"},
                       3, "no answer");
    }
}

TEST_P(SolvesOverNccl, EndOnEveryRankIfItStallsInACycle) {
    set_time_limit("2");
    for (const char* trouble : {"stream", "call", "error"}) {
        Solver solver(matrix_of(A), options);
        solver.set_monitor([&](const Progress& progress) {
            if (is_last() && progress.iteration == 3) set_trouble(trouble);
            return true;
        });
        const Error error = error_of([&] { solve_ones(solver, A.rows()); });
        EXPECT_EQ(error.kind(), ErrorKind::machine);
        EXPECT_THAT(error.what(), HasSubstr("NCCL"));
        EXPECT_EQ(running(), 0);

        set_trouble("");
        solver.set_monitor({});
        EXPECT_THAT(error_of([&] { solve_ones(solver, A.rows()); }).what(),
                    HasSubstr("set the matrix again"));
        solver.set_matrix(matrix_of(A));
        EXPECT_TRUE(solve_ones(solver, A.rows()).converged());
    }
}

}  // namespace
}  // namespace krylith::test

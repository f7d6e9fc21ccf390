// Several threads use files at once, so this program starts an MPI that allows it.

#include <thread>

#include <fmt/format.h>
#include <krylith/krylith.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include "io/files.hpp"
#include "solver/comm/mailbox.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

// Reads a system, fails to solve it, and reads the failure back, many times over.
void read_and_save(MPI_Comm comm, const std::string& input, const std::string& outputs) {
    for (int turn = 0; turn < 10; ++turn) {
        const std::string saved = fmt::format("{}-{}.h5", outputs, turn);
        const LinearSystem system = read_system(comm, input);
        std::vector<double> x(system.b.size());
        Solver(system.A,
               {.device = DeviceKind::cpu, .precond = Precond::none, .max_iters = 0, .save_failure = saved})
            .solve(system.b, x);
        EXPECT_EQ(read_system(comm, saved).b, system.b);
    }
}

void run_threads(const std::vector<MPI_Comm>& comms) {
    const ScratchFolder folder;
    const std::string input = folder.path("system.h5");
    const RowBlock A = rows_of({{4, 1, 0}, {2, 5, 1}, {0, -1, 3}});
    io::write_contents(world(), input, {A, share_of({6, 15, 7}, A.partition)});
    std::vector<std::jthread> threads;
    threads.reserve(comms.size());
    for (std::size_t k = 0; k < comms.size(); ++k) {
        const std::string outputs =
            folder.path(fmt::format("{}-{}", k, comms[k] == MPI_COMM_NULL ? world().rank() : 0));
        threads.emplace_back([=] { EXPECT_NO_THROW(read_and_save(comms[k], input, outputs)); });
    }
}

TEST(Threads, ReadAndWriteHdf5AtOnce) { run_threads(std::vector<MPI_Comm>(4, MPI_COMM_NULL)); }

TEST(Threads, DoSoWithACommunicatorEachWhicheverRankIsItsRoot) {
    if (!mpi_is_threaded()) GTEST_SKIP() << "this MPI serves one thread";
    std::vector<MPI_Comm> comms(3, MPI_COMM_NULL);
    MPI_Comm_split(MPI_COMM_WORLD, 0, world().rank(), comms.data());
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world().rank(), &comms[1]);
    run_threads(comms);
    MPI_Comm_free(comms.data());
    MPI_Comm_free(&comms[1]);
}

TEST(Threads, AForkedChildUsesFilesThoughAnotherThreadWasUsingThem) {
    const ScratchFolder folder;
    const std::string input = folder.path("system.h5");
    const RowBlock A = rows_of({{4, 1}, {2, 5}});
    io::write_contents(world(), input, {A, share_of({6, 12}, A.partition)});
    const auto use_files = [&](const char* who) {
        const std::string copy = folder.path(fmt::format("{}-{}.h5", who, world().rank()));
        io::write_contents({}, copy, io::read_contents({}, input));
        return read_system(MPI_COMM_NULL, copy).b == std::vector<double>{6, 12};
    };
    const std::jthread busy([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) EXPECT_TRUE(use_files("thread"));
    });
    for (int turn = 0; turn < 20; ++turn) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(30);  // ends a child that hangs
            _exit(use_files("child") ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        ASSERT_EQ(status, 0);
    }
}

}  // namespace
}  // namespace krylith::test

int main(int argc, char** argv) {
    const krylith::ThreadedMpiSession mpi(argc, argv);
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}

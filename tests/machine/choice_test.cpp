#include <thread>

#include <dlfcn.h>

#include "solver/comm/cuda_aware.hpp"
#include "tests/drivers/program.hpp"
#include "tests/machine/machine.hpp"

// Which device and which transport are chosen, and what the caller's thread is left with.
namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...), 0) << name;
}

// This is what makes a GPU current.
void* current_context() {
    void* context = nullptr;
    call_driver("cuCtxGetCurrent", &context);
    return context;
}

class Placement : public Machine {
protected:
    // Of this rank alone, with no communicator.
    Matrix alone() const { return Matrix::csr(row_start_, column_, value_); }

    const Options on_a_gpu{.device = DeviceKind::gpu};

private:
    const std::vector<int> row_start_{0, 2, 4}, column_{0, 1, 0, 1};
    const std::vector<double> value_{4, 1, 2, 5};
};
INSTANTIATE_TEST_SUITE_P(, Placement, gpu_only(), device_name);

TEST_P(Placement, HostArraysGoToTheCallersGpu) {
    device().make_current();
    pretence.has_two_gpus = true;
    pretence.current_gpu = 1;
    {
        Solver solver(alone(), on_a_gpu);
        EXPECT_TRUE(solve_ones(solver, 2).converged());
    }
    EXPECT_FALSE(pretence.has_used_gpu_0);
}

TEST_P(Placement, RanksKeepTheGpusThatTheyHaveChosenEvenIfTheyShareOne) {
    const RowBlock A = grid(5);
    for (const int identity : {world().rank(), 0}) {
        device().make_current();
        pretence = {.gpu_identity = static_cast<char>(identity), .has_two_gpus = true, .current_gpu = 1};
        const Solver solver(matrix_of(A), {.device = DeviceKind::gpu, .transport = Transport::staged});
        EXPECT_FALSE(pretence.has_used_gpu_0);
        pretence = {};
    }
}

// A context of the caller's own stands for another GPU.
TEST_P(Placement, TheCallersGpuIsCurrentInCallbacksAndAfterEveryCall) {
    void* own = nullptr;
    call_driver("cuCtxCreate_v2", &own, 0U, 0);
    {
        Solver solver(alone(), on_a_gpu);
        EXPECT_EQ(current_context(), own);
        int calls = 0;
        const auto look = [&] {
            ++calls;
            EXPECT_EQ(current_context(), own);
            return true;
        };
        solver.set_monitor([&](const Progress&) { return look(); });
        solver.set_preconditioner([&](std::span<const double> x, std::span<double> y) {
            look();
            std::ranges::copy(x, y.begin());
        });
        EXPECT_TRUE(solve_ones(solver, 2).converged());
        EXPECT_GT(calls, 2);
        EXPECT_EQ(current_context(), own);
        EXPECT_THROW(solve_ones(solver, 3), Error);
        EXPECT_EQ(current_context(), own);
        solver.set_matrix(alone());
        EXPECT_EQ(current_context(), own);
    }
    EXPECT_EQ(current_context(), own);
    call_driver("cuCtxDestroy_v2", own);
    device().make_current();
}

TEST_P(Placement, AThreadWithNoGpuIsLeftWithNone) {
    std::thread([&] {
        {
            Solver solver(alone(), on_a_gpu);
            EXPECT_TRUE(solve_ones(solver, 2).converged());
        }
        EXPECT_EQ(current_context(), nullptr);
    }).join();
}

// The last thing queued is the copy of the best iterate into x, which the caller may now free.
TEST_P(Placement, ACallThatThrowsLeavesNoWorkOnTheCallersArrays) {
    const RowBlock A = grid(5);
    const auto there = [](const auto& values) { return to_device(device(), values); };
    Solver solver(Matrix::csr(there(A.row_start), there(A.column), there(A.value),
                              {.comm = world().handle(), .on_gpu = true, .stream = device().stream()}),
                  {.transport = Transport::staged});
    solver.set_preconditioner([](auto, auto) { throw std::runtime_error("out of steam"); });
    const Array<double> b = there(std::vector(A.rows(), 1.0));
    Array<double> x = zeros<double>(device(), A.rows());
    pretence.has_slow_copies = true;
    EXPECT_THROW(solver.solve(b, x), Error);
    EXPECT_EQ(slow_copies_waiting, 0);
}

TEST_P(Placement, AutoUsesTheCpuIfOneRanksGpuIsShortOfMemory) {
    const RowBlock A = grid(static_cast<int>(std::sqrt(100'000 * world().size())) + 1, -4);
    const Options options{.precond = Precond::jacobi, .transport = Transport::staged};
    const auto warnings = [&] {
        Solver solver(matrix_of(A), options);
        const Result result = solve_ones(solver, A.rows());
        EXPECT_TRUE(result.converged());
        return result.warnings;
    };
    EXPECT_THAT(warnings(), testing::IsEmpty());
    if (is_last()) pretence.free_bytes = 10'000'000;
    EXPECT_THAT(warnings(), Contains(testing::ContainsRegex("the CPU was used, because .*10.0 MB is free")));

    const Args args{"solve",  "--problem", "diffusive:70",   "--precond", "jacobi",
                    "--rtol", "0.5",       "--gather-ranks", "off"};
    const Reply reply = run_program(args);
    EXPECT_EQ(reply.status, 0);
    EXPECT_THAT(reply.err, HasSubstr("the CPU was used"));

    pretence = {.allocations_before_failure = is_last() ? 0 : -1};  // too full even to start
    EXPECT_THAT(warnings(), Contains(testing::ContainsRegex("the CPU was used, because .*out of memory")));
}

TEST(OpenMpi, IsNotCudaAwareByItsBuildAlone) {
    if (mpi_was_built_for_cuda()) GTEST_SKIP() << "needs an Open MPI that cannot take GPU memory";
    EXPECT_FALSE(mpi_is_cuda_aware());
}

TEST(Ucx, TakesGpuMemoryOnlyIfItsTransportsIncludeCuda) {
    for (const char* list : {"all", "rc,sm,cuda_copy,cuda_ipc", "ib,cuda", "^tcp"})
        EXPECT_TRUE(list_allows(list, "cuda")) << list;
    for (const char* list : {"rc,sm,self", "^cuda", "^tcp,cuda_copy"})
        EXPECT_FALSE(list_allows(list, "cuda")) << list;
    EXPECT_TRUE(list_allows(nullptr, "cuda"));
}

}  // namespace
}  // namespace krylith::test

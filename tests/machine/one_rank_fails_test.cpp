#include <numeric>

#include "kernels/portable/vectors.hpp"
#include "solver/comm/halo.hpp"
#include "solver/option_table.hpp"
#include "tests/machine/machine.hpp"
#include "tests/solver/coupled_systems.hpp"

// A failure on one rank, at any point, must reach all. Where it does not, these tests hang.
namespace krylith::test {
namespace {

using testing::HasSubstr;

// Both diffuse, and each turns into the other.
RowBlock two_species(int side) {
    const Sparse diffusion = laplacian(side);
    Sparse A(2 * diffusion.rows());
    for (int i = 0; i < A.rows(); ++i) {
        for (const auto& [cell, value] : diffusion[i / 2]) A[i][2 * cell + i % 2] = value;
        A[i][i] += 1;
        A[i][i ^ 1] = -1;
    }
    return rows_of(A);
}

class LastRankFails : public Machine {
protected:
    static std::vector<Transport> transports() {
        if (!has_nccl_stand_in()) return {world().link()->transport};
        return on_gpu() ? std::vector{Transport::staged, Transport::nccl} : std::vector{Transport::staged};
    }

    struct Case {
        RowBlock A;
        Options options;
        bool has_solution = true;
        std::string more_options;
    };
    static std::vector<Case> cases() {
        const RowBlock plain = grid(10, -2), needs_matching = grid(6, -2, {}, shuffled(36, 1));
        const RowBlock singular = rows_of(laplacian(4, 2, Walls::closed));
        return {{plain, {.precond = Precond::amg}},
                {plain, {.method = Method::bicgstab, .precond = Precond::ilu0}},
                {plain, {.precond = Precond::jacobi, .precision = Precision::mixed}},
                {rows_of(laplacian(4)), {.method = Method::cg, .reproducible = true}},
                {needs_matching, {}},
                {singular, {}, false}};
    }

    static std::vector<Case> other_methods() {
        const RowBlock plain = grid(10, -2), flow = rows_of(staggered_flow(5, {}).A);
        const RowBlock reservoir = rows_of(rearranged(water_flood(6), Order::by_node).A);
        return {{two_species(12), {.precond = Precond::amg, .block_size = 2}},
                {two_species(6), {.precond = Precond::block_jacobi, .block_size = 2}},
                {.A = plain, .more_options = "precond=ilut transpose=on"},
                {plain, {.precond = Precond::lu}},
                {.A = plain, .more_options = "precond=chebyshev past-solutions=2"},
                {.A = plain, .more_options = "precond=schwarz"},
                {.A = flow, .more_options = "precond=fields"},
                {.A = reservoir, .more_options = "precond=fields"}};
    }

    // A solver's whole life, with `countdown` set on the last rank. Returns its error, if there was one.
    static std::string live(const Case& system, int& countdown, int count) {
        const RowBlock& A = system.A;
        std::string error;
        if (is_last()) countdown = count;
        try {
            Solver solver(system.options);
            solver.set_options(system.more_options);
            solver.set_matrix(matrix_of(A));
            EXPECT_EQ(solve_ones(solver, A.rows()).converged(), system.has_solution) << count;
            solver.update_values(A.value, Reuse::analysis);
            EXPECT_EQ(solve_ones(solver, A.rows()).converged(), system.has_solution) << count;
        } catch (const Error& thrown) {
            EXPECT_EQ(thrown.kind(), ErrorKind::machine);
            error = thrown.what();
        }
        std::string on_root = error;
        world().broadcast(on_root);
        EXPECT_EQ(error, on_root);
        return error;
    }

    // Makes each of the counted calls fail in turn, or about `most_trials` of them.
    static void expect_all_hear(int& countdown, int most_trials, const std::string& cause,
                                std::vector<Case> systems = cases()) {
        for (const Transport transport : transports())
            for (Case& system : systems) {
                system.options.device = kind();
                system.options.transport = transport;
                SCOPED_TRACE(options_text(Settings(system.options)) + ' ' + system.more_options);
                constexpr int plenty = 1 << 30;
                ASSERT_EQ(live(system, countdown, plenty), "");
                const int calls = world().max(is_last() ? plenty - countdown : 0);
                int errors = 0;
                for (int count = calls - 1; count >= 0; count -= 1 + calls / most_trials) {
                    const std::string error = live(system, countdown, count);
                    if (error.empty()) continue;  // there was a way round it
                    EXPECT_THAT(error, HasSubstr(cause)) << count;
                    ++errors;
                }
                EXPECT_GT(errors, 0);
                countdown = -1;
            }
    }
};
INSTANTIATE_TEST_SUITE_P(, LastRankFails, each_device(), device_name);

TEST_P(LastRankFails, InAnyAllocation) {
    expect_all_hear(pretence.allocations_before_failure, on_gpu() ? 12 : 10'000, "memory");
}

TEST_P(LastRankFails, InAnyAllocationOfTheOtherMethods) {
    expect_all_hear(pretence.allocations_before_failure, on_gpu() ? 4 : 10'000, "memory", other_methods());
}

class OneRankFails : public LastRankFails {
    void SetUp() override {
        if (world().size() == 1) GTEST_SKIP() << "needs several ranks";
        LastRankFails::SetUp();
    }
};
INSTANTIATE_TEST_SUITE_P(, OneRankFails, each_device(), device_name);

TEST_P(OneRankFails, WhileTheOthersWaitForItsHalo) {
    for (const Index share : {1, 1 << 16}) {  // an MPI buffers only the short message
        const Partition rows = Partition::even(world(), GlobalIndex{share} * world().size());
        std::vector<GlobalIndex> next(share);
        std::iota(next.begin(), next.end(), rows.end() % rows.total());
        const Communicator ranks(MPI_COMM_WORLD);
        HaloExchange<double> halo(ranks, device(),
                                  std::make_shared<const HaloPlan>(ranks, device(), rows, next));
        const auto pass_round = [&](double value) {
            const Array<double> values = sequence(device(), share, value, 0);
            halo.start(values);
            return value_at(device(), halo.finish());
        };
        const auto fail_at_step_3 = [&] {
            for (int step = 0; step < 10; ++step) {
                if (is_last() && step == 3) throw DeviceFault("lost");
                pass_round(step);
            }
        };
        EXPECT_THAT(
            [&] { ranks.collectively(fail_at_step_3); },
            testing::ThrowsMessage<DeviceFault>("rank " + std::to_string(ranks.size() - 1) + ": lost"));
        EXPECT_EQ(pass_round(42), 42);  // and no halo is left over from before
    }
}

class OneGpuFaults : public OneRankFails {};
INSTANTIATE_TEST_SUITE_P(, OneGpuFaults, gpu_only(), device_name);

// NCCL itself takes seconds to start again after each.
TEST_P(OneGpuFaults, InAnyCopyOrKernel) {
    // Not the error's own text, which CUB replaces in a scan.
    const std::string cause = "rank " + std::to_string(world().size() - 1) + ": the GPU failed to";
    expect_all_hear(pretence.calls_before_fault, has_nccl_stand_in() ? 12 : 2, cause);
}

TEST_P(OneGpuFaults, BeforeACallbackThatCommunicates) {
    const RowBlock A = grid(10);
    for (int count = 0; count < 6; ++count) {
        Solver solver(matrix_of(A), {.device = DeviceKind::gpu, .transport = Transport::staged});
        int calls = 0;
        solver.set_preconditioner([&](std::span<const double> x, std::span<double> y) {
            MPI_Barrier(MPI_COMM_WORLD);
            std::ranges::copy(x, y.begin());
            if (is_last() && ++calls == 2) pretence.calls_before_fault = 2 * count;
        });
        EXPECT_THAT(error_of([&] { solve_ones(solver, A.rows()); }).what(), HasSubstr("launch failure"));
    }
}

TEST_P(OneGpuFaults, DISABLED_AnIllegalAddressEndsTheSolveOnEveryRank) {
    const RowBlock A = grid(30);
    Solver solver(matrix_of(A),
                  {.device = DeviceKind::gpu, .precond = Precond::none, .transport = transports()[0]});
    solver.set_monitor([&](const Progress& progress) {
        double* const nowhere = nullptr;
        device().make_current();
        if (is_last() && progress.iteration == 5)
            add_scaled<double, double>(device(), 1, {nowhere, 1}, {nowhere, 1});
        return true;
    });
    const Error error = error_of([&] { solve_ones(solver, A.rows()); });
    EXPECT_EQ(error.kind(), ErrorKind::machine);
    EXPECT_THAT(error.what(), HasSubstr("rank " + std::to_string(world().size() - 1)));
}

}  // namespace
}  // namespace krylith::test

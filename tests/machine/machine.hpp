#pragma once

#include <cstdlib>

#include <krylith/krylith.hpp>

#include "solver/comm/link.hpp"
#include "tests/machine/pretence.hpp"
#include "tests/solver/grids.hpp"

namespace krylith::test {

// A program with host arrays, on a machine that may pretend.
class Machine : public OnEachDevice {
protected:
    // These tests stand in for a GPU on each rank, so the ranks must not be gathered.
    void SetUp() override {
        setenv("KRYLITH_OPTIONS", "--gather-ranks off", 1);
        OnEachDevice::SetUp();
        if (IsSkipped() || world().size() == 1) return;
        const RowBlock A = grid(5);
        Solver solver(matrix_of(A), {.device = kind(), .transport = Transport::staged});
        ASSERT_GT(solve_ones(solver, A.rows()).halo, 0);
    }
    void TearDown() override {
        unsetenv("KRYLITH_OPTIONS");
        pretence = {};
        OnEachDevice::TearDown();
    }

    static bool is_last() { return world().rank() == world().size() - 1; }
    static DeviceKind kind() { return on_gpu() ? DeviceKind::gpu : DeviceKind::cpu; }

    static Matrix matrix_of(const RowBlock& A) {
        return Matrix::csr(A.row_start, A.column, A.value, {.comm = world().handle()});
    }
    static Result solve_ones(Solver& solver, std::size_t rows) {
        std::vector<double> x(rows);
        return solver.solve(std::vector(rows, 1.0), x);
    }
};

inline auto gpu_only() { return testing::Values(true); }

// NCCL is the stand-in, unless KRYLITH_TEST_TRANSPORT has named a transport to try in earnest.
inline bool has_nccl_stand_in() { return world().link() == nullptr; }

}  // namespace krylith::test

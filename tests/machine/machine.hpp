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
    void TearDown() override {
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

#pragma once

#include <array>

#include "kernels/cells.hpp"
#include "kernels/cuda/launch.cuh"

// A warp holds a column of a small system, with row i in slot i / 32 of lane i % 32.
namespace krylith::cuda {

template <int slots>
using CellColumn = std::array<double, slots>;

__device__ inline int row_in(int slot) { return slot * warp_threads + lane_number(); }

// Every lane gets that row's value. Registers cannot be indexed, so each slot is tried.
template <std::size_t slots>
__device__ double value_in_row(const std::array<double, slots>& column, int row) {
    double value = column[0];
#pragma unroll
    for (int slot = 1; slot < int{slots}; ++slot) value = row / warp_threads == slot ? column[slot] : value;
    return __shfl_sync(whole_warp, value, row % warp_threads);
}

}  // namespace krylith::cuda

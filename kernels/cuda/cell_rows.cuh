#pragma once

#include <array>

#include "kernels/cells.hpp"
#include "kernels/cuda/launch.cuh"

// A warp holds a column of a small system, with row i in slot i / 32 of lane i % 32.
namespace krylith::cuda {

template <int slots>
using CellColumn = std::array<double, slots>;

__device__ inline int row_in(int slot) { return slot * warp_threads + lane_number(); }

// As `?:`, which the compiler would turn into an index, and so move the whole column out of the registers.
__device__ inline double chosen(bool condition, double yes, double no) {
    double result;
    asm("{ .reg .pred p; setp.ne.s32 p, %3, 0; selp.f64 %0, %1, %2, p; }"
        : "=d"(result)
        : "d"(yes), "d"(no), "r"(int{condition}));
    return result;
}

// Every lane gets that row's value.
template <std::size_t slots>
__device__ double value_in_row(const std::array<double, slots>& column, unsigned row) {
    double value = column[0];
#pragma unroll
    for (unsigned slot = 1; slot < slots; ++slot)
        value = chosen(row / warp_threads == slot, column[slot], value);
    return __shfl_sync(whole_warp, value, static_cast<int>(row));
}

}  // namespace krylith::cuda

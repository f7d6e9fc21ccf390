#pragma once

#include <vector>

namespace krylith::cuda {

// The kernels that an iteration spends its time in, for the occupancy report.
struct TunedKernel {
    const char* name;
    const void* function;
};
std::vector<TunedKernel> product_kernels();
std::vector<TunedKernel> basis_kernels();
std::vector<TunedKernel> triangular_kernels();

}  // namespace krylith::cuda

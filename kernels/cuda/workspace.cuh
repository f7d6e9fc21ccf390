#pragma once

#include "kernels/array.hpp"
#include "kernels/cuda/check.cuh"

namespace krylith::cuda {

// For CUB's routines, whose first call only says how much workspace the second needs.
template <class Call>
void with_workspace(const Device& device, const char* task, const Call& call) {
    std::size_t bytes = 0;
    check(cudaError_t{call(nullptr, bytes)}, task);
    Array<char> workspace(device, bytes);
    check(cudaError_t{call(workspace.data(), bytes)}, task);
}

}  // namespace krylith::cuda

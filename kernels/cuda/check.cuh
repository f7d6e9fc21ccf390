#pragma once

#include <string>

#include <cuda_runtime.h>

#include "kernels/device.hpp"

namespace krylith::cuda {

inline void check(cudaError_t status, const char* action) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // or the next launch would report it again
    throw DeviceFault(std::string("the GPU failed to ") + action + ": " + cudaGetErrorString(status));
}

}  // namespace krylith::cuda

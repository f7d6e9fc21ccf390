#pragma once

#include "kernels/device.hpp"

// C = A B for square row-major matrices whose order is a multiple of dense_tile. The solver has no use
// for it: the benchmark measures the device's arithmetic ceiling with it.
namespace krylith {

inline constexpr int dense_tile = 128;

namespace cpu {
void dense_product(const Device& device, int order, const double* A, const double* B, double* C);
}
namespace cuda {
void dense_product(const Device& device, int order, const double* A, const double* B, double* C);
}

void dense_product(const Device& device, int order, const double* A, const double* B, double* C);

}  // namespace krylith

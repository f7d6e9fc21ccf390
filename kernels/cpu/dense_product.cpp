#include "kernels/dense_product.hpp"

#include <cstring>
#include <vector>

#include "kernels/cpu/threads.hpp"

namespace krylith {
namespace {

constexpr std::size_t patch_rows = 4, patch_columns = 8;

// One strip of columns of C, a patch at a time, which stays in registers.
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("fma", "default")))
#endif
void multiply_strip(std::size_t order, const double* A, const double* strip, double* C) {
    using Lanes = double __attribute__((vector_size(32)));
    for (std::size_t i = 0; i < order; i += patch_rows) {
        Lanes left[patch_rows] = {}, right[patch_rows] = {};
        for (std::size_t k = 0; k < order; ++k) {
            Lanes b_left, b_right;
            std::memcpy(&b_left, strip + k * patch_columns, sizeof b_left);
            std::memcpy(&b_right, strip + k * patch_columns + 4, sizeof b_right);
            for (std::size_t r = 0; r < patch_rows; ++r) {
                left[r] += A[(i + r) * order + k] * b_left;
                right[r] += A[(i + r) * order + k] * b_right;
            }
        }
        for (std::size_t r = 0; r < patch_rows; ++r)
            for (std::size_t c = 0; c < 4; ++c) {
                C[(i + r) * order + c] = left[r][c];
                C[(i + r) * order + 4 + c] = right[r][c];
            }
    }
}

}  // namespace

void cpu::dense_product(const Device& device, int order, const double* A, const double* B, double* C) {
    const std::size_t n = order;
#pragma omp parallel for num_threads(device.threads())
    for (std::size_t first = 0; first < n; first += patch_columns) {
        std::vector<double> strip(n * patch_columns);
        for (std::size_t k = 0; k < n; ++k)
            std::copy_n(B + k * n + first, patch_columns, &strip[k * patch_columns]);
        multiply_strip(n, A, strip.data(), C + first);
    }
}

void dense_product(const Device& device, int order, const double* A, const double* B, double* C) {
    if (device.is_gpu()) return cuda::dense_product(device, order, A, B, C);
    cpu::dense_product(device, order, A, B, C);
}

}  // namespace krylith

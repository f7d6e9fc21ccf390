#include "kernels/cuda/launch.cuh"
#include "kernels/dense_product.hpp"

namespace krylith::cuda {
namespace {

constexpr int depth = 16, side = 16, patch = dense_tile / side;

// A block makes one tile of C, and each of its 16 by 16 threads an 8 by 8 patch in registers.
// It uses the ordinary arithmetic units, as the solver does, and not the tensor cores.
__global__ void __launch_bounds__(block_threads)
    dense_kernel(int order, const double* __restrict__ A, const double* __restrict__ B, double* C) {
    __shared__ double a[depth][dense_tile + 1], b[depth][dense_tile];
    const int x = threadIdx.x % side, y = threadIdx.x / side;
    A += (std::size_t(blockIdx.y) * dense_tile + y) * order + x;
    B += std::size_t(y) * order + blockIdx.x * dense_tile + x;
    double sum[patch][patch] = {}, a_next[patch], b_next[patch];
    const auto fetch = [&](int k) {
#pragma unroll
        for (int p = 0; p < patch; ++p) {
            a_next[p] = A[std::size_t(p) * side * order + k];
            b_next[p] = B[std::size_t(k) * order + p * side];
        }
    };
    fetch(0);
    for (int first = 0; first < order; first += depth) {
#pragma unroll
        for (int p = 0; p < patch; ++p) {
            a[x][y + p * side] = a_next[p];
            b[y][x + p * side] = b_next[p];
        }
        __syncthreads();
        if (first + depth < order) fetch(first + depth);
#pragma unroll
        for (int k = 0; k < depth; ++k)
#pragma unroll
            for (int r = 0; r < patch; ++r)
#pragma unroll
                for (int c = 0; c < patch; ++c) sum[r][c] += a[k][y + r * side] * b[k][x + c * side];
        __syncthreads();
    }
    C += (std::size_t(blockIdx.y) * dense_tile + y) * order + blockIdx.x * dense_tile + x;
#pragma unroll
    for (int r = 0; r < patch; ++r)
#pragma unroll
        for (int c = 0; c < patch; ++c) C[std::size_t(r) * side * order + c * side] = sum[r][c];
}

}  // namespace

void dense_product(const Device& device, int order, const double* A, const double* B, double* C) {
    launch(device.context(), dim3(order / dense_tile, order / dense_tile), dense_kernel, order, A, B, C);
}

}  // namespace krylith::cuda

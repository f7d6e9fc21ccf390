#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/launch.cuh"
#include "kernels/fronts/front.hpp"

// One tile of a front's update on the tensor cores. The columns are packed, which cuBLAS cannot take.
namespace krylith::fronts {

// A warp's c += a b^T, for 16 by 8 values and a depth of 8. Lane 4 g + t holds rows g and g + 8 of a and row
// g of b at depths t and t + 4, and those rows of c in columns 2 t and 2 t + 1.
__device__ inline void multiply_add(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
    for (int k = 0; k < 4; ++k)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(c[k % 2 * 2]), "+d"(c[k % 2 * 2 + 1])
            : "d"(a[k]), "d"(b[k / 2]));
#else
    __trap();  // as `suit` says
#endif
}

// Copies `width` rows of a sheet's columns [first, first + depth) to shared memory, without waiting.
template <int width, int threads, int depth, int padded, class T>
__device__ void fetch(T (&to)[depth][padded], const Panel<T>& F, Sheet sheet, Index row, Index first,
                      Index end) {
    constexpr int apart = threads / width;
    const int i = threadIdx.x % width, k = threadIdx.x / width;
    const T* from = F.column(sheet, first + k) + (row + i - first - k);
    Index step = apart * (F.size - first - k) - apart * (apart + 1) / 2;
    const Index left = row + i < F.size ? end - first - k : 0;
#pragma unroll
    for (int p = 0; p < depth; p += apart, from += step, step -= apart * apart) {
        if (p < left)
            __pipeline_memcpy_async(&to[k + p][i], from, sizeof(T));
        else
            to[k + p][i] = 0;
    }
}

// Each warp has 32 by 32 of the tile. `Stages` is a ring of buffers, so that loads run ahead of the products.
// Of a complex tile it has 16 by 32, and multiplies the real form [re -im; im re] of the left factor by the
// two parts of the right one.
template <class Stages, class T>
__device__ void subtract_tile(Stages& stages, const Front<T>& F, Sheet sheet, Index row, Index column,
                              Index column_end, Index first, Index end) {
    constexpr int rows = Stages::rows, columns = Stages::columns, depth = Stages::depth,
                  count = Stages::count, parts = parts_of<T>, height = 32 / parts;
    const int g = cuda::lane_number() / 4, t = cuda::lane_number() % 4;
    const int warp_row = cuda::warp_number() % (rows / height) * height,
              warp_column = cuda::warp_number() / (rows / height) * 32;
    const bool has_work = row + warp_row < F.size && column + warp_column < column_end &&
                          row + warp_row + height > column + warp_column;
    const auto fetch_stage = [&](int stage, Index from) {
        if (from < end) {
            fetch<rows, Stages::threads>(stages.left[stage], F, sheet, row, from, end);
            fetch<columns, Stages::threads>(stages.right[stage], F, other_than(sheet), column, from, end);
        }
        __pipeline_commit();
    };
    double sums[2][4][4] = {};
    const auto for_own_values = [&](const auto& visit) {
#pragma unroll
        for (int n = 0; n < 8; ++n) {
            const Index j = column + warp_column + n / 2 * 8 + 2 * t + n % 2;
            T* values = F.any_column(sheet, j);
#pragma unroll
            for (int m = 0; m < 4 / parts; ++m) {
                const Index i = row + warp_row + 8 * m + g;
                if (j >= column_end || i < j || i >= F.size) continue;
                if constexpr (parts == 2)
                    visit(values[i - j], sums[m][n / 2][n % 2], sums[m][n / 2][2 + n % 2]);
                else
                    visit(values[i - j], sums[m / 2][n / 2][m % 2 * 2 + n % 2]);
            }
        }
    };

    __syncthreads();
    for (int stage = 0; stage < count - 1; ++stage) fetch_stage(stage, first + stage * depth);
    for_own_values([](const T value, double& sum, auto&... imaginary) {
        sum = -real_part(value);
        if constexpr (parts == 2) ((imaginary = -value.im), ...);
    });
    for (int stage = 0; first < end; first += depth, stage = (stage + 1) % count) {
        __pipeline_wait_prior(count - 2);
        __syncthreads();
        fetch_stage((stage + count - 1) % count, first + (count - 1) * depth);
        if (!has_work) continue;
#pragma unroll
        for (int p = 0; p < depth; p += 8 / parts) {
            double a[2][4], b[2];
#pragma unroll
            for (int m = 0; m < 2; ++m) {
                const T* left = &stages.left[stage][p + t][warp_row + height / 2 * m + g];
                if constexpr (parts == 2) {
                    const Complex z = *left;
                    a[m][0] = a[m][3] = z.re, a[m][1] = z.im, a[m][2] = -z.im;
                } else {
#pragma unroll
                    for (int k = 0; k < 4; ++k)
                        a[m][k] = left[k / 2 * 4 * (rows + Stages::padding) + k % 2 * 8];
                }
            }
#pragma unroll
            for (int n = 0; n < 4; ++n) {
                const T right = stages.right[stage][p + t][warp_column + 8 * n + g];
                b[0] = real_part(right);
                if constexpr (parts == 2)
                    b[1] = right.im;
                else
                    b[1] = stages.right[stage][p + t + 4][warp_column + 8 * n + g];
                multiply_add(sums[0][n], a[0], b);
                multiply_add(sums[1][n], a[1], b);
            }
        }
    }
    for_own_values([](T& value, auto... sum) { value = T(-sum...); });
}

}  // namespace krylith::fronts

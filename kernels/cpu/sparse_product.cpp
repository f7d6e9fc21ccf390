#include "kernels/sparse_product.hpp"

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                   const ProductTerms<T>& terms) {
    in_parts(device, A.rows, [A, skip, terms](int, Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            if (skip != nullptr && skip[i] != 0) continue;
            std::size_t p = A.row_start[i];
            const std::size_t last = A.row_start[i + 1];
            __builtin_prefetch(A.value + p + 256);
            __builtin_prefetch(A.column + p + 512);
            T sum = 0;
            for (; p + 8 <= last; p += 8) {
                __builtin_prefetch(A.value + p + 264);
                __builtin_prefetch(A.column + p + 520);
#pragma GCC unroll 8
                for (std::size_t k = 0; k < 8; ++k) sum += A.value[p + k] * terms.x[A.column[p + k]];
            }
            for (; p < last; ++p) sum += A.value[p] * terms.x[A.column[p]];
            terms.store(i, sum);
        }
    });
}

template void multiply_rows(const Device&, CsrView<float>, const std::uint8_t*, const ProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, const std::uint8_t*, const ProductTerms<double>&);

}  // namespace krylith::cpu

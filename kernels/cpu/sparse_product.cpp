#include "kernels/sparse_product.hpp"

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                   const ProductTerms<T>& terms) {
    in_parts(device, A.rows, [A, skip, terms](int, Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            if (skip != nullptr && skip[i] != 0) continue;
            __builtin_prefetch(A.value + A.row_start[i] + 256);
            __builtin_prefetch(A.column + A.row_start[i] + 512);
            T sum = 0;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                sum += A.value[p] * terms.x[A.column[p]];
            terms.store(i, sum);
        }
    });
}

template void multiply_rows(const Device&, CsrView<float>, const std::uint8_t*, const ProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, const std::uint8_t*, const ProductTerms<double>&);

}  // namespace krylith::cpu

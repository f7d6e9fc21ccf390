#include "kernels/portable/residual.hpp"

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {
namespace {

// Where the processor's own fused multiply-add may not be assumed, each is a call into the C library.
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("fma", "default"), flatten))
#endif
ResidualSize
measure_part(CsrView<double> A, MeasureRow measure, Index begin, Index end) {
    ResidualSize size;
    for (Index i = begin; i < end; ++i) measure(i, A, size);
    return size;
}

}  // namespace

ResidualSize measure_rows(const Device& device, CsrView<double> A, const MeasureRow& measure) {
    return merge_parts<ResidualSize>(
        device, A.rows, [&](Index begin, Index end) { return measure_part(A, measure, begin, end); });
}

}  // namespace krylith::cpu

#include "kernels/cpu/threads.hpp"
#include "kernels/portable/measure_row.hpp"

namespace krylith::cpu {
namespace {

// Where the processor's own fused multiply-add may not be assumed, each is a call into the C library.
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("fma", "default"), flatten))
#endif
OfWholeRows<ResidualSize>
measure_part(CsrView<double> A, SumWholeRow<MeasureRow> measure, Index begin, Index end) {
    OfWholeRows<ResidualSize> found;
    for (Index i = begin; i < end; ++i) measure(i, A, found);
    return found;
}

}  // namespace

OfWholeRows<ResidualSize> measure_whole_rows(const Device& device, CsrView<double> A,
                                             const MeasureRow& measure) {
    return merge_parts<OfWholeRows<ResidualSize>>(
        device, A.rows, [&](Index begin, Index end) { return measure_part(A, {measure}, begin, end); });
}

}  // namespace krylith::cpu

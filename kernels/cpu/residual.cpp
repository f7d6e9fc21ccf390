#include "kernels/portable/residual.hpp"

#include <vector>

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {
namespace {

// Where the processor's own fused multiply-add may not be assumed, each is a call into the C library.
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("fma", "default"), flatten))
#endif
ResidualSize
measure_part(MeasureRow measure, Index begin, Index end) {
    ResidualSize size;
    for (Index i = begin; i < end; ++i) measure(i, size);
    return size;
}

}  // namespace

ResidualSize measure_rows(const Device& device, const MeasureRow& measure) {
    std::vector<ResidualSize> parts(parts_for(device, measure.A.rows));
    in_parts(device, measure.A.rows,
             [&](int part, Index begin, Index end) { parts[part] = measure_part(measure, begin, end); });
    for (std::size_t part = 1; part < parts.size(); ++part) parts[0].merge(parts[part]);
    return parts[0];
}

}  // namespace krylith::cpu

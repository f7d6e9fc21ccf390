#include "kernels/scan.hpp"

#include <numeric>

#include "kernels/portable/parallel.hpp"
#include "kernels/totals.hpp"

namespace krylith {

Index counts_to_offsets(const Device& device, std::span<Index> counts) {
    const Index* count = counts.data();
    const auto total = reduce<Sum<GlobalIndex>>(
        device, static_cast<Index>(counts.size()) - 1,
        [=] KRYLITH_PORTABLE(Index i, Sum<GlobalIndex> & sum) { sum.add(count[i]); });
    if (total.value > most_per_rank)
        throw DeviceError("a rank's share has more entries than 32-bit indices count; use more ranks");
    set_zero(device, counts.last(1));
    if (device.is_gpu())
        cuda::exclusive_scan(device, counts);
    else
        std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
    return static_cast<Index>(total.value);
}

Index largest_of(const Device& device, std::span<const Index> counts) {
    const Index* count = counts.data();
    const auto take = [=] KRYLITH_PORTABLE(Index i, Largest<Index> & most) { most.add(count[i]); };
    return reduce<Largest<Index>>(device, static_cast<Index>(counts.size()), take).value;
}

Array<Index> marked_positions(const Device& device, std::span<Index> marks) {
    Array<Index> positions(device, counts_to_offsets(device, marks));
    const Index* offset = marks.data();
    Index* position = positions.data();
    for_each(device, static_cast<Index>(marks.size()) - 1, [=] KRYLITH_PORTABLE(Index i) {
        if (offset[i + 1] > offset[i]) position[offset[i]] = i;
    });
    return positions;
}

}  // namespace krylith

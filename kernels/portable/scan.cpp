#include "kernels/scan.hpp"

#include <numeric>

#include "kernels/portable/parallel.hpp"
#include "kernels/totals.hpp"

namespace krylith {
namespace {

struct AddCount {
    const Index* count;
    template <class Total>
    KRYLITH_PORTABLE void operator()(Index i, Total& total) const {
        total.add(count[i]);
    }
};

struct ListMarked {
    const Index* offset;
    Index* position;
    KRYLITH_PORTABLE void operator()(Index i) const {
        if (offset[i + 1] > offset[i]) position[offset[i]] = i;
    }
};

}  // namespace

Index counts_to_offsets(const Device& device, std::span<Index> counts) {
    const auto checked = [](GlobalIndex total) {
        if (total > most_per_rank)
            throw DeviceError("a rank's share has more entries than 32-bit indices count; use more ranks");
        return static_cast<Index>(total);
    };
    if (device.is_gpu() && counts.size() <= 12'288)
        return checked(cuda::few_counts_to_offsets(device, counts));
    const Index total = checked(
        reduce<Sum<GlobalIndex>>(device, static_cast<Index>(counts.size()) - 1, AddCount{counts.data()})
            .value);
    set_zero(device, counts.last(1));
    if (device.is_gpu())
        cuda::exclusive_scan(device, counts);
    else
        std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
    return total;
}

Index largest_of(const Device& device, std::span<const Index> counts) {
    return reduce<Largest<Index>>(device, static_cast<Index>(counts.size()), AddCount{counts.data()}).value;
}

Array<Index> marked_positions(const Device& device, std::span<Index> marks) {
    Array<Index> positions(device, counts_to_offsets(device, marks));
    for_each(device, static_cast<Index>(marks.size()) - 1, ListMarked{marks.data(), positions.data()});
    return positions;
}

}  // namespace krylith

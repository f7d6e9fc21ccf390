#include "kernels/portable/indices.hpp"

#include "kernels/portable/parallel.hpp"

namespace krylith {

template <class To, class From>
Array<To> rebased(const Device& device, std::span<const From> given, GlobalIndex origin, GlobalIndex limit) {
    Array<To> result(device, given.size());
    const From* from = given.data();
    To* to = result.data();
    for_each(device, static_cast<Index>(given.size()), [=] KRYLITH_PORTABLE(Index p) {
        to[p] = from[p] >= origin && from[p] - origin < limit ? static_cast<To>(from[p] - origin) : -1;
    });
    return result;
}

template <class T>
Occurrences find_negative(const Device& device, std::span<const T> indices) {
    const T* index = indices.data();
    return reduce<Occurrences>(device, static_cast<Index>(indices.size()),
                               [=] KRYLITH_PORTABLE(Index p, Occurrences & found) {
                                   if (index[p] < 0) found.note(p);
                               });
}

template Array<Index> rebased(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex);
template Array<Index> rebased(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex);
template Array<GlobalIndex> rebased(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex);
template Array<GlobalIndex> rebased(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex);
template Occurrences find_negative(const Device&, std::span<const Index>);
template Occurrences find_negative(const Device&, std::span<const GlobalIndex>);

}  // namespace krylith

#include "kernels/portable/indices.hpp"

#include "kernels/portable/parallel.hpp"

namespace krylith {
namespace {

template <class To, class From>
struct Rebase {
    const From* from;
    GlobalIndex origin, limit;

    KRYLITH_PORTABLE To operator()(Index p) const {
        return from[p] >= origin && from[p] - origin < limit ? static_cast<To>(from[p] - origin) : -1;
    }
};

template <class T>
struct NoteNegative {
    const T* index;

    KRYLITH_PORTABLE void operator()(Index p, Occurrences& found) const {
        if (index[p] < 0) found.note(p);
    }
};

}  // namespace

template <class To, class From>
Array<To> rebased(const Device& device, std::span<const From> given, GlobalIndex origin, GlobalIndex limit) {
    Array<To> result(device, given.size());
    assign<To>(device, result, Rebase<To, From>{given.data(), origin, limit});
    return result;
}

template <class T>
Occurrences find_negative(const Device& device, std::span<const T> indices) {
    return reduce<Occurrences>(device, static_cast<Index>(indices.size()), NoteNegative<T>{indices.data()});
}

template Array<Index> rebased(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex);
template Array<Index> rebased(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex);
template Array<GlobalIndex> rebased(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex);
template Array<GlobalIndex> rebased(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex);
template Occurrences find_negative(const Device&, std::span<const Index>);
template Occurrences find_negative(const Device&, std::span<const GlobalIndex>);

}  // namespace krylith

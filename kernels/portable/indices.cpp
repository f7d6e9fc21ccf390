#include "kernels/portable/indices.hpp"

#include "kernels/portable/parallel.hpp"

namespace krylith {
namespace {

template <class To, class From>
struct Rebase {
    const From* from;
    GlobalIndex origin, limit;
    To* to;

    KRYLITH_PORTABLE void operator()(Index p, Occurrences& outside) const {
        if (from[p] >= origin && from[p] - origin < limit)
            to[p] = static_cast<To>(from[p] - origin);
        else
            outside.note(p);
    }
};

// Counts the entries whose column is not above the previous entry's: all of them or, given `row_start`, only
// those that start a row.
template <class Column>
struct CountFalls {
    const Column* column;
    const Index* row_start;

    KRYLITH_PORTABLE void operator()(Index k, Sum<Index>& falls) const {
        const Index p = row_start ? row_start[k] : k + 1;
        if (!row_start || (p > 0 && p < row_start[k + 1])) falls.add(column[p] <= column[p - 1] ? 1 : 0);
    }
};

}  // namespace

template <class To, class From>
Occurrences rebase(const Device& device, std::span<const From> given, GlobalIndex origin, GlobalIndex limit,
                   std::span<To> result) {
    return reduce<Occurrences>(device, static_cast<Index>(given.size()),
                               Rebase<To, From>{given.data(), origin, limit, result.data()});
}

template <class Column>
bool has_rising_columns(const Device& device, CsrView<double, Column> A) {
    return reduce<Sum<Index>>(device, std::max(A.entries - 1, 0), CountFalls<Column>{A.column, nullptr})
               .value == reduce<Sum<Index>>(device, A.rows, CountFalls<Column>{A.column, A.row_start}).value;
}

template Occurrences rebase(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex,
                            std::span<Index>);
template Occurrences rebase(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex,
                            std::span<Index>);
template Occurrences rebase(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex,
                            std::span<GlobalIndex>);
template Occurrences rebase(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex,
                            std::span<GlobalIndex>);
template bool has_rising_columns(const Device&, CsrView<double, Index>);
template bool has_rising_columns(const Device&, CsrView<double, GlobalIndex>);

}  // namespace krylith

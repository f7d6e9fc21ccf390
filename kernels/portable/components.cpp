#include "kernels/portable/components.hpp"

#include <cmath>

#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/totals.hpp"

namespace krylith {

Array<double> numbered_components(const Device& device, Numbering numbering,
                                  std::span<const double> numbers) {
    Array<double> components(device, numbers.size());
    double* component = components.data();
    const double* number = numbers.data();
    for_each(device, static_cast<Index>(numbers.size()), [=] KRYLITH_PORTABLE(Index i) {
        component[i] = numbering.component_of(static_cast<GlobalIndex>(number[i]));
    });
    return components;
}

Array<double> pattern_hashes(const Device& device, CsrView<double> matrix, SplitNumbers column_of) {
    Array<double> hashes(device, matrix.rows);
    double* hash = hashes.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A) {
        std::uint64_t sum = 0;
        for (Index p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p)
            sum += scramble(column_of[A.column[p]]);
        hash[i] = static_cast<double>(sum >> 12);
    });
    return hashes;
}

Array<Possible> possible_components(const Device& device, CsrView<double> matrix, const double* hashes,
                                    const double* numbers, int count) {
    Array<Possible> ranges(device, matrix.rows);
    Possible* range = ranges.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A) {
        int before = 0, after = 0;
        for (Index p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p) {
            const Index j = A.column[p];
            if (hashes[j] == hashes[i] && j != i) ++(numbers[j] < numbers[i] ? before : after);
        }
        if (before + after >= count) before = after = 0;
        range[i] = {before, count - 1 - after};
    });
    return ranges;
}

Array<double> voted_components(const Device& device, CsrView<double> A, const Possible* possible,
                               const double* components, const double* diagonal) {
    Array<double> voted(device, A.rows);
    double* result = voted.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Possible range = possible[i];
        result[i] = range.first == range.last ? range.first : -1;
        if (range.first == range.last || components == nullptr) return;
        double votes[most_components] = {};
        const double own = std::abs(diagonal[i]);
        for (Index p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p) {
            const Index j = A.column[p];
            if (j == i || components[j] < 0) continue;
            // Over the larger diagonal entry, so that an unknown in other units counts for little.
            const double theirs = std::abs(diagonal[j]),
                         coupling = A.value[p] / (own > theirs ? own : theirs);
            votes[static_cast<int>(components[j])] +=
                1.5 * std::abs(coupling) - (diagonal[i] > 0 ? coupling : -coupling);
        }
        int best = range.first;
        for (int c = range.first; c <= range.last; ++c) best = votes[c] > votes[best] ? c : best;
        result[i] = best;
    });
    return voted;
}

Array<double> by_component(const Device& device, std::span<const double> components,
                           std::span<const double> table) {
    Array<double> values(device, components.size());
    double* y = values.data();
    const double *component = components.data(), *entry = table.data();
    for_each(device, static_cast<Index>(components.size()),
             [=] KRYLITH_PORTABLE(Index i) { y[i] = entry[static_cast<int>(component[i])]; });
    return values;
}

template <class T>
void round_means(const Device& device, std::span<T> sums, std::span<const T> weights) {
    T* sum = sums.data();
    const T* weight = weights.data();
    for_each(device, static_cast<Index>(sums.size()),
             [=] KRYLITH_PORTABLE(Index i) { sum[i] = std::rint(sum[i] / weight[i]); });
}

template <class T>
Csr<T> within_components(const Device& device, CsrView<T> matrix, SplitVector<T> components) {
    Csr<T> within{Array<Index>(device, matrix.rows + std::size_t{1})};
    Index* start = within.row_start.data();
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<T> A) {
        const T own = components[i];
        Index count = 0;
        for (Index p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p)
            count += components[A.column[p]] == own ? 1 : 0;
        start[i] = count;
    });
    allocate_entries(device, within);
    for_each_rows(device, matrix, 1, within,
                  [=] KRYLITH_PORTABLE(Index i, CsrView<T> A, Index * column, T * value) {
                      const T own = components[i];
                      for (Index p = A.row_start[i], end = A.row_start[i + 1], q = start[i]; p < end; ++p) {
                          if (components[A.column[p]] != own) continue;
                          column[q] = A.column[p];
                          value[q++] = A.value[p];
                      }
                  });
    return within;
}

template <class T>
Array<T> weighed_values(const Device& device, CsrView<T> A, const T* of_rows, SplitVector<T> of_columns) {
    Array<T> values(device, A.entries);
    T* value = values.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const T left = of_rows != nullptr ? of_rows[i] : 1;
        for (Index p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p)
            value[p] = left * A.value[p] * (of_columns.owned != nullptr ? of_columns[A.column[p]] : 1);
    });
    return values;
}

template <class T>
Index raise_to(const Device& device, T least, std::span<T> x) {
    T* value = x.data();
    const auto raise = [=] KRYLITH_PORTABLE(Index i, Sum<Index> & negative) {
        negative.add(value[i] < 0 ? 1 : 0);
        value[i] = value[i] > least ? value[i] : least;
    };
    return reduce<Sum<Index>>(device, static_cast<Index>(x.size()), raise).value;
}

template void round_means(const Device&, std::span<float>, std::span<const float>);
template void round_means(const Device&, std::span<double>, std::span<const double>);
template Csr<float> within_components(const Device&, CsrView<float>, SplitVector<float>);
template Csr<double> within_components(const Device&, CsrView<double>, SplitVector<double>);
template Array<float> weighed_values(const Device&, CsrView<float>, const float*, SplitVector<float>);
template Array<double> weighed_values(const Device&, CsrView<double>, const double*, SplitVector<double>);
template Index raise_to(const Device&, float, std::span<float>);
template Index raise_to(const Device&, double, std::span<double>);

}  // namespace krylith

#include "kernels/portable/symmetry.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfloat>

#include "kernels/portable/atomics.hpp"
#include "kernels/portable/row_sums.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"

namespace krylith {
namespace {

// Sizes rise with their bits, so an integer maximum serves for them.
// With no scales they are ones, and with no `in_column` the columns are left out.
struct FindLargest {
    using Row = Largest<double>;
    using Total = Nothing;

    const double *row_scale, *column_scale;
    double* in_row;
    std::int64_t* in_column;
    bool alone;  // one thread does it all, and need lock nothing

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        const double own = row_scale ? row_scale[i] : 1;
        const auto size_of = [&, right = column_scale, folded = in_column, is_alone = alone](Index p) {
            if (!right) return std::abs(A.value[p]);
            const Index j = A.column[p];
            const double size = std::abs(A.value[p]) * own * right[j];
            const auto bits = std::bit_cast<std::int64_t>(size);
            if (folded && is_alone)
                folded[j] = bits > folded[j] ? bits : folded[j];
            else if (folded)
                atomic_max(folded[j], bits);
            return size;
        };
        Row even, odd;  // two chains of comparisons overlap
        for (; begin + 1 < end; begin += 2) even.add(size_of(begin)), odd.add(size_of(begin + 1));
        if (begin < end) even.add(size_of(begin));
        even.merge(odd);
        return even;
    }
    KRYLITH_PORTABLE void finish(Index i, Row row, Nothing&) const { in_row[i] = row.value; }
};

struct MirrorCounts {
    Index nonzeros = 0, mirrored = 0, unequal = 0;
    Index unmet = 0;  // entries below the diagonal that matter, less those that one above has looked at

    KRYLITH_PORTABLE void merge(const MirrorCounts& other) {
        nonzeros += other.nonzeros, mirrored += other.mirrored;
        unequal += other.unequal, unmet += other.unmet;
    }
};

// Only the entries above the diagonal look for their mirror images.
template <class T>
struct CompareMirrors {
    using Row = MirrorCounts;
    using Total = MirrorCounts;

    CsrView<double> whole;
    const T* values;
    const double* largest;
    Index* expected;  // for each row, the place after the last that was asked for

    // A CPU thread asks for a row's entries in order. What another thread leaves there only costs a search.
    KRYLITH_PORTABLE T entry(Index i, Index j) const {
        const Index end = whole.row_start[i + 1];
#ifdef __CUDA_ARCH__
        const Index p = first_not_below(whole.column, whole.row_start[i], end, j);
#else
        const std::atomic_ref guess(expected[i]);
        Index p = guess.load(std::memory_order_relaxed);
        if (p >= end || whole.column[p] != j) p = first_not_below(whole.column, whole.row_start[i], end, j);
        guess.store(p + 1, std::memory_order_relaxed);
#endif
        return p < end && whole.column[p] == j ? values[p] : T{};
    }
    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row row;
        const double own = largest[i];
        for (Index p = begin; p < end; ++p) {
            const Index j = A.column[p];
            const T value = values[p];
            const double rounding = 1e-14 * (own < largest[j] ? own : largest[j]);
            row.nonzeros += value != 0;
            if (j < i) {
                row.unmet += size_of(value) > rounding;
            } else if (j == i) {
                row.mirrored += value != 0;
            } else {
                const T image = entry(j, i);
                row.mirrored += value != 0 && image != 0 ? 2 : 0;
                row.unequal += size_of(value - image) > rounding;
                row.unmet -= size_of(image) > rounding;
            }
        }
        return row;
    }
    KRYLITH_PORTABLE void finish(Index, const Row& row, Total& total) const { total.merge(row); }
};

struct LevelScales {
    const double* in_row;
    std::int64_t* in_column;
    double *row_scale, *column_scale;

    KRYLITH_PORTABLE static void level(double largest, double& scale, Sum<Index>& uneven) {
        if (!(largest >= DBL_MIN && largest <= DBL_MAX)) return;
        scale /= std::sqrt(largest);
        uneven.value |= largest < 0.5 || largest > 2;
    }
    KRYLITH_PORTABLE void operator()(Index i, Sum<Index>& uneven) const {
        level(in_row[i], row_scale[i], uneven);
        if (!in_column) return;
        level(std::bit_cast<double>(in_column[i]), column_scale[i], uneven);
        in_column[i] = 0;
    }
};

// Counts them into `start`, or with a `column` lists them from there.
struct ListRivals {
    CsrView<double> A;
    const double* scale;
    double least;
    Index *start, *column;
    float* size;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        const auto size_at = [&](Index p) { return std::abs(A.value[p]) * scale[i] * scale[A.column[p]]; };
        if (column && start[i] == start[i + 1]) return;
        const Index own = first_not_below(A.column, begin, end, i);
        const bool is_weak = own == end || A.column[own] != i || size_at(own) < least;
        Index q = column ? start[i] : 0;
        for (Index p = begin; is_weak && p < end; ++p) {
            if (!(size_at(p) > least)) continue;
            if (column) column[q] = A.column[p], size[q] = static_cast<float>(size_at(p));
            ++q;
        }
        if (!column) start[i] = q;
    }
};

}  // namespace

FoundSymmetry symmetry_of(const Device& device, CsrView<double> A, const Complex* complex_value) {
    if (A.rows == 0) return {};
    Array<double> largest(device, A.rows);
    sum_rows(device, A, FindLargest{nullptr, nullptr, largest.data(), nullptr, false});
    Array<Index> expected = to_device(device, std::span(A.row_start, A.rows));
    const MirrorCounts counts =
        complex_value != nullptr
            ? sum_rows(device, A, CompareMirrors<Complex>{A, complex_value, largest.data(), expected.data()})
            : sum_rows(device, A, CompareMirrors<double>{A, A.value, largest.data(), expected.data()});
    return {counts.unequal == 0 && counts.unmet == 0,
            counts.nonzeros > 0 ? 1.0 * counts.mirrored / counts.nonzeros : 1};
}

// Each sweep halves the logarithm of what is left to do.
Scales equilibrating_scales(const Device& device, CsrView<double> A, bool is_symmetric) {
    if (A.rows == 0) return {};
    Scales scales{sequence(device, A.rows, 1, 0), {}};
    scales.of_columns = is_symmetric ? scales.of_rows.shared() : sequence(device, A.rows, 1, 0);
    Array<double> in_row(device, A.rows);
    Array<std::int64_t> in_column = zeros<std::int64_t>(device, is_symmetric ? 0 : A.rows);
    double *left = scales.of_rows.data(), *right = scales.of_columns.data();
    const bool alone = !device.is_gpu() && device.threads() == 1;
    for (int sweep = 0; sweep < 16; ++sweep) {
        sum_rows(device, A, FindLargest{left, right, in_row.data(), in_column.data(), alone});
        const LevelScales level{in_row.data(), in_column.data(), left, right};
        if (reduce<Sum<Index>>(device, A.rows, level).value == 0) break;
    }
    return scales;
}

Csr<float> rivals_of_weak_diagonals(const Device& device, CsrView<double> A, std::span<const double> scale,
                                    double least) {
    Csr<float> rivals{Array<Index>(device, A.rows + std::size_t{1})};
    for_each(device, A.rows, ListRivals{A, scale.data(), least, rivals.row_start.data(), nullptr, nullptr});
    allocate_entries(device, rivals);
    if (rivals.entries() > 0)
        for_each(device, A.rows,
                 ListRivals{A, scale.data(), least, rivals.row_start.data(), rivals.column.data(),
                            rivals.value.data()});
    return rivals;
}

}  // namespace krylith

#include "kernels/matrix_product.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "kernels/cpu/threads.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/scan.hpp"

// Gustavson's method: each thread sums a row's terms in an array as long as a row of B.
// Counting the entries first would add a third to the time, so room is made from a sample of the rows.
namespace krylith::cpu {
namespace {

constexpr Index lanes = 16;

// A short list is sorted soonest by counting, which has no branch to mispredict. `met` has room to spare.
KRYLITH_VECTORISED void sort_into(Index* met, Index length, Index* sorted) {
    if (length > 16 * lanes) {
        std::sort(met, met + length);
        std::copy_n(met, length, sorted);
        return;
    }
    for (Index first = 0; first < length; first += lanes) {
        std::array<Index, lanes> ranks{};
        for (Index other = 0; other < length; ++other) {
#pragma omp simd
            for (Index k = 0; k < lanes; ++k) ranks[k] += met[other] < met[first + k] ? 1 : 0;
        }
        for (Index k = 0; k < std::min(lanes, length - first); ++k) sorted[ranks[k]] = met[first + k];
    }
}

// One thread's work on the rows of A B. A column that the row has not met holds minus zero, which spares a
// mark beside each sum. Adding zero turns any other minus zero into plus, unless rounding is downward.
template <class T>
class Accumulator {
public:
    Accumulator(CsrView<T> A, CsrView<T> B, Order order, std::span<T> sums, Index* met)
        : A_(A), B_(B), order_(order), sums_(sums.data()), met_(met) {
        std::ranges::fill(sums, unmet);
    }

    // Returns the row's length. The row is then taken or dropped.
    Index add_up(Index i) const {
        using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
        std::size_t length = 0;
        for (std::size_t p = A_.row_start[i], end = A_.row_start[i + 1]; p < end; ++p) {
            const std::size_t k = A_.column[p];
            const T factor = A_.value[p];
            for (std::size_t q = B_.row_start[k], last = B_.row_start[k + 1]; q < last; ++q) {
                T& sum = sums_[met_[length] = B_.column[q]];  // kept only if new, which spares a branch
                length += std::bit_cast<Bits>(sum) == std::bit_cast<Bits>(unmet) ? 1 : 0;
                sum = (sum + factor * B_.value[q]) + 0;
            }
        }
        return static_cast<Index>(length);
    }

    void take(Index length, Index* column, T* value) const {
        if (order_ == Order::by_column)
            sort_into(met_, length, column);
        else
            std::copy_n(met_, length, column);
        for (Index k = 0; k < length; ++k) value[k] = std::exchange(sums_[column[k]], unmet);
    }
    void drop(Index length) const {
        for (Index k = 0; k < length; ++k) sums_[met_[k]] = unmet;
    }

private:
    static constexpr T unmet = -0.0;

    CsrView<T> A_, B_;
    Order order_;
    T* sums_;
    Index* met_;
};

// What a thread's rows take, or are thought to.
struct Share {
    std::size_t first = 0, room = 0, entries = 0;
    bool has_long_row = false;  // one such spoils the product, and the rest could take very long
};

template <class T>
void estimate(const Accumulator<T> rows, Index begin, Index end, Share& share) {
    const Index stride = std::clamp((end - begin) / 128, 1, 128);
    for (Index first = begin; first < end && !share.has_long_row; first += stride) {
        const Index run = std::min(stride, end - first);
        const Index length = rows.add_up(first + static_cast<Index>(scramble(first) % run));
        rows.drop(length);
        share.entries += std::size_t(length) * run;
        share.has_long_row = length > longest_product_row;
    }
    if (stride > 1) share.entries += share.entries / 8;
}

// Leaves the rows' lengths in C.row_start. Past the share's room, it only counts.
template <class T>
void fill(const Accumulator<T> rows, Index begin, Index end, Share& share, Csr<T>& C) {
    std::size_t next = share.first;
    for (Index i = begin; i < end; ++i) {
        const Index length = C.row_start.data()[i] = rows.add_up(i);
        if (length > longest_product_row) {
            share.has_long_row = true;
            return;
        }
        if (next + length <= share.first + share.room)
            rows.take(length, C.column.data() + next, C.value.data() + next);
        else
            rows.drop(length);
        next += length;
    }
    share.entries = next - share.first;
}

// The shares' values with no room between them.
template <class V>
Array<V> closed_up(const Device& device, std::span<const Share> shares, Index entries, Array<V> spaced) {
    if (shares.back().first + shares.back().entries == std::size_t(entries)) {
        spaced.shorten(entries);
        return spaced;
    }
    Array<V> closed(device, entries);
    for (V* next = closed.data(); const Share& share : shares)
        device.copy(std::exchange(next, next + share.entries), spaced.data() + share.first,
                    share.entries * sizeof(V));
    return closed;
}

}  // namespace

template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Order order) {
    std::vector<Share> shares(parts_for(device, A.rows));
    const std::size_t width = columns, met_width = width + lanes;
    Array<T> sums(device, width * shares.size());
    Array<Index> met(device, met_width * shares.size());
    const auto in_shares = [&](const auto& work) {
        in_parts(device, A.rows, [&](int part, Index begin, Index end) {
            const int callers_rounding = std::fegetround();
            std::fesetround(FE_TONEAREST);
            work(Accumulator<T>(A, B, order, {sums.data() + width * part, width},
                                met.data() + met_width * part),
                 begin, end, shares[part]);
            std::fesetround(callers_rounding);
        });
        return std::ranges::none_of(shares, &Share::has_long_row);
    };
    if (!in_shares(estimate<T>)) return {};

    Csr<T> C{Array<Index>(device, A.rows + std::size_t{1})};
    const auto room_wanted = [&] {
        return std::accumulate(shares.begin(), shares.end(), std::size_t{0},
                               [](std::size_t sum, const Share& share) { return sum + share.entries; });
    };
    // A product that may outgrow 32-bit indices is only counted at first, so that it is refused in time.
    if (room_wanted() > most_per_rank) std::ranges::fill(shares, Share{});
    Index entries = 0;
    do {  // twice, if the room was short
        C = {std::move(C.row_start)};
        C.column = Array<Index>(device, room_wanted());
        C.value = Array<T>(device, room_wanted());
        for (std::size_t first = 0; Share & share : shares) {
            share = {.first = first, .room = share.entries};
            first += share.room;
        }
        if (!in_shares([&](const Accumulator<T>& rows, Index begin, Index end, Share& share) {
                fill(rows, begin, end, share, C);
            }))
            return {};
        entries = counts_to_offsets(device, C.row_start);
    } while (std::ranges::any_of(shares, [](const Share& share) { return share.entries > share.room; }));

    C.column = closed_up(device, shares, entries, std::move(C.column));
    C.value = closed_up(device, shares, entries, std::move(C.value));
    return C;
}

template std::optional<Csr<float>> matrix_product(const Device&, CsrView<float>, CsrView<float>, Index,
                                                  Order);
template std::optional<Csr<double>> matrix_product(const Device&, CsrView<double>, CsrView<double>, Index,
                                                   Order);

}  // namespace krylith::cpu

#include "kernels/portable/auction.hpp"

#include <utility>

#include "kernels/portable/atomics.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/totals.hpp"

namespace krylith {
namespace {

// Worths and prices are base-2 logarithms in fixed point, so that no sum depends on its order.
constexpr Index price_unit = 1024;
constexpr Index least_raise = price_unit / 16;
constexpr Index largest_raise = price_unit;  // more would end sooner, and leave the scales less even
constexpr Index worthless = INT32_MIN;
constexpr Index nobody = -1;
constexpr int equilibration_sweeps = 3;
constexpr int rounds_per_batch = 16, most_batches = 512, most_bids_per_row = 100;

Array<Index> worths_of(const Device& device, CsrView<double> A) {
    Array<Index> worths(device, A.entries);
    Index* worth = worths.data();
    for_each(device, A.entries, [=] KRYLITH_PORTABLE(Index p) {
        worth[p] =
            A.value[p] == 0 ? worthless : static_cast<Index>(std::log2(std::abs(A.value[p])) * price_unit);
    });
    return worths;
}

// Prices that bring each row's and column's geometric mean near 1, whatever units they came in.
Array<Index> opening_prices(const Device& device, CsrView<Index> W) {
    Array<Index> prices = zeros<Index>(device, W.rows);
    Array<std::int64_t> sums(device, W.rows), counts = zeros<std::int64_t>(device, W.rows);
    Index* price = prices.data();
    std::int64_t *sum = sums.data(), *count = counts.data();
    for (int sweep = 0; sweep < equilibration_sweeps; ++sweep) {
        set_zero(device, sums);
        for_each(device, W.rows, [=] KRYLITH_PORTABLE(Index i) {
            std::int64_t row_sum = 0, row_count = 0;
            for (Index p = W.row_start[i]; p < W.row_start[i + 1]; ++p) {
                if (W.value[p] == worthless) continue;
                row_sum += W.value[p] - price[W.column[p]];
                ++row_count;
            }
            const std::int64_t mean = row_count > 0 ? row_sum / row_count : 0;
            for (Index p = W.row_start[i]; p < W.row_start[i + 1]; ++p) {
                if (W.value[p] == worthless) continue;
                atomic_add(sum[W.column[p]], W.value[p] - mean);
                if (sweep == 0) atomic_add(count[W.column[p]], 1);
            }
        });
        for_each(device, W.rows, [=] KRYLITH_PORTABLE(Index j) {
            price[j] = count[j] > 0 ? static_cast<Index>(sum[j] / count[j]) : 0;
        });
    }
    return prices;
}

struct Market {
    CsrView<Index> W;
    Index *price, *owner;
    std::int64_t* best_bid;  // for each column: the price, with the bidder in the low bits to settle ties
    Index *bidder, *wanted;  // for each seat; a seat whose row has won passes to the row that it outbid
};

void hold_round(const Device& device, Market market, Index seats) {
    for_each(device, seats, [=] KRYLITH_PORTABLE(Index seat) {
        const Index i = market.bidder[seat];
        Index choice = nobody;
        std::int64_t best = INT64_MIN / 2, second = best;
        for (Index p = i == nobody ? 0 : market.W.row_start[i]; i != nobody && p < market.W.row_start[i + 1];
             ++p) {
            if (market.W.value[p] == worthless) continue;
            const Index j = market.W.column[p], gain = market.W.value[p] - market.price[j];
            if (gain > best || (gain == best && j == i)) {
                second = best;
                best = gain;
                choice = j;
            } else if (gain > second) {
                second = gain;
            }
        }
        market.wanted[seat] = choice;
        if (choice == nobody) return;
        const std::int64_t raise =
            least_raise + (best - second < largest_raise ? best - second : largest_raise);
        atomic_max(market.best_bid[choice], (market.price[choice] + raise) * (std::int64_t{1} << 32) + i);
    });
    for_each(device, seats, [=] KRYLITH_PORTABLE(Index seat) {
        const Index j = market.wanted[seat], i = market.bidder[seat];
        if (j == nobody || static_cast<Index>(market.best_bid[j] & INT32_MAX) != i) return;
        market.price[j] = static_cast<Index>(market.best_bid[j] >> 32);
        market.bidder[seat] = market.owner[j];
        market.owner[j] = i;
    });
}

Array<Index> still_bidding(const Device& device, const Array<Index>& bidders) {
    const Index* bidder = bidders.data();
    const Array<Index> seats = select(device, static_cast<Index>(bidders.size()),
                                      [=] KRYLITH_PORTABLE(Index seat) { return bidder[seat] != nobody; });
    Array<Index> left(device, seats.size());
    gather<Index>(device, seats, bidders, left);
    return left;
}

std::optional<Rescaling> rescaling_of(const Device& device, CsrView<double> A, const Index* price,
                                      const Index* owner) {
    Rescaling found{Array<double>(device, A.rows), Array<double>(device, A.rows),
                    Array<double>(device, A.rows)};
    double *row_scale = found.row_scale.data(), *column_scale = found.column_scale.data(),
           *new_column = found.new_column.data();
    const auto extreme =
        reduce<Occurrences>(device, A.rows, [=] KRYLITH_PORTABLE(Index j, Occurrences & noted) {
            const Index i = owner[j];
            const double matched = A.value[first_not_below(A.column, A.row_start[i], A.row_start[i + 1], j)];
            new_column[j] = i;
            column_scale[j] = std::exp2(-static_cast<double>(price[j]) / price_unit);
            row_scale[i] = 1 / std::abs(matched * column_scale[j]);
            if (!(column_scale[j] > 1e-100 && column_scale[j] < 1e100 && row_scale[i] > 1e-280 &&
                  row_scale[i] < 1e280))
                noted.note(j);
        });
    if (extreme) return {};
    return found;
}

}  // namespace

std::optional<Rescaling> match_by_auction(const Device& device, CsrView<double> A,
                                          const std::function<bool()>& may_go_on) {
    const Array<Index> worths = worths_of(device, A);
    const CsrView<Index> W{A.rows, A.entries, A.row_start, A.column, worths.data()};
    Array<Index> prices = opening_prices(device, W);
    Array<Index> owners(device, A.rows), bidders(device, A.rows), wanted(device, A.rows);
    Array<std::int64_t> best_bids(device, A.rows);
    Market market{W, prices.data(), owners.data(), best_bids.data(), bidders.data(), wanted.data()};
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        market.bidder[i] = i;
        market.owner[i] = nobody;
        market.best_bid[i] = INT64_MIN;
    });

    GlobalIndex bids = 0;
    for (int batch = 0; !bidders.empty(); ++batch) {
        // While many seats are taken, emptied ones are worth dropping after every round.
        const auto seats = static_cast<Index>(bidders.size());
        const int rounds = seats > A.rows / 16 ? 1 : rounds_per_batch;
        bids += GlobalIndex{seats} * rounds;
        if (batch == most_batches || bids > GlobalIndex{most_bids_per_row} * A.rows) return {};
        if (may_go_on && !may_go_on()) return {};
        market.bidder = bidders.data();
        for (int round = 0; round < rounds; ++round) hold_round(device, market, seats);
        bidders = still_bidding(device, bidders);
    }
    return rescaling_of(device, A, prices.data(), owners.data());
}

}  // namespace krylith
